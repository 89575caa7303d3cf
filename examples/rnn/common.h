/* What every file of the example needs. */
#ifndef COMMON_H
#define COMMON_H

#include <ferry.h>
#include <stdio.h>
#include <stdlib.h>

static inline void die(const char *reason) {
  fprintf(stderr, "rnn: %s\n", reason);
  exit(EXIT_FAILURE);
}

static inline void check(ferry_status status) {
  if (status != FERRY_OK) die(ferry_last_error());
}

static inline double *zeros(size_t count) {
  double *values = calloc(count, sizeof *values);
  if (!values) die("out of memory");
  return values;
}

/* A random number in [0, 1) that depends only on its index, so that no generator needs saving. */
static inline double uniform(uint64_t index) {
  uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return (double)(bits >> 11) * 0x1p-53;
}

#endif
