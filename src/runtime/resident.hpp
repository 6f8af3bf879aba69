#pragma once

#include "runtime/dispatch.hpp"
#include "runtime/recovery/guard.hpp"

namespace inspan::runtime {

/// The resident way to take a run's steps: each member keeps a slab of rows, for one epoch at a time.
class Resident {
 public:
  Resident(Crew& crew, const Job& job, Ledger& ledger);

  /// The next epoch, or none if the members cannot hold the grid. It sets the runners' capacities.
  std::optional<plan::Orders> plan(Step& step, const Stretch& stretch, Readiness& readiness);
  /// Runs it, and enters it in the ledger. Or else a member fails, and those steps must be planned anew.
  void advance(Step& step, const Readiness& readiness, const plan::Orders& orders);

 private:
  double row_bytes(const Step& step) const;
  Residence residence(const Step& step) const;
  void run(Step& step, const Readiness& readiness, const plan::Orders& orders);
  void cramp(const NoRoom& refusal, const plan::Split& split);
  double host_bytes(const Step& step, const plan::Split& split) const;
  Epoch epoch_of(Step& step, const Readiness& readiness, const plan::Orders& orders) const;

  Crew& crew_;
  const Job& job_;
  Ledger& ledger_;
  Guard guard_;
  double returned_row_bytes_ = 0;
  std::vector<std::int64_t> capacity_;
};

}  // namespace inspan::runtime
