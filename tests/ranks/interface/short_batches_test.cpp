// Batches of short messages, which take the fast path for as long as they can.
#include <algorithm>
#include <deque>
#include <random>
#include <thread>

#include "fixture.hpp"

namespace ranks {
namespace {

struct Letter {
  int from, to, tag, label;
  size_t bytes;
};

struct Wish {
  int from, tag;
  const Letter* gets = nullptr;
};

// MPI's rule: each message in turn goes to the first open receive that takes it.
bool assign_letters(const std::vector<Letter>& letters, int rank, std::vector<Wish>& wishes) {
  for (Wish& wish : wishes) wish.gets = nullptr;
  for (const Letter& letter : letters) {
    if (letter.to != rank) continue;
    const auto first = std::find_if(wishes.begin(), wishes.end(), [&](const Wish& wish) {
      return wish.gets == nullptr && wish.from == letter.from &&
             (wish.tag == letter.tag || wish.tag == FERRY_ANY_TAG);
    });
    if (first == wishes.end()) return false;
    first->gets = &letter;
  }
  return true;
}

// In any order, and with a wildcard here and there, where every message still finds a receive.
std::vector<Wish> wishes_for(const std::vector<Letter>& letters, int rank, std::mt19937& random) {
  std::vector<Wish> wishes;
  for (const Letter& letter : letters) {
    if (letter.to == rank) wishes.push_back({letter.from, letter.tag});
  }
  std::shuffle(wishes.begin(), wishes.end(), random);
  for (Wish& wish : wishes) {
    if (random() % 4 != 0) continue;
    const int tag = std::exchange(wish.tag, FERRY_ANY_TAG);
    if (!assign_letters(letters, rank, wishes)) wish.tag = tag;
  }
  assign_letters(letters, rank, wishes);
  return wishes;
}

using ShortBatches = RankTest;

// A rank's first sends and receives may be single calls, which its batch must not overtake.
TEST_F(ShortBatches, MatchAsIfEveryOperationWerePostedInTurn) {
  std::mt19937 shared(7);
  std::mt19937 own(static_cast<unsigned>(100 + rank));
  const auto below = [](std::mt19937& random, int limit) {
    return static_cast<int>(random() % static_cast<unsigned>(limit));
  };
  for (int round = 0; round < (quick ? 60 : 300); ++round) {
    SCOPED_TRACE(round);
    const int room = round % 7 == 0 ? 16'000 : 600;
    const int each = round % 10 == 0 ? 32 : 1 + below(shared, 5);
    std::vector<Letter> letters;
    letters.reserve(static_cast<size_t>(each) * members);
    for (int label = 0; label < each * size; ++label) {
      letters.push_back({label % size, below(shared, size), below(shared, 3), label,
                         static_cast<size_t>(below(shared, room + 1))});
    }
    const std::vector<Wish> wishes = wishes_for(letters, rank, own);

    std::deque<Buffer> inputs, outputs;
    std::vector<ferry_message> got(wishes.size());
    std::vector<ferry_p2p> ops;
    std::vector<ferry_request> requests;
    int singles = below(own, 3) == 0 ? 1 + below(own, 2) : 0;
    for (const Letter& letter : letters) {
      if (letter.from != rank) continue;
      void* data = inputs.emplace_back(pattern(letter.bytes, rank, letter.label)).data();
      if (singles-- > 0) {
        expect_ok(ferry_isend(comm, data, letter.bytes, FERRY_BYTE, letter.to, letter.tag,
                              &requests.emplace_back()));
      } else {
        ops.push_back({FERRY_SEND,
                       data,
                       letter.bytes,
                       FERRY_BYTE,
                       letter.to,
                       letter.tag,
                       nullptr,
                       nullptr,
                       {}});
      }
    }
    singles = below(own, 3) == 0 ? 1 + below(own, 2) : 0;
    const auto bytes = static_cast<size_t>(room);
    for (size_t i = 0; i < wishes.size(); ++i) {
      const auto& [from, tag, gets] = wishes[i];
      void* data = outputs.emplace_back(blank(bytes)).data();
      if (singles-- > 0) {
        expect_ok(ferry_irecv(comm, data, bytes, FERRY_BYTE, from, tag, &got[i],
                              &requests.emplace_back()));
      } else {
        ops.push_back({FERRY_RECV, data, bytes, FERRY_BYTE, from, tag, nullptr, &got[i], {}});
      }
    }
    // A rank that comes late finds its messages waiting.
    if (round % size == rank) std::this_thread::sleep_for(std::chrono::microseconds(300));
    expect_ok(ferry_batch_isend_irecv(comm, ops.data(), ops.size(),
                                      below(own, 4) == 0 ? &requests.emplace_back() : nullptr));
    expect_ok(ferry_wait_all(requests.data(), requests.size()));

    for (size_t i = 0; i < wishes.size(); ++i) {
      const Letter& letter = *wishes[i].gets;
      expect_message(got[i], letter.from, letter.tag, letter.bytes);
      Bytes expected = pattern(letter.bytes, letter.from, letter.label);
      expected.resize(bytes, unwritten);
      outputs[i].expect(expected);
    }
  }
}

}  // namespace
}  // namespace ranks
