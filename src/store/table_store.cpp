#include "store/table_store.hpp"

#include "store/rules.hpp"

namespace ferry::store {

void TableStore::set(std::string_view key, std::string_view value, const Deadline& deadline) {
  check_key(key);
  check_value(key, value.size());
  const Locked table(*this, Access::write, deadline);
  commit({Change::set, key, value});
}

void TableStore::append(std::string_view key, std::string_view value, const Deadline& deadline) {
  check_key(key);
  const Locked table(*this, Access::write, deadline);
  check_value(key, table->value_or(key, "").size() + value.size());
  commit({Change::append, key, value});
}

int64_t TableStore::add(std::string_view key, int64_t amount, const Deadline& deadline) {
  check_key(key);
  const Locked table(*this, Access::write, deadline);
  const int64_t sum = sum_of(key, table->value_or(key, ""), amount);
  commit({Change::set, key, std::to_string(sum)});
  return sum;
}

std::string TableStore::compare_set(std::string_view key, std::string_view expected,
                                    std::string_view desired, const Deadline& deadline) {
  check_key(key);
  check_value(key, std::max(expected.size(), desired.size()));
  const Locked table(*this, Access::write, deadline);
  if (table->value_or(key, "") == expected) commit({Change::set, key, desired});
  return std::string(table->value_or(key, expected));
}

bool TableStore::erase(std::string_view key, const Deadline& deadline) {
  check_key(key);
  const Locked table(*this, Access::write, deadline);
  if (!table->contains(key)) return false;
  commit({Change::erase, key, ""});
  return true;
}

// These two take the lock once, which on a network file system is a round trip.
void TableStore::multi_set(Keys keys, Values values, const Deadline& deadline) {
  check_pairs(keys, values);
  const Locked table(*this, Access::write, deadline);
  for (size_t index = 0; index < keys.size(); ++index)
    commit({Change::set, keys[index], values[index]});
}

std::vector<std::string> TableStore::multi_get(Keys keys, const Deadline& deadline) {
  for (;;) {
    wait(keys, deadline);
    const Locked table(*this, Access::read, deadline);
    if (!table->contains_all(keys)) continue;
    std::vector<std::string> values;
    values.reserve(keys.size());
    for (const std::string& key : keys) values.push_back(*table->find(key));
    return values;
  }
}

std::optional<std::string> TableStore::find(std::string_view key, const Deadline& deadline) {
  check_key(key);
  const Locked table(*this, Access::read, deadline);
  const Table::Value value = table->find(key);
  return value ? std::optional(*value) : std::nullopt;
}

bool TableStore::check(Keys keys, const Deadline& deadline) {
  check_keys(keys);
  return Locked(*this, Access::read, deadline)->contains_all(keys);
}

size_t TableStore::num_keys(const Deadline& deadline) {
  return Locked(*this, Access::read, deadline)->size();
}

}  // namespace ferry::store
