#pragma once

#include <ferry/store.h>

#include "store/store.hpp"

namespace ferry::store {

// A store over the application's functions, of which the required ones are not null.
std::shared_ptr<Store> open_custom_store(const ferry_store_functions& functions, void* state);

}  // namespace ferry::store
