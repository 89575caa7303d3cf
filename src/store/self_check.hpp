#pragma once

#include "store/store.hpp"

namespace ferry::store {

// Throws MISMATCH at the first wrong answer. Others may use the store meanwhile.
void self_check(const std::shared_ptr<Store>& store, const Deadline& deadline);

}  // namespace ferry::store
