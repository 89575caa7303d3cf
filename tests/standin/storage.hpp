// Where the bytes are: in memory files, which other processes can open.
#pragma once

#include <sys/types.h>

#include <memory>

#include "standin.hpp"

namespace standin {

// Names a file of any process on this host, for as long as that process holds it open.
struct FileName {
  pid_t process;
  int descriptor;
  ino_t inode;
};

class File : Immovable {
 public:
  explicit File(int descriptor);  // takes it over
  ~File();

  static std::shared_ptr<File> create();
  static std::shared_ptr<File> open(const FileName& name);

  const FileName& name() const { return name_; }

 private:
  FileName name_;
};

// Bytes in a file, behind a page for a label that tells other processes what they are.
class Block : Immovable {
 public:
  struct Label {
    uint64_t magic;
    size_t bytes;
    int device;
    int handle_types;
  };

  // In the one file that this process's blocks share, so that they cost no descriptors. It reads
  // as zeros once it is destroyed, in other processes too.
  explicit Block(size_t bytes);
  // In a file of its own, which lasts while any process uses it.
  static std::shared_ptr<Block> alone(size_t bytes);
  // Refuses if no labelled block is there.
  static std::shared_ptr<Block> open(const std::shared_ptr<File>& file, off_t start);
  Block(std::shared_ptr<File> file, off_t start, size_t bytes);
  ~Block();

  void publish(int device, int handle_types) const;
  Label label() const;

  const FileName& file() const { return file_->name(); }
  off_t start() const { return start_; }
  size_t bytes() const { return bytes_; }

 private:
  void prepare() const;

  std::shared_ptr<File> file_;
  off_t start_ = 0;
  size_t bytes_;
  bool shares_file_ = false;
};

// The first bytes of a block, mapped at `where`, which stays reserved afterwards, or else anywhere.
class View : Immovable {
 public:
  View(const Block& block, size_t bytes, std::byte* where);
  ~View();

  std::byte* data() const { return data_; }

 private:
  std::byte* data_;
  size_t bytes_;
  bool placed_;
};

}  // namespace standin
