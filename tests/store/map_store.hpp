// A store as an application would write it, with faults that can be switched on.
#pragma once

#include <ferry/store.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>

namespace ferry::test {

struct MapStore {
  enum Fault {
    none,
    stops_at_zero_byte,
    never_overwrites,
    adds_in_32_bits,
    swaps_missing_keys,
    always_deletes,
    checks_first_key,
    never_waits,
    counts_nothing,
    is_down,
  };

  Fault fault = none;
  int closed = 0;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::string, std::string> values;

  static ferry_store_functions required_functions() {
    ferry_store_functions functions{};
    functions.size = sizeof functions;
    functions.set = Method<&MapStore::set>::call;
    functions.get = Method<&MapStore::get>::call;
    functions.compare_set = Method<&MapStore::compare_set>::call;
    functions.delete_key = Method<&MapStore::delete_key>::call;
    functions.num_keys = Method<&MapStore::num_keys>::call;
    return functions;
  }

  static ferry_store_functions all_functions() {
    ferry_store_functions functions = required_functions();
    functions.add = Method<&MapStore::add>::call;
    functions.check = Method<&MapStore::check>::call;
    functions.wait = wait;
    functions.close = [](void* state) { ++static_cast<MapStore*>(state)->closed; };
    return functions;
  }

 private:
  template <auto method>
  struct Method;
  template <typename... Arguments, ferry_status (MapStore::*method)(Arguments...)>
  struct Method<method> {
    static ferry_status call(void* state, Arguments... arguments, double) {
      MapStore& self = *static_cast<MapStore*>(state);
      const std::lock_guard hold(self.mutex);
      self.changed.notify_all();
      return self.fault == is_down ? FERRY_ERR_PEER_LOST : (self.*method)(arguments...);
    }
  };

  static std::string text(const void* bytes, size_t length) {
    return {static_cast<const char*>(bytes), length};
  }

  bool has_all(const char* const* keys, size_t n) const {
    return std::all_of(keys, keys + n, [&](const char* key) { return values.contains(key); });
  }

  ferry_status set(const char* key, const void* value, size_t length) {
    if (fault == never_overwrites && values.contains(key)) return FERRY_OK;
    const std::string bytes = text(value, length);
    values[key] = fault == stops_at_zero_byte ? bytes.substr(0, bytes.find('\0')) : bytes;
    return FERRY_OK;
  }

  ferry_status get(const char* key, void* value, size_t capacity, size_t* length, int* found) {
    *found = values.contains(key);
    if (*found) *length = values[key].size();
    if (*found && *length <= capacity) values[key].copy(static_cast<char*>(value), capacity);
    return FERRY_OK;
  }

  ferry_status compare_set(const char* key, const void* expected, size_t expected_length,
                           const void* desired, size_t desired_length, int* written) {
    *written = values.contains(key) ? values[key] == text(expected, expected_length)
                                    : expected_length == 0 || fault == swaps_missing_keys;
    if (*written) values[key] = text(desired, desired_length);
    return FERRY_OK;
  }

  ferry_status delete_key(const char* key, int* existed) {
    *existed = values.erase(key) == 1 || fault == always_deletes;
    return FERRY_OK;
  }

  ferry_status num_keys(size_t* count) {
    *count = fault == counts_nothing ? 0 : values.size();
    return FERRY_OK;
  }

  ferry_status add(const char* key, int64_t amount, int64_t* sum) {
    try {
      const int64_t old = values[key].empty() ? 0 : std::stoll(values[key]);
      if (__builtin_add_overflow(old, amount, sum)) return FERRY_ERR_INVALID;
    } catch (const std::logic_error&) {
      return FERRY_ERR_INVALID;
    }
    if (fault == adds_in_32_bits) *sum = static_cast<int32_t>(*sum);
    values[key] = std::to_string(*sum);
    return FERRY_OK;
  }

  ferry_status check(const char* const* keys, size_t n, int* present) {
    *present = has_all(keys, fault == checks_first_key ? 1 : n);
    return FERRY_OK;
  }

  static ferry_status wait(void* state, const char* const* keys, size_t n, double seconds) {
    MapStore& self = *static_cast<MapStore*>(state);
    std::unique_lock hold(self.mutex);
    const auto ready = [&] { return self.fault == never_waits || self.has_all(keys, n); };
    const std::chrono::duration<double> limit(seconds);
    return self.changed.wait_for(hold, limit, ready) ? FERRY_OK : FERRY_ERR_TIMEOUT;
  }
};

}  // namespace ferry::test
