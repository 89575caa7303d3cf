/* A model's parameters: one vector of them, their shapes, and whether ranks agree on them.
 * See ferry_params_to_vector(3) and ferry_rnn_params(3). */
#ifndef FERRY_PARAMS_H
#define FERRY_PARAMS_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Contiguous elements in host or device memory. Only the first three fields are needed; leave the
 * others zero. No call keeps a pointer to this struct, its shape or its name. */
typedef struct {
  void *data;
  size_t count;
  ferry_dtype dtype;
  int dims;            /* entries in shape; 0 means one dimension of count */
  const size_t *shape; /* their product is count */
  const char *name;    /* for error messages */
  uint64_t reserved;   /* must be zero */
} ferry_tensor;

/* A device is a CUDA ordinal, or this. */
enum { FERRY_DEVICE_HOST = -1 };

/* ---- One vector ----
 * These are local, refuse an empty list, and check everything before they write. The vector holds
 * the parameters end to end; it may be longer than that, and its excess is left alone. */

/* The elements in all n, whose data is not looked at. Needs no running Ferry. */
FERRY_API ferry_status ferry_params_count(const ferry_tensor *params, size_t n, size_t *count);
/* The device that holds all n; FERRY_ERR_INVALID if they are on several. Needs no running Ferry. */
FERRY_API ferry_status ferry_params_device(const ferry_tensor *params, size_t n, int *device);

/* Copies, which start after the work on comm's stream and are complete on return. The parameters
 * must be on one device; the vector may be on another. Real floating-point types are converted. */
FERRY_API ferry_status ferry_params_to_vector(ferry_comm comm, const ferry_tensor *params, size_t n,
                                              void *vector, size_t count, ferry_dtype dtype);
FERRY_API ferry_status ferry_params_from_vector(ferry_comm comm, const ferry_tensor *params,
                                                size_t n, const void *vector, size_t count,
                                                ferry_dtype dtype);
/* Points each parameter's data at its part of the vector, and copies nothing. All must have the
 * vector's type. Needs no running Ferry. */
FERRY_API ferry_status ferry_params_view(ferry_tensor *params, size_t n, void *vector, size_t count,
                                         ferry_dtype dtype);

/* ---- Across ranks ---- */

/* Collective. FERRY_ERR_MISMATCH on every rank, naming the first difference, unless all pass the
 * same number of parameters with the same shapes and types. Their data is not looked at. */
FERRY_API ferry_status ferry_params_verify(ferry_comm comm, const ferry_tensor *params, size_t n);

/* ---- Recurrent networks ---- */

typedef enum {
  FERRY_RNN_RELU = 0,
  FERRY_RNN_TANH = 1,
  FERRY_RNN_LSTM = 2, /* gates: input, forget, cell, output */
  FERRY_RNN_GRU = 3   /* gates: reset, update, new */
} ferry_rnn_mode;

typedef struct {
  size_t size; /* set this to sizeof(ferry_rnn) */
  ferry_rnn_mode mode;
  int layers; /* 0 means 1 */
  size_t input_size, hidden_size;
  int bidirectional;
  int matrices_first; /* offsets put all weights before all biases, as cuDNN usually does */
} ferry_rnn;

typedef enum {
  FERRY_RNN_WEIGHT_IH = 0, /* [gates * hidden_size, the layer's inputs] */
  FERRY_RNN_WEIGHT_HH = 1, /* [gates * hidden_size, hidden_size] */
  FERRY_RNN_BIAS_IH = 2,   /* [gates * hidden_size] */
  FERRY_RNN_BIAS_HH = 3
} ferry_rnn_role;

typedef struct {
  char name[32]; /* PyTorch's, such as "weight_ih_l0_reverse" */
  ferry_rnn_role role;
  int layer;
  int direction; /* 0 is forward */
  int dims;
  size_t shape[2];      /* rows, then columns, which are 1 for a bias */
  size_t count, offset; /* in elements, within one vector of all the parameters */
  uint64_t reserved[2];
} ferry_rnn_param;

/* Lists the parameters in PyTorch's order: by layer, then direction, then role. *n gets their
 * number and *count their elements; either may be NULL. Pass NULL params to learn only those.
 * Needs no running Ferry. */
FERRY_API ferry_status ferry_rnn_params(const ferry_rnn *rnn, ferry_rnn_param *params,
                                        size_t capacity, size_t *n, size_t *count);

#ifdef __cplusplus
}
#endif

#endif
