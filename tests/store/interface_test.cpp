// Handles, arguments, prefixes and the application's own store.
#include <cmath>

#include "map_store.hpp"
#include "support.hpp"

namespace ferry::test {
namespace {

testing::AssertionResult invalid(ferry_status status, const std::string& words) {
  return fails(status, FERRY_ERR_INVALID, words);
}

TEST(Interface, BadCallsNameTheirArgument) {
  const Handle store(ferry_store_open_memory);
  const std::array<const char*, 2> keys{"a", nullptr};
  int present = 0;
  EXPECT_TRUE(invalid(ferry_store_set(nullptr, "k", "", 0), "ferry_store_set: store is NULL"));
  EXPECT_TRUE(invalid(ferry_store_set(store, nullptr, "", 0), "key is NULL"));
  EXPECT_TRUE(invalid(ferry_store_set(store, "k", nullptr, 1), "value is NULL"));
  EXPECT_TRUE(invalid(ferry_store_set(store, "k", "", SIZE_MAX), "length"));
  EXPECT_TRUE(invalid(ferry_store_get(store, "k", nullptr, 1, nullptr), "value is NULL"));
  EXPECT_TRUE(invalid(ferry_store_compare_set(store, "k", nullptr, 1, "", 0, nullptr, 0, nullptr),
                      "expected is NULL"));
  EXPECT_TRUE(invalid(ferry_store_compare_set(store, "k", "", 0, "x", 1, nullptr, 1, nullptr),
                      "value is NULL"));
  EXPECT_TRUE(invalid(ferry_store_wait(store, nullptr, 1), "keys is NULL"));
  EXPECT_TRUE(invalid(ferry_store_check(store, keys.data(), 2, &present), "keys[1] is NULL"));
  EXPECT_TRUE(invalid(ferry_store_check(store, keys.data(), 1, nullptr), "present is NULL"));
  EXPECT_TRUE(invalid(ferry_store_num_keys(store, nullptr), "count is NULL"));
  EXPECT_TRUE(invalid(ferry_store_set_timeout(store, NAN), "seconds"));
  EXPECT_TRUE(invalid(ferry_store_linger(store), "ferry_store_serve_tcp"));
  EXPECT_EQ(ferry_store_port(store), -1);
  EXPECT_EQ(store.size(), 0);
  EXPECT_TRUE(ok(ferry_store_set(store, "k", nullptr, 0)));
}

TEST(Interface, BadOpeningsNameTheirArgument) {
  const Handle base(ferry_store_open_memory);
  ferry_store store = base;
  EXPECT_TRUE(invalid(ferry_store_open_file(nullptr, nullptr, &store), "path is NULL"));
  EXPECT_EQ(store, nullptr);
  EXPECT_TRUE(invalid(ferry_store_open_memory(nullptr), "store is NULL"));
  EXPECT_TRUE(invalid(ferry_store_open_file("", nullptr, &store), "path is empty"));
  EXPECT_TRUE(invalid(ferry_store_serve_tcp(nullptr, 0, nullptr, &store), "host is NULL"));
  EXPECT_TRUE(invalid(ferry_store_serve_tcp("", 0, nullptr, &store), "host is empty"));
  EXPECT_TRUE(invalid(ferry_store_serve_tcp(loopback, 65536, nullptr, &store), "port is 65536"));
  EXPECT_TRUE(invalid(ferry_store_open_tcp(loopback, 0, nullptr, &store), "port is 0"));
  EXPECT_TRUE(invalid(ferry_store_open_prefix(nullptr, "p", &store), "base is NULL"));
  EXPECT_TRUE(invalid(ferry_store_open_prefix(base, nullptr, &store), "prefix is NULL"));

  const auto serve = [&](const ferry_store_options& options) {
    return ferry_store_serve_tcp(loopback, 0, &options, &store);
  };
  EXPECT_TRUE(invalid(serve({}), "options->size"));
  EXPECT_TRUE(invalid(serve(options_with(NAN)), "options->timeout_seconds"));
  EXPECT_TRUE(invalid(serve(options_with(1, -1)), "options->workers"));
  EXPECT_TRUE(invalid(serve(options_with(1, 0, 64)), "options->flags"));
  EXPECT_TRUE(invalid(serve(options_with(1, 0, 0, "")), "options->token"));
  EXPECT_TRUE(
      invalid(serve(options_with(1, 0, 0, std::string(1025, 't').c_str())), "token has 1025"));
}

TEST(Interface, OptionsOfANewerHeaderWorkUntilTheyUseANewField) {
  struct {
    ferry_store_options known = FERRY_STORE_OPTIONS_INIT;
    uint64_t added = 0;
  } newer;
  newer.known.size = sizeof newer;
  EXPECT_GT(ferry_store_port(Handle(ferry_store_serve_tcp, loopback, 0, &newer.known)), 0);
  newer.added = 1;
  ferry_store store = nullptr;
  EXPECT_TRUE(fails(ferry_store_serve_tcp(loopback, 0, &newer.known, &store), FERRY_ERR_INVALID,
                    "does not know"));
}

TEST(Interface, AClosedHandleStaysInvalid) {
  Handle first(ferry_store_open_memory);
  ferry_store stale = first;
  first.close();
  const Handle second(ferry_store_open_memory);
  EXPECT_TRUE(invalid(ferry_store_set(stale, "k", "", 0), "has been closed"));
  EXPECT_TRUE(invalid(ferry_store_close(stale), "has been closed"));
}

TEST(Interface, AForkedChildOpensItsOwnStores) {
  const Handle parents(ferry_store_open_memory);
  Child child([&] {
    return invalid(ferry_store_set(parents, "k", "", 0), "forked") &&
           Handle(ferry_store_open_memory).add("k", 3) == 3;
  });
  EXPECT_TRUE(child.succeeds());
}

TEST(Interface, TheDeadlineIs300SecondsAndBelongsToTheHandle) {
  const auto timeout_of = [](ferry_store store) {
    double seconds = 0;
    must(ferry_store_get_timeout(store, &seconds));
    return seconds;
  };
  const Handle base(ferry_store_open_memory);
  EXPECT_EQ(timeout_of(base), 300);
  must(ferry_store_set_timeout(base, 2.5));
  const Handle view(ferry_store_open_prefix, ferry_store{base}, "p");
  must(ferry_store_set_timeout(base, -5));
  EXPECT_EQ(timeout_of(view), 2.5);
  EXPECT_EQ(timeout_of(base), -1);
}

TEST(Prefix, NestsCountsEverythingAndKeepsItsBaseOpen) {
  Handle base(ferry_store_open_memory);
  const Handle outer(ferry_store_open_prefix, ferry_store{base}, "a");
  const Handle inner(ferry_store_open_prefix, ferry_store{outer}, "b");
  base.set("k", "0");
  EXPECT_FALSE(inner.has({"k"}));
  inner.set("k", "2");
  EXPECT_EQ(base.get("a/b/k"), "2");
  EXPECT_EQ(inner.size(), 2);
  base.close();
  EXPECT_EQ(outer.get("b/k"), "2");
}

TEST(Custom, IsClosedOnceAfterItsViews) {
  MapStore map;
  ferry_store_functions functions = MapStore::all_functions();
  Handle base(ferry_store_open_custom, &functions, &map);
  Handle view(ferry_store_open_prefix, ferry_store{base}, "p");
  base.close();
  functions.get = nullptr;
  ferry_store refused = nullptr;
  EXPECT_TRUE(
      invalid(ferry_store_open_custom(&functions, &map, &refused), "functions->get is NULL"));
  EXPECT_EQ(map.closed, 0);
  view.close();
  EXPECT_EQ(map.closed, 1);
}

TEST(Custom, TheSelfCheckNamesEachFault) {
  const std::map<MapStore::Fault, std::string> complaints{
      {MapStore::stops_at_zero_byte, "get after set gave \"\" (0 bytes), not"},
      {MapStore::never_overwrites, "get after set gave \"first\""},
      {MapStore::adds_in_32_bits, "add of 1099511627776 gave -2"},
      {MapStore::swaps_missing_keys, R"(compare_set of "a" to "b" gave "b", not "a")"},
      {MapStore::always_deletes, "delete of a missing key gave yes"},
      {MapStore::checks_first_key, "check with a missing key gave yes"},
      {MapStore::never_waits, "wait for a missing key gave FERRY_OK"},
      {MapStore::counts_nothing, "num_keys gave 0"}};
  const ferry_store_functions functions = MapStore::all_functions();
  for (const auto& [fault, words] : complaints) {
    MapStore map;
    map.fault = fault;
    const Handle store(ferry_store_open_custom, &functions, &map);
    EXPECT_TRUE(fails(ferry_store_self_check(store), FERRY_ERR_MISMATCH, words));
    EXPECT_TRUE(map.values.empty());
  }
}

TEST(Custom, TheSelfCheckPassesAStoreWhoseCallsDoNotWait) {
  const Handle store(ferry_store_open_memory);
  must(ferry_store_set_timeout(store, 0));
  EXPECT_TRUE(ok(ferry_store_self_check(store)));
}

TEST(Custom, AWaitThatLiesCannotHangAGet) {
  MapStore map;
  map.fault = MapStore::never_waits;
  const ferry_store_functions functions = MapStore::all_functions();
  const Handle store(ferry_store_open_custom, &functions, &map);
  must(ferry_store_set_timeout(store, 0.01));
  EXPECT_TRUE(fails(ferry_store_get(store, "k", nullptr, 0, nullptr), FERRY_ERR_TIMEOUT, "\"k\""));
}

TEST(Custom, ItsFailuresReachTheCaller) {
  MapStore map;
  map.fault = MapStore::is_down;
  const ferry_store_functions functions = MapStore::required_functions();
  const Handle store(ferry_store_open_custom, &functions, &map);
  EXPECT_TRUE(fails(ferry_store_set(store, "k", "", 0), FERRY_ERR_PEER_LOST, "set of \"k\""));
  EXPECT_TRUE(fails(store.wait({"k"}), FERRY_ERR_PEER_LOST, "get of \"k\""));
}

}  // namespace
}  // namespace ferry::test
