#pragma once

#include "runtime/dispatch.hpp"
#include "runtime/recovery/guard.hpp"

namespace inspan::runtime {

/// A rank's part in one round of one pass.
struct Round {
  Range rows;
  int pass = 0;
  std::int64_t first_step = 0;
  std::int64_t steps = 0;
  Findings findings{};
  std::optional<ir::Bits> carry{};  ///< As in Epoch.
  int fused_steps = 0;
};

/// The resident way to take a run's steps: each member keeps a slab of rows, for one epoch at a time.
class Resident {
 public:
  Resident(Crew& crew, const Job& job, Ledger& ledger);

  /// The next epoch, or none if the members cannot hold the grid. It sets the runners' capacities.
  std::optional<plan::Orders> plan(Step& step, const Stretch& stretch, Readiness& readiness);
  /// Runs it, and enters it in the ledger. Or else a member fails, and those steps must be planned anew.
  void advance(Step& step, const Readiness& readiness, const plan::Orders& orders);
  /// Plans and runs a rank's round, whose rows have arrived. It enters nothing, and recovers from nothing.
  plan::Outcome take(Step& step, const Stretch& stretch, Readiness readiness, Round& round);

  double row_bytes(const Step& step) const;

 private:
  void keep_weights(const plan::Split& split);
  plan::Outcome run_epoch(Step& step, const plan::Orders& orders, Epoch& epoch);
  Residence residence(const Step& step) const;
  void run(Step& step, const Readiness& readiness, const plan::Orders& orders);
  void cramp(const NoRoom& refusal, const plan::Split& split);
  double host_bytes(const Step& step, const plan::Split& split) const;
  Epoch epoch_of(Step& step, const Readiness& readiness, const plan::Orders& orders) const;

  Crew& crew_;
  const Job& job_;
  Ledger& ledger_;
  Guard guard_;
  Range rows_;  ///< That this team computes.
  double returned_row_bytes_ = 0;
  std::vector<std::int64_t> capacity_;
};

}  // namespace inspan::runtime
