/* On 2 ranks: a step that rank 1 never joins times out and names it, and the reducer may outlive
 * ferry_finalize. */
#include <ferry/reducer.h>
#include <stdio.h>
#include <string.h>

static int failures = 0;

static void expect(ferry_status status, ferry_status expected, const char* text, int line) {
  if (status == expected && (text == NULL || strstr(ferry_last_error(), text) != NULL)) return;
  printf("line %d: got %s (%s)\n", line, ferry_status_name(status), ferry_last_error());
  ++failures;
}

#define EXPECT_OK(call) expect(call, FERRY_OK, NULL, __LINE__)
#define EXPECT_ERROR(call, status, text) expect(call, status, text, __LINE__)

int main(void) {
  float slope = 1;
  const ferry_tensor gradient = {.data = &slope, .count = 1, .dtype = FERRY_FLOAT32};
  ferry_comm world = NULL;
  ferry_reducer reducer = NULL;
  EXPECT_OK(ferry_init(&world));
  const int rank = ferry_rank(world);
  EXPECT_OK(ferry_reducer_create(world, &gradient, 1, NULL, &reducer));
  if (rank == 0) {
    EXPECT_OK(ferry_comm_set_timeout(ferry_reducer_comm(reducer), 0.2));
    EXPECT_OK(ferry_reducer_begin(reducer));
    EXPECT_OK(ferry_reducer_mark_ready(reducer, 0));
    EXPECT_ERROR(ferry_reducer_finish(reducer), FERRY_ERR_TIMEOUT, "rank 1");
  }
  EXPECT_OK(ferry_barrier(world, NULL));
  EXPECT_OK(ferry_finalize());
  EXPECT_ERROR(ferry_reducer_begin(reducer), FERRY_ERR_INVALID, "not running");
  EXPECT_OK(ferry_reducer_destroy(reducer));
  printf("rank %d: %s\n", rank, failures == 0 ? "ok" : "FAILED");
  return failures != 0;
}
