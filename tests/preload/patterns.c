/* usage: mpiexec -bind-to core -n 2 env LD_PRELOAD=libferry_mpi.so preload-patterns [NAME]
 *
 * Times what real programs do, with collectives by their MPI_ names and by their PMPI_ names in
 * alternating batches. Prints the median speed-up of each pattern whose name contains NAME. Those
 * that leave MPI with work come last, since they change how Ferry waits from then on. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAIRS = 9, WINDOW = 2000, ROOM = 64 << 20 };

static int rank, peer, is_native;
static char *in, *out;
static MPI_Comm ring;
static MPI_Op user_sum;
static MPI_Datatype columns, record, slabs[2], pencils[2];
static MPI_Win window;

#define WORLD MPI_COMM_WORLD
#define VIA(name) (is_native ? PMPI_##name : MPI_##name)

typedef struct {
  double value;
  int count;
} Record;

static void add(void* lower, void* higher, int* count,
                MPI_Datatype* type) { /* NOLINT(*-non-const-parameter) */
  for (int i = 0; i < *count && *type == MPI_DOUBLE; ++i)
    ((double*)higher)[i] += ((double*)lower)[i];
  for (int i = 0; i < *count && *type != MPI_DOUBLE; ++i)
    ((Record*)higher)[i].value += ((Record*)lower)[i].value;
}

/* Rewrites the input, as an application would. */
static const char* fresh(int bytes) { return memset(in, 0, (size_t)bytes); }

static MPI_Datatype half_of(int x, int y, int z, int axis, int half) {
  const int sizes[] = {x, y, z};
  int extents[] = {x, y, z};
  int starts[] = {0, 0, 0};
  extents[axis] /= 2;
  starts[axis] = half * extents[axis];
  MPI_Datatype type;
  MPI_Type_create_subarray(3, sizes, extents, starts, MPI_ORDER_C, MPI_C_DOUBLE_COMPLEX, &type);
  MPI_Type_commit(&type);
  return type;
}

/* As between two stages of a parallel FFT: each rank has half of a cube of that side. */
static void transpose(int side) {
  static int made_for;
  const int ones[] = {1, 1};
  const int zeros[] = {0, 0};
  for (int half = 0; half < 2 && made_for != side; ++half) {
    slabs[half] = half_of(side / 2, side, side, 2, half);
    pencils[half] = half_of(side / 2, 2 * side, side / 2, 1, half);
  }
  made_for = side;
  VIA(Alltoallw)
  (fresh(side * side * side * 8), ones, zeros, slabs, out, ones, zeros, pencils, WORLD);
}

static void dense_alltoallw(int bytes) {
  const int counts[] = {bytes, bytes};
  const int places[] = {0, bytes};
  const MPI_Datatype types[] = {MPI_BYTE, MPI_BYTE};
  VIA(Alltoallw)(fresh(2 * bytes), counts, places, types, out, counts, places, types, WORLD);
}

static void neighbours(int bytes) {
  VIA(Neighbor_alltoall)(fresh(2 * bytes), bytes, MPI_BYTE, out, bytes, MPI_BYTE, ring);
}
static void scan(int bytes) { VIA(Scan)(fresh(bytes), out, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD); }
static void exscan(int bytes) {
  VIA(Exscan)(fresh(bytes), out, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD);
}
static void user_allreduce(int bytes) {
  VIA(Allreduce)(fresh(bytes), out, bytes / 8, MPI_DOUBLE, user_sum, WORLD);
}
static void user_reduce(int bytes) {
  VIA(Reduce)(fresh(bytes), out, bytes / 8, MPI_DOUBLE, user_sum, 1, WORLD);
}
static void user_records(int bytes) {
  VIA(Allreduce)(fresh(bytes), out, bytes / 16, record, user_sum, WORLD);
}
static void maxloc(int bytes) {
  VIA(Allreduce)(fresh(bytes), out, bytes / 16, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
}
static void alone(int bytes) {
  VIA(Allreduce)(in, out, bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
}
static void empty(int bytes) { VIA(Bcast)(in, bytes, MPI_BYTE, 0, WORLD); }
static void allreduce(int bytes) {
  VIA(Allreduce)(fresh(bytes), out, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD);
}
static void bcast(int bytes) { VIA(Bcast)(in, bytes, MPI_BYTE, 0, WORLD); }

static void gatherv(int bytes) {
  const int counts[] = {bytes, bytes};
  const int places[] = {0, bytes};
  VIA(Gatherv)(fresh(bytes), bytes, MPI_BYTE, out, counts, places, MPI_BYTE, 0, WORLD);
}

static void alltoallv(int bytes) {
  const int counts[] = {bytes, bytes};
  const int places[] = {0, bytes};
  VIA(Alltoallv)(fresh(2 * bytes), counts, places, MPI_BYTE, out, counts, places, MPI_BYTE, WORLD);
}

static void shared_edge(int bytes) {
  const int counts[] = {bytes, bytes};
  const int places[] = {0, bytes - 1};
  VIA(Gatherv)(fresh(bytes), bytes, MPI_BYTE, out, counts, places, MPI_BYTE, 0, WORLD);
}

static void room_to_spare(int bytes) {
  const int counts[] = {bytes, bytes};
  const int places[] = {0, bytes};
  VIA(Scatterv)(fresh(2 * bytes), counts, places, MPI_BYTE, out, 2 * bytes, MPI_BYTE, 0, WORLD);
}

static void communicator_used_once(int bytes) {
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  VIA(Allreduce)(in, out, bytes / 8, MPI_DOUBLE, MPI_SUM, comm);
  VIA(Comm_free)(&comm);
}

static void sends_to_a_rank_in_a_barrier(int bytes) {
  for (int i = 0; i < WINDOW && rank == 0; ++i) MPI_Send(in, bytes, MPI_BYTE, peer, 0, WORLD);
  VIA(Barrier)(WORLD);
  for (int i = 0; i < WINDOW && rank == 1; ++i)
    MPI_Recv(out, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
}

static void isends_over_a_barrier(int bytes) {
  static MPI_Request requests[WINDOW];
  for (size_t i = 0; i < WINDOW; ++i) {
    rank == 0 ? MPI_Isend(in, bytes, MPI_BYTE, peer, 0, WORLD, &requests[i])
              : MPI_Irecv(out + i * (size_t)bytes, bytes, MPI_BYTE, peer, 0, WORLD, &requests[i]);
  }
  if (rank == 0) VIA(Barrier)(WORLD);
  for (size_t i = 0; i < WINDOW; ++i) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  if (rank == 1) VIA(Barrier)(WORLD);
}

static void iallreduce_over_a_barrier(int bytes) {
  MPI_Request request;
  MPI_Iallreduce(in, out, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD, &request);
  if (rank == 0) VIA(Barrier)(WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 1) VIA(Barrier)(WORLD);
}

static void ssend_to_a_rank_in_a_barrier(int bytes) {
  MPI_Request request = MPI_REQUEST_NULL;
  rank == 0 ? MPI_Irecv(out, bytes, MPI_BYTE, peer, 0, WORLD, &request)
            : MPI_Ssend(in, bytes, MPI_BYTE, peer, 0, WORLD);
  VIA(Barrier)(WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void isend_by_a_rank_that_comes_last(int bytes) {
  MPI_Request request;
  rank == 0 ? MPI_Isend(in, bytes / 8, columns, peer, 0, WORLD, &request)
            : MPI_Irecv(out, bytes, MPI_BYTE, peer, 0, WORLD, &request);
  for (int arrived = 0; !arrived;) {
    for (const double start = MPI_Wtime(); rank == 0 && MPI_Wtime() - start < 100e-6;) continue;
    if (rank == 1) MPI_Request_get_status(request, &arrived, MPI_STATUS_IGNORE);
    VIA(Allreduce)(MPI_IN_PLACE, &arrived, 1, MPI_INT, MPI_MAX, WORLD);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void accumulates_to_a_rank_in_a_barrier(int bytes) {
  if (window == MPI_WIN_NULL) MPI_Win_create(out, 1 << 20, 1, MPI_INFO_NULL, WORLD, &window);
  for (int i = 0; i < WINDOW && rank == 0; ++i) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, window);
    MPI_Accumulate(in, bytes / 8, MPI_DOUBLE, peer, 0, bytes / 8, MPI_DOUBLE, MPI_SUM, window);
    MPI_Win_unlock(peer, window);
  }
  VIA(Barrier)(WORLD);
}

#define PATTERN(name, ...)           \
  {                                  \
#name, name, { __VA_ARGS__, -1 } \
  }
static const struct {
  const char* name;
  void (*run)(int size);
  int sizes[8];
} patterns[] = {
    PATTERN(transpose, 8, 20, 26, 40, 64, 100, 160),
    PATTERN(dense_alltoallw, 8, 4096, 1 << 20),
    PATTERN(neighbours, 8, 4096, 1 << 20),
    PATTERN(scan, 8, 4096, 1 << 20),
    PATTERN(exscan, 8, 4096, 1 << 20),
    PATTERN(user_allreduce, 8, 4096, 1 << 20),
    PATTERN(user_reduce, 8, 4096),
    PATTERN(user_records, 16, 4096, 1 << 20),
    PATTERN(maxloc, 16, 4096, 1 << 20),
    PATTERN(alone, 8, 4096),
    PATTERN(empty, 0),
    PATTERN(gatherv, 8, 4096),
    PATTERN(alltoallv, 8, 4096),
    PATTERN(shared_edge, 8, 1 << 20),
    PATTERN(room_to_spare, 8, 1 << 20),
    PATTERN(communicator_used_once, 8),
    PATTERN(sends_to_a_rank_in_a_barrier, 64),
    PATTERN(isends_over_a_barrier, 1024),
    PATTERN(iallreduce_over_a_barrier, 8, 1 << 20),
    PATTERN(ssend_to_a_rank_in_a_barrier, 8),
    PATTERN(isend_by_a_rank_that_comes_last, 8 << 20),
    PATTERN(accumulates_to_a_rank_in_a_barrier, 8),
    PATTERN(allreduce, 8, 4096),
    PATTERN(bcast, 8, 4096),
};

static double seconds_of(void (*run)(int), int size, int calls, int native) {
  is_native = native;
  PMPI_Barrier(WORLD);
  double seconds = MPI_Wtime();
  for (int i = 0; i < calls; ++i) run(size);
  seconds = (MPI_Wtime() - seconds) / calls;
  PMPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  return seconds;
}

static int ascending(const void* one, const void* other) {
  return (*(const double*)one > *(const double*)other) -
         (*(const double*)one < *(const double*)other);
}

static double median(double* values) {
  qsort(values, PAIRS, sizeof *values, ascending);
  return values[PAIRS / 2];
}

static void compare(const char* name, void (*run)(int), int size) {
  double own[PAIRS], native[PAIRS], ratios[PAIRS];
  seconds_of(run, size, 2, 0);
  const int calls = 1 + (int)(3e-3 / seconds_of(run, size, 3, 1));
  for (int i = 0; i < PAIRS; ++i) {
    own[i] = seconds_of(run, size, calls, 0);
    native[i] = seconds_of(run, size, calls, 1);
    ratios[i] = native[i] / own[i];
  }
  if (rank == 0)
    printf("%-36s %8d %12.3f %12.3f %8.2f\n", name, size, 1e6 * median(own), 1e6 * median(native),
           median(ratios));
}

static void prepare(void) {
  const int two = 2, periodic = 1;
  const int lengths[] = {1, 1};
  const MPI_Aint places[] = {0, sizeof(double)};
  const MPI_Datatype fields[] = {MPI_DOUBLE, MPI_INT};
  in = memset(malloc(ROOM), 0, ROOM);
  out = memset(malloc(ROOM), 0, ROOM);
  window = MPI_WIN_NULL;
  MPI_Cart_create(WORLD, 1, &two, &periodic, 0, &ring);
  MPI_Op_create(add, 1, &user_sum);
  MPI_Type_create_resized(MPI_DOUBLE, 0, 2 * sizeof(double), &columns);
  MPI_Type_commit(&columns);
  MPI_Type_create_struct(2, lengths, places, fields, &record);
  MPI_Type_commit(&record);
}

int main(int argc, char** argv) {
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  if (ranks != 2) {
    (void)fputs("preload-patterns needs 2 ranks\n", stderr);
    MPI_Abort(WORLD, 2);
  }
  peer = 1 - rank;
  prepare();
  if (rank == 0)
    printf("%-36s %8s %12s %12s %8s\n", "pattern", "size", "MPI_ (us)", "PMPI_ (us)", "speed-up");
  for (size_t i = 0; i < sizeof patterns / sizeof *patterns; ++i) {
    if (argc > 1 && strstr(patterns[i].name, argv[1]) == NULL) continue;
    for (const int* size = patterns[i].sizes; *size >= 0; ++size)
      compare(patterns[i].name, patterns[i].run, *size);
  }
  if (window != MPI_WIN_NULL) MPI_Win_free(&window);
  return MPI_Finalize();
}
