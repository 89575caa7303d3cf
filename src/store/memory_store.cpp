#include <condition_variable>
#include <mutex>

#include "store/rules.hpp"
#include "store/table_store.hpp"

namespace ferry {
namespace store {
namespace {

class MemoryStore final : public TableStore {
 public:
  std::string name() const override { return "the memory store"; }

  bool await(Keys keys, const Deadline& deadline) override {
    check_keys(keys);
    std::unique_lock hold(mutex_);
    return deadline.await(changed_, hold, [&] { return table_.contains_all(keys); });
  }

 private:
  const Table& lock(Access, const Deadline&) override {
    mutex_.lock();
    return table_;
  }

  void unlock() noexcept override { mutex_.unlock(); }

  void commit(const Change& change) override {
    change.apply_to(table_);
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Table table_;
};

}  // namespace
}  // namespace store

std::shared_ptr<Store> open_memory_store() { return std::make_shared<store::MemoryStore>(); }

}  // namespace ferry
