/* The task: to hear a sequence of symbols, and say each again DELAY steps later. */
#ifndef TASK_H
#define TASK_H

#include <ferry/pipe.h>

enum { SYMBOLS = 4, LENGTH = 10, DELAY = 3, BATCH = 16 };

typedef struct {
  uint8_t heard[LENGTH], said[LENGTH];
} Sequence;

/* An endless pipe whose items are this rank's sequences of each batch, from first_step on. The
 * batches are the same for any number of ranks. */
ferry_pipe open_batches(ferry_comm comm, int64_t first_step);

#endif
