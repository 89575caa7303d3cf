#include <list>
#include <map>
#include <random>

#include "job.hpp"

namespace ferry::test {
namespace {

TEST(KeyedQueues, AgreeWithAMapOfLists) {
  struct Item : Keyed {
    uint32_t key = 0;
  };
  std::mt19937 random(1);
  std::vector<Item> items(5000);
  KeyedQueues<Item> table;
  std::map<uint32_t, std::list<Item*>> model;
  const auto key_of = [](uint32_t key) { return QueueKey(key % 3, key % 7, key); };
  for (int turn = 0; turn < 60'000; ++turn) {
    Item& item = items[random() % items.size()];
    if (item.in_table()) {
      table.remove(item);
      model[item.key].remove(&item);
    } else {
      item.key = static_cast<uint32_t>(random() % 1500);
      table.push_back(key_of(item.key), item);
      model[item.key].push_back(&item);
    }
    const std::list<Item*>& queue = model[item.key];
    ASSERT_EQ(table.front(key_of(item.key)), queue.empty() ? nullptr : queue.front());
  }
  for (Item& item : items) {
    if (item.in_table()) table.remove(item);
  }
  EXPECT_TRUE(table.empty());
}

// MPI's rule, done the slow way: each side takes the earliest of the other that fits.
class MatchingModel {
 public:
  struct Entry {
    size_t context;
    int source, tag;
    uint64_t number;
  };
  std::map<uint64_t, uint64_t> message_of_receive;

  void arrive(const Entry& message) {
    const auto found = std::ranges::find_if(posted_, [&](auto& r) { return fits(r, message); });
    if (found == posted_.end()) return unexpected_.push_back(message);
    message_of_receive[found->number] = message.number;
    posted_.erase(found);
  }
  void post(const Entry& receive) {
    const auto found = std::ranges::find_if(unexpected_, [&](auto& m) { return fits(receive, m); });
    if (found == unexpected_.end()) return posted_.push_back(receive);
    message_of_receive[receive.number] = found->number;
    unexpected_.erase(found);
  }
  bool cancel(uint64_t number) {
    return posted_.remove_if([&](const Entry& receive) { return receive.number == number; }) > 0;
  }

 private:
  static bool fits(const Entry& receive, const Entry& message) {
    return receive.context == message.context &&
           (receive.source == FERRY_ANY_SOURCE || receive.source == message.source) &&
           (receive.tag == FERRY_ANY_TAG || receive.tag == message.tag);
  }

  std::list<Entry> posted_, unexpected_;
};

void match_at_random(unsigned seed) {
  SCOPED_TRACE(seed);
  constexpr uint64_t turns = 1500;
  std::mt19937 random(seed);
  const auto below = [&](int limit) { return static_cast<int>(random() % unsigned(limit)); };
  Job job(3);
  const std::array contexts = {job.duplicate(), job.duplicate()};
  MatchingModel model;
  std::vector<uint64_t> sent(turns), got(turns, UINT64_MAX);
  std::vector<Receive*> receives(turns);
  for (uint64_t turn = 0; turn < turns; ++turn) {
    MatchingModel::Entry entry{random() % 2, below(3), below(4), turn};
    const int choice = below(9);
    if (choice < 4) {
      sent[turn] = turn;
      job[entry.source].send(bytes_of(sent[turn]),
                             {0, entry.tag, contexts[entry.context][size_t(entry.source)]});
      model.arrive(entry);
    } else if (choice < 8) {
      // Not from the start, so that the first wildcard finds messages waiting.
      if (turn > 200 && below(4) == 0) entry.source = FERRY_ANY_SOURCE;
      if (turn > 200 && below(4) == 0) entry.tag = FERRY_ANY_TAG;
      receives[turn] = &job[0].receive(std::as_writable_bytes(std::span(&got[turn], 1)),
                                       {entry.source, entry.tag, contexts[entry.context][0]});
      model.post(entry);
    } else if (const uint64_t earlier = random() % (turn + 1); receives[earlier] != nullptr) {
      ASSERT_EQ(job[0].messenger.cancel(*receives[earlier]), model.cancel(earlier));
    }
    job.run();
  }
  ASSERT_GT(model.message_of_receive.size(), turns / 4);
  for (uint64_t turn = 0; turn < turns; ++turn) {
    const auto matched = model.message_of_receive.find(turn);
    ASSERT_EQ(got[turn], matched != model.message_of_receive.end() ? matched->second : UINT64_MAX);
  }
}

TEST(Matcher, FollowsMpisRuleWithWildcardsAndCancelling) {
  for (unsigned seed = 1; seed <= 6; ++seed) match_at_random(seed);
}

TEST(Matcher, KeepsCollectivesApartFromMessagesAndFromLaterCalls) {
  Job job(2);
  const Signature call{8, 0, 0, Operation::broadcast, FERRY_BYTE};
  const Data later = pattern(8, 1);
  Data any(8), first(8), second(8);
  const Receive& wildcard = job[0].receive(any, {FERRY_ANY_SOURCE, FERRY_ANY_TAG});
  Receive& earlier = job[0].receive(first, {.peer = 1, .tag = 1, .call = call});
  job[1].send(later, {.peer = 0, .tag = 2, .call = call});
  job.run();
  EXPECT_EQ(wildcard.state, State::posted);
  EXPECT_TRUE(job[0].messenger.cancel(earlier));
  job[0].receive(second, {.peer = 1, .tag = 2, .call = call});
  EXPECT_EQ(second, later);
}

TEST(Matcher, AReceiveTakesOverAMessageThatIsStillArriving) {
  Job job(2);
  const Data out = pattern(FakeNetwork::eager_bytes, 2);
  Data in(out.size());
  job[0].network.room = 2;
  job[0].send(out, {1});
  job.run();
  const Receive& receive = job[1].receive(in, {0});
  EXPECT_EQ(receive.moved, 2 * FakeNetwork::fragment_bytes);
  job[0].network.room = SIZE_MAX;
  job.run();
  EXPECT_EQ(receive.outcome, Outcome::delivered);
  EXPECT_EQ(in, out);
}

TEST(Matcher, TheFastPathLeavesAMessageToAnEarlierReceive) {
  Job job(2, Placement::on_one_node);
  const Data first = pattern(8, 3), second = pattern(8, 4);
  Data posted(8), direct;
  const auto receive_at_once = [&] {
    return job[0].messenger.receive_whole(
        *job[0].world, job[0].link_to(1), {.source = 1, .size = 8}, 0, false,
        [](const Envelope&) { return true; },
        [&](const Envelope&, Bytes payload, Stores) {
          direct.assign(payload.begin(), payload.end());
        });
  };
  job[0].receive(posted, {FERRY_ANY_SOURCE, 0});
  job[1].send(first, {0});
  job[1].send(second, {0});
  EXPECT_FALSE(receive_at_once());
  job[0].messenger.poll();
  EXPECT_EQ(posted, first);

  job[0].receive(posted, {1, 5});  // which stays open, and is not in the way
  EXPECT_TRUE(receive_at_once());
  EXPECT_EQ(direct, second);
}

}  // namespace
}  // namespace ferry::test
