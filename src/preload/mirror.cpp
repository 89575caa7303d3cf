#include "preload/mirror.hpp"

#include <ferry/mpi.h>

#include <utility>

#include "preload/errors.hpp"
#include "preload/idle_mirrors.hpp"
#include "preload/progress.hpp"

namespace ferry::preload {
namespace {

int mirror_key = MPI_KEYVAL_INVALID;  // valid while Ferry runs

bool reuses_mirrors = false;
IdleMirrors& idle_mirrors = *new IdleMirrors;  // never destroyed, as MPI may be gone by then

// A communicator that this thread is freeing or giving a mirror. A collective on it meanwhile, as
// from a program's delete callback, goes to MPI: nothing would ever free a mirror made for that.
class Unserved {
 public:
  explicit Unserved(MPI_Comm comm) : comm_(comm), outer_(std::exchange(innermost_, this)) {}
  ~Unserved() { innermost_ = outer_; }
  Unserved(const Unserved&) = delete;
  Unserved& operator=(const Unserved&) = delete;

  static bool includes(MPI_Comm comm) {
    const Unserved* call = innermost_;
    while (call != nullptr && call->comm_ != comm) call = call->outer_;
    return call != nullptr;
  }

 private:
  static inline thread_local const Unserved* innermost_ = nullptr;
  MPI_Comm comm_;
  const Unserved* outer_;
};

void retire_mirror(MPI_Comm comm) {
  if (std::unique_ptr<Mirror>* known = mirrors.find(comm)) idle_mirrors.keep(std::move(*known));
  mirrors.erase(comm);
}

int forget_mirror(MPI_Comm comm, int /*key*/, void* /*value*/, void* /*state*/) {
  retire_mirror(comm);
  return MPI_SUCCESS;
}

// Local, since the processes of another world may not have this library at all.
bool lies_within_world(const Group& members) {
  MPI_Group strangers = MPI_GROUP_NULL;
  PMPI_Group_difference(members.get(), Group(MPI_COMM_WORLD).get(), &strangers);
  int count = 0;
  PMPI_Group_size(strangers, &count);
  if (strangers != MPI_GROUP_EMPTY) PMPI_Group_free(&strangers);
  return count == 0;
}

// Returns whether it has one.
bool take_name(MPI_Comm comm, ferry_comm own) {
  constexpr size_t longest = 63;
  std::array<char, MPI_MAX_OBJECT_NAME + longest> name{};
  int length = 0;
  PMPI_Comm_get_name(comm, name.data(), &length);
  name[longest] = '\0';
  if (length > 0) ferry_comm_set_name(own, name.data());
  return length > 0;
}

std::unique_ptr<Mirror> new_mirror(MPI_Comm comm, Group members, int64_t id) {
  ferry_comm own = nullptr;
  const bool was_inside_call = std::exchange(is_inside_call, true);
  const ferry_status status = ferry_comm_from_mpi(comm, &own);
  is_inside_call = was_inside_call;
  check(status);
  auto mirror = std::make_unique<Mirror>(own, std::move(members));
  mirror->id = id;
  return mirror;
}

std::unique_ptr<Mirror> mirror_for(MPI_Comm comm) {
  Group members(comm);
  std::unique_ptr<Mirror> mirror = idle_mirrors.take(members.get());
  if (!mirror && !lies_within_world(members)) return nullptr;
  const int64_t id = reuses_mirrors ? idle_mirrors.agree(comm, mirror) : 0;
  if (!mirror) mirror = new_mirror(comm, std::move(members), id);
  mirror->is_reusable = !take_name(comm, mirror->comm) && reuses_mirrors;
  return mirror;
}

}  // namespace

constinit HandleTable<MPI_Comm, std::unique_ptr<Mirror>> mirrors;

Mirror::Mirror(ferry_comm own, Group group)
    : comm(own),
      rank(static_cast<size_t>(ferry_rank(own))),
      size(static_cast<size_t>(ferry_size(own))),
      members(std::move(group)),
      input(own),
      output(own) {
  output.missing.resize(size);
  ferry_comm_relax(own, output.missing.data());
}

Mirror::~Mirror() {
  if (lateness.take_over(comm)) {
    [[maybe_unused]] const auto* abandoned = exposed_.release();  // a peer may still reach it
    return;
  }
  if (ferry_comm_destroy(comm) == FERRY_OK) return;
  print_line(ferry_last_error());
  [[maybe_unused]] const auto* abandoned = exposed_.release();
}

void Mirror::refuse_root(int root) const {
  throw Refusal{MPI_ERR_ROOT, "root is " + std::to_string(root) +
                                  ", but the communicator has ranks 0 to " +
                                  std::to_string(size - 1)};
}

void Mirror::fail(ferry_status status) {
  if (status != FERRY_ERR_INVALID && status != FERRY_ERR_TRUNCATED && !exposed_) {
    exposed_ = std::make_unique<std::pair<Scratch, Scratch>>(std::exchange(input.scratch, {}),
                                                             std::exchange(output.scratch, {}));
  }
  refuse_for_ferry(status);
}

void start_mirroring(ferry_comm world, bool has_deadline) {
  reuses_mirrors = !has_deadline;
  mirrors.add(MPI_COMM_WORLD, std::make_unique<Mirror>(world, Group(MPI_COMM_WORLD)));
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_mirror, &mirror_key, nullptr);
}

void stop_mirroring() {
  PMPI_Comm_free_keyval(&mirror_key);
  mirrors.clear();
  idle_mirrors.clear();
}

Mirror* make_mirror(MPI_Comm comm) {
  if (mirror_key == MPI_KEYVAL_INVALID || comm == MPI_COMM_NULL || Unserved::includes(comm)) {
    return nullptr;
  }
  int is_inter = 0;
  if (PMPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS) return nullptr;
  int size = 0;
  PMPI_Comm_size(comm, &size);
  static std::mutex for_lone_ranks;
  std::unique_lock hold(for_lone_ranks, std::defer_lock);
  if (size == 1) hold.lock();
  if (const std::unique_ptr<Mirror>* known = mirrors.find(comm)) return known->get();

  const Unserved unserved(comm);
  // The attribute's delete callback tells us before MPI reuses the handle, however this
  // communicator ends.
  if (comm != MPI_COMM_SELF) PMPI_Comm_set_attr(comm, mirror_key, nullptr);
  return mirrors.add(comm, is_inter != 0 ? nullptr : mirror_for(comm)).get();
}

int end_comm(MPI_Comm* comm, int (*end)(MPI_Comm*)) {
  if (comm == nullptr || *comm == MPI_COMM_WORLD || *comm == MPI_COMM_SELF) return end(comm);
  // This comes before the program's callbacks, whose order may differ between ranks.
  retire_mirror(*comm);
  const Unserved unserved(*comm);
  return end(comm);
}

}  // namespace ferry::preload
