#pragma once

#include "runtime/resident.hpp"

namespace inspan::runtime {

/// Takes a run's steps on several ranks. Each rank's team is one runner to a balancer on the first rank. Ranks trade
/// halos before each round, and a round is one epoch of each rank's own team.
class Convoy {
 public:
  Convoy(Crew& crew, const Job& job, Ledger& ledger, Resident& resident)
      : crew_(crew), job_(job), ledger_(ledger), resident_(resident), ranks_(crew.options.ranks) {}

  /// A rank's part of the grid if all were equal, for which its team gets ready.
  Shape usual_shape() const;
  /// Takes some of the stretch's steps, and enters them in the ledger.
  void advance(Step& step, const Stretch& stretch, const Readiness& readiness);
  /// By the first rank's clock.
  bool should_pause() const { return pausing_; }

 private:
  struct Offer;
  struct Log;

  plan::Runner runner(Step& step, const Stretch& stretch, const Readiness& readiness) const;
  std::vector<plan::Runner> meet(const plan::Runner& own) const;
  plan::Orders plan(Step& step, const Stretch& stretch, std::vector<plan::Runner> runners) const;
  void announce(plan::Orders& orders) const;
  double moving_seconds(const plan::Split& split) const;

  Range rows_of(Range share) const;
  void round(Step& step, const Stretch& stretch, const Readiness& readiness, const plan::Split& split, Round& round,
             Log& log);
  void pass_carry(const plan::Split& split, ir::Bits& carry, bool sending) const;
  void merge(const plan::Split& split, Findings& findings) const;
  void close(Step& step, const plan::Orders& orders, const Log& log, const Findings& findings);

  Crew& crew_;
  const Job& job_;
  Ledger& ledger_;
  Resident& resident_;
  const Ranks& ranks_;
  bool pausing_ = false;
};

}  // namespace inspan::runtime
