// What every kind of store must do. `one` and `other` are two handles of the same store.
#include <array>
#include <future>
#include <map>

#include "map_store.hpp"
#include "support.hpp"

namespace ferry::test {
namespace {

// tests/rigs/pytorch gives the port of PyTorch's server, and the suite then runs on that alone.
const char* const pytorch_port = std::getenv("PYTORCH_STORE_PORT");

std::vector<std::string> kinds() {
  if (pytorch_port != nullptr) return {"pytorch"};
  return {"memory", "file", "tcp", "tcp_with_token", "prefix", "custom", "least_custom"};
}

class Conformance : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    open(GetParam());
    for (const Handle* handle : {&one, &other})
      must(ferry_store_set_timeout(*handle, usual.timeout_seconds));
    keys_before = one.size();
  }

  void open(const std::string& kind) {
    if (kind == "memory") {
      one = Handle(ferry_store_open_memory);
      other = Handle(api::new_store_handle(api::store_of(one)));
    } else if (kind == "file") {
      for (Handle* handle : {&one, &other})
        *handle = Handle(ferry_store_open_file, (scratch / "store").c_str(), &usual);
    } else if (kind.starts_with("tcp")) {
      const auto options = options_with(60, 0, 0, kind == "tcp" ? nullptr : "secret");
      one = Handle(ferry_store_serve_tcp, loopback, 0, &options);
      other = Handle(ferry_store_open_tcp, loopback, ferry_store_port(one), &options);
    } else if (kind == "pytorch") {
      for (Handle* handle : {&one, &other})
        *handle = Handle(ferry_store_open_tcp, loopback, std::stoi(pytorch_port), &usual);
      put_under(random_token());
    } else if (kind == "prefix") {
      open("tcp");
      put_under("outer");
      put_under("inner");
    } else {
      const auto functions =
          kind == "custom" ? MapStore::all_functions() : MapStore::required_functions();
      for (Handle* handle : {&one, &other})
        *handle = Handle(ferry_store_open_custom, &functions, &map);
    }
  }

  void put_under(const std::string& prefix) {
    for (Handle* handle : {&one, &other}) {
      *handle = Handle(ferry_store_open_prefix, ferry_store{*handle}, prefix.c_str());
    }
    longest_key -= prefix.size() + 1;
  }

  Scratch scratch;
  MapStore map;
  Handle one, other;
  size_t keys_before = 0;
  size_t longest_key = FERRY_STORE_MAX_KEY;
};

INSTANTIATE_TEST_SUITE_P(Stores, Conformance, testing::ValuesIn(kinds()),
                         [](const auto& kind) { return kind.param; });

TEST_P(Conformance, SetOverwritesWithAnyBytes) {
  for (const unsigned length : {5U, 0U, 1U, 4088U, 65527U, 65528U, 300000U, 3U}) {
    const std::string value = random_bytes(length, length);
    one.set("key", value);
    EXPECT_TRUE(other.get("key") == value) << length;
  }
  one.set("", "the empty key");
  one.set("\xff/ \n", "an odd key");
  EXPECT_EQ(other.get(""), "the empty key");
  EXPECT_EQ(other.get("\xff/ \n"), "an odd key");
}

TEST_P(Conformance, AddKeepsDecimalText) {
  EXPECT_EQ(one.add("n", 5), 5);
  EXPECT_EQ(other.add("n", -7), -2);
  EXPECT_EQ(one.get("n"), "-2");
  for (const auto& [text, sum] : std::map<std::string, int64_t>{
           {"12ab", 13}, {" +7", 8}, {"-9223372036854775808", INT64_MIN + 1}}) {
    one.set("n", text);
    EXPECT_EQ(other.add("n", 1), sum) << text;
  }
  EXPECT_TRUE(ok(ferry_store_add(one, "unread", 4, nullptr)));
  EXPECT_EQ(other.get("unread"), "4");
  if (pytorch_port != nullptr) return;  // PyTorch 2's server takes an empty value for text
  one.set("n", "");
  EXPECT_EQ(other.add("n", 1), 1);
}

TEST_P(Conformance, AddRefusesTextAndOverflow) {
  std::vector<std::string> texts{"abc", "+-1", "9223372036854775808"};
  if (pytorch_port == nullptr) texts.emplace_back("9223372036854775807");  // PyTorch's wraps
  for (const std::string& text : texts) {
    one.set("count", text);
    EXPECT_TRUE(fails(ferry_store_add(other, "count", 1, nullptr), FERRY_ERR_INVALID, "count\""))
        << text;
    EXPECT_EQ(other.get("count"), text);
  }
}

TEST_P(Conformance, CompareSetWritesOnlyOnAMatch) {
  EXPECT_EQ(one.compare_set("k", "a", "b"), "a");
  EXPECT_FALSE(other.has({"k"}));
  EXPECT_EQ(other.compare_set("k", "", "b"), "b");
  EXPECT_EQ(one.compare_set("k", "x", "c"), "b");
  EXPECT_EQ(other.compare_set("k", "b", "c"), "c");
  EXPECT_EQ(one.compare_set("k", "", "z"), "c");
  EXPECT_EQ(one.compare_set("k", "c", ""), "");
  EXPECT_EQ(one.compare_set("k", "c", "d"), "");
  EXPECT_TRUE(other.has({"k"}));
}

TEST_P(Conformance, CheckDeleteAndCount) {
  EXPECT_TRUE(one.has({}));
  EXPECT_TRUE(ok(one.wait({})));
  one.set("a", "");
  one.add("b", 0);
  one.append("c", "x");
  EXPECT_EQ(other.size(), keys_before + 3);
  EXPECT_TRUE(other.has({"a", "b", "c", "a"}));
  EXPECT_FALSE(other.has({"a", "d", "c"}));
  EXPECT_TRUE(other.erase("a"));
  EXPECT_FALSE(one.erase("a"));
  EXPECT_FALSE(one.has({"a"}));
  EXPECT_EQ(one.size(), keys_before + 2);
}

TEST_P(Conformance, ASmallBufferIsTruncatedAndUntouched) {
  one.set("k", "12345");
  std::string buffer = "....";
  size_t length = 0;
  EXPECT_TRUE(fails(ferry_store_get(other, "k", buffer.data(), 4, &length), FERRY_ERR_TRUNCATED,
                    "5 bytes"));
  EXPECT_EQ(length, 5);
  EXPECT_EQ(buffer, "....");
}

TEST_P(Conformance, LimitsAreExact) {
  const std::string key(longest_key, 'k');
  const std::string value = random_bytes(FERRY_STORE_MAX_VALUE + 1, 1);
  const std::string largest = value.substr(1);
  EXPECT_TRUE(fails(ferry_store_set(one, (key + "k").c_str(), "", 0), FERRY_ERR_INVALID, "8191"));
  EXPECT_TRUE(fails(one.wait({(key + "k").c_str()}), FERRY_ERR_INVALID, "8191"));
  EXPECT_TRUE(
      fails(ferry_store_set(one, "k", value.data(), value.size()), FERRY_ERR_INVALID, "8388608"));
  one.set(key, largest);
  if (pytorch_port == nullptr) {  // PyTorch's server lets a value grow
    EXPECT_TRUE(fails(ferry_store_append(one, key.c_str(), "x", 1), FERRY_ERR_INVALID, "8388608"));
  }
  EXPECT_TRUE(one.compare_set(key, largest, largest) == largest);
  EXPECT_TRUE(other.get(key) == largest);
  EXPECT_EQ(other.size(), keys_before + 1);
}

TEST_P(Conformance, TimeoutsNameTheMissingKeysAndLeaveTheStoreUsable) {
  one.set("here", "1");
  for (const double seconds : {0.0, 0.02}) {
    must(ferry_store_set_timeout(other, seconds));
    EXPECT_TRUE(
        fails(other.wait({"a", "here", "b"}), FERRY_ERR_TIMEOUT, R"(waiting for "a", "b" in )"));
    EXPECT_TRUE(
        fails(ferry_store_get(other, "a", nullptr, 0, nullptr), FERRY_ERR_TIMEOUT, "\"a\""));
    EXPECT_TRUE(ok(other.wait({"here"})));
    EXPECT_EQ(other.get("here"), "1");
  }
  one.set("a", "late");
  EXPECT_EQ(other.get("a"), "late");
}

TEST_P(Conformance, AWaitEndsWithItsLastKeyAndHoldsUpNoOtherThread) {
  auto waiter = std::async(std::launch::async, [&] {
    return one.wait({"set", "add", "swap", "append", "set"});
  });
  auto getter = std::async(std::launch::async, [&] { return one.get("append"); });
  one.set("set", "1");
  other.add("add", 1);
  one.compare_set("swap", "", "1");
  EXPECT_EQ(waiter.wait_for(20ms), std::future_status::timeout);
  other.compare_set("append", "no match", "1");
  EXPECT_EQ(waiter.wait_for(20ms), std::future_status::timeout);
  one.append("append", "last");
  EXPECT_EQ(waiter.get(), FERRY_OK);
  EXPECT_EQ(getter.get(), "last");
}

TEST_P(Conformance, ClosingOrStoppingEndsAnEndlessWait) {
  const std::shared_ptr<Store> store = api::store_of(other);
  const std::shared_ptr<api::OpenStore> open = api::open_store_of(other);
  must(ferry_store_set_timeout(other, -1));
  auto waiter = std::async(std::launch::async, [handle = ferry_store{other}] {
    return fails(ferry_store_get(handle, "never", nullptr, 0, nullptr), FERRY_ERR_TIMEOUT,
                 "interrupted");
  });
  bool came = true;
  std::jthread watcher([&](const std::stop_token& stop) {
    came = store->await(std::array<std::string, 1>{"never"}, Deadline(forever, stop));
  });
  EXPECT_TRUE(eventually([&] { return open.use_count() == 3; }));  // the call has begun
  EXPECT_EQ(waiter.wait_for(20ms), std::future_status::timeout);
  other.close();
  watcher = {};
  EXPECT_TRUE(waiter.get());
  EXPECT_FALSE(came);
  EXPECT_EQ(store->add("still usable", 2, Deadline(patience)), 2);
}

TEST_P(Conformance, RacingThreadsLoseNoUpdate) {
  constexpr int threads = 6;
  constexpr int rounds = 40;
  std::array<std::atomic<int>, threads * rounds> sums{};
  std::array<std::atomic<int>, rounds> winners{};
  const auto race = [&](const Handle& store, const std::string& letter) {
    for (size_t round = 0; round < rounds; ++round) {
      ++sums.at(static_cast<size_t>(store.add("sum", 1) - 1));
      store.append("letters", letter);
      if (store.compare_set(join("prize", round), "", letter) == letter) ++winners[round];
    }
  };
  std::vector<std::future<void>> racers;
  racers.reserve(threads);
  for (int racer = 0; racer < threads; ++racer) {
    racers.push_back(
        std::async(std::launch::async, race, std::cref(racer % 2 ? one : other), join(racer)));
  }
  for (auto& racer : racers) racer.get();
  EXPECT_EQ(std::count(sums.begin(), sums.end(), 1), threads * rounds);
  EXPECT_EQ(std::count(winners.begin(), winners.end(), 1), rounds);
  const std::string letters = one.get("letters");
  for (char racer = 0; racer < threads; ++racer) {
    EXPECT_EQ(std::count(letters.begin(), letters.end(), '0' + racer), rounds);
  }
}

TEST_P(Conformance, ThousandsOfKeysTravelTogether) {
  std::vector<std::string> keys;
  std::vector<std::string> values;
  for (unsigned rank = 0; rank < 3000; ++rank) {
    keys.push_back(join("address/", rank));
    values.push_back(random_bytes(rank % 200, rank));
  }
  auto gathered = std::async(std::launch::async, [&] {
    return api::store_of(other)->multi_get(keys, Deadline(patience));
  });
  api::store_of(one)->multi_set(keys, values, Deadline(patience));
  EXPECT_TRUE(gathered.get() == values);
}

TEST_P(Conformance, RandomCallsAgreeWithAMap) {
  std::mt19937 random(7);
  std::map<std::string, std::string> model;
  for (int step = 0; step < 600; ++step) {
    const Handle& store = random() % 2 ? one : other;
    const std::string key = join(random() % 6);
    const std::string value = join(random() % 3);
    const bool exists = model.contains(key);
    switch (random() % 6) {
      case 0: store.set(key, model[key] = value); break;
      case 1: ASSERT_EQ(store.erase(key), model.erase(key) == 1); break;
      case 2:
        if (model[key].size() < 12) model[key] += value, store.append(key, value);
        break;
      case 3:
        model[key] = join((exists ? std::stoll(model[key]) : 0) + 1);
        ASSERT_EQ(join(store.add(key, 1)), model[key]);
        break;
      case 4:
        if (exists && model[key] == value) model[key] = "5";
        ASSERT_EQ(store.compare_set(key, value, "5"), exists ? model[key] : value);
        break;
      default:
        ASSERT_EQ(store.has({key.c_str()}) ? store.get(key) : "none", exists ? model[key] : "none");
    }
    ASSERT_EQ(store.size(), keys_before + model.size()) << "step " << step;
  }
}

TEST_P(Conformance, PassesTheSelfCheckAndKeepsItsKeys) {
  one.set("value", "mine");
  EXPECT_TRUE(ok(ferry_store_self_check(other)));
  EXPECT_EQ(one.size(), keys_before + 1);
  EXPECT_EQ(one.get("value"), "mine");
}

}  // namespace
}  // namespace ferry::test
