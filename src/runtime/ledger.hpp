#pragma once

#include "runtime/crew.hpp"

namespace inspan::runtime {

/// What one member did in some steps.
struct Work {
  double share = 0;  ///< Of their cell updates.
  double compute_seconds = 0;
  double copy_seconds = 0;
  int fused_steps = 0;
};

/// The books of one run: the steps taken, the report, the progress, the probes and the totals. Each way of taking
/// steps enters here what it did. Only the timeline is for other threads than the run's own.
class Ledger {
 public:
  Ledger(Crew& crew, const Job& job);

  std::int64_t steps_left() const { return job_.run.steps - done_; }
  /// What step() gives in the next step.
  std::int64_t next_step() const { return job_.run.first_step + done_; }
  /// Whether the next step has reductions. Only the last step's are reported, so the others fuse without them.
  bool reducing() const { return !kinds_.empty() && steps_left() == 1; }
  /// How many of the next steps one Step serves, up to the next snapshot.
  std::int64_t steps_alike() const;
  /// Steps like the next that the team can expect to take on these arrays.
  double horizon(const Step& step) const;

  /// Until the run should pause. It may be negative.
  double seconds_left() const { return job_.run.pause_seconds - (now() - start_); }
  bool should_pause() const { return done_ > 0 && seconds_left() <= 0; }
  /// Throws Cancelled if the caller wants that.
  void poll() const;

  /// The most steps that one entry may have, so that their samples stay small.
  std::int64_t most_steps() const;
  /// For the next steps to fill in. It has the sources' values.
  Findings blank_findings(std::int64_t steps) const;

  /// Enters the next steps, which have just taken `seconds`, and tells the caller of the progress: so the arrays must
  /// hold the result of these steps, and this may throw. `work` is by member, and may leave out the last ones.
  void enter(Step& step, std::int64_t steps, double seconds, const std::vector<Work>& work, const Findings& findings);
  /// Tells the caller of steps that have not been entered yet, and have taken `seconds` so far. This may throw.
  void tell_under_way(double steps, double seconds, const std::vector<double>& shares);
  void count_pass() { ++report_.passes; }
  /// Why a member did less than it might have.
  void note(int member, std::string text);
  /// Steps that change nothing still count towards the progress.
  void skip(std::int64_t steps);

  Timeline& timeline() const { return crew_.timeline; }
  /// For a copy of an array's rows that has just ended. Those of other teams' devices are left out.
  void trace_copy(const Device& device, const device::Copy& copy, double start) const;

  /// Once all steps are entered.
  Report close();

 private:
  void list_members();
  void keep(const Findings& findings);
  void tell_progress(const std::vector<double>& shares, double updates_per_s, double under_way = 0) const;

  Crew& crew_;
  const Job& job_;
  double cells_;
  bool from_host_;
  std::vector<Reduction::Kind> kinds_;
  std::vector<ir::Accumulator> totals_;
  std::vector<std::int64_t> tables_;
  std::int64_t done_ = 0;
  double start_ = now();
  Report report_;  ///< Its shares count cell updates until the end.
};

}  // namespace inspan::runtime
