// Mapping shared memory, and asking for its pages.
#pragma once

#include <cstddef>

#include "base/descriptor.hpp"

namespace ferry {

size_t page_bytes();
// Equals the small page size if transparent huge pages are missing or turned off.
size_t huge_page_bytes();

// Maps the file from its start, at an address aligned for huge pages. The mapping is left out of
// forked children and core dumps. Returns null on failure, with errno set.
std::byte* map_shared(const Descriptor& file, size_t bytes);

// Faults in all the pages with one call, before they are written.
void map_in_one_go(void* data, size_t bytes);

// Makes one huge page of a range that has at least one small page, and zeros for the rest.
bool make_huge_page(std::byte* data);

}  // namespace ferry
