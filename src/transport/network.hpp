// A transport that reaches any rank. Envelopes from one rank arrive in the order sent.
#pragma once

#include <ferry/inspect.h>

#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "transport/envelope.hpp"

namespace ferry {

// A payload that waits at its sender. Each must be fetched or declined.
struct Offer;

struct NetworkBuffer {
  std::byte* data;
  size_t bytes;
  bool on_device;
};

// How a network can move plain device memory to or from a rank, with no copy through the host.
struct DeviceReach {
  bool by_handle = false;  // if the two GPUs can open each other's
  bool by_nic = false;
};

struct NetworkError {
  const char* text;
  bool is_local;  // as opposed to the peer's, or the link's
};

class Network {
 public:
  // Called from poll alone.
  class Listener {
   public:
    virtual void on_arrival(int rank, const Envelope& envelope, Bytes payload, Offer* offer) = 0;
    // Ends an offer or a fetch. `error` is null if it went well.
    virtual void on_completion(void* token, const NetworkError* error) = 0;
    // Nothing more can be sent to that rank.
    virtual void on_error(int rank, const NetworkError& error) = 0;
    // Answers check_for_death.
    virtual void on_death(int rank) = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Network() = default;

  virtual ferry_path path() const = 0;
  virtual std::string address() const = 0;
  // Comes before any send or poll. Connections open on first use.
  virtual void meet(int rank, std::vector<std::string> addresses) = 0;
  virtual bool moves_device_memory() const = 0;
  // `sample` is a plain device allocation, whose context is current. Connects.
  virtual DeviceReach device_reach(int /*rank*/, std::span<std::byte> /*sample*/) { return {}; }
  // The size above which an offer is faster than a copy.
  virtual size_t eager_limit() const = 0;

  // Copies the envelope and a leading part of the payload, and gives that part's length; or
  // no_room, if too much is already on its way to that rank.
  virtual size_t try_send(int rank, const Envelope& envelope, Bytes payload) = 0;
  // The buffer is in use until the Listener gets `token`.
  virtual void offer(int rank, const Envelope& envelope, NetworkBuffer buffer, void* token) = 0;
  virtual void fetch(Offer* offer, NetworkBuffer buffer, void* token) = 0;
  virtual void decline(Offer* offer) = 0;

  // Sending does this too. From then on the Listener hears if that rank is lost.
  virtual void connect(int rank) = 0;
  // Ends what is under way with a rank that is known to be gone, where the network can.
  virtual void disconnect(int rank) = 0;

  // For a rank that is lost: finds out whether its process has ended, where the network can.
  virtual void check_for_death(int /*rank*/) {}

  // Returns whether anything happened.
  virtual bool poll(Listener& listener) = 0;
  // Whether something that it has accepted needs more polling to get out.
  virtual bool busy() const = 0;
  // A descriptor that becomes readable at the next event, or -1 if it has to be polled.
  virtual int arm() = 0;

  // Gets out what it has accepted, until the deadline at most, and disconnects.
  virtual void close(Instant deadline) = 0;
};

}  // namespace ferry
