// A log of changes. Each process keeps a table, and catches up with the log whenever it locks it.
#include <mutex>

#include "base/error.hpp"
#include "store/log_format.hpp"
#include "store/rules.hpp"
#include "store/shared_file.hpp"
#include "store/table_store.hpp"

namespace ferry {
namespace store {
namespace {

constexpr Duration patience_when_closing = 5s;

class FileStore final : public TableStore {
 public:
  FileStore(const std::string& path, const FileStoreOptions& options, const Deadline& deadline)
      : file_(path), workers_(static_cast<uint64_t>(options.workers)) {
    for (const Deadline limit = deadline.with_grace();
         !try_to_join(options.refuse_stale, deadline);) {
      if (limit.passed()) time_out(deadline, name());
      file_ = SharedFile(path);
    }
  }

  ~FileStore() override {
    try {
      if (workers_ > 0) leave();
    } catch (...) {
      warn(current_failure().text);
    }
    file_.mark_absent();  // closing is not enough while a forked child shares the descriptor
  }

  std::string name() const override { return "the store file " + file_.path(); }

  bool await(Keys keys, const Deadline& deadline) override {
    return unless_stopped(deadline, [&] {
      for (Backoff backoff(200us, 10ms); !check(keys, deadline);) {
        if (!backoff.pause(deadline)) return false;
      }
      return true;
    });
  }

 private:
  // False if the last worker of an earlier job has just removed the file.
  bool try_to_join(bool refuse_stale, const Deadline& deadline) {
    const std::unique_lock hold = lock_file(Access::write, deadline);
    const bool current = file_.still_at_path();
    if (current) {
      if (file_.size() == 0) file_.write(0, file_header());
      check_file_header(file_.read(0, file_header_bytes), file_.path());
      catch_up();
      if (refuse_stale && contents_.table.size() > 0 && !file_.others_present()) {
        fail(FERRY_ERR_INVALID, name(), " is stale: it holds the keys of a job that has ended. ",
             "Remove it, or name another file");
      }
      file_.close_to_others();
      file_.mark_present();
    }
    file_.unlock();
    return current;
  }

  void leave() {
    const Locked table(*this, Access::write, Deadline(patience_when_closing));
    commit({Change::leave, "", ""});
    // A quick worker may have opened the file again, for another round.
    if (contents_.departures % workers_ == 0 && !file_.others_present()) file_.remove();
    file_.mark_absent();
  }

  // The kernel's own waiting for a lock has no deadline.
  std::unique_lock<std::mutex> lock_file(Access access, const Deadline& deadline) {
    const auto lock =
        access == Access::read ? SharedFile::Lock::shared : SharedFile::Lock::exclusive;
    const Deadline limit = deadline.with_grace();
    Backoff backoff(50us, 5ms);
    do {
      std::unique_lock hold(mutex_);
      if (file_.try_lock(lock)) return hold;
    } while (backoff.pause(limit));
    time_out(deadline, "the lock of " + name());
  }

  const Table& lock(Access access, const Deadline& deadline) override {
    std::unique_lock hold = lock_file(access, deadline);
    try {
      catch_up();
    } catch (...) {
      file_.unlock();
      throw;
    }
    hold.release();
    return contents_.table;
  }

  void unlock() noexcept override {
    file_.unlock();
    mutex_.unlock();
  }

  void catch_up() {
    file_size_ = file_.size();
    if (file_size_ < contents_.end) fail(FERRY_ERR_SYSTEM, name(), " was cut short while in use");
    for (bool more = contents_.end < file_size_; more;) {
      const size_t wanted = std::min(file_size_ - contents_.end, 2 * largest_record);
      const std::string bytes = file_.read(contents_.end, wanted);
      more = bytes.size() == wanted && contents_.end + wanted < file_size_;
      if (!contents_.replay(bytes, !more)) {
        fail(FERRY_ERR_SYSTEM, name(), " is damaged at byte ", contents_.end);
      }
    }
  }

  void commit(const Change& change) override {
    if (file_size_ > contents_.end) file_.truncate(contents_.end);  // an unfinished record
    file_.write(contents_.end, encode_record(change));
    contents_.apply(change);
  }

  std::mutex mutex_;  // the file's lock does not keep this object's threads apart
  SharedFile file_;
  const uint64_t workers_;
  LogContents contents_;
  size_t file_size_ = 0;  // when it was locked
};

}  // namespace
}  // namespace store

std::shared_ptr<Store> open_file_store(const std::string& path, const FileStoreOptions& options,
                                       const Deadline& deadline) {
  return std::make_shared<store::FileStore>(path, options, deadline);
}

}  // namespace ferry
