// Keys and values in memory: what the memory store, the file store and the server each hold.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

namespace ferry::store {

struct TextHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};

// Looks up a string_view without copying it.
template <typename Mapped>
using TextMap = std::unordered_map<std::string, Mapped, TextHash, std::equal_to<>>;

class Table {
 public:
  // Copy on write: a value does not change while anyone outside the table holds it.
  using Value = std::shared_ptr<const std::string>;

  // Null if key is missing.
  Value find(std::string_view key) const;
  // `otherwise` if key is missing. Valid until the next change.
  std::string_view value_or(std::string_view key, std::string_view otherwise) const;
  bool contains(std::string_view key) const { return values_.find(key) != values_.end(); }
  size_t size() const { return values_.size(); }

  // Roughly the memory that it takes.
  size_t bytes() const { return bytes_; }
  static size_t entry_bytes(size_t key, size_t value) { return 160 + key + value; }
  // 0 if key is missing.
  size_t bytes_of_entry(std::string_view key) const;

  template <typename Keys>
  bool contains_all(const Keys& keys) const {
    return std::all_of(keys.begin(), keys.end(), [&](const auto& key) { return contains(key); });
  }

  void set(std::string_view key, std::string_view value);
  void append(std::string_view key, std::string_view value);
  bool erase(std::string_view key);

 private:
  TextMap<std::shared_ptr<std::string>> values_;
  size_t bytes_ = 0;
};

}  // namespace ferry::store
