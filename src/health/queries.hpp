// A rank that has waited long sends a query. The member that gets it compares the asker's call with
// its own, and answers with how far it has come. A roll call is a query to every member, which also
// asks what each is doing.
#pragma once

#include <set>

#include "health/blame.hpp"
#include "health/departures.hpp"
#include "health/mismatches.hpp"

namespace ferry {

// What health/ needs to know from the layers above.
class Application {
 public:
  virtual Activity activity() = 0;
  // Whether it will yet post transfers on that context.
  virtual bool has_work_on(const Context& context) = 0;

 protected:
  ~Application() = default;
};

class Queries {
 public:
  Queries(Messenger& messenger, Application& application, Failures& failures,
          Mismatches& mismatches, Departures& departures)
      : messenger_(messenger),
        application_(application),
        failures_(failures),
        mismatches_(mismatches),
        departures_(departures) {}

  // Unless earlier control messages for that member are still waiting to go.
  void ask(Context& context, int rank) {
    if (messenger_.links.to(context, rank).unsent_control.empty()) send(context, rank, false);
  }
  // Fails a wait for messages if the ranks that could end it have left. With `asks`, it also
  // queries those that are not known to have.
  void fail_if_hopeless(const Stall& stall, bool on_main_thread, bool asks);

  void start_roll_call(Context& context);
  bool awaits_answers(const Context& context);
  Roll end_roll_call(Context& context);
  // When this rank last answered another's roll call; zero if it never has.
  Instant roll_call_answered(const Context& context) { return rolls_[context.id].answered; }

  void on_query(Peer& peer, const Envelope& envelope, Bytes signature);
  void on_answer(Peer& peer, const Envelope& envelope, Bytes activity);
  void close(const Context& context) { rolls_.erase(context.id); }

 private:
  struct RollCalls {
    Roll roll;  // empty outside this rank's own
    Instant answered;
  };

  void send(Context& context, int rank, bool roll_call);
  bool all_others_have_left(Context& context, bool asks);
  std::string describe_silent(const Peer& peer) const;

  Messenger& messenger_;
  Application& application_;
  Failures& failures_;
  Mismatches& mismatches_;
  Departures& departures_;
  std::unordered_map<uint32_t, RollCalls> rolls_;  // by context
  std::set<int> silent_;  // world ranks that missed a roll call, so the next does not wait for them
};

}  // namespace ferry
