// What a rank can find out, and tell other ranks, without Ferry.
#pragma once

#include <ferry.h>

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>

namespace ranks {

// 0 without a launcher.
int launcher_rank();

std::string read_file(const std::string& path);

// Bytes of this process's mappings whose line in /proc/self/maps matches the pattern.
size_t mapped_bytes(const std::string& pattern);

// Heap and private writable mappings, touched or not.
size_t private_bytes();

size_t open_descriptors();
size_t running_threads();

// Of this process's TCP sockets, as /proc/net/tcp writes them.
std::set<std::string> listening_addresses();

uint64_t messages_by(const std::string& path_name);

// One-time signals through files, so that a rank can wait while it is outside Ferry.
class Signals {
 public:
  explicit Signals(ferry_comm comm);  // collective
  ~Signals();                         // collective, unless a rank is lost
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  void raise(const std::string& name) const;
  // False after half a minute.
  [[nodiscard]] bool await(const std::string& name) const;

 private:
  ferry_comm comm_;
  std::string folder_;
};

}  // namespace ranks
