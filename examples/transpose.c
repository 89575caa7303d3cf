/* Transposes a matrix whose rows are spread over the ranks, as a parallel FFT does between its
 * passes, and checks the answer.
 *
 *   cc transpose.c $(pkg-config --cflags --libs ferry) -o transpose
 *   mpiexec -n 4 ./transpose [ORDER]
 */
#include <ferry.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROOT = 0, DEFAULT_ORDER = 1000, LARGEST_ORDER = 1000000 };

/* The matrix is padded with zeros until every rank's slab has the same number of rows. */
typedef struct {
  ferry_comm comm;
  int rank, ranks;
  size_t order; /* of the matrix itself */
  size_t rows;  /* in a slab */
  size_t width; /* of the padded matrix: rows * ranks */
} Grid;

static void check(ferry_status status) {
  if (status == FERRY_OK) return;
  fprintf(stderr, "transpose: %s\n", ferry_last_error());
  exit(EXIT_FAILURE);
}

static double *zeros(size_t count) {
  double *values = calloc(count, sizeof *values);
  if (values) return values;
  fprintf(stderr, "transpose: out of memory\n");
  exit(EXIT_FAILURE);
}

/* The original matrix: its elements count up from 1, row by row. */
static double element(const Grid *grid, size_t row, size_t column) {
  if (row >= grid->order || column >= grid->order) return 0;
  return (double)(row * grid->order + column + 1);
}

/* Only the root reads the command line; the others learn the order from it. 0 means a bad one. */
static size_t agree_on_order(ferry_comm comm, int argc, char **argv) {
  int64_t order = DEFAULT_ORDER;
  if (ferry_rank(comm) == ROOT && argc > 1) {
    char *rest = NULL;
    order = strtol(argv[1], &rest, 10);
    if (argc > 2 || *rest != '\0' || order < 1 || order > LARGEST_ORDER) {
      fprintf(stderr, "usage: transpose [ORDER], where ORDER is from 1 to %d\n", LARGEST_ORDER);
      order = 0;
    }
  }
  /* The last argument of a collective is a request to wait for later, or NULL to block. */
  check(ferry_broadcast(comm, &order, 1, FERRY_INT64, ROOT, NULL));
  return (size_t)order;
}

/* The root makes the matrix and scatters a slab to each rank. */
static void scatter_matrix(const Grid *grid, double *slab) {
  double *matrix = NULL;
  if (grid->rank == ROOT) {
    matrix = zeros(grid->width * grid->width);
    for (size_t i = 0; i < grid->width; i++)
      for (size_t j = 0; j < grid->width; j++) matrix[i * grid->width + j] = element(grid, i, j);
  }
  const size_t slab_count = grid->rows * grid->width;
  check(ferry_scatter(grid->comm, matrix, slab, slab_count, FERRY_FLOAT64, ROOT, NULL));
  free(matrix);
}

/* A slab is a row of square tiles. Tile b of rank a, transposed, becomes tile a of rank b. */
static void transpose(const Grid *grid, double *slab) {
  const size_t rows = grid->rows, tile_count = rows * rows;
  double *tiles = zeros(rows * grid->width);
  for (size_t i = 0; i < rows; i++)
    for (size_t j = 0; j < grid->width; j++) tiles[j * rows + i] = slab[i * grid->width + j];

  /* The same buffer for input and output works in place. */
  check(ferry_all_to_all(grid->comm, tiles, tiles, tile_count, FERRY_FLOAT64, NULL));

  for (size_t i = 0; i < rows; i++)
    for (size_t j = 0; j < grid->width; j++)
      slab[i * grid->width + j] = tiles[j / rows * tile_count + i * rows + j % rows];
  free(tiles);
}

static ferry_p2p row_message(const Grid *grid, ferry_p2p_kind kind, double *row, int peer) {
  /* A message to or from FERRY_NO_PEER does nothing, so the first and last rank need no code of
   * their own. */
  if (peer < 0 || peer >= grid->ranks) peer = FERRY_NO_PEER;
  return (ferry_p2p){
      .kind = kind, .buffer = row, .count = grid->width, .dtype = FERRY_FLOAT64, .peer = peer};
}

/* Fills the ghost rows just above and below the slab with the neighbours' nearest rows. A batch
 * cannot deadlock, whatever its order. */
static void exchange_ghost_rows(const Grid *grid, double *slab) {
  double *last_row = slab + (grid->rows - 1) * grid->width;
  const int above = grid->rank - 1, below = grid->rank + 1;
  const ferry_p2p messages[] = {
      row_message(grid, FERRY_SEND, slab, above),
      row_message(grid, FERRY_SEND, last_row, below),
      row_message(grid, FERRY_RECV, slab - grid->width, above),
      row_message(grid, FERRY_RECV, last_row + grid->width, below),
  };
  check(ferry_batch_isend_irecv(grid->comm, messages, sizeof messages / sizeof *messages, NULL));
}

/* In the transpose, each element is one more than the element above it and one less than the
 * element below. That stencil reaches into the ghost rows, and needs no copy of the original. */
static int64_t count_broken_stencils(const Grid *grid, const double *slab) {
  const size_t first_row = (size_t)grid->rank * grid->rows;
  int64_t broken = 0;
  for (size_t i = first_row; i < first_row + grid->rows && i < grid->order; i++) {
    const double *row = slab + (i - first_row) * grid->width;
    const double *above = row - grid->width, *below = row + grid->width;
    for (size_t j = 0; j < grid->order; j++) {
      broken += i > 0 && above[j] != row[j] - 1;
      broken += i + 1 < grid->order && below[j] != row[j] + 1;
    }
  }
  return broken;
}

/* The root collects the slabs and compares every element with the original's. */
static int64_t count_misplaced_elements(const Grid *grid, const double *slab) {
  double *matrix = grid->rank == ROOT ? zeros(grid->width * grid->width) : NULL;
  const size_t slab_count = grid->rows * grid->width;
  check(ferry_gather(grid->comm, slab, matrix, slab_count, FERRY_FLOAT64, ROOT, NULL));
  if (!matrix) return 0;

  int64_t misplaced = 0;
  for (size_t i = 0; i < grid->width; i++)
    for (size_t j = 0; j < grid->width; j++)
      misplaced += matrix[i * grid->width + j] != element(grid, j, i);
  free(matrix);
  return misplaced;
}

static int run(ferry_comm comm, size_t order) {
  Grid grid = {.comm = comm, .rank = ferry_rank(comm), .ranks = ferry_size(comm), .order = order};
  grid.rows = (order + (size_t)grid.ranks - 1) / (size_t)grid.ranks;
  grid.width = grid.rows * (size_t)grid.ranks;
  double *with_ghost_rows = zeros((grid.rows + 2) * grid.width);
  double *slab = with_ghost_rows + grid.width;

  scatter_matrix(&grid, slab);
  transpose(&grid, slab);
  exchange_ghost_rows(&grid, slab);
  int64_t errors = count_broken_stencils(&grid, slab) + count_misplaced_elements(&grid, slab);
  check(ferry_all_reduce(comm, &errors, &errors, 1, FERRY_INT64, FERRY_SUM, NULL));
  free(with_ghost_rows);

  if (grid.rank == ROOT) {
    printf("Transposed a %zu x %zu matrix on %d rank%s: %s\n", order, order, grid.ranks,
           grid.ranks == 1 ? "" : "s", errors == 0 ? "correct" : "WRONG");
  }
  return errors == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
  ferry_comm world;
  check(ferry_init(&world));
  const size_t order = agree_on_order(world, argc, argv);
  const int status = order > 0 ? run(world, order) : EXIT_FAILURE;
  check(ferry_finalize());
  return status;
}
