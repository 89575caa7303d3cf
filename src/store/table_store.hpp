#pragma once

#include "store/change.hpp"
#include "store/store.hpp"

namespace ferry::store {

// A store that works on a table in this process, under a lock that its subclass provides.
class TableStore : public Store {
 public:
  void set(std::string_view key, std::string_view value, const Deadline& deadline) final;
  void append(std::string_view key, std::string_view value, const Deadline& deadline) final;
  int64_t add(std::string_view key, int64_t amount, const Deadline& deadline) final;
  std::string compare_set(std::string_view key, std::string_view expected, std::string_view desired,
                          const Deadline& deadline) final;
  bool erase(std::string_view key, const Deadline& deadline) final;
  void multi_set(Keys keys, Values values, const Deadline& deadline) final;
  std::vector<std::string> multi_get(Keys keys, const Deadline& deadline) final;
  std::optional<std::string> find(std::string_view key, const Deadline& deadline) final;
  bool check(Keys keys, const Deadline& deadline) final;
  size_t num_keys(const Deadline& deadline) final;

 protected:
  enum class Access { read, write };

  class Locked {
   public:
    Locked(TableStore& store, Access access, const Deadline& deadline)
        : store_(store), table_(store.lock(access, deadline)) {}
    Locked(const Locked&) = delete;
    Locked& operator=(const Locked&) = delete;
    ~Locked() { store_.unlock(); }
    const Table* operator->() const { return &table_; }

   private:
    TableStore& store_;
    const Table& table_;
  };

  // Gives the table, up to date.
  virtual const Table& lock(Access access, const Deadline& deadline) = 0;
  virtual void unlock() noexcept = 0;
  // While locked for writing.
  virtual void commit(const Change& change) = 0;
};

}  // namespace ferry::store
