// MPI's declarations, made visible so that this library's definitions of them are exported.
#pragma once

#pragma GCC visibility push(default)
#include <mpi.h>
#pragma GCC visibility pop
