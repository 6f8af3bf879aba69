#include "runtime/resident.hpp"

namespace inspan::runtime {
namespace {

constexpr double shortest_epoch_seconds = 0.01;
constexpr double longest_epoch_seconds = 0.1;

}  // namespace

Residence Resident::residence(const Step& step) const {
  const auto bytes_on = [this](const Device& device) {
    std::int64_t bytes = 0;
    for (const Storage* array : job_.fields) bytes += array->bytes_on(device);
    return bytes;
  };
  return {bytes_per_row(job_.trace, step, job_.shape), bytes_on, std::bind_front(&Resident::bytes_to_move, this)};
}

std::int64_t Resident::bytes_to_move(const Device& device, Range rows, bool in_hosts_arrays) const {
  std::int64_t bytes = 0;
  for (int f = 0; f < count(job_.fields); ++f) {
    const Storage& array = *job_.fields[f];
    if (job_.trace.fields[f].scale != Scale::same) continue;
    bytes += array.bytes_to_bring(device, rows, in_hosts_arrays);
    if (array.borrowed() && job_.trace.fields[f].updated && !in_hosts_arrays) bytes += rows.size() * array.row_bytes();
  }
  return bytes;
}

std::optional<plan::Split> Resident::split(const Step& step, const Stretch& stretch, Readiness& readiness) {
  const Residence arrays = residence(step);
  if (capacity_.size() != crew_.members.size()) capacity_ = capacities(crew_, job_.shape[0], arrays);
  for (int m = 0; m < count(readiness.runners); ++m) readiness.runners[m].capacity = capacity_[m];
  return choose_split(crew_, step, stretch, readiness.runners, arrays);
}

void Resident::advance(Step& step, const Stretch& stretch, const Readiness& readiness, const plan::Split& split) {
  // A split that is kept for good must not be rounded to the rows of each grid that comes by.
  if (!crew_.has_measured()) {
    crew_.weights.clear();
    for (const Range rows : split) crew_.weights.push_back(static_cast<double>(rows.size()));
  }
  Epoch epoch = plan_epoch(step, split, readiness, stretch.steps);
  const double start = now();
  crew_.executor.run(job_, epoch);
  const double seconds = now() - start;
  ledger_.enter(step, epoch.steps, seconds, learn(step, epoch, seconds), epoch.findings);
}

Epoch Resident::plan_epoch(Step& step, const plan::Split& split, const Readiness& readiness, std::int64_t steps) {
  Epoch epoch{.first_step = ledger_.next_step()};
  double step_seconds = 0;
  for (int m = 0; m < count(split); ++m) {
    if (split[m].empty()) continue;
    epoch.shifts.push_back(
        {m, crew_.members[m].device, split[m], step.members[m].code, readiness.compiled[m], &crew_.members[m].reserve});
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
  const auto most = static_cast<double>(ledger_.most_steps());
  const std::int64_t longest = round_up(static_cast<std::int64_t>(std::clamp(seconds / step_seconds, 1.0, most)), unit);
  // Where any depth is as good as another, equal epochs leave no short pass at the end.
  epoch.steps = alone && !code.has_fixed_depth() ? round_up(ceil_div(steps, ceil_div(steps, longest)), 2) : longest;
  epoch.steps = std::min(epoch.steps, steps);
  epoch.round_steps = alone && epoch.shifts[0].code.size() == 1 ? epoch.steps : unit;

  epoch.findings = ledger_.blank_findings(epoch.steps);
  return epoch;
}

std::vector<Work> Resident::learn(Step& step, const Epoch& epoch, double seconds) {
  std::vector<Work> work(step.members.size());
  for (const Shift& shift : epoch.shifts) {
    Rendition& member = step.members[shift.member];
    const double share = static_cast<double>(shift.rows.size()) / static_cast<double>(job_.shape[0]);
    member.pace.at(shift.compiled ? 1 : 0)
        .observe(share * member.seconds(internal_extent(job_.shape), epoch.steps, shift.compiled),
                 shift.compute_seconds);
    work[shift.member] = {share, shift.compute_seconds, shift.copy_seconds, shift.fused_steps};
  }
  for (int m = 0; m < count(work); ++m) {
    if (work[m].share > 0) continue;
    for (plan::Pace& pace : step.members[m].pace) pace.rest(seconds);
  }
  crew_.measured_seconds += seconds;
  return work;
}

}  // namespace inspan::runtime
