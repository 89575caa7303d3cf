// The six faces of a cubic block, exchanged into its ghost layer: as Ferry's layouts, and as MPI's
// derived types.
#include <ferry/layout.h>
#include <mpi.h>

#include <array>
#include <cmath>

#include "workload.hpp"

namespace bench {
namespace {

constexpr int block_dimensions = 3;
constexpr size_t block_faces = 6;
using Corner = std::array<size_t, block_dimensions>;

// A layer of the block, one element thick, that one message reads or writes.
struct Layer {
  ferry_p2p_kind kind;
  int peer;
  int tag;
  Corner extents;
  Corner start;
};

class Faces final : public Workload {
 public:
  explicit Faces(const Case& c)
      : case_(c), edge_(static_cast<size_t>(std::cbrt(static_cast<double>(c.count)) + 1e-6)) {
    const Corner sizes = {edge_ + 2, edge_ + 2, edge_ + 2};
    for (size_t i = 0; i < 2 * block_faces; ++i) {
      const Layer part = layer(i < block_faces ? FERRY_RECV : FERRY_SEND, i % block_faces);
      require(ferry_layout_subarray(block_dimensions, sizes.data(), part.extents.data(),
                                    part.start.data(), FERRY_ORDER_C, c.type.ferry, &layouts_[i]));
      messages_[i] = {part.kind,    nullptr,   edge_ * edge_,
                      c.type.ferry, part.peer, part.tag,
                      layouts_[i],  nullptr,   {}};
      types_[i] = c.options.rival == Rival::mpi ? derived_type(sizes, part) : MPI_DATATYPE_NULL;
    }
  }

  ~Faces() override {
    for (ferry_layout* layout : layouts_) ferry_layout_destroy(layout);
    for (MPI_Datatype& type : types_) {
      if (type != MPI_DATATYPE_NULL) MPI_Type_free(&type);
    }
  }
  Faces(const Faces&) = delete;
  Faces& operator=(const Faces&) = delete;

  Shape shape(int /*root*/) const override {
    Shape moved{offset_of({edge_ + 2, 0, 0}), {}};
    for (size_t face = 0; face < block_faces; ++face) {
      const Layer ghost = layer(FERRY_RECV, face);
      const size_t from = offset_of(layer(FERRY_SEND, face ^ 1).start);
      for (size_t i = 0; i < ghost.extents[0]; ++i) {
        for (size_t j = 0; j < ghost.extents[1]; ++j) {
          const size_t row = offset_of({i, j, 0});
          moved.patches.push_back(
              {offset_of(ghost.start) + row, {ghost.extents[2], from + row, ghost.peer}});
        }
      }
    }
    return moved;
  }

  Accounting accounting() const override {
    return {.volume = static_cast<double>(block_faces * edge_ * edge_) /
                      static_cast<double>(case_.count)};
  }

  // The block is not rewritten, which would take far longer than the exchange.
  void run(Library library, const Operands& operands, int calls, int /*first_root*/) override {
    const size_t bytes = case_.bytes_of(offset_of({edge_ + 2, 0, 0}));
    for (ferry_p2p& message : messages_) message.buffer = operands.in();
    for (int call = 0; call < calls; ++call) {
      operands.update(bytes, [&] {
        if (library == Library::mpi) return exchange_by_mpi();
        require(
            ferry_batch_isend_irecv(case_.job.comm(), messages_.data(), messages_.size(), nullptr));
      });
    }
  }

 private:
  size_t offset_of(const Corner& place) const {
    return (place[0] * (edge_ + 2) + place[1]) * (edge_ + 2) + place[2];
  }

  // Lower faces meet the rank before and upper faces the rank after, so that none stays in its own
  // process. The tag is the face that a message leaves by.
  Layer layer(ferry_p2p_kind kind, size_t face) const {
    const bool upper = face % 2 == 1;
    const bool sends = kind == FERRY_SEND;
    const int ranks = case_.job.ranks();
    Layer part{kind,
               (case_.job.rank() + (upper ? 1 : ranks - 1)) % ranks,
               static_cast<int>(sends ? face : face ^ 1),
               {edge_, edge_, edge_},
               {1, 1, 1}};
    const size_t depth = sends ? 1 : 0;
    part.extents[face / 2] = 1;
    part.start[face / 2] = upper ? edge_ + 1 - depth : depth;
    return part;
  }

  MPI_Datatype derived_type(const Corner& sizes, const Layer& part) const {
    const auto narrow = [](const Corner& c) { return std::array{int(c[0]), int(c[1]), int(c[2])}; };
    MPI_Datatype type = MPI_DATATYPE_NULL;
    if (case_.type.mpi == MPI_DATATYPE_NULL) return type;
    MPI_Type_create_subarray(block_dimensions, narrow(sizes).data(), narrow(part.extents).data(),
                             narrow(part.start).data(), MPI_ORDER_C, case_.type.mpi, &type);
    MPI_Type_commit(&type);
    return type;
  }

  void exchange_by_mpi() const {
    std::array<MPI_Request, 2 * block_faces> requests{};
    for (size_t i = 0; i < messages_.size(); ++i) {
      const ferry_p2p& m = messages_[i];
      if (m.kind == FERRY_SEND) {
        MPI_Isend(m.buffer, 1, types_[i], m.peer, m.tag, MPI_COMM_WORLD, &requests[i]);
      } else {
        MPI_Irecv(m.buffer, 1, types_[i], m.peer, m.tag, MPI_COMM_WORLD, &requests[i]);
      }
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  }

  Case case_;
  size_t edge_;
  std::array<ferry_p2p, 2 * block_faces> messages_{};
  std::array<ferry_layout*, 2 * block_faces> layouts_{};
  std::array<MPI_Datatype, 2 * block_faces> types_{};
};

}  // namespace

std::unique_ptr<Workload> make_faces(const Case& c) { return std::make_unique<Faces>(c); }

}  // namespace bench
