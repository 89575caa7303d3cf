/* Communicators that come and go, threads, and the program's own messages and callbacks. */
#include <glob.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "expect.h"

static int total_on(MPI_Comm comm, int value) {
  SERVED(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm));
  return value;
}

static void reversed_halves(int rank) {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  check_moving(half);
  check_reducing(half);
  MPI_Comm_free(&half);
  check_moving(MPI_COMM_SELF);
}

/* MPI hands out the same handle again, for other members. The root frees it as soon as it has
 * sent, and every other time behind the back of any profiling library. */
static void reused_handles(int rank, int size) {
  for (int round = 0; round < 6; ++round) {
    const int parts = round % 3 + 1;
    int members = 0;
    for (int r = 0; r < size; ++r) members += r % parts == rank % parts;
    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, rank % parts, rank, &part);
    EXPECT(total_on(part, 1) == members);
    int leader = rank;
    SERVED(MPI_Bcast(&leader, 1, MPI_INT, 0, part));
    EXPECT(leader == rank % parts);
    (round % 2 == 0 ? MPI_Comm_free : PMPI_Comm_free)(&part);
  }
}

/* Ranks free them in different orders, and a root now and then makes a call too many. */
static void short_lived(int rank, int size) {
  for (int round = 0; round < 24; ++round) {
    MPI_Comm pair[2];
    for (int i = 0; i < 2; ++i) {
      int value = rank == 0 ? 2 * round + i : -1;
      MPI_Comm_dup(MPI_COMM_WORLD, &pair[i]);
      SERVED(MPI_Bcast(&value, 1, MPI_INT, 0, pair[i]));
      EXPECT(value == 2 * round + i && total_on(pair[i], 1) == size);
    }
    if (rank == 0 && round % 5 == 0 && getenv("FERRY_MPI_REPORT") == NULL)
      SERVED(MPI_Bcast(&round, 1, MPI_INT, 0, pair[0]));
    const int first = round % 3 == 0 ? rank % 2 : 0;
    MPI_Comm_free(&pair[first]);
    MPI_Comm_free(&pair[1 - first]);
  }
}

static size_t heap_after_many_communicators(void) {
  for (int i = 0; i < 500; ++i) {
    MPI_Comm alone;
    MPI_Datatype type;
    int values[3] = {0};
    MPI_Comm_dup(MPI_COMM_SELF, &alone);
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    SERVED(MPI_Bcast(values, 1, type, 0, alone));
    MPI_Type_free(&type);
    MPI_Comm_free(&alone);
  }
  return mallinfo2().uordblks;
}

static void freeing_releases_memory(void) {
  const size_t warm = heap_after_many_communicators();
  EXPECT(heap_after_many_communicators() < warm + 64 * 1024);
}

static void intercommunicator(int rank) {
  MPI_Comm half;
  MPI_Comm bridge;
  MPI_Comm merged;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0, rank, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0, 7, &bridge);
  const int one = 1;
  int others = 0;
  LEFT_TO_MPI(MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, bridge));
  EXPECT(others == size_of(MPI_COMM_WORLD) - size_of(half));
  MPI_Intercomm_merge(bridge, rank == 0, &merged);
  EXPECT(total_on(merged, 1) == size_of(MPI_COMM_WORLD));
  MPI_Comm_free(&merged);
  MPI_Comm_free(&bridge);
  MPI_Comm_free(&half);
}

static void call_when_freed(MPI_Comm comm, MPI_Comm_delete_attr_function* callback) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, NULL);
  MPI_Comm_set_attr(comm, key, NULL);
  MPI_Comm_free_keyval(&key);
}

static int meet_on_dying_comm(MPI_Comm comm, int key, void* value, void* state) {
  (void)key, (void)value, (void)state;
  LEFT_TO_MPI(MPI_Barrier(comm));
  return MPI_SUCCESS;
}

static void collective_in_delete_callback(int rank, int (*end)(MPI_Comm*)) {
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (rank == 0) call_when_freed(comm, meet_on_dying_comm);
  SERVED(MPI_Barrier(comm));
  if (rank != 0) call_when_freed(comm, meet_on_dying_comm);
  end(&comm);
}

void check_communicators(void) {
  const int rank = rank_in(MPI_COMM_WORLD);
  const int size = size_of(MPI_COMM_WORLD);
  reversed_halves(rank);
  collective_in_delete_callback(rank, MPI_Comm_free);
  collective_in_delete_callback(rank, MPI_Comm_disconnect);
  reused_handles(rank, size);
  short_lived(rank, size);
  freeing_releases_memory();
  if (size > 1) intercommunicator(rank);
}

enum { COUNT = 1 << 20 };

/* Rank 0 reaches the barrier only once rank 1, which is already in it, has done its part of a
 * large synchronous send. */
static void messages_advance_in_a_collective(int rank, int* data) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 1) MPI_Irecv(data, COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  SERVED(MPI_Barrier(MPI_COMM_WORLD));
  if (rank == 0) {
    data[COUNT - 1] = 42;
    MPI_Ssend(data, COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD);
  }
  SERVED(MPI_Barrier(MPI_COMM_WORLD));
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(rank > 1 || data[COUNT - 1] == 42);
}

/* Whoever returns first then blocks in MPI, and must owe the others nothing. */
static void collectives_are_over_on_return(int* data) {
  for (int count = 1; count <= COUNT; count *= 32) {
    for (int i = 0; i < 1 + 2000 / count; ++i) {
      SERVED(MPI_Bcast(data, count, MPI_INT, 0, MPI_COMM_WORLD));
    }
    PMPI_Barrier(MPI_COMM_WORLD);
  }
  EXPECT(data[COUNT - 1] == 42);
}

void check_progress(void) {
  if (size_of(MPI_COMM_WORLD) < 2) return;
  int* data = calloc(COUNT, sizeof *data);
  messages_advance_in_a_collective(rank_in(MPI_COMM_WORLD), data);
  collectives_are_over_on_return(data);
  free(data);
}

static MPI_Datatype shared_type;

/* The standard forbids threads to share MPI_COMM_SELF, but there MPI only copies. */
static void share_the_lone_comm(int mark) {
  for (int round = 0; round < 2000; ++round) {
    const int in[3] = {mark, round, mark + round};
    int out[3] = {-1, -1, -1};
    SERVED(MPI_Allgather(in, 1, shared_type, out, 1, shared_type, MPI_COMM_SELF));
    EXPECT(out[0] == mark && out[1] == -1 && out[2] == mark + round);
  }
}

static __thread int own_factor;

static void scale_and_add(void* lower, void* higher, int* count,
                          MPI_Datatype* type) { /* NOLINT(*-non-const-parameter) */
  (void)type, (void)count;
  *(int*)higher += own_factor * *(int*)lower;
}

/* Another thread that waits in Ferry would run it with its own factor. */
static void use_an_operator_of_this_thread(MPI_Comm comm, int factor) {
  MPI_Op op;
  MPI_Op_create(scale_and_add, 0, &op);
  own_factor = factor;
  int value = 1;
  LEFT_TO_MPI(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, comm));
  EXPECT(size_of(comm) != 2 || value == 1 + factor);
  MPI_Op_free(&op);
}

enum { THREADS = 3 };
static MPI_Comm comms[THREADS];

static void* work_on_own_comm(void* parent) {
  const int thread = (int)((MPI_Comm*)parent - comms);
  share_the_lone_comm(thread);
  use_an_operator_of_this_thread(*(MPI_Comm*)parent, thread);
  for (int round = 0; round < 3; ++round) {
    MPI_Comm comm;
    MPI_Comm_dup(*(MPI_Comm*)parent, &comm);
    int values[3] = {-1, rank_in(comm), round + rank_in(comm)};
    SERVED(MPI_Bcast(values, 1, shared_type, 0, comm));
    EXPECT(values[1] == rank_in(comm) && values[2] == round);
    check_moving(comm);
    check_reducing(comm);
    MPI_Comm_free(&comm);
  }
  return NULL;
}

void check_threads(void) {
  pthread_t threads[THREADS];
  MPI_Type_vector(2, 1, 2, MPI_INT, &shared_type);
  MPI_Type_commit(&shared_type);
  for (int t = 0; t < THREADS; ++t) MPI_Comm_dup(MPI_COMM_WORLD, &comms[t]);
  for (int t = 0; t < THREADS; ++t) pthread_create(&threads[t], NULL, work_on_own_comm, &comms[t]);
  for (int t = 0; t < THREADS; ++t) pthread_join(threads[t], NULL);
  for (int t = 0; t < THREADS; ++t) MPI_Comm_free(&comms[t]);
  MPI_Type_free(&shared_type);
}

static int has_progress_thread(void) {
  glob_t found;
  int count = 0;
  glob("/proc/self/task/*/comm", 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc; ++i) {
    char name[32] = "";
    FILE* file = fopen(found.gl_pathv[i], "r");
    if (file == NULL) continue;
    count += fgets(name, sizeof name, file) != NULL && strcmp(name, "ferry-progress\n") == 0;
    (void)fclose(file);
  }
  globfree(&found);
  return count > 0;
}

static int count_ranks(MPI_Comm self, int key, void* value, void* state) {
  (void)self, (void)key, (void)value, (void)state;
  /* No other thread may be in MPI by now. One that has been joined stays listed for a moment. */
  for (int i = 0; i < 500 && has_progress_thread(); ++i) poll(NULL, 0, 10);
  EXPECT(!has_progress_thread());
  EXPECT(total_on(MPI_COMM_WORLD, 1) == size_of(MPI_COMM_WORLD));
  return MPI_SUCCESS;
}

void use_mpi_while_finalizing(void) { call_when_freed(MPI_COMM_SELF, count_ranks); }
