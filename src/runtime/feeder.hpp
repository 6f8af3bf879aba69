#pragma once

#include <barrier>
#include <deque>

#include "runtime/executor.hpp"
#include "runtime/mailbox.hpp"

namespace inspan::runtime {

/// One member's view of one field.
struct Holding {
  Slab* slab = nullptr;  ///< Null if the step does not use the field.
  Range read;
  std::vector<Mailbox*> outgoing;
  std::vector<Mailbox*> incoming;
};

/// Where members that pool wait for one another after each launch.
class Meeting {
 public:
  explicit Meeting(int members) : barrier_(members) {}

  /// Throws Mailbox::Abandoned if a member will never come.
  void attend() {
    barrier_.arrive_and_wait();
    if (abandoned_) throw Mailbox::Abandoned{};
  }
  /// Each member calls it at most once, and does not attend again.
  void abandon() {
    abandoned_ = true;
    barrier_.arrive_and_drop();
  }

 private:
  std::barrier<> barrier_;
  std::atomic<bool> abandoned_{false};
};

/// Queues one member's launches and copies for an epoch.
class Feeder {
 public:
  Feeder(const Job& job, const Epoch& epoch, Shift& shift, std::vector<Holding> fields, Meeting& meeting,
         Timeline& timeline);

  /// Returns when the device is idle.
  void run();
  void drain();
  /// Adds what this member found to the epoch's results, once all members have run.
  void report(Epoch& epoch, const Span& time);

 private:
  void move_results(device::Copy::Way way);
  std::int64_t launches(Code& code, std::int64_t steps) const;
  Range rows_before(Code& code, std::int64_t left) const;
  void round(Code& code, std::int64_t done, std::int64_t steps, bool exchange);
  std::vector<std::pair<Storage*, Storage*>> spare_copies(Code& code);
  void launch_and_exchange(device::Program& program, const lower::Pass& pass);
  Range inner_rows(const lower::Pass& pass);
  void start_timer();
  std::shared_ptr<device::Event> stop_timer();
  void read_timers(std::size_t left);
  void each_mailbox(const lower::Pass& pass, std::vector<Mailbox*> Holding::* boxes,
                    const std::function<void(Mailbox&)>& visit);
  void prepare(const lower::Pass& pass, std::int64_t done, int depth);
  void launch(device::Program& program, const lower::Pass& pass, Range rows);
  void swap_buffers(const lower::Pass& pass);

  const Job& job_;
  const Epoch& epoch_;
  Shift& shift_;
  Device& device_;
  std::vector<Holding> fields_;
  Meeting& meeting_;
  int axis_;
  Index3 size_;
  device::Launch launch_;
  std::vector<ir::Bits> uniforms_;
  std::vector<ir::Accumulator> totals_;
  std::vector<double> series_;
  double* device_series_ = nullptr;
  Meter meter_;
  std::int64_t round_ = 0;
  std::deque<std::pair<std::int64_t, Timer>> timers_;  ///< Not yet read, with their rounds.
  std::shared_ptr<device::Event> sent_;                ///< After the last sending, until a launch has been held for it.
};

}  // namespace inspan::runtime
