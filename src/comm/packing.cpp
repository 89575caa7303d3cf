// ferry_pack and ferry_unpack: local copies that follow a communicator's stream.
#include "comm/stream_wait.hpp"
#include "gpu/mover.hpp"

namespace ferry {

void Communicator::pack(const PackJob& job, Direction direction) {
  if (job.bytes == 0) return;
  // A view that is not contiguous is packed in its own memory, and copied from there if need be.
  Tensor near = locate_tensor(job.first, job.bytes, FERRY_BYTE, sees_cuda());
  const Tensor packed = locate_tensor(job.packed, job.bytes, FERRY_BYTE, sees_cuda());
  if (sees_cuda()) {
    StreamWait wait(*this);
    wait.await(near.location);
    wait.await(packed.location);
  }
  const bool strided = !job.view->contiguous();
  std::optional<BorrowedScratch> borrowed;
  if (strided && near.location.device == packed.location.device) {
    near = packed;
  } else if (strided) {
    near.data = borrowed.emplace(scratch(), near.location.device, job.bytes).data();
  }

  Mover mover(gpus());
  if (direction == Direction::unpack) mover.copy(near, packed);
  if (strided) mover.run_pack_job(*job.view, job.first, near, direction);
  if (direction == Direction::pack) mover.copy(packed, near);
  mover.drain();
}

}  // namespace ferry
