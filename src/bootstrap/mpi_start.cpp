#include "bootstrap/mpi_start.hpp"

#include <cstdlib>
#include <cstring>

#include "base/limits.hpp"
#include "bootstrap/mpi_library.hpp"

namespace ferry {
namespace {

// Before MPI has started, only the launcher's variables can tell this.
bool launched_on_one_node() {
  const auto agree = [](const char* here, const char* in_all) {
    return std::getenv(here) != nullptr && std::getenv(in_all) != nullptr &&
           std::strcmp(std::getenv(here), std::getenv(in_all)) == 0;
  };
  if (std::getenv("MPI_LOCALNRANKS") != nullptr) return agree("MPI_LOCALNRANKS", "PMI_SIZE");
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) {
    return agree("OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE");
  }
  const char* const nodes = std::getenv("SLURM_STEP_NUM_NODES");
  return nodes != nullptr && std::strcmp(nodes, "1") == 0;
}

// Sets a variable for a scope, unless it is set.
class DefaultVariable {
 public:
  DefaultVariable(const char* name, const char* value)
      : name_(std::getenv(name) == nullptr ? name : nullptr) {
    if (name_ != nullptr) setenv(name_, value, 0);
  }
  ~DefaultVariable() {
    if (name_ != nullptr) unsetenv(name_);
  }
  DefaultVariable(const DefaultVariable&) = delete;
  DefaultVariable& operator=(const DefaultVariable&) = delete;

 private:
  const char* name_;
};

}  // namespace

void start_mpi_without_listeners(bool for_threads) {
  require_room_for("MPI", 24);
  if (!launched_on_one_node()) return start_mpi(for_threads);
  const DefaultVariable transports("UCX_TLS", "^tcp");
  start_mpi(for_threads);
}

}  // namespace ferry
