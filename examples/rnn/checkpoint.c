#define _POSIX_C_SOURCE 200809L /* for fsync */
#include "checkpoint.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common.h"

static void die_over(const char *path, const char *reason) {
  fprintf(stderr, "rnn: %s: %s\n", path, reason);
  exit(EXIT_FAILURE);
}

int load_checkpoint(const char *path, const ferry_tensor *tensors, size_t n) {
  FILE *file = fopen(path, "rb");
  if (!file && errno == ENOENT) return 0;
  if (!file) die_over(path, strerror(errno));
  int whole = 1;
  for (const ferry_tensor *t = tensors; t < tensors + n; ++t) {
    whole &= fread(t->data, ferry_dtype_size(t->dtype), t->count, file) == t->count;
  }
  if (!whole || fgetc(file) != EOF) die_over(path, "not a checkpoint of this network");
  fclose(file);
  return 1;
}

void save_checkpoint(const char *path, const ferry_tensor *tensors, size_t n) {
  char draft[FILENAME_MAX];
  if (snprintf(draft, sizeof draft, "%s.new", path) >= FILENAME_MAX) die_over(path, "too long");
  FILE *file = fopen(draft, "wb");
  if (!file) die_over(draft, strerror(errno));
  for (const ferry_tensor *t = tensors; t < tensors + n; ++t) {
    fwrite(t->data, ferry_dtype_size(t->dtype), t->count, file);
  }
  if (fflush(file) != 0 || ferror(file) || fsync(fileno(file)) != 0 || fclose(file) != 0) {
    die_over(draft, strerror(errno));
  }
  if (rename(draft, path) != 0) die_over(path, strerror(errno));
}
