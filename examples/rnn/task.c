#include "task.h"

#include "common.h"

typedef struct {
  int rank, ranks;
  int64_t step;
  Sequence share[BATCH];
} Batches;

static Sequence make_sequence(uint64_t number) {
  Sequence sequence;
  for (unsigned t = 0; t < LENGTH; ++t) {
    sequence.heard[t] = (uint8_t)(uniform(number * LENGTH + t) * SYMBOLS);
    sequence.said[t] = t < DELAY ? 0 : sequence.heard[t - DELAY];
  }
  return sequence;
}

static ferry_status next_share(void *state, ferry_item *item) {
  Batches *batches = state;
  size_t n = 0;
  for (int i = batches->rank; i < BATCH; i += batches->ranks) {
    batches->share[n++] = make_sequence((uint64_t)(batches->step * BATCH + i));
  }
  ++batches->step;
  item->data = batches->share;
  item->length = n * sizeof(Sequence);
  return FERRY_OK;
}

ferry_pipe open_batches(ferry_comm comm, int64_t first_step) {
  const ferry_source source = {.size = sizeof source, .next = next_share};
  /* The child process gets its own copy of this, so the source needs no clone function. */
  Batches batches = {.rank = ferry_rank(comm), .ranks = ferry_size(comm), .step = first_step};
  ferry_pipe pipe = NULL;
  check(ferry_pipe_open_process(&source, &batches, NULL, &pipe));
  return pipe;
}
