/* A checkpoint is a file that holds some tensors end to end. */
#ifndef CHECKPOINT_H
#define CHECKPOINT_H

#include <ferry/params.h>

/* Returns 0 if there is no such file. */
int load_checkpoint(const char *path, const ferry_tensor *tensors, size_t n);
/* Whenever the process is killed, path holds the whole of the old checkpoint or of the new. */
void save_checkpoint(const char *path, const ferry_tensor *tensors, size_t n);

#endif
