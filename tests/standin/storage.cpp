#include "storage.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

#include "addresses.hpp"

namespace standin {
namespace {

constexpr uint64_t label_magic = 0x4665727279475055;

struct SharedFile {
  std::mutex mutex;
  std::shared_ptr<File> file;
  off_t end = 0;  // only grows, so a stale handle never finds a newer block
};

off_t length_in_file(size_t bytes) {
  return static_cast<off_t>(page_bytes() + round_up(bytes, page_bytes()));
}

off_t data_start(const Block& block) { return block.start() + static_cast<off_t>(page_bytes()); }

void write_at(const FileName& file, off_t where, const void* data, size_t bytes) {
  require(pwrite(file.descriptor, data, bytes, where) == static_cast<ssize_t>(bytes),
          CUDA_ERROR_OUT_OF_MEMORY);
}

}  // namespace

File::File(int descriptor) {
  struct stat status {};
  require(fstat(descriptor, &status) == 0, CUDA_ERROR_OPERATING_SYSTEM);
  name_ = {getpid(), descriptor, status.st_ino};
}

File::~File() { close(name_.descriptor); }

std::shared_ptr<File> File::create() {
  return std::make_shared<File>(memfd_create("stand-in GPU", MFD_CLOEXEC));
}

std::shared_ptr<File> File::open(const FileName& name) {
  const std::string path =
      "/proc/" + std::to_string(name.process) + "/fd/" + std::to_string(name.descriptor);
  // The numbers may have come to mean something else, which must not be opened.
  struct stat status {};
  require(stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
          status.st_ino == name.inode);
  return std::make_shared<File>(::open(path.c_str(), O_RDWR | O_CLOEXEC));
}

Block::Block(size_t bytes) : bytes_(bytes), shares_file_(true) {
  auto& shared = immortal<SharedFile>();
  const std::lock_guard held(shared.mutex);
  if (!shared.file || shared.file->name().process != getpid()) shared.file = File::create();
  file_ = shared.file;
  start_ = shared.end;
  shared.end += length_in_file(bytes);
  prepare();
}

Block::Block(std::shared_ptr<File> file, off_t start, size_t bytes)
    : file_(std::move(file)), start_(start), bytes_(bytes) {}

std::shared_ptr<Block> Block::alone(size_t bytes) {
  auto block = std::make_shared<Block>(File::create(), 0, bytes);
  block->prepare();
  return block;
}

std::shared_ptr<Block> Block::open(const std::shared_ptr<File>& file, off_t start) {
  return std::make_shared<Block>(file, start, Block(file, start, 0).label().bytes);
}

// A forked child leaves its parent's memory alone.
Block::~Block() {
  if (!shares_file_ || file().process != getpid()) return;
  fallocate(file().descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start_,
            length_in_file(bytes_));
}

// New memory is not zero. The rest of a large block stays untouched, and so costs nothing.
void Block::prepare() const {
  require(ftruncate(file().descriptor, start_ + length_in_file(bytes_)) == 0,
          CUDA_ERROR_OUT_OF_MEMORY);
  const std::vector<unsigned char> junk(std::min(bytes_, size_t{1} << 16), 0xa5);
  write_at(file(), data_start(*this), junk.data(), junk.size());
}

void Block::publish(int device, int handle_types) const {
  const Label written{label_magic, bytes_, device, handle_types};
  write_at(file(), start_, &written, sizeof written);
}

Block::Label Block::label() const {
  Label found{};
  require(pread(file().descriptor, &found, sizeof found, start_) > 0 && found.magic == label_magic);
  return found;
}

View::View(const Block& block, size_t bytes, std::byte* where)
    : bytes_(bytes), placed_(where != nullptr) {
  void* const data =
      mmap(where, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (placed_ ? MAP_FIXED : 0),
           block.file().descriptor, data_start(block));
  require(data != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  data_ = static_cast<std::byte*>(data);
}

View::~View() {
  constexpr int reserved = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  if (!placed_) {
    munmap(data_, bytes_);
  } else if (mmap(data_, bytes_, PROT_NONE, reserved, -1, 0) == MAP_FAILED) {
    fault("cannot unmap device memory");
  }
}

}  // namespace standin
