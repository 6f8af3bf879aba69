// A run takes a few steps at a time. In between, all devices are idle and the arrays hold a whole number of steps:
// devices join, compiled code replaces the interpreter, and the caller hears of progress and snapshots.
#include "inspan/error.hpp"
#include "runtime/ranks/convoy.hpp"
#include "runtime/stream/streamed.hpp"

namespace inspan::runtime {
namespace {

class Execution {
 public:
  Execution(Crew& crew, const Job& job)
      : crew_(crew), job_(job), ledger_(crew, job), resident_(crew, job, ledger_), streamed_(crew, job, ledger_) {
    if (crew.options.ranks.are_several()) convoy_.emplace(crew, job, ledger_, resident_);
    for (Storage* array : job.fields) {
      if (array->is_spread() && !array->is_spread_over(crew.options.ranks)) array->bring_home();
    }
    if (ledger_.timeline().on()) watch_copies(std::bind_front(&Ledger::trace_copy, &ledger_));
  }
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;
  ~Execution() { watch_copies(nullptr); }

  Report run() {
    const Run& run = job_.run;
    while (ledger_.steps_left() > 0 && !(convoy_ ? convoy_->should_pause() : ledger_.should_pause())) {
      if (!convoy_) ledger_.poll();
      crew_.admit_accelerators();
      const std::int64_t before = ledger_.next_step();
      advance(next_step(), ledger_.steps_alike());
      if (run.snapshot && ledger_.next_step() > before && ledger_.next_step() % run.snapshot_every == 0) {
        return_borrowed();
        run.snapshot(ledger_.next_step());
      }
    }
    return_borrowed();
    if (ledger_.steps_left() == 0) streamed_.feed_sinks();
    return ledger_.close();
  }

  std::int64_t steps_taken() const { return job_.run.steps - ledger_.steps_left(); }

  /// A caller that stopped the run finds a whole number of steps in its memory.
  void stop(bool on_all_ranks) {
    crew_.expectation = {};
    for (Storage* array : job_.fields) {
      if (!on_all_ranks && array->borrowed()) array->abandon_spread();
    }
    return_borrowed();
  }

 private:
  /// The updated arrays come first, since a journal that ends with them needs no copy of the others.
  void return_borrowed() {
    for (const bool updated : {true, false}) {
      for (int f = 0; f < count(job_.fields); ++f) {
        Storage& array = *job_.fields[f];
        if (!array.borrowed() || job_.trace.fields[f].updated != updated) continue;
        array.bring_home();
        array.forget_copies();
      }
    }
  }

  void watch_copies(const Storage::Watcher& watcher) {
    for (Storage* array : job_.fields) array->watch_copies(watcher);
  }

  /// With a rendition for each present member.
  Step& next_step() {
    return crew_.step(job_.kernel, job_.shape, ledger_.reducing(), !job_.sites.empty(), job_.map.variant);
  }

  /// Takes some of the steps, and enters what it took in the ledger.
  void advance(Step& step, std::int64_t steps) {
    if (step.passes.empty() || cell_count(job_.shape) == 0) return ledger_.skip(steps);
    if (crew_.options.tune && job_.can_stream()) tune(step);
    const Shape share = convoy_ ? convoy_->usual_shape() : Shape();
    const Stretch stretch{convoy_ ? share : job_.shape, steps, ledger_.horizon(step), ledger_.most_steps()};
    call_for_help(crew_, step, stretch);
    Readiness readiness = get_ready(crew_, next_step(), stretch, false);
    if (job_.trace.routine) wait_for_help(stretch, 1, readiness);
    if (convoy_) return convoy_->advance(step, stretch, readiness);
    if (!job_.trace.routine && streamed_.is_required(step)) return stream(step, stretch, readiness);
    std::optional<plan::Orders> orders = resident_.plan(step, stretch, readiness);
    if (!orders) {
      crew_.call_accelerators(true);
      readiness = get_ready(crew_, next_step(), stretch, true);
      orders = resident_.plan(step, stretch, readiness);
    }
    if (!orders || (job_.can_stream() && streamed_.beats(step, stretch, readiness, orders->split)))
      return stream(step, stretch, readiness);
    resident_.advance(step, readiness, *orders);
  }

  /// A pass or a map can be long, and nobody joins one. So a long one waits for the compilers, and a longer one for the
  /// GPUs.
  void wait_for_help(const Stretch& stretch, double steps, Readiness& readiness) {
    constexpr double worth_waiting_for_compilers_seconds = 0.3;
    const auto seconds_ahead = [&] {
      return static_cast<double>(stretch.shape[0]) * steps /
             std::ranges::max(readiness.runners, {}, &plan::Runner::rate).rate;
    };
    if (seconds_ahead() > worth_waiting_for_compilers_seconds) readiness = get_ready(crew_, next_step(), stretch, true);
    if (seconds_ahead() > 3 * worth_an_accelerator_seconds) crew_.call_accelerators(true);
    if (crew_.members.size() > readiness.runners.size()) readiness = get_ready(crew_, next_step(), stretch, true);
  }

  void stream(Step& step, const Stretch& stretch, Readiness readiness) {
    if (!job_.can_stream())
      throw InputError(
          "a map, or a kernel with an Indexed field, cannot be streamed; its arrays must fit in the devices' memory");
    wait_for_help(stretch, stretch.horizon, readiness);
    // The plan must know what their drivers take.
    if (crew_.options.memory_bytes > 0) crew_.await_accelerators();
    if (crew_.members.size() > readiness.runners.size()) readiness = get_ready(crew_, next_step(), stretch, true);
    streamed_.advance(step, stretch, readiness);
  }

  void tune(Step& step) {
    for (int m = 0; m < count(step.members); ++m) {
      if (crew_.members[m].device->is_lost()) continue;
      for (Code& code : step.members[m].code)
        code.tune(internal_extent(job_.shape), uniforms(job_, code.pass(), ledger_.next_step(), 1));
    }
  }

  Crew& crew_;
  const Job& job_;
  Ledger ledger_;
  Resident resident_;
  Streamed streamed_;
  std::optional<Convoy> convoy_;
};

}  // namespace

Report execute(Crew& crew, const Job& job) {
  Execution execution(crew, job);
  try {
    return execution.run();
  } catch (const Cancelled&) {
    execution.stop(true);
    // A streamed pass may have had to end first.
    throw Cancelled(execution.steps_taken());
  } catch (...) {
    execution.stop(false);
    throw;
  }
}

}  // namespace inspan::runtime
