/* Compares every gradient of examples/rnn with a central difference, as it was when marked. */
#include <math.h>
#include <string.h>

#include "../../examples/rnn/common.h"
#include "../../examples/rnn/network.h"

static Network network;

static void copy_gradient(void* vector, size_t index) {
  const ferry_tensor* gradient = &network.gradients[index];
  const ptrdiff_t offset = (double*)gradient->data - network.gradient_vector;
  memcpy((double*)vector + offset, gradient->data, gradient->count * sizeof(double));
}

static double loss_and_gradients(double* gradients) {
  static const Sequence sequences[] = {
      {{0, 3, 1, 2, 2, 0, 1, 3, 3, 1}, {2, 1, 0, 3, 1, 1, 2, 0, 3, 2}},
      {{2, 2, 0, 1, 3, 1, 0, 0, 2, 3}, {1, 3, 3, 0, 2, 0, 1, 2, 0, 1}}};
  return backpropagate(&network, sequences, 2, 0.25, copy_gradient, gradients);
}

int main(void) {
  const double nudge = 1e-5, tolerance = 1e-8;
  create_network(&network);
  randomize(&network);
  double* marked = zeros(network.count);
  double* unused = zeros(network.count);
  loss_and_gradients(marked);

  size_t wrong = 0;
  for (size_t i = 0; i < network.count; ++i) {
    const double value = network.parameter_vector[i];
    network.parameter_vector[i] = value + nudge;
    const double above = loss_and_gradients(unused);
    network.parameter_vector[i] = value - nudge;
    const double slope = (above - loss_and_gradients(unused)) / (2 * nudge);
    network.parameter_vector[i] = value;
    if (fabs(slope - marked[i]) <= tolerance && marked[i] != 0) continue;
    printf("parameter %zu: gradient %g, slope %g\n", i, marked[i], slope);
    ++wrong;
  }
  printf("%zu of %zu gradients are wrong\n", wrong, network.count);
  free(marked);
  free(unused);
  destroy_network(&network);
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
