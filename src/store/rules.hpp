// What every kind of store agrees on. Each check throws INVALID.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "store/deadline.hpp"

namespace ferry::store {

void check_key(std::string_view key);
void check_keys(std::span<const std::string> keys);
void check_value(std::string_view key, size_t bytes);
void check_pairs(std::span<const std::string> keys, std::span<const std::string> values);

// The number that `value` starts with, or 0 if it is empty, plus `amount`.
int64_t sum_of(std::string_view key, std::string_view value, int64_t amount);

// TIMEOUT, for a call that has waited for `awaited`.
[[noreturn]] void time_out(const Deadline& deadline, const std::string& awaited);

// Runs `wait`, but returns false in place of its error if a stop request interrupted it.
template <typename Wait>
bool unless_stopped(const Deadline& deadline, Wait wait) {
  try {
    return wait();
  } catch (const Error&) {
    if (deadline.stop().stop_requested()) return false;
    throw;
  }
}

// Short, printable and in quotes, for a message.
std::string shown(std::string_view bytes);

}  // namespace ferry::store
