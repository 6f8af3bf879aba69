#pragma once

#include <atomic>

#include "base/thread_pool.hpp"
#include "plan/partition.hpp"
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

  /// Both queue a copy on their device's copy queue, and throw Abandoned if the other side has failed.
  void send();
  void receive();
  void abandon();

  /// Once both devices are idle, their time in these copies.
  double sending_seconds() const { return seconds(sent_); }
  double receiving_seconds() const { return seconds(received_); }

 private:
  struct Side {
    std::atomic<int> done{0};  ///< Copies that are queued.
    int started = 0;
    std::array<std::array<std::shared_ptr<device::Event>, 2>, 2> events;  ///< For each slot, around its last copy.
  };

  Rows slot(const Side& side) const;
  void pass(Side& side, const Side& other, int lead, Device& device, const device::Copy& copy);
  static double seconds(const Side& side);

  const Storage& array_;
  Slab& from_;
  Slab& to_;
  plan::Transfer transfer_;
  std::byte* slots_;
  Side sent_;
  Side received_;
};

}  // namespace inspan::runtime
