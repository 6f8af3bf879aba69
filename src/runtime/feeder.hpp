#pragma once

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

/// Queues one member's launches and copies for an epoch.
class Feeder {
 public:
  Feeder(const Job& job, const Epoch& epoch, Shift& shift, std::vector<Holding> fields, int spare_cores);

  /// Returns when the device is idle.
  void run();
  void drain();
  /// Adds what this member found to the epoch's results, once all members have run.
  void report(Epoch& epoch) const;

 private:
  void move_results(device::Copy::Way way);
  std::int64_t launches(Code& code, std::int64_t steps) const;
  void round(Code& code, std::int64_t done, std::int64_t steps, bool exchange);
  std::vector<std::pair<Storage*, Storage*>> spare_copies(Code& code);
  void launch_borders_first(device::Program& program, const lower::Pass& pass);
  void each_mailbox(const lower::Pass& pass, std::vector<Mailbox*> Holding::*boxes,
                    const std::function<void(Mailbox&)>& visit);
  void prepare(const lower::Pass& pass, std::int64_t done, int depth);
  void launch(device::Program& program, Range rows);
  void swap_buffers(const lower::Pass& pass);

  const Job& job_;
  const Epoch& epoch_;
  Shift& shift_;
  Device& device_;
  std::vector<Holding> fields_;
  int axis_;
  device::Launch launch_;
  std::vector<ir::Bits> uniforms_;
  std::vector<ir::Accumulator> totals_;
  std::vector<double> series_;
  double* device_series_ = nullptr;
  std::vector<std::pair<std::shared_ptr<device::Event>, std::shared_ptr<device::Event>>> timers_;
};

}  // namespace inspan::runtime
