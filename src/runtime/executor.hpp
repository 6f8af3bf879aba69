#pragma once

#include "base/thread_pool.hpp"
#include "runtime/code.hpp"
#include "runtime/job.hpp"
#include "runtime/timeline.hpp"

namespace inspan::runtime {

/// Memory that is kept from one epoch to the next, because allocating it can take longer than an epoch.
class Reserve {
 public:
  /// At least this much. What it gave before becomes invalid.
  std::byte* get(Device& device, std::int64_t bytes, device::Memory kind);
  std::int64_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<std::byte> memory_;
  std::int64_t bytes_ = 0;
  const Device* device_ = nullptr;
};

/// What some steps find, beside the fields.
struct Findings {
  std::vector<ir::Accumulator> totals{};
  std::vector<double> series{};        ///< For each step, a value for each of the job's sites.
  std::vector<std::int64_t> tables{};  ///< Of a map's keyed results.
};

/// One member's part in an epoch.
struct Shift {
  int member = 0;
  std::shared_ptr<Device> device;
  Range rows;
  std::span<Code> code;  ///< For each pass of a step.
  bool compiled = false;
  Reserve* reserve = nullptr;  ///< Of this device.
  bool sends_last = false;     ///< As in plan::Orders.
  Reserve* scans = nullptr;    ///< Through which a scan's tiles pass on their totals.

  // What it did.
  std::vector<double> round_seconds{};  ///< In its launches. A lone member's epoch counts as one round.
  double halo_seconds = 0;
  double bring_seconds = 0;
  int fused_steps = 0;
};

/// Some steps under one split. Members meet only to trade halos, after each round of steps.
struct Epoch {
  std::int64_t first_step = 0;
  std::int64_t steps = 0;
  std::int64_t round_steps = 1;
  std::vector<Shift> shifts;  ///< In the order of their rows. None is empty.
  /// Whether members trade halos after the last round too, which spares the next epoch the wait for them.
  bool keeps_halos = false;
  /// If not -1, all members work in the buffers of the shift with this number, and a round is one launch.
  int keeper = -1;
  int spare_cores = 0;  ///< For the threads that feed other devices, and for compilers.

  bool partial = false;  ///< Whether other ranks have the rest of the rows. Then it is one round of one pass.
  /// Into a scan, if other ranks have begun it, and out of it.
  std::optional<ir::Bits> carry{};

  std::function<void()> poll{};  ///< For a map, whose one step may be long. It may throw.

  // What it found, and the time before its first round.
  Findings findings{};
  double bring_seconds = 0;

  bool has_lone_member() const { return shifts.size() == 1 && !partial; }
};

/// What a scan starts from.
ir::Bits first_carry(const Job& job);

/// Runs epochs, with one thread for each member.
class Executor {
 public:
  /// Brings the rows that each member needs, computes, and returns when all devices are idle.
  /// Throws DeviceFailure, and the updated arrays then hold nothing of use.
  void run(const Job& job, Epoch& epoch, Timeline& timeline);

 private:
  void run_map(const Job& job, Epoch& epoch, Timeline& timeline);
  ThreadPool& feeders(int members);

  std::unique_ptr<ThreadPool> feeders_;
  Reserve staging_;
};

}  // namespace inspan::runtime
