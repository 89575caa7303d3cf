// A store's keys and values.
#include "api/arguments.hpp"
#include "api/store/store_handle.hpp"
#include "store/rules.hpp"
#include "store/self_check.hpp"

namespace ferry::api {
namespace {

template <typename Body>
ferry_status with_store(const char* function, ferry_store store, Body body) {
  return without_lock(function, [&] {
    const auto open = open_store_of(store);
    body(*open->store, open->deadline());
  });
}

std::string_view store_key(const char* key) { return &required(key, "key"); }

std::vector<std::string> store_keys(const char* const* keys, size_t n) {
  check_buffer(keys, checked_bytes(n, sizeof *keys, "n"), "keys");
  std::vector<std::string> copies;
  for (size_t index = 0; index < n; ++index) {
    if (keys[index] == nullptr) fail(FERRY_ERR_INVALID, "keys[", index, "] is NULL");
    copies.emplace_back(keys[index]);
  }
  return copies;
}

std::string_view store_value(const void* value, size_t length, const char* name) {
  check_buffer(value, checked_bytes(length, 1, "length"), name);
  return length == 0 ? "" : std::string_view(static_cast<const char*>(value), length);
}

// Where a call gives a value.
class ValueBuffer {
 public:
  ValueBuffer(void* bytes, size_t capacity, size_t* length)
      : bytes_(static_cast<char*>(bytes)), capacity_(capacity), length_(length) {
    check_buffer(bytes, checked_bytes(capacity, 1, "capacity"), "value");
  }

  void fill(std::string_view key, const std::string& value) const {
    if (length_ != nullptr) *length_ = value.size();
    if (value.size() > capacity_) {
      fail(FERRY_ERR_TRUNCATED, "the value of ", store::shown(key), " has ", value.size(),
           " bytes, but capacity is ", capacity_);
    }
    value.copy(bytes_, value.size());
  }

 private:
  char* bytes_;
  size_t capacity_;
  size_t* length_;
};

}  // namespace
}  // namespace ferry::api

using namespace ferry;
using namespace ferry::api;

ferry_status ferry_store_set(ferry_store store, const char* key, const void* value, size_t length) {
  return with_store(__func__, store, [&](Store& target, const Deadline& deadline) {
    target.set(store_key(key), store_value(value, length, "value"), deadline);
  });
}

ferry_status ferry_store_get(ferry_store store, const char* key, void* value, size_t capacity,
                             size_t* length) {
  return with_store(__func__, store, [&](Store& target, const Deadline& deadline) {
    const std::string_view name = store_key(key);
    const ValueBuffer buffer(value, capacity, length);
    buffer.fill(name, target.get(name, deadline));
  });
}

ferry_status ferry_store_add(ferry_store store, const char* key, int64_t amount, int64_t* sum) {
  return with_store(__func__, store, [&](Store& target, const Deadline& deadline) {
    const int64_t result = target.add(store_key(key), amount, deadline);
    if (sum != nullptr) *sum = result;
  });
}

ferry_status ferry_store_append(ferry_store store, const char* key, const void* value,
                                size_t length) {
  return with_store(__func__, store, [&](Store& target, const Deadline& deadline) {
    target.append(store_key(key), store_value(value, length, "value"), deadline);
  });
}

ferry_status ferry_store_compare_set(ferry_store store, const char* key, const void* expected,
                                     size_t expected_length, const void* desired,
                                     size_t desired_length, void* value, size_t capacity,
                                     size_t* length) {
  return with_store(__func__, store, [&](Store& target, const Deadline& deadline) {
    const std::string_view name = store_key(key);
    const ValueBuffer buffer(value, capacity, length);
    buffer.fill(name,
                target.compare_set(name, store_value(expected, expected_length, "expected"),
                                   store_value(desired, desired_length, "desired"), deadline));
  });
}

ferry_status ferry_store_wait(ferry_store store, const char* const* keys, size_t n) {
  return with_store(__func__, store, [&](Store& target, const Deadline& deadline) {
    target.wait(store_keys(keys, n), deadline);
  });
}

ferry_status ferry_store_check(ferry_store store, const char* const* keys, size_t n, int* present) {
  return with_store(__func__, store, [&](Store& target, const Deadline& deadline) {
    int& answer = required(present, "present");
    answer = target.check(store_keys(keys, n), deadline) ? 1 : 0;
  });
}

ferry_status ferry_store_delete(ferry_store store, const char* key, int* existed) {
  return with_store(__func__, store, [&](Store& target, const Deadline& deadline) {
    const bool erased = target.erase(store_key(key), deadline);
    if (existed != nullptr) *existed = erased ? 1 : 0;
  });
}

ferry_status ferry_store_num_keys(ferry_store store, size_t* count) {
  return with_store(__func__, store, [&](Store& target, const Deadline& deadline) {
    size_t& answer = required(count, "count");
    answer = target.num_keys(deadline);
  });
}

ferry_status ferry_store_self_check(ferry_store store) {
  return without_lock(__func__, [&] {
    const auto open = open_store_of(store);
    store::self_check(open->store, open->deadline());
  });
}
