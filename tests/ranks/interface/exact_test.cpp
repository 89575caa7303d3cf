// Exact sums and dot products.
#include <ferry/exact.h>

#include <cfloat>
#include <numeric>

#include "fixture.hpp"

namespace ranks {
namespace {

using ExactSums = RankTest;

// tests/exact has the arithmetic.
TEST_F(ExactSums, TakeFieldsFromAnyMemory) {
  const size_t count = rank == 1 ? 3 : large(5 * MiB) / sizeof(double);
  std::vector<double> terms(2 * count);
  for (size_t i = 0; i < count; ++i) terms[count + i] = static_cast<double>(i % 3);
  terms[0] = DBL_MAX, terms[1] = DBL_TRUE_MIN, terms[count - 1] = -DBL_MAX;
  std::vector<double> wanted = {
      size * DBL_TRUE_MIN, std::accumulate(&terms[count], &terms[count] + count, 0.0),
      std::inner_product(&terms[count], &terms[count] + count, &terms[count], 0.0)};
  expect_ok(ferry_all_reduce(comm, &wanted[1], &wanted[1], 2, FERRY_FLOAT64, FERRY_SUM, nullptr));
  const Buffer in(bytes_of(terms));
  const Buffer out(blank(3 * sizeof(double)));
  auto* results = reinterpret_cast<double*>(out.data());
  const uint8_t* second = in.data(count * sizeof(double));
  ferry_request request = nullptr;
  expect_ok(ferry_sum_exact(comm, in.data(), count, 2, FERRY_FLOAT64, results, &request));
  expect_ok(ferry_dot_exact(comm, second, second, count, FERRY_FLOAT64, results + 2, nullptr));
  expect_ok(ferry_wait(&request));
  out.expect(bytes_of(wanted));
  expect_ok(ferry_sum_exact(comm, nullptr, 5, 0, FERRY_FLOAT32, nullptr, nullptr));
}

TEST_F(ExactSums, BadArgumentsAreNamed) {
  double value = 0;
  expect_invalid(ferry_sum_exact(comm, &value, 1, 1, FERRY_INT64, &value, nullptr), "dtype");
  expect_invalid(ferry_sum_exact(comm, nullptr, 1, 1, FERRY_FLOAT64, &value, nullptr), "terms");
  expect_invalid(ferry_sum_exact(comm, &value, 1, SIZE_MAX, FERRY_FLOAT64, &value, nullptr),
                 "fields");
  expect_invalid(ferry_sum_exact(comm, &value, SIZE_MAX, 2, FERRY_FLOAT64, &value, nullptr),
                 "count");
  expect_invalid(ferry_dot_exact(comm, &value, &value, 1, FERRY_FLOAT64, nullptr, nullptr), "dot");
}

}  // namespace
}  // namespace ranks
