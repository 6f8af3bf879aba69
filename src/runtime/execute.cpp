// A run is a sequence of epochs. Between two, all devices are idle: the balancer may move the borders, devices
// join, compiled code replaces the interpreter, and the caller hears of progress and snapshots.
#include <cmath>

#include "base/clock.hpp"
#include "runtime/dispatch.hpp"

namespace inspan::runtime {
namespace {

constexpr double shortest_epoch_seconds = 0.01;
constexpr double longest_epoch_seconds = 0.1;
constexpr std::int64_t most_samples_in_an_epoch = 1 << 20;
constexpr std::int64_t most_steps_in_an_epoch = 1 << 20;
constexpr double move_latency_seconds = 20e-6;

class Execution {
 public:
  Execution(Crew& crew, const Kernel& kernel, const Job& job)
      : crew_(crew),
        kernel_(kernel),
        job_(job),
        cells_(static_cast<double>(cell_count(job.shape))),
        kinds_(reduction_kinds(job.trace)),
        totals_(kinds_.size()) {
    report_.probes.resize(job.run.probes.size());
    if (crew.expectation.left() == 0) crew.expectation = {cells_ * static_cast<double>(job.run.steps)};
  }

  Report run() {
    const Run& run = job_.run;
    while (done_ < run.steps) {
      // Only the last step's reductions are reported, so the others fuse without them.
      const bool reducing = !kinds_.empty() && done_ + 1 == run.steps;
      std::int64_t steps = run.steps - done_ - (kinds_.empty() || reducing ? 0 : 1);
      if (run.snapshot)
        steps = std::min(steps, run.snapshot_every - floor_mod(run.first_step + done_, run.snapshot_every));
      crew_.admit_accelerators();
      Step& step = crew_.step(kernel_, job_.shape, reducing, !job_.sites.empty());
      done_ += step.passes.empty() || cells_ == 0 ? skip(steps) : advance(step, steps);
      if (run.snapshot && (run.first_step + done_) % run.snapshot_every == 0) {
        return_borrowed();
        run.snapshot(run.first_step + done_);
      }
    }
    return_borrowed();
    for (int i = 0; run.steps > 0 && i < count(kinds_); ++i) report_.reductions.push_back(totals_[i].result(kinds_[i]));
    list_members();
    for (DeviceReport& device : report_.devices)
      device.share = report_.cell_updates > 0 ? device.share / report_.cell_updates : 0;
    report_.seconds = now() - start_;
    return report_;
  }

  void return_borrowed() {
    for (Storage* array : job_.fields) {
      if (!array->borrowed()) continue;
      array->bring_home();
      array->forget_copies();
    }
  }

 private:
  /// Steps that change nothing still count towards the progress.
  std::int64_t skip(std::int64_t steps) {
    crew_.expectation.done += cells_ * static_cast<double>(steps);
    return steps;
  }

  /// Runs one epoch of at most `steps` steps, and returns how many it took.
  std::int64_t advance(Step& step, std::int64_t steps) {
    if (crew_.options.tune) tune(step);
    const Stretch stretch{job_.shape, steps, horizon(step)};
    const Residence residence = residence_of(step);
    Readiness readiness = get_ready(crew_, step, stretch, false);
    std::optional<plan::Split> split = split_within_memory(step, stretch, residence, readiness);
    if (!split) {
      crew_.call_accelerators(true);
      crew_.step(kernel_, job_.shape, !kinds_.empty() && done_ + 1 == job_.run.steps, !job_.sites.empty());
      readiness = get_ready(crew_, step, stretch, true);
      split = split_within_memory(step, stretch, residence, readiness);
      if (!split) refuse_size(crew_, job_.shape, residence);
    }
    // A split that is kept for good must not be rounded to the rows of each grid that comes by.
    if (!crew_.has_measured()) {
      crew_.weights.clear();
      for (const Range rows : *split) crew_.weights.push_back(static_cast<double>(rows.size()));
    }

    Epoch epoch = plan_epoch(step, *split, readiness, steps);
    const double start = now();
    crew_.executor.run(job_, epoch);
    account(step, *split, epoch, now() - start);
    return epoch.steps;
  }

  void tune(Step& step) {
    for (Rendition& member : step.members) {
      for (Code& code : member.code)
        code.tune(internal_extent(job_.shape), uniforms(job_, code.pass(), job_.run.first_step + done_, 1));
    }
  }

  double horizon(const Step& step) const {
    const double ahead = std::max(static_cast<double>(job_.run.steps - done_), crew_.expectation.left() / cells_);
    return std::any_of(job_.fields.begin(), job_.fields.end(), std::mem_fn(&Storage::borrowed))
               ? ahead
               : std::max(ahead, step.updates / cells_);
  }

  Residence residence_of(const Step& step) const {
    const auto bytes_on = [this](const Device& device) {
      std::int64_t bytes = 0;
      for (const Storage* array : job_.fields) bytes += array->bytes_on(device);
      return bytes;
    };
    return {bytes_per_row(job_.trace, step, job_.shape), bytes_on,
            [this](const plan::Split& split) { return move_seconds(split); }};
  }

  double move_seconds(const plan::Split& split) const {
    double seconds = 0;
    bool host_taken = false;
    for (int m = 0; m < count(split); ++m) {
      const Device& device = *crew_.members[m].device;
      if (split[m].empty()) continue;
      const bool first_on_host = device.hardware().host_memory && !std::exchange(host_taken, true);
      for (int f = 0; f < count(job_.fields); ++f) {
        const Storage& array = *job_.fields[f];
        if (job_.trace.fields[f].scale != Scale::same) continue;
        std::int64_t bytes = array.bytes_to_bring(device, split[m], first_on_host);
        if (array.borrowed() && job_.trace.fields[f].updated && !first_on_host)
          bytes += split[m].size() * array.row_bytes();
        if (bytes > 0)
          seconds += move_latency_seconds + static_cast<double>(bytes) / device.hardware().link_bytes_per_s;
      }
    }
    return seconds;
  }

  std::optional<plan::Split> split_within_memory(const Step& step, const Stretch& stretch, const Residence& residence,
                                                 Readiness& readiness) {
    if (capacity_.size() != crew_.members.size()) capacity_ = capacities(crew_, job_.shape[0], residence);
    for (int m = 0; m < count(readiness.runners); ++m) readiness.runners[m].capacity = capacity_[m];
    return choose_split(crew_, step, stretch, readiness.runners, residence);
  }

  Epoch plan_epoch(Step& step, const plan::Split& split, const Readiness& readiness, std::int64_t steps) {
    Epoch epoch{.first_step = job_.run.first_step + done_};
    double step_seconds = 0;
    for (int m = 0; m < count(split); ++m) {
      if (split[m].empty()) continue;
      epoch.shifts.push_back(
          {crew_.members[m].device, split[m], step.members[m].code, readiness.compiled[m], &crew_.members[m].reserve});
      step_seconds = std::max(step_seconds, static_cast<double>(split[m].size()) / readiness.runners[m].rate);
    }
    const auto [thinnest, leader] =
        std::minmax_element(epoch.shifts.begin(), epoch.shifts.end(),
                            [](const Shift& a, const Shift& b) { return a.rows.size() < b.rows.size(); });
    Code& code = leader->code.front();
    const int depth = code.depth(slab_size(job_.shape, leader->rows), leader->compiled);
    const bool alone = epoch.shifts.size() == 1;
    const std::int64_t unit =
        !code.pass().fusable ? 1
        : alone              ? depth * (code.has_fixed_depth() ? 1 : 2)
                : plan::steps_between_exchanges(depth, step_seconds, split_reach(step), thinnest->rows.size());

    // Epochs start short, so that wrong guesses of the rates cost little and new code is taken up soon.
    const bool settled = crew_.members.size() == 1 && leader->compiled;
    const double seconds =
        settled ? longest_epoch_seconds : std::clamp(step.seconds / 2, shortest_epoch_seconds, longest_epoch_seconds);
    const auto most = static_cast<double>(
        std::min(most_steps_in_an_epoch, most_samples_in_an_epoch / std::max(count(job_.sites), 1) + 1));
    const std::int64_t longest =
        round_up(static_cast<std::int64_t>(std::clamp(seconds / step_seconds, 1.0, most)), unit);
    // Where any depth is as good as another, equal epochs leave no short pass at the end.
    epoch.steps = alone && !code.has_fixed_depth() ? round_up(ceil_div(steps, ceil_div(steps, longest)), 2) : longest;
    epoch.steps = std::min(epoch.steps, steps);
    epoch.round_steps = alone && epoch.shifts[0].code.size() == 1 ? epoch.steps : unit;

    if (done_ + 1 == job_.run.steps) epoch.totals.resize(kinds_.size());
    for (std::int64_t i = 0; !job_.sites.empty() && i < epoch.steps; ++i) {
      for (const Source& source : job_.run.sources) epoch.series.push_back(source.values[epoch.first_step + i]);
      epoch.series.resize(epoch.series.size() + job_.run.probes.size());
    }
    return epoch;
  }

  void list_members() {
    for (std::size_t m = report_.devices.size(); m < crew_.members.size(); ++m) {
      const device::Hardware& hardware = crew_.members[m].device->hardware();
      report_.devices.push_back({.name = hardware.name, .note = hardware.problem});
    }
  }

  void account(Step& step, const plan::Split& split, const Epoch& epoch, double seconds) {
    const double updates = cells_ * static_cast<double>(epoch.steps);
    list_members();
    auto shift = epoch.shifts.begin();
    for (int m = 0; m < count(split); ++m) {
      Rendition& member = step.members[m];
      DeviceReport& device = report_.devices[m];
      if (const std::string failure = member.failure(); !failure.empty())
        device.note = failure.substr(0, failure.find('\n'));
      if (split[m].empty()) {
        for (plan::Pace& pace : member.pace) pace.rest(seconds);
        continue;
      }
      const double share = static_cast<double>(split[m].size()) / static_cast<double>(job_.shape[0]);
      member.pace.at(shift->compiled ? 1 : 0)
          .observe(share * member.seconds(internal_extent(job_.shape), epoch.steps, shift->compiled),
                   shift->compute_seconds);
      device.share += share * updates;
      device.compute_seconds += shift->compute_seconds;
      device.copy_seconds += shift->copy_seconds;
      device.wait_seconds += std::max(seconds - shift->compute_seconds - shift->copy_seconds, 0.0);
      device.fused_steps = std::max(device.fused_steps, shift->fused_steps);
      ++shift;
    }
    step.seconds += seconds;
    step.updates += updates;
    crew_.measured_seconds += seconds;
    crew_.expectation.done += updates;
    report_.cell_updates += updates;

    if (!epoch.totals.empty()) totals_ = epoch.totals;
    for (std::size_t i = 0; i < epoch.series.size(); ++i) {
      const std::size_t column = i % job_.sites.size();
      const double sample = std::isnan(epoch.series[i]) ? std::numeric_limits<double>::quiet_NaN() : epoch.series[i];
      if (column >= job_.run.sources.size()) report_.probes[column - job_.run.sources.size()].push_back(sample);
    }
    if (crew_.options.progress) tell_progress(split, updates / seconds);
  }

  void tell_progress(const plan::Split& split, double updates_per_s) const {
    const Expectation& job = crew_.expectation;
    Progress progress{std::min(job.done / job.updates, 1.0), job.left() / updates_per_s, report_.devices};
    for (int m = 0; m < count(progress.devices); ++m) {
      progress.devices[m].share =
          m < count(split) ? static_cast<double>(split[m].size()) / static_cast<double>(job_.shape[0]) : 0;
    }
    crew_.options.progress(progress);
  }

  Crew& crew_;
  const Kernel& kernel_;
  const Job& job_;
  double cells_;
  std::vector<Reduction::Kind> kinds_;
  std::vector<ir::Accumulator> totals_;
  std::vector<std::int64_t> capacity_;
  std::int64_t done_ = 0;
  double start_ = now();
  Report report_;  ///< Its shares count cell updates until the end.
};

}  // namespace

Report execute(Crew& crew, const Kernel& kernel, const Job& job) {
  Execution execution(crew, kernel, job);
  try {
    return execution.run();
  } catch (...) {
    // A caller that stopped the run finds a whole number of steps in its memory.
    crew.expectation = {};
    execution.return_borrowed();
    throw;
  }
}

}  // namespace inspan::runtime
