// Finds and describes calls that differ between ranks, also where none of their messages meet.
#pragma once

#include "health/failures.hpp"

namespace ferry {

class Mismatches {
 public:
  Mismatches(Messenger& messenger, Failures& failures)
      : messenger_(messenger), failures_(failures) {}

  void on_mismatch(const Receive& receive, const Envelope& message);
  // Looks for collective messages that no call will ever take.
  void inspect();
  // Compares a member's call, whose number has the low bits `tag`, with this rank's. If they
  // differ, fails the context and returns true.
  bool check_call(Context& context, int rank, uint32_t tag, const Signature& theirs);
  // For a member that has finished that many calls, and whose messages from them have all come.
  void check_nothing_is_missing(Context& context, int rank, uint64_t finished);

 private:
  void fail(Context& context, int rank, uint32_t tag, const Signature& theirs,
            const Signature* mine);

  Messenger& messenger_;
  Failures& failures_;
};

}  // namespace ferry
