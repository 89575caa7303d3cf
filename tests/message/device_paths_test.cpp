// The paths for device memory. These need a CUDA driver, or the stand-in for one.
#include "../ranks/support/driver.hpp"
#include "job.hpp"

namespace ferry::test {
namespace {

namespace driver = ranks::driver;

enum class Memory : uint8_t { host, plain, managed };

class AnyBuffer {
 public:
  AnyBuffer(Memory memory, const Data& data) : host_(data) {
    if (memory == Memory::host) return;
    device_ =
        (memory == Memory::plain ? driver::allocate_plain : driver::allocate_managed)(data.size());
    driver::upload(device_.get(), data.data(), data.size());
  }
  std::span<std::byte> bytes() {
    return {device_ ? static_cast<std::byte*>(device_.get()) : host_.data(), host_.size()};
  }
  Location location() const { return device_ ? Location{0} : Location{}; }
  const Data& read() {
    if (device_) driver::download(host_.data(), device_.get(), host_.size());
    return host_;
  }

 private:
  Data host_;
  driver::Allocation device_;
};

void copy_like_a_nic(NetworkBuffer target, NetworkBuffer source) {
  for (const NetworkBuffer& side : {target, source})
    EXPECT_TRUE(!side.on_device || is_plain_allocation(side.data));
  Data between(target.bytes);
  source.on_device ? driver::download(between.data(), source.data, between.size())
                   : copy_bytes(between.data(), source.data, between.size());
  target.on_device ? driver::upload(target.data, between.data(), between.size())
                   : copy_bytes(target.data, between.data(), between.size());
}

void send_one(Job& job, int receiver, Memory from, Memory to, size_t bytes) {
  const Data data = pattern(bytes, bytes);
  AnyBuffer out(from, data);
  AnyBuffer in(to, Data(bytes));
  const Send& send = job[0].send(out.bytes(), {.peer = receiver, .location = out.location()});
  const Receive& receive =
      job[receiver].receive(in.bytes(), {.peer = 0, .location = in.location()});
  job.run();
  EXPECT_EQ(send.outcome, Outcome::delivered);
  EXPECT_EQ(receive.outcome, Outcome::delivered);
  EXPECT_TRUE(in.read() == data);
}

TEST(DevicePaths, ANetworkWithoutCudaGetsStagedFragments) {
  Job job(2);
  send_one(job, 1, Memory::plain, Memory::host, 300'000);
  send_one(job, 1, Memory::host, Memory::plain, 300'000);
  send_one(job, 1, Memory::managed, Memory::plain, 7);
  EXPECT_EQ(job[0].messages_by(FERRY_PATH_STAGED), 2U);
  EXPECT_EQ(job[1].messages_by(FERRY_PATH_STAGED), 2U);
}

TEST(DevicePaths, PlainMemoryIsOfferedWhole) {
  Job job(2, Placement::apart, default_settings(), copy_like_a_nic);
  send_one(job, 1, Memory::plain, Memory::plain, 300'000);
  EXPECT_EQ(job[0].network.sent, std::vector{Kind::offer});
  EXPECT_EQ(job[1].messages_by(FERRY_PATH_UCX_CUDA), 1U);
}

TEST(DevicePaths, OtherMemoryIsRelayedInPiecesOnEitherSide) {
  Job job(2, Placement::apart, default_settings(), copy_like_a_nic);
  const size_t bytes = Relay::piece_bytes + 1000;
  send_one(job, 1, Memory::managed, Memory::plain, bytes);
  send_one(job, 1, Memory::plain, Memory::managed, bytes);
  send_one(job, 1, Memory::managed, Memory::managed, bytes);
  EXPECT_EQ(job[0].network.count_sent(Kind::piece), 6U);
  EXPECT_EQ(job[1].messages_by(FERRY_PATH_RELAYED), 3U);
  EXPECT_EQ(job[0].link_to(1).relay_bytes, (std::array<size_t, 2>{}));
  EXPECT_EQ(job[1].link_to(0).relay_bytes, (std::array<size_t, 2>{}));
}

TEST(DevicePaths, AMessageToTheSameRankIsOneCopyOnTheGpu) {
  Job job(1);
  send_one(job, 0, Memory::plain, Memory::managed, 300'000);
  EXPECT_EQ(job[0].messages_by(FERRY_PATH_STAGED), 0U);
}

}  // namespace
}  // namespace ferry::test
