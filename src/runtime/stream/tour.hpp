#pragma once

#include <deque>

#include "inspan/scratch_file.hpp"
#include "plan/chunk_queue.hpp"
#include "plan/cone.hpp"
#include "runtime/ledger.hpp"
#include "runtime/stream/originals.hpp"

namespace inspan::runtime {

/// Ends a lane's work because of something that is not its member's fault.
struct Halted {};

/// What one streamed pass does.
struct Itinerary {
  Step& step;
  Range passes;  ///< Of the step's: all of them, or else one.
  std::int64_t first_step = 0;
  std::int64_t steps = 0;
  bool feeds_sinks = false;
  bool rereads = false;  ///< Another member may take over the chunks of one that fails.
};

/// One streamed pass over the grid: all that the members' lanes share. They may call it at once.
class Tour {
 public:
  Tour(const Job& job, const Itinerary& itinerary, Findings blank, const std::string& scratch_folder,
       ThreadPool& copiers);

  /// Where a field's rows come from and go to. Without `originals` they come from the array's source.
  struct Home {
    bool written = false;
    std::unique_ptr<Originals> originals;
    std::shared_ptr<ScratchFile> scratch;
    const RowSink* sink = nullptr;
  };

  const Job& job;
  const Itinerary itinerary;
  const plan::Passes passes;
  const plan::Reach reach;
  const Findings blank;
  ThreadPool& copiers;

  const Home& home(int field) const { return homes_[field]; }
  bool writes_in_place() const;
  plan::Cone cone(Range own) const { return {passes, reach, own, itinerary.steps, job.shape[0]}; }

  // For the lanes. What fails in a source, a sink or a file ends the run, and is Halted to the caller.
  std::optional<plan::Chunk> take(int member);
  /// `rows` lie within the array.
  void read(int field, Range rows, std::byte* cells);
  void write(int field, Range rows, std::byte* cells);
  /// With a sink, waits until all lower rows are finished.
  void await_turn(Range rows);
  void add_findings(plan::Chunk& chunk, const Findings& found);
  /// Takes these first rows off the chunk.
  void finish(int member, plan::Chunk& chunk, std::int64_t rows);
  void give_back(int member, const plan::Chunk& chunk);
  /// Counts towards the progress. Throws Halted if the work is in vain.
  void computed(double rows_times_steps);
  /// No more chunks are handed out until the next open(). With a cause, the run cannot go on.
  void halt(std::exception_ptr cause = nullptr);
  void lane_ended();

  // For the run's thread.
  void open(const plan::StreamPlan& plan, int lanes);
  /// False if lanes are still working after this long.
  bool await_lanes(double seconds);
  double fraction_done() const;
  /// Once the lanes have ended. Throws the cause of a halt.
  bool is_complete() const;
  /// Whether all that it has stored is in scratch files.
  bool can_be_dropped() const { return finished_rows_ == 0 || (!ordered_ && !writes_in_place()); }
  /// Once it is complete: gives the arrays that are not in memory their new rows.
  Findings close();

 private:
  template <class Action>
  void or_halt(Action action);

  std::deque<Home> homes_;
  bool ordered_ = false;
  std::mutex reading_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  plan::ChunkQueue queue_;
  Findings findings_;
  std::int64_t finished_rows_ = 0;
  double computed_ = 0;
  int lanes_ = 0;
  bool halted_ = false;
  std::exception_ptr cause_;
};

}  // namespace inspan::runtime
