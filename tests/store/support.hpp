// What the store tests share: the C calls in terms of strings, scratch files and child processes.
#pragma once

#include <ferry/store.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "api/store/store_handle.hpp"

namespace ferry::test {

inline constexpr const char* loopback = "127.0.0.1";
// For what must happen, however busy the machine is.
inline constexpr Duration patience = 60s;

inline testing::AssertionResult ok(ferry_status status) {
  if (status == FERRY_OK) return testing::AssertionSuccess();
  return testing::AssertionFailure() << ferry_status_name(status) << ": " << ferry_last_error();
}

inline testing::AssertionResult fails(ferry_status status, ferry_status due,
                                      const std::string& words) {
  const std::string text = status == FERRY_OK ? "" : ferry_last_error();
  if (status == due && text.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << ferry_status_name(status) << ": " << text;
}

// Ends the test, from any depth.
inline void must(ferry_status status) {
  if (status != FERRY_OK) throw std::runtime_error(ok(status).message());
}

inline ferry_store_options options_with(double seconds, int workers = 0, uint32_t flags = 0,
                                        const char* token = nullptr) {
  return {sizeof(ferry_store_options), seconds, workers, flags, token};
}

inline const ferry_store_options usual = options_with(to_seconds(patience));

inline std::string random_bytes(size_t count, unsigned seed) {
  std::string bytes(count, '\0');
  for (size_t index = 0; index < count; index += 8) {
    const uint64_t word = mix(seed, index);
    std::memcpy(bytes.data() + index, &word, std::min<size_t>(8, count - index));
  }
  return bytes;
}

inline bool eventually(const std::function<bool()>& condition) {
  const Deadline deadline(patience);
  for (Backoff backoff(1ms, 20ms); !condition();) {
    if (!backoff.pause(deadline)) return false;
  }
  return true;
}

class Handle {
 public:
  Handle() = default;
  template <typename... Parameters, typename... Arguments>
  explicit Handle(ferry_status (*open)(Parameters...), Arguments... arguments) {
    must(open(arguments..., &store_));
  }
  explicit Handle(ferry_store store) : store_(store) {}
  Handle(Handle&& other) noexcept : store_(std::exchange(other.store_, nullptr)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(store_, other.store_);
    return *this;
  }
  ~Handle() { close(); }

  operator ferry_store() const { return store_; }
  void close() { EXPECT_TRUE(ok(ferry_store_close(std::exchange(store_, nullptr)))); }

  void set(const std::string& key, const std::string& value) const {
    must(ferry_store_set(store_, key.c_str(), value.data(), value.size()));
  }
  void append(const std::string& key, const std::string& value) const {
    must(ferry_store_append(store_, key.c_str(), value.data(), value.size()));
  }
  std::string get(const std::string& key) const {
    for (std::string value;;) {
      size_t length = 0;
      const ferry_status status =
          ferry_store_get(store_, key.c_str(), value.data(), value.size(), &length);
      value.resize(length);
      if (status == FERRY_ERR_TRUNCATED) continue;
      must(status);
      return value;
    }
  }
  int64_t add(const std::string& key, int64_t amount) const {
    int64_t sum = 0;
    must(ferry_store_add(store_, key.c_str(), amount, &sum));
    return sum;
  }
  std::string compare_set(const std::string& key, const std::string& expected,
                          const std::string& desired) const {
    std::string value(expected.size() + desired.size() + 4096, '\0');
    size_t length = 0;
    must(ferry_store_compare_set(store_, key.c_str(), expected.data(), expected.size(),
                                 desired.data(), desired.size(), value.data(), value.size(),
                                 &length));
    return value.substr(0, length);
  }
  ferry_status wait(const std::vector<const char*>& keys) const {
    return ferry_store_wait(store_, keys.data(), keys.size());
  }
  bool has(const std::vector<const char*>& keys) const {
    int present = -1;
    must(ferry_store_check(store_, keys.data(), keys.size(), &present));
    return present == 1;
  }
  bool erase(const std::string& key) const {
    int existed = -1;
    must(ferry_store_delete(store_, key.c_str(), &existed));
    return existed == 1;
  }
  size_t size() const {
    size_t count = 0;
    must(ferry_store_num_keys(store_, &count));
    return count;
  }

 private:
  ferry_store store_ = nullptr;
};

class Scratch {
 public:
  Scratch() { std::filesystem::create_directory(folder_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(folder_); }

  std::string operator/(const std::string& name) const { return folder_ / name; }

 private:
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("ferry-" + random_token());
};

inline std::string read_file(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void write_file(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

// Runs `body` in a forked process, which is killed if the test ends first.
class Child {
 public:
  explicit Child(const std::function<bool()>& body) : id_(fork()) {
    if (id_ < 0) fail_with_errno("fork");
    if (id_ != 0) return;
    alarm(120);
    try {
      _exit(body() ? 0 : 1);
    } catch (const std::exception& error) {
      warn(error.what());
      _exit(1);
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  bool succeeds() {
    int status = -1;
    waitpid(std::exchange(id_, 0), &status, 0);
    return status == 0;
  }
  void kill() {
    if (id_ > 0 && ::kill(id_, SIGKILL) == 0) succeeds();
  }

 private:
  pid_t id_;
};

}  // namespace ferry::test
