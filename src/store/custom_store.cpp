#include "store/custom_store.hpp"

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "store/rules.hpp"

namespace ferry::store {
namespace {

// The application's wait cannot be interrupted, so it is asked for no more than this at a time.
constexpr Duration longest_custom_wait = 100ms;

std::vector<const char*> c_strings(Store::Keys keys) {
  check_keys(keys);
  std::vector<const char*> pointers;
  pointers.reserve(keys.size());
  for (const std::string& key : keys) pointers.push_back(key.c_str());
  return pointers;
}

class CustomStore final : public Store {
 public:
  CustomStore(const ferry_store_functions& functions, void* state)
      : functions_(functions), state_(state) {}

  ~CustomStore() override {
    if (functions_.close != nullptr) functions_.close(state_);
  }

  std::string name() const override { return "the custom store"; }

  void set(std::string_view key, std::string_view value, const Deadline& deadline) override {
    check_value(key, value.size());
    call_with_key("set", functions_.set, key, deadline, value.data(), value.size());
  }

  void append(std::string_view key, std::string_view value, const Deadline& deadline) override {
    update(key, deadline, [&](const std::string& old) { return old + std::string(value); });
  }

  int64_t add(std::string_view key, int64_t amount, const Deadline& deadline) override {
    int64_t sum = 0;
    if (functions_.add != nullptr) {
      call_with_key("add", functions_.add, key, deadline, amount, &sum);
    } else {
      update(key, deadline, [&](const std::string& old) {
        return std::to_string(sum = sum_of(key, old, amount));
      });
    }
    return sum;
  }

  std::string compare_set(std::string_view key, std::string_view expected, std::string_view desired,
                          const Deadline& deadline) override {
    for (const Deadline limit = deadline.with_grace();
         !write_if(key, expected, desired, deadline);) {
      // If the value matches now, another client changed it after the failed write, so try again.
      const std::optional<std::string> value = find(key, deadline);
      if (value.value_or("") != expected) return value.value_or(std::string(expected));
      check_time_limit(key, limit);
    }
    return std::string(desired);
  }

  bool erase(std::string_view key, const Deadline& deadline) override {
    int existed = 0;
    call_with_key("delete_key", functions_.delete_key, key, deadline, &existed);
    return existed != 0;
  }

  std::optional<std::string> find(std::string_view key, const Deadline& deadline) override {
    for (std::string value(256, '\0');;) {
      size_t length = 0;
      int found = 0;
      call_with_key("get", functions_.get, key, deadline, value.data(), value.size(), &length,
                    &found);
      if (found == 0) return std::nullopt;
      check_value(key, length);
      const bool fitted = length <= value.size();
      value.resize(length);
      if (fitted) return value;
    }
  }

  bool check(Keys keys, const Deadline& deadline) override {
    const std::vector<const char*> names = c_strings(keys);
    if (functions_.check == nullptr) {
      return std::all_of(keys.begin(), keys.end(),
                         [&](const std::string& key) { return find(key, deadline).has_value(); });
    }
    int present = 0;
    require("check",
            functions_.check(state_, names.data(), names.size(), &present, seconds(deadline)));
    return present != 0;
  }

  size_t num_keys(const Deadline& deadline) override {
    size_t count = 0;
    require("num_keys", functions_.num_keys(state_, &count, seconds(deadline)));
    return count;
  }

  bool await(Keys keys, const Deadline& deadline) override {
    Backoff backoff(200us, functions_.wait == nullptr ? 10ms : 200us);
    do {
      if (functions_.wait == nullptr ? check(keys, deadline) : wait_briefly(keys, deadline))
        return true;
    } while (backoff.pause(deadline));
    return false;
  }

 private:
  static double seconds(const Deadline& deadline) {
    return to_seconds(std::max<Duration>(deadline.with_grace().left(), 1s));
  }

  void require(const char* function, ferry_status status, std::string_view key = {}) const {
    const auto number = read_as<uint32_t>(bytes_of(status));
    if (number == FERRY_OK) return;
    const bool known = number <= FERRY_ERR_SYSTEM;
    fail(known ? status : FERRY_ERR_SYSTEM, name(), "'s ", function,
         key.empty() ? "" : " of " + shown(key), " gave ",
         known ? std::string(status_name(status)) : join(number, ", which is not a status"));
  }

  template <typename Function, typename... Arguments>
  void call_with_key(const char* name, Function function, std::string_view key,
                     const Deadline& deadline, Arguments... arguments) const {
    check_key(key);
    require(name, function(state_, std::string(key).c_str(), arguments..., seconds(deadline)), key);
  }

  bool write_if(std::string_view key, std::string_view expected, std::string_view desired,
                const Deadline& deadline) const {
    check_value(key, std::max(expected.size(), desired.size()));
    int written = 0;
    call_with_key("compare_set", functions_.compare_set, key, deadline, expected.data(),
                  expected.size(), desired.data(), desired.size(), &written);
    return written != 0;
  }

  template <typename Next>
  void update(std::string_view key, const Deadline& deadline, Next next) {
    for (const Deadline limit = deadline.with_grace();; check_time_limit(key, limit)) {
      const std::string old = find(key, deadline).value_or("");
      if (write_if(key, old, next(old), deadline)) return;
    }
  }

  void check_time_limit(std::string_view key, const Deadline& limit) const {
    if (limit.passed()) time_out(limit, join(name(), "'s compare_set to write ", shown(key)));
  }

  bool wait_briefly(Keys keys, const Deadline& deadline) const {
    const std::vector<const char*> names = c_strings(keys);
    const double slice =
        to_seconds(std::clamp<Duration>(deadline.left(), 1ms, longest_custom_wait));
    const ferry_status status = functions_.wait(state_, names.data(), names.size(), slice);
    if (read_as<uint32_t>(bytes_of(status)) == FERRY_ERR_TIMEOUT) return false;
    require("wait", status);
    return true;
  }

  const ferry_store_functions functions_;
  void* const state_;
};

}  // namespace

std::shared_ptr<Store> open_custom_store(const ferry_store_functions& functions, void* state) {
  return std::make_shared<CustomStore>(functions, state);
}

}  // namespace ferry::store
