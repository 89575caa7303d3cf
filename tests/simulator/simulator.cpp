#include "simulator.hpp"

#include <algorithm>
#include <bitset>
#include <map>
#include <memory>

#include "collective/hierarchical/collectors.hpp"
#include "collective/pass.hpp"
#include "collective/preludes.hpp"

namespace ferry::simulator {
namespace {

constexpr size_t scratch_segments = 4;
constexpr size_t scratch_padding = 256;
constexpr size_t messages_a_round = 2 * reader_window;
// For all ranks together. A longer plan is kept in part, and built again for the rest.
constexpr size_t steps_kept = 8 << 20;

using RankSet = std::bitset<4096>;

// A round's messages in one direction, in posting order.
class Postings {
 public:
  void add(const Step& step) {
    peers_.push_back(step.peer);
    steps_.push_back(&step);
  }
  const Step* take(int peer) {
    const auto found = std::find(peers_.begin(), peers_.end(), peer);
    if (found == peers_.end()) return nullptr;
    *found = taken;
    return steps_[static_cast<size_t>(found - peers_.begin())];
  }
  void clear() {
    peers_.clear();
    steps_.clear();
  }

 private:
  static constexpr int taken = -1;

  std::vector<int> peers_;
  std::vector<const Step*> steps_;
};

// Whose calls a rank knows of through chains of messages: as of this round, and of the next.
struct News {
  RankSet heard;
  RankSet hearing;
};

struct Rank {
  Rank(const Scenario& scenario, int rank)
      : number(rank), arguments(arguments_of(scenario, rank)), memory(scenario, rank, arguments) {}

  int number;
  Arguments arguments;
  Memory memory;
  std::vector<uint64_t> collected_counts;

  std::vector<Step> steps;  // whole rounds of the current pass
  size_t next = 0;
  size_t steps_loaded = 0;  // of the pass; 0 once it has no more
  size_t passes = 0;
  bool more = true;
  bool finished = false;

  Postings sends;
  Postings receives;
  size_t unmatched = 0;
  size_t round_start = 0;
  size_t round_end = 0;
  size_t bytes_sent = 0;
  size_t messages = 0;
  size_t bytes_off_node = 0;
  std::unique_ptr<News> news;
  std::set<int> off_node_peers;
};

bool is_send(const Step& step) { return step.verb == Verb::send || step.verb == Verb::publish; }
bool is_message(const Step& step) {
  return is_send(step) || step.verb == Verb::receive || step.verb == Verb::receive_reduce;
}
bool ends_round(const Step& step) { return step.verb == Verb::end_round; }

class World {
 public:
  World(const Scenario& scenario, const Planner& planner)
      : scenario_(scenario), planner_(planner), tuning_(tuning_of(scenario)) {
    if (!scenario.localities.empty()) hierarchy_ = std::make_unique<Hierarchy>(scenario.localities);
    // News matters where there may be no data to follow, and is dear with many ranks.
    const auto size = static_cast<size_t>(scenario.size);
    const bool follows_news = size <= RankSet().size() && (scenario.count == 0 || size <= 16);
    ranks_.reserve(size);
    for (int number = 0; number < scenario.size; ++number) {
      Rank& rank = ranks_.emplace_back(scenario, number);
      if (follows_news) {
        rank.news = std::make_unique<News>();
        rank.news->hearing.set(static_cast<size_t>(number));
      }
      ready_.push_back(&rank);
    }
    if (needs_counts(call_of(ranks_[0]), tuning_)) exchange_counts();
  }

  Report run() {
    try {
      while (!ready_.empty()) {
        blamed_ = ready_.back();
        ready_.pop_back();
        advance(*blamed_);
      }
      check_outcome();
    } catch (const Violation& violation) {
      violate("rank ", blamed_->number, ", pass ", blamed_->passes - 1, ": ", violation.what());
    }
    return summarise();
  }

 private:
  Rank& rank_at(int number) { return ranks_[static_cast<size_t>(number)]; }

  Call call_of(const Rank& rank) const {
    const Arguments& arguments = rank.arguments;
    Call call;
    call.operation = scenario_.operation;
    call.dtype = scenario_.dtype;
    call.size = scenario_.size;
    call.root = scenario_.root;
    call.shared_memory = scenario_.shared_memory;
    call.hierarchy = hierarchy_.get();
    call.count = arguments.count;
    call.rank = rank.number;
    call.in_place = arguments.in_place;
    if (arguments.is_v_form && arguments.in_has_all) call.in_blocks = arguments.in_blocks;
    if (arguments.is_v_form && arguments.out_has_all) call.out_blocks = arguments.out_blocks;
    const OnDevice where = scenario_.on_device;
    call.on_device = where == OnDevice::all || (where == OnDevice::some && rank.number % 2 == 0);
    call.collected_counts = rank.collected_counts;
    call.all_on_device = where == OnDevice::all && needs_vote(call, tuning_);
    return call;
  }

  // The outcome of that prelude, which is itself an all_to_all and so hears from every rank.
  void exchange_counts() {
    for (Rank& rank : ranks_) {
      const Call call = count_exchange_for(call_of(rank));
      const hierarchical::Collectors collectors(call);
      const Block served = collectors.destinations(collectors.me());
      const int first = hierarchy_->position_of(rank.number) - static_cast<int>(collectors.me());
      for (int member = 0; member < static_cast<int>(collectors.members()); ++member) {
        const Rank& sender = rank_at(hierarchy_->rank_at(first + member));
        for (size_t to = served.offset; to < end_of(served); ++to)
          rank.collected_counts.push_back(sender.arguments.in_blocks[to].count);
      }
      if (rank.news) rank.news->hearing.set();
    }
  }

  void load_steps(Rank& rank) {
    const bool new_pass = rank.steps_loaded == 0;
    if (new_pass) ++rank.passes;
    const bool more = planner_(call_of(rank), tuning_, rank.passes - 1, plan_);
    if (new_pass) start_pass(rank);

    const std::span<const Step> rest = plan_.steps().subspan(rank.steps_loaded);
    size_t length = std::min(rest.size(), steps_kept / ranks_.size());
    while (length > 0 && !ends_round(rest[length - 1])) ++length;
    rank.steps.assign(rest.data(), rest.data() + length);
    rank.next = 0;
    rank.steps_loaded = length < rest.size() ? rank.steps_loaded + length : 0;
    rank.more = more || length < rest.size();
  }

  void start_pass(Rank& rank) {
    if (!plan_.steps().empty() && !ends_round(plan_.steps().back())) violate("leaves a round open");
    const size_t segment = scenario_.on_device == OnDevice::none
                               ? scenario_.segment_bytes
                               : device_segment_bytes(scenario_.segment_bytes);
    if (plan_.scratch_bytes() > scratch_segments * segment + scratch_padding) {
      violate("takes too much scratch: ", plan_.scratch_bytes(), " bytes");
    }
    report_.scratch_bytes = std::max(report_.scratch_bytes, plan_.scratch_bytes());
    rank.memory.start_pass(plan_.scratch_bytes());
  }

  // Runs a rank until it has to wait.
  void advance(Rank& rank) {
    while (rank.unmatched == 0 && !rank.finished) {
      if (rank.next < rank.steps.size()) {
        start_round(rank);
      } else if (rank.more) {
        load_steps(rank);
      } else {
        rank.finished = true;
      }
    }
  }

  void start_round(Rank& rank) {
    const Step* first = &rank.steps[rank.next];
    const Step* end = first;
    rank.memory.start_round();
    for (; !ends_round(*end); ++end) {
      if (!is_message(*end)) continue;
      rank.memory.reserve(*end);
      ++rank.unmatched;
    }
    if (rank.unmatched > messages_a_round) violate("posts too many messages in a round");
    const std::span<const Step> round(first, end);
    rank.next += round.size() + 1;

    rank.round_start = rank.round_end;
    if (rank.news) rank.news->heard = rank.news->hearing;
    rank.sends.clear();
    rank.receives.clear();
    for (const Step& step : round) {
      if (is_message(step)) {
        post(rank, step);
      } else {
        rank.memory.run(step);
      }
    }
  }

  void post(Rank& rank, const Step& step) {
    if (step.peer < 0 || step.peer >= scenario_.size || step.peer == rank.number) {
      violate("names a bad peer: ", step.peer);
    }
    Rank& peer = rank_at(step.peer);
    const Step* match = (is_send(step) ? peer.receives : peer.sends).take(rank.number);
    if (match == nullptr) return (is_send(step) ? rank.sends : rank.receives).add(step);
    if (is_send(step)) {
      transfer(rank, step, peer, *match);
    } else {
      transfer(peer, *match, rank, step);
    }
    --rank.unmatched;
    if (--peer.unmatched == 0) ready_.push_back(&peer);
  }

  void transfer(Rank& sender, const Step& send, Rank& receiver, const Step& receive) {
    receiver.memory.deliver(receive, sender.memory, send);
    if (receiver.news) receiver.news->hearing |= sender.news->heard;

    const size_t arrival = std::max(sender.round_start, receiver.round_start) + 1;
    sender.round_end = std::max(sender.round_end, arrival);
    receiver.round_end = std::max(receiver.round_end, arrival);
    const size_t bytes = plan_.bytes(send.source.form, send.count);
    sender.bytes_sent += bytes;
    ++sender.messages;
    ++receiver.messages;
    if (hierarchy_) count_crossings(sender, receiver, bytes);
  }

  // Published data counts once for each reader, as if no cache kept it.
  void count_crossings(Rank& sender, Rank& receiver, size_t bytes) {
    const auto parts_of = [&](const Rank& rank) {
      const Locality& at = scenario_.localities[static_cast<size_t>(rank.number)];
      return std::array<std::pair<int, int>, 4>{
          {{at.node, 0}, {at.node, at.socket}, {at.node, at.numa_node}, {at.node, at.cache}}};
    };
    const auto from = parts_of(sender);
    const auto to = parts_of(receiver);
    const std::array largest{&report_.node, &report_.socket, &report_.numa_node, &report_.cache};
    for (size_t kind = 0; kind < largest.size(); ++kind) {
      if (from[kind] == to[kind]) continue;
      largest[kind]->out = std::max(largest[kind]->out, crossings_[kind][from[kind]].out += bytes);
      largest[kind]->in = std::max(largest[kind]->in, crossings_[kind][to[kind]].in += bytes);
    }
    if (from[0] == to[0]) return;
    report_.bytes_off_node = std::max(report_.bytes_off_node, sender.bytes_off_node += bytes);
    sender.off_node_peers.insert(receiver.number);
    receiver.off_node_peers.insert(sender.number);
  }

  void check_outcome() {
    std::vector<uint64_t> rank_sums = {0};
    for (Rank& rank : ranks_) {
      blamed_ = &rank;
      if (!rank.finished) violate("deadlock, with ", rank.unmatched, " messages unmatched");
      rank_sums.push_back(rank_sums.back() + token_of_rank(rank.number));
    }
    for (Rank& rank : ranks_) {
      blamed_ = &rank;
      rank.memory.check_output(rank.arguments, rank_sums);
      if (rank.news) check_news(rank);
      if (reduces(scenario_.operation)) check_orders(rank);
    }
  }

  // Even with no data, a rank must hear from all that its output would come from. That is what a
  // barrier means, and how other calls notice a mismatch.
  void check_news(const Rank& rank) const {
    for (size_t block = 0; block < rank.arguments.out_blocks.size(); ++block) {
      const Origin origin = origin_of(scenario_, rank.number, static_cast<int>(block));
      for (int from = origin.first_rank; from < origin.end_rank; ++from) {
        if (!rank.news->hearing[static_cast<size_t>(from)]) violate("never hears from rank ", from);
      }
    }
  }

  void check_orders(Rank& rank) {
    const std::vector<uint32_t> orders = rank.memory.orders();
    if (scenario_.operation == Operation::all_reduce && rank.number > 0) {
      if (orders != first_orders_) violate("adds in another order than rank 0");
      return;
    }
    first_orders_ = orders;
    for (const uint32_t order : orders) report_.order_digest = mix(report_.order_digest + order);
    report_.orders.insert(orders.begin(), orders.end());
  }

  Report summarise() {
    for (const Rank& rank : ranks_) {
      report_.rounds = std::max(report_.rounds, rank.round_end);
      report_.passes = std::max(report_.passes, rank.passes);
      report_.messages = std::max(report_.messages, rank.messages);
      report_.bytes_sent = std::max(report_.bytes_sent, rank.bytes_sent);
      report_.off_node_peers = std::max(report_.off_node_peers, rank.off_node_peers.size());
    }
    return report_;
  }

  const Scenario& scenario_;
  const Planner& planner_;
  Tuning tuning_;
  std::unique_ptr<Hierarchy> hierarchy_;
  Plan plan_;
  std::vector<Rank> ranks_;
  std::vector<Rank*> ready_;
  Rank* blamed_ = nullptr;
  std::array<std::map<std::pair<int, int>, Crossing>, 4> crossings_;  // as in the report
  std::vector<uint32_t> first_orders_;
  Report report_;
};

}  // namespace

Tuning tuning_of(const Scenario& scenario) {
  Tuning tuning;
  tuning.segment_bytes = scenario.segment_bytes;
  tuning.forced[static_cast<size_t>(scenario.operation)] = scenario.algorithm;
  return tuning;
}

Report simulate(const Scenario& scenario, const Planner& planner) {
  return World(scenario, planner).run();
}

}  // namespace ferry::simulator
