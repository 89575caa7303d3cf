/* A function that is called when a request has finished. See ferry_on_completion(3). */
#ifndef FERRY_CALLBACK_H
#define FERRY_CALLBACK_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* status is what ferry_wait would have given, and ferry_last_error describes a failure. */
typedef void (*ferry_completion)(void *context, ferry_status status);

/* Takes the request over, and sets *request to NULL. Once it has finished, or has run into its
 * communicator's deadline, function is called exactly once, on a thread of Ferry's. It may call
 * Ferry, but no other callback runs until it returns. */
FERRY_API ferry_status ferry_on_completion(ferry_request *request, ferry_completion function,
                                           void *context);

#ifdef __cplusplus
}
#endif

#endif
