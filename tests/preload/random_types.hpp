// Random derived datatypes of shorts, from every constructor.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <random>
#include <vector>

namespace preload_test {

class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}
  int between(int low, int high) {
    return low + static_cast<int>(engine_() % static_cast<uint32_t>(high - low + 1));
  }
  bool one_in(int n) { return between(1, n) == 1; }

 private:
  std::mt19937 engine_;
};

// Frees its types when it ends, so that MPI reuses their handles.
class RandomTypes {
 public:
  explicit RandomTypes(Dice& dice) : dice_(dice) {}
  ~RandomTypes();
  RandomTypes(const RandomTypes&) = delete;
  RandomTypes& operator=(const RandomTypes&) = delete;

  // Committed and not empty. Its shorts may overlap, and its extent may be negative.
  MPI_Datatype make(int most_shorts);

 private:
  MPI_Datatype nest(int depth);
  MPI_Datatype construct(int depth);
  MPI_Datatype listed(MPI_Datatype old, int depth);
  MPI_Datatype subarray(MPI_Datatype old);
  MPI_Datatype darray(MPI_Datatype old);

  Dice& dice_;
  std::vector<MPI_Datatype> made_;
};

int shorts_in(MPI_Datatype type);
MPI_Aint extent_of(MPI_Datatype type);

}  // namespace preload_test
