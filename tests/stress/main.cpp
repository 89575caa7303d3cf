// Random operations with every byte checked. A seed fixes all that the ranks do, but not their
// pace.
#include <malloc.h>

#include <charconv>
#include <cstdio>
#include <map>
#include <thread>

#include "../ranks/support/harness.hpp"
#include "cut_run.hpp"
#include "fault_run.hpp"

namespace ranks {
namespace {

constexpr const char* usage =
    "usage: mpiexec -n N stress-test [--seed=N] [--operations=N] [--largest=BYTES] [--threads=N]\n"
    "                                [--alloc] [--memory=device|mixed]\n"
    "                                [--fault=kill|stop|leave|suspend|cut --folder=DIR]\n";

Options options;

bool read_option(const std::string& argument) {
  const size_t equals = argument.find('=');
  const std::string name = argument.substr(0, equals);
  const std::string value = equals == std::string::npos ? "" : argument.substr(equals + 1);
  const std::map<std::string, uint64_t*> numbers = {{"--seed", &options.recipe.seed},
                                                    {"--operations", &options.operations},
                                                    {"--largest", &options.recipe.largest_bytes},
                                                    {"--threads", &options.threads}};
  const std::map<std::string, Fault> faults = {{"kill", Fault::kill},
                                               {"stop", Fault::stop},
                                               {"leave", Fault::leave},
                                               {"suspend", Fault::suspend},
                                               {"cut", Fault::cut}};
  if (numbers.contains(name)) {
    const char* end = value.data() + value.size();
    const std::from_chars_result read = std::from_chars(value.data(), end, *numbers.at(name));
    return read.ec == std::errc() && read.ptr == end;
  }
  if (argument == "--alloc") {
    uses_ferry_alloc = true;
  } else if (argument == "--memory=device" || argument == "--memory=mixed") {
    default_memory = value == "device" ? Memory::device : Memory::mixed;
  } else if (name == "--fault" && faults.contains(value)) {
    options.fault = faults.at(value);
  } else if (name == "--folder") {
    options.folder = value;
  } else {
    return false;
  }
  return true;
}

std::string seed_text() { return "--seed=" + std::to_string(options.recipe.seed); }

void work(ferry_comm comm, uint64_t thread) {
  Recipe recipe = options.recipe;
  recipe.seed = mix(recipe.seed, thread);
  Workload workload(comm, recipe, [](const Casualty& casualty) { report_failure(casualty.text); });
  while (workload.operations() < options.operations) {
    SCOPED_TRACE(seed_text() + ", thread " + std::to_string(thread) +
                 ", in the round from operation " + std::to_string(workload.operations()));
    workload.run_round();
    // The launcher then ends the other ranks.
    if (testing::Test::HasFailure()) std::_Exit(give_verdict(false));
  }
  for (ferry_comm group : workload.groups()) expect_ok(ferry_comm_destroy(group));
}

TEST(Stress, EveryByteIsRight) {
  SCOPED_TRACE(seed_text());
  ferry_comm world = nullptr;
  ASSERT_TRUE(expect_ok(ferry_init(&world)));
  if (options.fault == Fault::cut) return run_with_cut_link(world, options);
  if (options.fault != Fault::none) return run_with_fault(world, options);
  std::vector<std::thread> threads;
  for (uint64_t thread = 0; thread < options.threads; ++thread) {
    ferry_comm own = nullptr;
    if (expect_ok(ferry_comm_dup(world, &own))) threads.emplace_back(work, own, thread);
  }
  for (std::thread& thread : threads) thread.join();
  expect_ok(ferry_finalize());
}

}  // namespace
}  // namespace ranks

int main(int argc, char** argv) {
  using namespace ranks;
  start_harness(&argc, argv);
  if (!std::all_of(argv + 1, argv + argc, read_option) || options.threads == 0 ||
      (options.fault != Fault::none && options.folder.empty())) {
    std::fputs(usage, stderr);
    return 2;
  }
  // Faulting in fresh pages for every large buffer would take most of the run.
  mallopt(M_MMAP_THRESHOLD, 32 * MiB);
  mallopt(M_TRIM_THRESHOLD, 256 * MiB);
  return give_verdict(RUN_ALL_TESTS() == 0);
}
