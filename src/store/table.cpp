#include "store/table.hpp"

namespace ferry::store {

Table::Value Table::find(std::string_view key) const {
  const auto entry = values_.find(key);
  return entry == values_.end() ? nullptr : entry->second;
}

std::string_view Table::value_or(std::string_view key, std::string_view otherwise) const {
  const auto entry = values_.find(key);
  return entry == values_.end() ? otherwise : *entry->second;
}

size_t Table::bytes_of_entry(std::string_view key) const {
  const auto entry = values_.find(key);
  return entry == values_.end() ? 0 : entry_bytes(key.size(), entry->second->size());
}

void Table::set(std::string_view key, std::string_view value) {
  constexpr size_t most_spare_bytes = 256;
  const auto entry = values_.find(key);
  const size_t before = entry == values_.end() ? 0 : entry_bytes(key.size(), entry->second->size());
  if (entry == values_.end()) {
    values_.emplace(key, std::make_shared<std::string>(value));
  } else if (entry->second.use_count() == 1 &&
             entry->second->capacity() <= value.size() + most_spare_bytes) {
    entry->second->assign(value);
  } else {
    entry->second = std::make_shared<std::string>(value);
  }
  bytes_ += entry_bytes(key.size(), value.size()) - before;
}

void Table::append(std::string_view key, std::string_view value) {
  const auto entry = values_.find(key);
  if (entry == values_.end()) return set(key, value);
  if (entry->second.use_count() > 1) entry->second = std::make_shared<std::string>(*entry->second);
  entry->second->append(value);
  bytes_ += value.size();
}

bool Table::erase(std::string_view key) {
  const auto entry = values_.find(key);
  if (entry == values_.end()) return false;
  bytes_ -= entry_bytes(key.size(), entry->second->size());
  values_.erase(entry);
  return true;
}

}  // namespace ferry::store
