#pragma once

#include "runtime/dispatch.hpp"
#include "runtime/ledger.hpp"

namespace inspan::runtime {

/// The resident way to take a run's steps: each member keeps a slab of rows, for one epoch at a time.
class Resident {
 public:
  Resident(Crew& crew, const Job& job, Ledger& ledger) : crew_(crew), job_(job), ledger_(ledger) {}

  Residence residence(const Step& step) const;
  /// The split for the next epoch, or none if the members cannot hold the grid.
  std::optional<plan::Split> split(const Step& step, const Stretch& stretch, Readiness& readiness);
  /// Runs one epoch, of some of the stretch's steps, and enters it in the ledger.
  void advance(Step& step, const Stretch& stretch, const Readiness& readiness, const plan::Split& split);

 private:
  std::int64_t bytes_to_move(const Device& device, Range rows, bool in_hosts_arrays) const;
  Epoch plan_epoch(Step& step, const plan::Split& split, const Readiness& readiness, std::int64_t steps);
  std::vector<Work> learn(Step& step, const Epoch& epoch, double seconds);

  Crew& crew_;
  const Job& job_;
  Ledger& ledger_;
  std::vector<std::int64_t> capacity_;
};

}  // namespace inspan::runtime
