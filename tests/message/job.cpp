#include "job.hpp"

namespace ferry::test {

Data pattern(size_t bytes, uint64_t seed) {
  Data data(bytes);
  for (size_t i = 0; i < bytes; i += 8) {
    const uint64_t word = mix(seed << 40, i);
    std::memcpy(&data[i], &word, std::min<size_t>(8, bytes - i));
  }
  return data;
}

Rank::Rank(int rank, const std::vector<std::string>& cards, Doorbell doorbell,
           const Settings& its_settings, FakeNetwork& its_network)
    : settings(its_settings),
      roster(rank, cards),
      shm(roster, roster.ranks_on_node(), std::move(doorbell), settings, AwakeClock::now() + 10s),
      network(its_network),
      messenger(roster, settings, shm, network, gpus),
      health(messenger, *this) {}

void Rank::describe(Transfer& transfer, std::span<const std::byte> buffer, const Message& message) {
  transfer.context = message.context != nullptr ? message.context : world;
  transfer.open_count = &open_transfers;
  transfer.data = const_cast<std::byte*>(buffer.data());
  transfer.bytes = buffer.size();
  transfer.location = message.location;
  transfer.rank = message.peer;
  transfer.envelope.tag = static_cast<uint32_t>(message.tag);
  transfer.envelope.dtype = static_cast<uint8_t>(message.dtype);
  if (message.call) transfer.envelope.sign(*message.call);
}

Send& Rank::send(std::span<const std::byte> buffer, const Message& message) {
  describe(sends_.emplace_back(), buffer, message);
  messenger.post(sends_.back());
  return sends_.back();
}

Receive& Rank::receive(std::span<std::byte> buffer, const Message& message) {
  describe(receives_.emplace_back(), buffer, message);
  messenger.post(receives_.back());
  return receives_.back();
}

Job::Job(int size, Placement placement, const Settings& settings,
         const FakeNetwork::Copy& copies_device_memory) {
  std::vector<std::string> cards;
  std::vector<Doorbell> doorbells;
  for (int rank = 0; rank < size; ++rank) {
    Card card = Card::of_this_process(settings);
    card.facts.token_address = reinterpret_cast<uint64_t>(&tokens_.emplace_back(card.facts.token));
    card.facts.machine += static_cast<uint64_t>(rank);  // so that no ranks share a core
    if (placement == Placement::apart) card.facts.node += static_cast<uint64_t>(rank);
    cards.push_back(card.encode());
    doorbells.emplace_back(card.facts.token);
    all_networks_.push_back(&networks_.emplace_back(rank, all_networks_));
    networks_.back().copies_device_memory = copies_device_memory;
  }
  for (size_t rank = 0; rank < cards.size(); ++rank)
    ranks_.emplace_back(static_cast<int>(rank), cards, std::move(doorbells[rank]), settings,
                        networks_[rank]);
  const std::vector<Context*> worlds = duplicate();
  for (size_t rank = 0; rank < cards.size(); ++rank) ranks_[rank].world = worlds[rank];
}

std::vector<Context*> Job::duplicate() {
  std::vector<Context*> contexts;
  std::vector<Member> members;
  for (Rank& rank : ranks_) {
    contexts.push_back(&rank.messenger.contexts.open());
    contexts.back()->name = rank.world != nullptr ? "other" : "world";
    members.push_back({rank.roster.rank(), contexts.back()->id});
  }
  for (size_t rank = 0; rank < ranks_.size(); ++rank)
    ranks_[rank].health.set_members(*contexts[rank], static_cast<int>(rank), members);
  return contexts;
}

void Job::run() {
  const Instant deadline = Clock::now() + 60s;
  for (bool goes_on = true; goes_on;) {
    ASSERT_LT(Clock::now(), deadline) << "the job never comes to rest";
    goes_on = false;
    for (Rank& rank : ranks_) goes_on |= rank.poll() || rank.messenger.waits_for_gpu();
  }
}

}  // namespace ferry::test
