#include "store/self_check.hpp"

#include <array>
#include <future>

#include "base/error.hpp"
#include "base/signals_blocked.hpp"
#include "store/rules.hpp"

namespace ferry::store {
namespace {

const char* yes_or_no(bool answer) { return answer ? "yes" : "no"; }
const char* wait_status(bool came) { return status_name(came ? FERRY_OK : FERRY_ERR_TIMEOUT); }

template <typename Body>
auto in_thread(Body body) {
  const SignalsBlocked blocked;
  return std::async(std::launch::async, body);
}

class SelfCheck {
 public:
  SelfCheck(const std::shared_ptr<Store>& store, const Deadline& deadline)
      : name_(store->name()),
        store_(open_prefix_store(store, "ferry-self-check-" + random_token())),
        deadline_(deadline) {}

  void run() {
    check_values();
    check_add();
    check_compare_set();
    check_presence();
    check_waiting();
    check_races();
  }

  void clean_up() {
    for (const char* key : {"value", "sum", "swap", "here", "late", "added", "swapped"}) {
      store_->erase(key, deadline_);
    }
  }

 private:
  void expect(const std::string& call, const std::string& given, const std::string& due) const {
    if (given == due) return;
    fail(FERRY_ERR_MISMATCH, name_, " fails its self-check: ", call, " gave ", given, ", not ",
         due);
  }

  void expect_value(const std::string& after, const char* key,
                    const std::optional<std::string>& due) {
    const std::optional<std::string> given = store_->find(key, deadline_);
    if (given == due) return;
    const auto words = [](const std::optional<std::string>& value) {
      return value ? join(shown(*value), " (", value->size(), " bytes)") : "no value";
    };
    expect("get after " + after, words(given),
           words(given) == words(due) ? "what was set" : words(due));
  }

  // For calls that a faulty store would keep waiting.
  Deadline soon() const { return Deadline(20s, deadline_.stop()); }

  bool has(std::initializer_list<std::string> keys) { return store_->check(keys, deadline_); }

  void check_values() {
    std::string every_byte;
    for (int index = 0; index < 70000; ++index) every_byte += static_cast<char>(index % 257);
    expect_value("no set", "value", std::nullopt);
    for (const std::string& value :
         {std::string("first"), every_byte, std::string(), std::string("x")}) {
      store_->set("value", value, deadline_);
      expect_value("set", "value", value);
    }
    store_->append("value", "yz", deadline_);
    expect_value("append", "value", "xyz");
  }

  void check_add() {
    const auto expect_sum = [&](int64_t amount, int64_t due) {
      expect(join("add of ", amount), join(store_->add("sum", amount, deadline_)), join(due));
      expect_value("add", "sum", join(due));
    };
    expect_sum(5, 5);
    expect_sum(-7, -2);
    expect_sum(int64_t{1} << 40, (int64_t{1} << 40) - 2);
    store_->set("sum", "12", deadline_);
    expect_sum(1, 13);
    store_->set("sum", "abc", deadline_);
    try {
      expect("add to \"abc\"", join(store_->add("sum", 1, deadline_)), "FERRY_ERR_INVALID");
    } catch (const Error& error) {
      if (error.status() != FERRY_ERR_INVALID) throw;
    }
    expect_value("a failed add", "sum", "abc");
  }

  void check_compare_set() {
    const auto expect_swap = [&](const char* expected, const char* desired,
                                 const std::optional<std::string>& due) {
      const std::string call = join("compare_set of ", shown(expected), " to ", shown(desired));
      expect(call, shown(store_->compare_set("swap", expected, desired, soon())),
             shown(due.value_or(expected)));
      expect_value(call, "swap", due);
    };
    expect_swap("a", "b", std::nullopt);
    expect_swap("", "b", "b");
    expect_swap("x", "c", "b");
    expect_swap("b", "c", "c");
    expect_swap("", "z", "c");
  }

  void check_presence() {
    store_->set("here", "", deadline_);
    expect("check of two keys that exist", yes_or_no(has({"here", "value"})), "yes");
    expect("check with a missing key", yes_or_no(has({"here", "late", "value"})), "no");
    if (const size_t count = store_->num_keys(deadline_); count < 4) {
      expect("num_keys", join(count), "at least 4");
    }
    expect("delete of a key that exists", yes_or_no(store_->erase("here", deadline_)), "yes");
    expect_value("delete", "here", std::nullopt);
    expect("delete of a missing key", yes_or_no(store_->erase("here", deadline_)), "no");
  }

  void check_waiting() {
    const std::array<std::string, 2> keys{"value", "late"};
    expect("wait for a missing key", wait_status(store_->await(keys, Deadline(10ms))),
           wait_status(false));
    auto setter = in_thread([&] {
      deadline_.sleep(10ms);
      store_->set("late", "1", deadline_);
    });
    const bool came = store_->await(keys, soon());
    setter.get();
    expect("wait for a key that another thread sets", wait_status(came), wait_status(true));
  }

  void check_races() {
    constexpr size_t threads = 4;
    constexpr size_t rounds = 25;
    std::array<std::future<void>, threads> racers;
    for (size_t racer = 0; racer < threads; ++racer) {
      racers[racer] = in_thread([&, racer] {
        for (size_t round = 0; round < rounds; ++round) {
          store_->add("added", 1, deadline_);
          append_by_compare_set(static_cast<char>('a' + racer));
        }
      });
    }
    for (std::future<void>& racer : racers) racer.get();
    expect_value("100 adds of 1 from several threads", "added", join(threads * rounds));
    expect("100 compare_sets from several threads",
           join(store_->get("swapped", deadline_).size(), " writes"),
           join(threads * rounds, " writes"));
  }

  // A store's own append may be atomic where its compare_set is not.
  void append_by_compare_set(char letter) {
    const Deadline limit = deadline_.with_grace();
    for (std::string seen = store_->find("swapped", limit).value_or(""); !limit.passed();) {
      const std::string wanted = seen + letter;
      seen = store_->compare_set("swapped", seen, wanted, limit);
      if (seen == wanted) return;
    }
    time_out(limit, "a compare_set to write to " + name_);
  }

  const std::string name_;
  const std::shared_ptr<Store> store_;
  const Deadline& deadline_;
};

}  // namespace

void self_check(const std::shared_ptr<Store>& store, const Deadline& deadline) {
  SelfCheck check(store, deadline);
  try {
    check.run();
  } catch (const Error& error) {
    if (error.status() == FERRY_ERR_MISMATCH) check.clean_up();
    throw;
  }
  check.clean_up();
}

}  // namespace ferry::store
