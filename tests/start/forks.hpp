// Ranks as forks of the test, which itself never starts Ferry or a thread that outlives a test.
#pragma once

#include <ferry/start.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <string>

#include "../ranks/support/check.hpp"
#include "../ranks/support/process.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace start_test {

using ferry::join;
using ranks::expect_error;
using ranks::expect_invalid;
using ranks::expect_ok;
using ranks::expect_text;
using ranks::Where;

// Runs `body` with no launcher's variables, and for a minute or two at most.
class Fork {
 public:
  explicit Fork(const std::function<void()>& body);
  // Expects that it ends with no failure, unless it has been waited for.
  ~Fork();
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;

  void signal(int number) const;
  void expect_death_by(int number);

 private:
  int wait();
  pid_t pid_;
};

inline void run_in_fork(const std::function<void()>& body) { const Fork fork(body); }

std::list<Fork> start_ranks(int count, const std::function<void(int rank)>& body);
inline void run_ranks(int count, const std::function<void(int rank)>& body) {
  start_ranks(count, body);
}

// A number that forks share.
class Counter {
 public:
  Counter();
  ~Counter() { munmap(value_, sizeof *value_); }
  Counter(const Counter&) = delete;
  Counter& operator=(const Counter&) = delete;

  std::atomic<int64_t>& operator*() const { return *value_; }
  void await(int64_t at_least) const;

 private:
  std::atomic<int64_t>* value_;
};

// A loopback port that nobody listens on, and that the system gives to nobody else.
class Port {
 public:
  Port();
  void listen() const;
  std::string address() const { return join("127.0.0.1:", number); }
  std::string url() const { return "tcp://" + address(); }
  int number = 0;

 private:
  ferry::Descriptor socket_;
};

class Folder {
 public:
  Folder();
  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  std::string path;
};

// Serves a store until it is destroyed, as torchrun's agent does.
class Agent {
 public:
  Agent();
  ~Agent() { ++*done_; }
  ferry_store connect() const;
  Port port;

 private:
  Counter done_;
  Fork process_;
};

using Variables = std::map<std::string, std::string>;
void set_variables(const Variables& variables);
void set_env_variables(const Port& port, int rank, int size);

void await_condition(const std::function<bool()>& holds);
ferry_options arriving_within(double seconds);

// These two throw if the start has failed.
ferry_comm start_at(const std::string& url, int rank, int size);
// Checks the ranks by their work, and finalizes.
void check_and_finalize(ferry_status started, const ferry_comm& world, int rank, int size,
                        const std::string& method);

}  // namespace start_test
