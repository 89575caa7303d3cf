#include "engine/waiting.hpp"

#include "base/shield.hpp"

namespace ferry {
namespace {

constexpr Duration warning_time = 60s;
constexpr Duration roll_call_time = 1s;

// Ranks time out together, and one roll call serves them all. So each lets lower ranks go first,
// and waits for the outcome of a roll call that it has answered.
void give_way(Engine& engine, Wait& wait) {
  const Context& context = wait.channel().context();
  const auto done = [&] { return wait.done(); };
  engine.await(done, std::bit_width(static_cast<unsigned>(context.rank)) * 50ms);
  engine.await(done, engine.health().queries.roll_call_answered(context) + 2 * roll_call_time -
                         AwakeClock::now());
}

Roll call_the_roll(Engine& engine, Wait& wait) {
  Context& context = wait.channel().context();
  Queries& queries = engine.health().queries;
  queries.start_roll_call(context);
  engine.await([&] { return wait.done() || !queries.awaits_answers(context); }, roll_call_time);
  return queries.end_roll_call(context);
}

void time_out(Engine& engine, Wait& wait, Duration timeout) {
  Context& context = wait.channel().context();
  const uint64_t finished = context.calls.finished;
  const Roll roll = call_the_roll(engine, wait);
  if (wait.done()) return;
  const Stall stall = wait.stall();
  if (stall.collective && context.calls.finished != finished) return;  // the roll is out of date
  const std::string what = join(stall.title, " timed out after ", to_seconds(timeout), " s: ");
  engine.health().failures.fail(context, {FERRY_ERR_TIMEOUT, what + blame(context, stall, roll)});
  engine.wake_sleepers();
}

// Until it is done, or something has failed, after which a rank may be stuck for good.
void wait_without_deadline(Engine& engine, Wait& wait, Duration warning_after) {
  const auto ends = [&] {
    return wait.done() || engine.health().failures.missed_a_rank ||
           engine.health().failures.doubts_a_rank;
  };
  warning_after = std::min(warning_after, warning_time);
  if (engine.await(ends, warning_after - Wait::first_check)) return;
  const Context& context = wait.channel().context();
  give_way(engine, wait);
  if (!ends() && engine.health().queries.roll_call_answered(context) ==
                     Instant()) {  // or another rank gives the warning
    const Roll roll = call_the_roll(engine, wait);
    if (ends()) return;
    warn(join("ferry_finalize has waited ", to_seconds(std::max(warning_after, Wait::first_check)),
              " s, and goes on waiting: ", blame(context, wait.stall(), roll)));
  }
  engine.await(ends, forever);
}

}  // namespace

void wait_long(Engine& engine, Wait& wait, WaitingSince* since, const Duration& limit) {
  const Shield shield;
  const auto done = [&] { return wait.done(); };
  wait.note_own_thread();
  if (const std::optional<Duration> after = wait.channel().warning_only_after)
    wait_without_deadline(engine, wait, *after);
  const Duration timeout = limit;
  const Instant now = AwakeClock::now();
  const bool resumed = since != nullptr && *since;
  const Instant start = resumed ? **since : now - std::min(timeout, Wait::first_check);
  if (since != nullptr) *since = start;

  if (timeout > warning_time && now < start + warning_time) {
    if (engine.await(done, start + warning_time - now)) return;
    const Stall stall = wait.stall();
    warn(join(stall.title, ": rank ", wait.channel().context().rank, " has waited ",
              to_seconds(warning_time), " s for ", stall.awaited(), " and goes on waiting"));
  }
  if (engine.await(done, start + timeout - AwakeClock::now())) return;
  if (!resumed || now < start + timeout) give_way(engine, wait);
  while (!engine.await(done, 0s)) time_out(engine, wait, timeout);
}

bool settle(Engine& engine, Channel& channel, Duration limit) {
  const Channel::Visit visit(channel);
  return engine.await([&] { return channel.context().settled(); }, limit);
}

}  // namespace ferry
