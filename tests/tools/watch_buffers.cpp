// Preloaded to see what a program does with the buffers of all_to_all between calls. Rank 0 prints
// a line for each call: whether the input had changed, and how much of the output was then touched.
// The output must be whole pages.
#include <dlfcn.h>
#include <ferry.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <optional>

namespace {

const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));

char* output = nullptr;  // null between watches
size_t output_bytes = 0;
std::atomic<size_t> touched_bytes;
std::optional<char> last_input;
bool input_is_new = false;
struct sigaction usual_action;

void open_page(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const auto offset = static_cast<size_t>(static_cast<char*>(info->si_addr) - output);
  if (offset >= output_bytes) {
    sigaction(SIGSEGV, &usual_action, nullptr);
    return;
  }
  mprotect(output + offset / page * page, page, PROT_READ | PROT_WRITE);
  touched_bytes += page;
}

void begin_watch(const void* in, void* out, size_t bytes) {
  const char input = *static_cast<const char*>(in);
  input_is_new = last_input.value_or(input) != input;
  last_input = input;
  output = static_cast<char*>(out);
  output_bytes = bytes;
  touched_bytes = 0;
  struct sigaction action = {};
  action.sa_sigaction = open_page;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &usual_action);
  if (mprotect(output, bytes, PROT_NONE) != 0) std::perror("cannot watch the output");
}

void end_watch() {
  if (output == nullptr) return;
  mprotect(output, output_bytes, PROT_READ | PROT_WRITE);
  sigaction(SIGSEGV, &usual_action, nullptr);
  output = nullptr;
  std::fprintf(stderr, "watched: %s input, %zu bytes read\n", input_is_new ? "new" : "same",
               touched_bytes.load());
}

}  // namespace

ferry_status ferry_all_to_all(ferry_comm comm, const void* in, void* out, size_t count,
                              ferry_dtype dtype, ferry_request* request) {
  static const auto real =
      reinterpret_cast<decltype(&ferry_all_to_all)>(dlsym(RTLD_NEXT, "ferry_all_to_all"));
  end_watch();
  const ferry_status status = real(comm, in, out, count, dtype, request);
  const size_t bytes = count * ferry_dtype_size(dtype) * static_cast<size_t>(ferry_size(comm));
  if (ferry_rank(comm) == 0) begin_watch(in, out, bytes);
  return status;
}

// One follows the last call of every batch.
ferry_status ferry_barrier(ferry_comm comm, ferry_request* request) {
  static const auto real =
      reinterpret_cast<decltype(&ferry_barrier)>(dlsym(RTLD_NEXT, "ferry_barrier"));
  end_watch();
  return real(comm, request);
}
