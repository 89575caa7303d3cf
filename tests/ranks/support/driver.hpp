// The little of the CUDA driver that the tests use, found at run time so that they build anywhere.
#pragma once

#include <cstddef>
#include <memory>

namespace ranks::driver {

using Allocation = std::shared_ptr<void>;

// These load the driver, make the first device's primary context current, and throw on failure.
Allocation allocate_plain(size_t bytes);
Allocation allocate_managed(size_t bytes);
Allocation allocate_pooled(size_t bytes);
// As PyTorch's expandable segments are. Its middle is a boundary between two chunks.
Allocation allocate_mapped(size_t bytes);
void upload(void* device, const void* host, size_t bytes);
void download(void* host, const void* device, size_t bytes);
void* create_stream();  // one that does not wait for the legacy stream
void destroy_stream(void* stream);
void synchronize(void* stream);
// Queues a pause and then the copy, and returns at once.
void copy_late(void* target, const void* source, size_t bytes, void* stream);
// The same for a function, which runs on the host.
void run_late(void (*function)(void*), void* argument, void* stream);
void* allocate_pinned(size_t bytes);
void release_pinned(void* host);

void* current_context();

}  // namespace ranks::driver
