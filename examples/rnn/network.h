/* Layers of tanh units, as in PyTorch's nn.RNN, under a linear output with a softmax. */
#ifndef NETWORK_H
#define NETWORK_H

#include <ferry/params.h>

#include "task.h"

/* Each recurrent layer has a tensor for each ferry_rnn_role. The output's two come last. */
enum { LAYERS = 2, HIDDEN = 16, ROLES = 4 };
enum { OUTPUT_WEIGHT = LAYERS * ROLES, OUTPUT_BIAS, TENSORS };

typedef struct {
  ferry_rnn_param recurrent[LAYERS * ROLES]; /* holds their names and shapes */
  ferry_tensor parameters[TENSORS], gradients[TENSORS];
  size_t count;
  double *parameter_vector, *gradient_vector; /* of which those tensors are views */

  /* Level 0 is the input and level l + 1 is layer l's output. Time 0 is the zero state. */
  double activity[LAYERS + 1][BATCH][LENGTH + 1][HIDDEN];
  double error[LAYERS + 1][BATCH][LENGTH + 1][HIDDEN]; /* the loss's derivative by activity */
} Network;

void create_network(Network *network);
void destroy_network(Network *network);
void randomize(Network *network);

/* Returns scale times the cross-entropy, summed over n sequences, and writes its gradients. Calls
 * ready with each tensor's index as soon as its gradient is complete. */
double backpropagate(Network *network, const Sequence *sequences, size_t n, double scale,
                     void (*ready)(void *context, size_t index), void *context);

#endif
