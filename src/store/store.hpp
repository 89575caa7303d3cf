// Maps keys to bytes. Any thread may call, and one that waits holds up no other.
//
// Calls throw Error: TIMEOUT when the deadline passes or is stopped, PEER_LOST when a server has
// gone, INVALID for a key or value that is too long, SYSTEM otherwise.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "store/deadline.hpp"

namespace ferry {

class Store {
 public:
  using Keys = std::span<const std::string>;
  using Values = std::span<const std::string>;

  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  // Such as "the store at node1:29500", for errors.
  virtual std::string name() const = 0;

  // What a call has written is visible to everyone when it returns.
  virtual void set(std::string_view key, std::string_view value, const Deadline& deadline) = 0;
  virtual void append(std::string_view key, std::string_view value, const Deadline& deadline) = 0;
  // INVALID, with nothing written, if the value is not a number or the sum overflows.
  virtual int64_t add(std::string_view key, int64_t amount, const Deadline& deadline) = 0;
  // Writes desired if key holds expected, or is missing and expected is empty. Gives what key then
  // holds, or expected if it is still missing.
  virtual std::string compare_set(std::string_view key, std::string_view expected,
                                  std::string_view desired, const Deadline& deadline) = 0;
  // Whether it existed.
  virtual bool erase(std::string_view key, const Deadline& deadline) = 0;
  // One round trip for thousands of keys. Others may see the first before the last.
  virtual void multi_set(Keys keys, Values values, const Deadline& deadline);

  // These three do not wait for keys.
  virtual std::optional<std::string> find(std::string_view key, const Deadline& deadline) = 0;
  virtual bool check(Keys keys, const Deadline& deadline) = 0;
  virtual size_t num_keys(const Deadline& deadline) = 0;

  // False if the deadline passes, or is stopped, before all exist.
  virtual bool await(Keys keys, const Deadline& deadline) = 0;
  // These three wait for their keys, and their TIMEOUT names those that are missing.
  void wait(Keys keys, const Deadline& deadline);
  std::string get(std::string_view key, const Deadline& deadline);
  // A few round trips for thousands of keys.
  virtual std::vector<std::string> multi_get(Keys keys, const Deadline& deadline);

 private:
  [[noreturn]] void give_up_on(Keys keys, const Deadline& deadline);
};

std::shared_ptr<Store> open_memory_store();

// Key means "prefix/key" in base.
std::shared_ptr<Store> open_prefix_store(std::shared_ptr<Store> base, std::string_view prefix);

struct FileStoreOptions {
  // If not 0, the file is removed once a multiple of this many have closed it and none has it open.
  int workers = 0;
  // INVALID, naming the file, if it holds keys but no live process has it open.
  bool refuse_stale = false;
};

std::shared_ptr<Store> open_file_store(const std::string& path, const FileStoreOptions& options,
                                       const Deadline& deadline);

// A name or a numeric IPv4 or IPv6 address, without brackets.
struct TcpAddress {
  std::string host;
  int port = 0;
  std::string text() const;
};

// A client's credential: a public name and a secret. The server knows all its connections by it.
class Badge {
 public:
  Badge() = default;  // none
  static Badge random();

  std::string name() const { return text_.substr(0, text_.size() / 2); }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// What a sealed server tells a client whose badge it does not know.
struct ShutOut : Error {
  ShutOut(const std::string& text, bool soon) : Error(FERRY_ERR_INVALID, text), ends_soon(soon) {}
  bool ends_soon;
};

// A client of Ferry's server or, with an empty token, of PyTorch 2's. Tries until the
// server is up; a refused token is INVALID at once.
std::shared_ptr<Store> open_tcp_store(const TcpAddress& address, const std::string& token,
                                      const Deadline& deadline, const Badge& badge = {});

// Serves from its own thread until it is destroyed. Its process uses it through open_tcp_store.
class TcpServer {
 public:
  TcpServer() = default;
  TcpServer(const TcpServer&) = delete;
  TcpServer& operator=(const TcpServer&) = delete;
  virtual ~TcpServer() = default;

  // Numeric, and with the port that was picked for 0.
  virtual TcpAddress address() const = 0;
  // Waits until no client is connected, so close this process's own first. False at the deadline.
  virtual bool linger(const Deadline& deadline) = 0;

  // Forgets all keys, and from now on serves only the badges with these names. Other clients are
  // dropped.
  virtual void seal(std::span<const std::string> badge_names) = 0;
  // From now on, refused clients are told that the port will soon be free.
  virtual void announce_end() = 0;
};

// Listens on that address alone ("0.0.0.0" or "::" for all). SYSTEM at once, naming the address, if
// the port is busy or the address is not this machine's. Clients must give a token that is not
// empty.
std::shared_ptr<TcpServer> serve_tcp_store(const TcpAddress& address, const std::string& token);

// The same for a job of that many ranks, with a cap on what it holds.
std::shared_ptr<TcpServer> serve_job_store(const TcpAddress& address, const std::string& token,
                                           int ranks);

// 128 bits from the kernel, as hexadecimal text.
std::string random_token();

}  // namespace ferry
