/* An MPI that Ferry was not built for, whose handles fill 64 bits; or with PROGRAM, a user of it.
 */
#include <stdint.h>
#include <stdio.h>

#define COMM UINT64_C(0x0123456789abcdef)

int MPI_Init(int* argc, char*** argv);
int MPI_Allreduce(const void* in, void* out, int count, uint64_t type, uint64_t op, uint64_t comm);

#ifdef PROGRAM
int main(void) {
  return MPI_Init(NULL, NULL) || MPI_Allreduce(NULL, NULL, 1, COMM + 1, COMM + 2, COMM);
}
#else
int PMPI_Get_library_version(char* version, int* length) {
  *length = sprintf(version, "Other MPI 1.0, and more\nand more");
  return 0;
}

int PMPI_Init(const int* argc, char*** argv) { return argc != NULL || argv != NULL; }
int MPI_Init(int* argc, char*** argv) {
  return argc != NULL || argv != NULL;
} /* NOLINT(*-non-const-parameter) */

int PMPI_Allreduce(const void* in, void* out, int count, uint64_t type, uint64_t op,
                   uint64_t comm) {
  return in != out || count != 1 || type != COMM + 1 || op != COMM + 2 || comm != COMM;
}
int MPI_Allreduce(const void*, void*, int, uint64_t, uint64_t, uint64_t)
    __attribute__((alias("PMPI_Allreduce")));
#endif
