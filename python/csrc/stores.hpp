// PyTorch's stores as Ferry's, and the other way round.
#pragma once

#include <ferry/start.h>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include <algorithm>
#include <memory>
#include <vector>

#include "failures.hpp"

namespace ferry_torch {

using Value = std::vector<uint8_t>;
using OwnedStore = std::unique_ptr<ferry_store_s, decltype(&ferry_store_close)>;

inline Value value_of(const void* data, size_t length) {
  const auto* const bytes = static_cast<const uint8_t*>(data);
  return {bytes, bytes + length};
}

template <typename Body>
ferry_status with_torch_store(void* state, Body body) {
  try {
    Interruptible::look(nullptr);
    if (!held_back) body(*static_cast<c10d::Store*>(state));
  } catch (...) {
    held_back = std::current_exception();
  }
  return held_back ? FERRY_ERR_SYSTEM : FERRY_OK;
}

// `store` must outlive it. Ferry waits by polling, so Ctrl-C gets through.
inline OwnedStore as_ferry_store(c10d::Store& store) {
  ferry_store_functions calls{};
  calls.size = sizeof calls;
  calls.set = [](void* state, const char* key, const void* value, size_t length, double) {
    return with_torch_store(state, [&](c10d::Store& s) { s.set(key, value_of(value, length)); });
  };
  calls.get = [](void* state, const char* key, void* value, size_t room, size_t* length, int* found,
                 double) {
    return with_torch_store(state, [&](c10d::Store& s) {
      *found = s.check({key}) ? 1 : 0;
      const Value got = *found != 0 ? s.get(key) : Value();
      *length = got.size();
      if (got.size() <= room) std::copy(got.begin(), got.end(), static_cast<uint8_t*>(value));
    });
  };
  calls.compare_set = [](void* state, const char* key, const void* expected, size_t expected_length,
                         const void* desired, size_t desired_length, int* written, double) {
    return with_torch_store(state, [&](c10d::Store& s) {
      const Value wanted = value_of(desired, desired_length);
      *written = s.compareSet(key, value_of(expected, expected_length), wanted) == wanted ? 1 : 0;
    });
  };
  calls.delete_key = [](void* state, const char* key, int* existed, double) {
    return with_torch_store(state, [&](c10d::Store& s) { *existed = s.deleteKey(key) ? 1 : 0; });
  };
  calls.num_keys = [](void* state, size_t* count, double) {
    return with_torch_store(state,
                            [&](c10d::Store& s) { *count = static_cast<size_t>(s.getNumKeys()); });
  };
  calls.add = [](void* state, const char* key, int64_t amount, int64_t* sum, double) {
    return with_torch_store(state, [&](c10d::Store& s) { *sum = s.add(key, amount); });
  };
  calls.check = [](void* state, const char* const* keys, size_t n, int* present, double) {
    return with_torch_store(state, [&](c10d::Store& s) {
      *present = s.check({keys, keys + n}) ? 1 : 0;
    });
  };
  ferry_store made = nullptr;
  check(ferry_store_open_custom(&calls, &store, &made), "init_process_group");
  return {made, ferry_store_close};
}

// The store of a job that Ferry has started by itself.
class JobStore final : public c10d::Store {
 public:
  JobStore() {
    ferry_store opened = nullptr;
    require(ferry_store_open_default(&opened));
    store_.reset(opened);
  }

  c10::intrusive_ptr<Store> clone() override { return c10::make_intrusive<JobStore>(); }

  void setTimeout(const milliseconds& timeout) override {
    Store::setTimeout(timeout);
    require(
        ferry_store_set_timeout(store_.get(), timeout == kNoTimeout ? -1 : in_seconds(timeout)));
  }

  void set(const std::string& key, const Value& value) override {
    require(ferry_store_set(store_.get(), key.c_str(), value.data(), value.size()));
  }

  void append(const std::string& key, const Value& value) override {
    require(ferry_store_append(store_.get(), key.c_str(), value.data(), value.size()));
  }

  Value get(const std::string& key) override {
    return fetched([&](Value& value, size_t* length) {
      return ferry_store_get(store_.get(), key.c_str(), value.data(), value.size(), length);
    });
  }

  Value compareSet(const std::string& key, const Value& expected, const Value& desired) override {
    return fetched([&](Value& value, size_t* length) {
      return ferry_store_compare_set(store_.get(), key.c_str(), expected.data(), expected.size(),
                                     desired.data(), desired.size(), value.data(), value.size(),
                                     length);
    });
  }

  int64_t add(const std::string& key, int64_t amount) override {
    int64_t sum = 0;
    require(ferry_store_add(store_.get(), key.c_str(), amount, &sum));
    return sum;
  }

  bool deleteKey(const std::string& key) override {
    int existed = 0;
    require(ferry_store_delete(store_.get(), key.c_str(), &existed));
    return existed != 0;
  }

  bool check(const std::vector<std::string>& keys) override {
    int present = 0;
    require(ferry_store_check(store_.get(), names_of(keys).data(), keys.size(), &present));
    return present != 0;
  }

  int64_t getNumKeys() override {
    size_t count = 0;
    require(ferry_store_num_keys(store_.get(), &count));
    return static_cast<int64_t>(count);
  }

  void wait(const std::vector<std::string>& keys) override {
    require(ferry_store_wait(store_.get(), names_of(keys).data(), keys.size()));
  }

  void wait(const std::vector<std::string>& keys, const milliseconds& timeout) override {
    const c10d::StoreTimeoutGuard guard(*this, timeout);
    wait(keys);
  }

 private:
  static void require(ferry_status status) {
    if (status != FERRY_OK) C10_THROW_ERROR(DistStoreError, ferry_last_error());
  }

  static std::vector<const char*> names_of(const std::vector<std::string>& keys) {
    std::vector<const char*> names(keys.size());
    std::transform(keys.begin(), keys.end(), names.begin(),
                   [](const std::string& key) { return key.c_str(); });
    return names;
  }

  template <typename Fetch>
  static Value fetched(Fetch fetch) {
    Value value;
    ferry_status status = FERRY_ERR_TRUNCATED;
    for (size_t length = 4096; status == FERRY_ERR_TRUNCATED; value.resize(length)) {
      value.resize(length);
      status = fetch(value, &length);
    }
    require(status);
    return value;
  }

  OwnedStore store_{nullptr, ferry_store_close};
};

}  // namespace ferry_torch
