/* Trains a small recurrent network on all ranks at once. Each has the whole network and a share of
 * every batch, which a pipe brings it, and the reducer averages the gradients.
 *
 *   cc *.c $(pkg-config --cflags --libs ferry) -lm -o rnn
 *   mpiexec -n 4 ./rnn [STEPS [CHECKPOINT]]
 *
 * SIGTERM to any rank stops all of them at one step. With a CHECKPOINT, the same command goes on
 * from there.
 */
#include <ferry/lists.h>
#include <ferry/preempt.h>
#include <ferry/reducer.h>

#include "checkpoint.h"
#include "common.h"
#include "network.h"

enum { ROOT = 0, DEFAULT_STEPS = 200, REPORT_EVERY = 25, STATE_TENSORS = 3 };
static const double learning_rate = 0.1, momentum = 0.9;

typedef struct {
  ferry_comm comm;
  int64_t step; /* the next to take */
  Network network;
  double *velocity;
  ferry_reducer reducer;
  ferry_pipe batches;
  ferry_tensor state[STATE_TENSORS]; /* all that a run needs to go on */
} Trainer;

static void start(Trainer *trainer, const char *checkpoint) {
  Network *network = &trainer->network;
  create_network(network);
  check(ferry_params_verify(trainer->comm, network->parameters, TENSORS));

  /* The root makes or loads the state, and one call gives it to all. */
  const size_t count = network->count;
  ferry_tensor *state = trainer->state;
  trainer->velocity = zeros(count);
  state[0] = (ferry_tensor){.data = &trainer->step, .count = 1, .dtype = FERRY_INT64};
  state[1] =
      (ferry_tensor){.data = network->parameter_vector, .count = count, .dtype = FERRY_FLOAT64};
  state[2] = (ferry_tensor){.data = trainer->velocity, .count = count, .dtype = FERRY_FLOAT64};
  if (ferry_rank(trainer->comm) == ROOT) {
    if (!checkpoint || !load_checkpoint(checkpoint, state, STATE_TENSORS)) randomize(network);
  }
  check(ferry_broadcast_coalesced(trainer->comm, state, STATE_TENSORS, ROOT, NULL));

  /* Buckets this small give each layer its own. A real network would keep the defaults. */
  const ferry_reducer_options options = {.size = sizeof options,
                                         .first_bucket_bytes = 512,
                                         .bucket_bytes = 4096,
                                         .gradients_as_views = 1};
  check(ferry_reducer_create(trainer->comm, network->gradients, TENSORS, &options,
                             &trainer->reducer));
  trainer->batches = open_batches(trainer->comm, trainer->step);
}

static void stop(Trainer *trainer) {
  check(ferry_pipe_close(trainer->batches));
  check(ferry_reducer_destroy(trainer->reducer));
  free(trainer->velocity);
  destroy_network(&trainer->network);
}

static void mark_ready(void *reducer, size_t index) {
  check(ferry_reducer_mark_ready(reducer, index));
}

/* Returns a number whose average over the ranks is the batch's loss for each symbol. */
static double take_step(Trainer *trainer) {
  Network *network = &trainer->network;
  Sequence share[BATCH];
  ferry_item item;
  check(ferry_pipe_next(trainer->batches, share, sizeof share, &item));

  /* One layer's gradients travel while the next one's are computed. */
  const double scale = (double)ferry_size(trainer->comm) / (BATCH * LENGTH);
  check(ferry_reducer_begin(trainer->reducer));
  const double loss = backpropagate(network, share, item.length / sizeof *share, scale, mark_ready,
                                    trainer->reducer);
  check(ferry_reducer_finish(trainer->reducer));

  for (size_t i = 0; i < network->count; ++i) {
    trainer->velocity[i] = momentum * trainer->velocity[i] + network->gradient_vector[i];
    network->parameter_vector[i] -= learning_rate * trainer->velocity[i];
  }
  ++trainer->step;
  return loss;
}

static void report(const Trainer *trainer, double loss) {
  check(ferry_reduce(trainer->comm, &loss, &loss, 1, FERRY_FLOAT64, FERRY_AVG, ROOT, NULL));
  if (ferry_rank(trainer->comm) != ROOT) return;
  printf("step %lld: loss %.6f\n", (long long)trainer->step, loss);
  fflush(stdout);
}

static int64_t read_steps(int argc, char **argv) {
  if (argc < 2) return DEFAULT_STEPS;
  char *rest = NULL;
  const int64_t steps = strtoll(argv[1], &rest, 10);
  if (argc > 3 || *rest != '\0' || steps < 1) die("usage: rnn [STEPS [CHECKPOINT]]");
  return steps;
}

int main(int argc, char **argv) {
  static Trainer trainer;
  const int64_t steps = read_steps(argc, argv);
  const char *checkpoint = argc > 2 ? argv[2] : NULL;
  check(ferry_init(&trainer.comm));
  check(ferry_preempt_enable(FERRY_DEFAULT_SIGNAL));
  start(&trainer, checkpoint);

  int preempted = 0;
  while (trainer.step < steps && !preempted) {
    const double loss = take_step(&trainer);
    if (trainer.step == 1 || trainer.step % REPORT_EVERY == 0) report(&trainer, loss);
    check(ferry_reached_sync_point(trainer.step, &preempted));
  }

  /* The others wait in ferry_finalize, so that no launcher ends the root while it saves. */
  if (ferry_rank(trainer.comm) == ROOT) {
    if (checkpoint) save_checkpoint(checkpoint, trainer.state, STATE_TENSORS);
    printf("%s at step %lld\n", preempted ? "preempted" : "done", (long long)trainer.step);
  }
  stop(&trainer);
  check(ferry_finalize());
  return EXIT_SUCCESS;
}
