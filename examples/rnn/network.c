#include "network.h"

#include <math.h>
#include <string.h>

#include "common.h"

void create_network(Network *network) {
  static const size_t output_shape[] = {SYMBOLS, HIDDEN};
  const ferry_rnn rnn = {.size = sizeof rnn,
                         .mode = FERRY_RNN_TANH,
                         .layers = LAYERS,
                         .input_size = SYMBOLS,
                         .hidden_size = HIDDEN};
  ferry_tensor *tensors = network->parameters;
  check(ferry_rnn_params(&rnn, network->recurrent, LAYERS * ROLES, NULL, NULL));
  for (size_t i = 0; i < LAYERS * ROLES; ++i) {
    const ferry_rnn_param *param = &network->recurrent[i];
    tensors[i] = (ferry_tensor){
        NULL, param->count, FERRY_FLOAT64, param->dims, param->shape, param->name, 0};
  }
  tensors[OUTPUT_WEIGHT] =
      (ferry_tensor){NULL, SYMBOLS * HIDDEN, FERRY_FLOAT64, 2, output_shape, "output.weight", 0};
  tensors[OUTPUT_BIAS] =
      (ferry_tensor){NULL, SYMBOLS, FERRY_FLOAT64, 1, output_shape, "output.bias", 0};
  memcpy(network->gradients, tensors, sizeof network->gradients);

  check(ferry_params_count(tensors, TENSORS, &network->count));
  const size_t count = network->count;
  network->parameter_vector = zeros(count);
  network->gradient_vector = zeros(count);
  check(ferry_params_view(tensors, TENSORS, network->parameter_vector, count, FERRY_FLOAT64));
  check(ferry_params_view(network->gradients, TENSORS, network->gradient_vector, count,
                          FERRY_FLOAT64));
}

void destroy_network(Network *network) {
  free(network->parameter_vector);
  free(network->gradient_vector);
}

void randomize(Network *network) {
  for (size_t i = 0; i < network->count; ++i) {
    network->parameter_vector[i] = (2 * uniform(~i) - 1) / sqrt(HIDDEN);
  }
}

/* y += W x + b, for the tensors at those two indices. */
static void apply(const Network *network, size_t weight, size_t bias, const double *x, double *y) {
  const size_t *shape = network->parameters[weight].shape;
  const double *w = network->parameters[weight].data, *b = network->parameters[bias].data;
  for (size_t row = 0; row < shape[0]; ++row) {
    y[row] += b[row];
    for (size_t column = 0; column < shape[1]; ++column) y[row] += *w++ * x[column];
  }
}

/* Given the derivative dy, adds to dx and to the gradients of W and b. */
static void apply_backward(Network *network, size_t weight, size_t bias, const double *x,
                           const double *dy, double *dx) {
  const size_t *shape = network->parameters[weight].shape;
  const double *w = network->parameters[weight].data;
  double *dw = network->gradients[weight].data, *db = network->gradients[bias].data;
  for (size_t row = 0; row < shape[0]; ++row) {
    db[row] += dy[row];
    for (size_t column = 0; column < shape[1]; ++column) {
      *dw++ += dy[row] * x[column];
      dx[column] += dy[row] * *w++;
    }
  }
}

static void run_layer(Network *network, size_t layer, size_t sequence) {
  const size_t first = layer * ROLES;
  double(*x)[HIDDEN] = network->activity[layer][sequence];
  double(*h)[HIDDEN] = network->activity[layer + 1][sequence];
  for (size_t t = 1; t <= LENGTH; ++t) {
    apply(network, first + FERRY_RNN_WEIGHT_IH, first + FERRY_RNN_BIAS_IH, x[t], h[t]);
    apply(network, first + FERRY_RNN_WEIGHT_HH, first + FERRY_RNN_BIAS_HH, h[t - 1], h[t]);
    for (size_t unit = 0; unit < HIDDEN; ++unit) h[t][unit] = tanh(h[t][unit]);
  }
}

static void run_layer_backward(Network *network, size_t layer, size_t sequence) {
  const size_t first = layer * ROLES;
  double(*x)[HIDDEN] = network->activity[layer][sequence];
  double(*h)[HIDDEN] = network->activity[layer + 1][sequence];
  double(*dx)[HIDDEN] = network->error[layer][sequence];
  double(*dh)[HIDDEN] = network->error[layer + 1][sequence];
  for (size_t t = LENGTH; t >= 1; --t) {
    double dy[HIDDEN];
    for (size_t unit = 0; unit < HIDDEN; ++unit)
      dy[unit] = dh[t][unit] * (1 - h[t][unit] * h[t][unit]);
    apply_backward(network, first + FERRY_RNN_WEIGHT_IH, first + FERRY_RNN_BIAS_IH, x[t], dy,
                   dx[t]);
    apply_backward(network, first + FERRY_RNN_WEIGHT_HH, first + FERRY_RNN_BIAS_HH, h[t - 1], dy,
                   dh[t - 1]);
  }
}

/* The output layer at one time, forward and backward. Returns its loss. */
static double score(Network *network, size_t sequence, size_t t, size_t answer, double scale) {
  const double *h = network->activity[LAYERS][sequence][t];
  double y[SYMBOLS] = {0}, dy[SYMBOLS], total = 0;
  apply(network, OUTPUT_WEIGHT, OUTPUT_BIAS, h, y);
  for (size_t s = 0; s < SYMBOLS; ++s) total += exp(y[s]);
  for (size_t s = 0; s < SYMBOLS; ++s) dy[s] = scale * (exp(y[s]) / total - (s == answer));
  apply_backward(network, OUTPUT_WEIGHT, OUTPUT_BIAS, h, dy, network->error[LAYERS][sequence][t]);
  return scale * (log(total) - y[answer]);
}

double backpropagate(Network *network, const Sequence *sequences, size_t n, double scale,
                     void (*ready)(void *context, size_t index), void *context) {
  memset(network->activity, 0, sizeof network->activity);
  memset(network->error, 0, sizeof network->error);
  memset(network->gradient_vector, 0, network->count * sizeof(double));

  double loss = 0;
  for (size_t i = 0; i < n; ++i) {
    for (size_t t = 0; t < LENGTH; ++t) network->activity[0][i][t + 1][sequences[i].heard[t]] = 1;
    for (size_t layer = 0; layer < LAYERS; ++layer) run_layer(network, layer, i);
    for (size_t t = 0; t < LENGTH; ++t)
      loss += score(network, i, t + 1, sequences[i].said[t], scale);
  }
  ready(context, OUTPUT_BIAS);
  ready(context, OUTPUT_WEIGHT);

  for (size_t layer = LAYERS; layer-- > 0;) {
    for (size_t i = 0; i < n; ++i) run_layer_backward(network, layer, i);
    for (size_t role = ROLES; role-- > 0;) ready(context, layer * ROLES + role);
  }
  return loss;
}
