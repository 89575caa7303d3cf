#include <ferry.h>
#include <ferry/version.h>
#include <stdio.h>

int main(void) {
  ferry_comm world;
  if (!ferry_matches_headers() || ferry_init(&world) != FERRY_OK) return 1;
  int32_t sum = ferry_rank(world) + 20;
  if (ferry_all_reduce(world, &sum, &sum, 1, FERRY_INT32, FERRY_SUM, NULL) != FERRY_OK) return 1;
  if (ferry_rank(world) == 0) printf("sum %d\n", (int)sum);
  return ferry_finalize() != FERRY_OK;
}
