#pragma once

#include <atomic>

#include "base/thread_pool.hpp"
#include "plan/partition.hpp"
#include "runtime/meter.hpp"
#include "runtime/storage.hpp"

namespace inspan::runtime {

/// Carries the same rows of a field from one member's slab to another's, once a round, through host memory.
/// It has two slots, so the sender can be a round ahead. Neither side waits for its own device.
class Mailbox {
 public:
  struct Abandoned {};

  /// `slots` has room for the rows twice.
  Mailbox(const Storage& array, Slab& from, Slab& to, const plan::Transfer& transfer, std::byte* slots);

  Range rows() const { return transfer_.rows; }

  /// They queue a copy, on the sender's Queue::download and on the receiver's Queue::copy, and throw Abandoned if the
  /// other side has failed.
  void send(Meter& meter);
  void receive(Meter& meter);
  void abandon();

  /// Each side's time in its copies, for one call once its device is idle.
  double close_sending(Meter& meter) { return close(sent_, meter); }
  double close_receiving(Meter& meter) { return close(received_, meter); }

 private:
  struct Side {
    Activity activity;
    std::atomic<int> done{0};  ///< Copies that are queued.
    int started = 0;
    std::array<Timer, 2> timers{};  ///< For each slot, of its last copy.
    double seconds = 0;             ///< Of the earlier ones.
  };

  Rows slot(const Side& side) const;
  void pass(Side& side, const Side& other, Meter& meter, const device::Copy& copy);
  void read(Side& side, const Timer& timer, Meter& meter) const;
  double close(Side& side, Meter& meter) const;

  const Storage& array_;
  Slab& from_;
  Slab& to_;
  plan::Transfer transfer_;
  std::byte* slots_;
  Side sent_{Activity::copy_out};
  Side received_{Activity::copy_in};
};

}  // namespace inspan::runtime
