// For tests on two ranks that call the CUDA driver as an application would.
#pragma once

#include <dlfcn.h>

#include "../card/support.hpp"
#include "../ranks/interface/fixture.hpp"
#include "../standin/counters.hpp"

namespace ranks {

using card::address;
using card::check;

// Null on a real driver.
inline StandinCounters* standin() {
  return static_cast<StandinCounters*>(dlsym(RTLD_DEFAULT, "standin_counters"));
}

class DeviceTest : public RankTest {
 protected:
  void SetUp() override {
    RankTest::SetUp();
    ASSERT_EQ(size, 2);
    card::use_first_gpu();
  }

  // From rank 0 to rank 1, checked.
  void transfer(size_t bytes, Memory from, Memory to, Where where = {}) {
    const Bytes data = pattern(bytes, 0, ++transfers_);
    if (rank == 0) {
      const Buffer buffer(data, from);
      expect_ok(ferry_send(comm, buffer.data(), bytes, FERRY_BYTE, 1, 0), where);
    } else {
      const Buffer buffer(blank(bytes), to);
      expect_ok(ferry_recv(comm, buffer.data(), bytes, FERRY_BYTE, 0, 0, nullptr), where);
      buffer.expect(data, where);
    }
  }

 private:
  int transfers_ = 0;
};

}  // namespace ranks
