// For tests of a stream communicator, at any number of ranks. They need --memory=device.
#pragma once

#include "../../ranks/interface/fixture.hpp"
#include "../support.hpp"

namespace ranks {

// `comm` is an ordinary communicator, and `queued` its child on `stream`.
class StreamTest : public RankTest {
 protected:
  void SetUp() override {
    RankTest::SetUp();
    queued = stream.make_comm(comm);
  }
  void TearDown() override {
    if (queued != nullptr) expect_ok(ferry_comm_destroy(queued));
    RankTest::TearDown();
  }

  ferry_status finish() const {
    stream.synchronize();
    return ferry_comm_status(queued);
  }

  // Queues them all, and only then waits.
  void check_queued(const std::vector<Call>& calls, Where where = {}) const {
    std::vector<Collective> collectives;
    collectives.reserve(calls.size());
    for (const Call& call : calls) collectives.emplace_back(queued, call);
    for (Collective& collective : collectives) expect_ok(collective.post(nullptr), where);
    const ferry_status status = finish();
    for (const Collective& collective : collectives) collective.verify(status, where);
  }

  ferry_status exchange(const std::vector<ferry_p2p>& batch) const {
    return ferry_batch_isend_irecv(queued, batch.data(), batch.size(), nullptr);
  }

  static std::vector<Call> of_every_kind(Call call) {
    std::vector<Call> calls;
    for (const Traits& traits : all_collectives) {
      call.kind = traits.kind;
      calls.push_back(call);
    }
    return calls;
  }

  const Stream stream;
  ferry_comm queued = nullptr;
};

}  // namespace ranks
