#include "runtime/ledger.hpp"

#include <cmath>

#include "inspan/error.hpp"

namespace inspan::runtime {
namespace {

/// A map's small arguments, such as the centres of clusters, come from the host each time.
bool comes_from_host(const Job& job) {
  if (!job.trace.routine) return std::ranges::any_of(job.fields, &Storage::last_used_by_host);
  std::int64_t excess = 0;
  for (const Storage* array : job.fields) excess += array->last_used_by_host() ? array->bytes() : -array->bytes();
  return excess > 0;
}

}  // namespace

Ledger::Ledger(Crew& crew, const Job& job)
    : crew_(crew),
      job_(job),
      cells_(static_cast<double>(cell_count(job.shape))),
      from_host_(comes_from_host(job)),
      kinds_(reduction_kinds(job.trace)),
      totals_(kinds_.size()) {
  report_.probes.resize(job.run.probes.size());
  if (crew.expectation.left() == 0) crew.expectation = {cells_ * static_cast<double>(job.run.steps)};
}

std::int64_t Ledger::steps_alike() const {
  const Run& run = job_.run;
  const std::int64_t steps = steps_left() - (kinds_.empty() || reducing() ? 0 : 1);
  return run.snapshot ? std::min(steps, run.snapshot_every - floor_mod(next_step(), run.snapshot_every)) : steps;
}

double Ledger::horizon(const Step& step) const {
  const double ahead = std::max(static_cast<double>(steps_left()), crew_.expectation.left() / cells_);
  return from_host_ ? ahead : std::max(ahead, step.updates / cells_);
}

std::int64_t Ledger::most_steps() const {
  constexpr std::int64_t most_samples = 1 << 20;
  return ceil_div(most_samples, std::max(count(job_.sites), 1));
}

Findings Ledger::blank_findings(std::int64_t steps) const {
  Findings findings;
  findings.tables.resize(job_.map.table_words);
  if (reducing()) findings.totals.resize(kinds_.size());
  for (std::int64_t i = 0; !job_.sites.empty() && i < steps; ++i) {
    for (const Source& source : job_.run.sources) findings.series.push_back(source.values[next_step() + i]);
    findings.series.resize(findings.series.size() + job_.run.probes.size());
  }
  return findings;
}

void Ledger::enter(Step& step, std::int64_t steps, double seconds, const std::vector<Work>& work,
                   const Findings& findings) {
  const double updates = cells_ * static_cast<double>(steps);
  list_members();
  std::vector<double> shares(report_.devices.size());
  const Ranks& ranks = crew_.options.ranks;
  for (int m = 0; m < count(step.members); ++m) {
    if (const std::string failure = step.members[m].failure(); !failure.empty())
      report_.devices[ranks.are_several() ? ranks.rank() : m].note = failure.substr(0, failure.find('\n'));
  }
  for (int m = 0; m < count(work); ++m) {
    DeviceReport& device = report_.devices[m];
    if (work[m].share == 0) continue;
    shares[m] = work[m].share;
    device.share += work[m].share * updates;
    device.compute_seconds += work[m].compute_seconds;
    device.copy_seconds += work[m].copy_seconds;
    device.wait_seconds += std::max(seconds - work[m].compute_seconds - work[m].copy_seconds, 0.0);
    device.fused_steps = std::max(device.fused_steps, work[m].fused_steps);
  }
  step.seconds += seconds;
  step.updates += updates;
  report_.cell_updates += updates;
  skip(steps);
  keep(findings);
  if (timeline().on() && !ranks.are_several()) timeline().set_shares(now() - seconds, shares);
  if (crew_.options.progress) tell_progress(shares, updates / seconds);
}

void Ledger::tell_under_way(double steps, double seconds, const std::vector<double>& shares) {
  list_members();
  if (crew_.options.progress) tell_progress(shares, cells_ * steps / seconds, cells_ * steps);
  poll();
}

void Ledger::poll() const {
  if (crew_.options.cancel && crew_.options.cancel()) throw Cancelled(done_);
}

void Ledger::note(int member, std::string text) {
  list_members();
  report_.devices[member].note = std::move(text);
}

void Ledger::skip(std::int64_t steps) {
  done_ += steps;
  crew_.expectation.done += cells_ * static_cast<double>(steps);
}

void Ledger::trace_copy(const Device& device, const device::Copy& copy, double start) const {
  const Activity activity = copy.way == device::Copy::Way::to_host ? Activity::copy_out : Activity::copy_in;
  for (int m = 0; m < count(crew_.members); ++m) {
    if (crew_.members[m].device.get() == &device)
      timeline().add(m, activity, {start, now(), copy.rows * copy.row_bytes});
  }
}

Report Ledger::close() {
  for (int i = 0; done_ > 0 && steps_left() == 0 && i < count(kinds_); ++i)
    report_.reductions.push_back(totals_[i].result(kinds_[i]));
  list_members();
  for (DeviceReport& device : report_.devices)
    device.share = report_.cell_updates > 0 ? device.share / report_.cell_updates : 0;
  tables_.resize(job_.map.table_words);
  if (job_.trace.routine) report_.arrays = arrays_of(job_, tables_);
  report_.steps = done_;
  report_.seconds = now() - start_;
  return std::move(report_);
}

void Ledger::list_members() {
  if (crew_.options.ranks.are_several()) return report_.devices.empty() ? void(report_.devices = crew_.roll()) : void();
  for (int m = 0; m < count(crew_.members); ++m) {
    const Member& member = crew_.members[m];
    if (m == count(report_.devices))
      report_.devices.push_back({.name = member.device->hardware().name, .note = member.note()});
    if (member.device->is_lost()) report_.devices[m].note = member.note();
  }
}

void Ledger::keep(const Findings& findings) {
  if (!findings.totals.empty()) totals_ = findings.totals;
  tables_ = findings.tables;
  for (std::size_t i = 0; i < findings.series.size(); ++i) {
    const std::size_t column = i % job_.sites.size();
    const double sample =
        std::isnan(findings.series[i]) ? std::numeric_limits<double>::quiet_NaN() : findings.series[i];
    if (column >= job_.run.sources.size()) report_.probes[column - job_.run.sources.size()].push_back(sample);
  }
}

void Ledger::tell_progress(const std::vector<double>& shares, double updates_per_s, double under_way) const {
  const Expectation job{crew_.expectation.updates, crew_.expectation.done + under_way};
  Progress progress{std::min(job.done / job.updates, 1.0), updates_per_s > 0 ? job.left() / updates_per_s : 0,
                    report_.devices};
  for (int m = 0; m < count(shares); ++m) progress.devices[m].share = shares[m];
  crew_.options.progress(progress);
}

}  // namespace inspan::runtime
