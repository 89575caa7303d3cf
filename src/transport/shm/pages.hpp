// Mapping shared memory, and asking for its pages.
#pragma once

#include <cstddef>

#include "base/descriptor.hpp"

namespace ferry {

size_t page_bytes();
// The same, if the machine has no transparent huge pages or has them turned off.
size_t huge_page_bytes();

// From the file's start, at an address that suits huge pages. Neither a forked child nor a core
// dump will have it. Null on failure, with errno set.
std::byte* map_shared(const Descriptor& file, size_t bytes);

// Spares pages that are about to be written a fault each.
void map_in_one_go(void* data, size_t bytes);

// Makes one huge page of a range that has at least one small page, and zeros for the rest.
bool make_huge_page(std::byte* data);

}  // namespace ferry
