#pragma once

#include <set>

#include "runtime/failure.hpp"
#include "runtime/stream/choice.hpp"
#include "runtime/stream/conveyor.hpp"

namespace inspan::runtime {

/// The streamed way to take a run's steps: members take overlapping chunks from a queue, and many steps on each.
/// A run that has begun to stream goes on so.
class Streamed {
 public:
  Streamed(Crew& crew, const Job& job, Ledger& ledger);
  ~Streamed();
  Streamed(const Streamed&) = delete;
  Streamed& operator=(const Streamed&) = delete;

  /// Whether the run cannot be resident, whatever the members could hold.
  bool is_required(Step& step) const;
  /// Whether the cost model prefers it to a resident run under this split.
  bool beats(Step& step, const Stretch& stretch, const Readiness& readiness, const plan::Split& split);

  /// Runs one pass, of some of the stretch's steps, and enters it in the ledger. Or else it finds that a member has
  /// failed, and that those steps must be planned anew. Throws InputError if no member has the memory for a chunk.
  void advance(Step& step, const Stretch& stretch, const Readiness& readiness);

  /// At the end of any run: gives each sink its rows, unless the last pass has.
  void feed_sinks() const;

 private:
  struct Planned {
    plan::StreamPlan plan;
    const Step* step;
    std::int64_t steps;
    std::vector<bool> compiled;
  };

  Prospect prospect(Step& step, std::int64_t steps, const Readiness& readiness = {}) const;
  void make_plan(const Prospect& prospect);
  bool complete(Tour& tour, Prospect prospect);
  void run_lanes(Tour& tour, const plan::StreamPlan& plan);
  void await_lanes(Tour& tour, const plan::StreamPlan& plan);
  void cramp(int member, const NoRoom& refusal, const plan::Portion& portion);
  void dismiss(int member, std::exception_ptr failure);
  void free_memory();

  Crew& crew_;
  const Job& job_;
  Ledger& ledger_;
  bool from_host_;  ///< The caller has used the updated arrays since their last run, and so will after this one.
  bool begun_ = false;
  std::vector<bool> weighed_;  ///< Readiness::compiled, when beats() last asked the cost model.
  std::optional<Planned> planned_;
  std::set<int> dismissed_;
  std::map<int, double> most_bytes_;
  std::exception_ptr failure_;  ///< Of the member that was dismissed last.
  std::set<int> fed_;           ///< Fields.

  // Of the current pass.
  double start_ = 0;
  std::vector<Work> work_;
  std::exception_ptr stop_;  ///< From the caller, during a pass that has to end first.
};

}  // namespace inspan::runtime
