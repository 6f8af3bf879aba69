#include "runtime/resident.hpp"

#include <numeric>

namespace inspan::runtime {

Resident::Resident(Crew& crew, const Job& job, Ledger& ledger)
    : crew_(crew), job_(job), ledger_(ledger), guard_(crew, job, ledger), rows_{0, job.shape[0]} {
  // A caller that has just used an array will likely use the result.
  for (int f = 0; f < count(job.fields); ++f) {
    if (job.trace.fields[f].updated && job.fields[f]->last_used_by_host())
      returned_row_bytes_ += static_cast<double>(job.fields[f]->row_bytes());
  }
}

double Resident::row_bytes(const Step& step) const {
  if (!job_.trace.routine) return bytes_per_row(job_.trace, step, job_.shape);
  double bytes = 0;
  for (const Storage* array : job_.fields) bytes += static_cast<double>(array->bytes());
  return bytes / static_cast<double>(job_.shape[0]);
}

Residence Resident::residence(const Step& step) const {
  const auto bytes_on = [this](const Device& device) {
    std::int64_t bytes = 0;
    for (const Storage* array : job_.fields) bytes += array->bytes_on(device);
    return bytes;
  };
  const auto bytes_to_bring = [this](const Device& device, Range rows, bool in_hosts_arrays) {
    std::int64_t bytes = 0;
    for (int f = 0; f < count(job_.fields); ++f) {
      const ir::FieldInfo& field = job_.trace.fields[f];
      if (job_.trace.routine ? !field.updated : field.scale == Scale::same)
        bytes += job_.fields[f]->bytes_to_bring(device, job_.rows_for(f, rows.moved(rows_.lo)), in_hosts_arrays);
    }
    return bytes;
  };
  double widest = 0;
  for (const Storage* array : job_.fields)
    widest = std::max(widest, static_cast<double>(array->bytes()) / static_cast<double>(job_.shape[0]));
  return {row_bytes(step), widest, returned_row_bytes_, bytes_on, bytes_to_bring};
}

std::optional<plan::Orders> Resident::plan(Step& step, const Stretch& stretch, Readiness& readiness) {
  const Residence arrays = residence(step);
  if (capacity_.size() != crew_.members.size()) capacity_ = capacities(crew_, rows_.size(), arrays);
  for (int m = 0; m < count(readiness.runners); ++m) {
    readiness.runners[m].capacity = capacity_[m];
    if (crew_.members[m].device->is_lost()) readiness.runners[m].rate = 0;
  }
  return plan_epoch(crew_, step.balancer(job_.shape), step, stretch, readiness.runners, arrays);
}

void Resident::advance(Step& step, const Readiness& readiness, const plan::Orders& orders) {
  try {
    try {
      run(step, readiness, orders);
    } catch (const NoRoom& refusal) {
      cramp(refusal, orders.split);
    }
  } catch (const DeviceFailure& failure) {
    if (!guard_.recover(failure)) throw;
  }
}

/// Another program may have taken the memory since it was counted.
void Resident::cramp(const NoRoom& refusal, const plan::Split& split) {
  Device& device = *refusal.device();
  const auto member = std::ranges::find(crew_.members, &device, [](const Member& one) { return one.device.get(); });
  if (member == crew_.members.end()) throw refusal;
  require_answer(device);
  const auto m = static_cast<int>(member - crew_.members.begin());
  capacity_[m] = split[m].size() / 2;
  ledger_.note(m, "was short of memory: " + refusal.cause());
}

/// With room to grow, since borders move.
double Resident::host_bytes(const Step& step, const plan::Split& split) const {
  std::int64_t rows = 0;
  for (const int m : plan::working(split))
    rows += crew_.members[m].device->hardware().host_memory ? split[m].size() : 0;
  return row_bytes(step) *
         static_cast<double>(crew_.options.memory_bytes > 0 ? job_.shape[0] : std::min(2 * rows, job_.shape[0]));
}

/// A split that is kept for good must not be rounded to the rows of each grid that comes by.
void Resident::keep_weights(const plan::Split& split) {
  if (crew_.has_measured()) return;
  crew_.weights.clear();
  for (const Range rows : split) crew_.weights.push_back(static_cast<double>(rows.size()));
}

plan::Outcome Resident::run_epoch(Step& step, const plan::Orders& orders, Epoch& epoch) {
  const double start = now();
  crew_.executor.run(job_, epoch, ledger_.timeline());
  plan::Outcome outcome{now() - start, epoch.bring_seconds, std::vector<plan::Effort>(orders.split.size())};
  for (const Shift& shift : epoch.shifts) outcome.efforts[shift.member] = {shift.round_seconds, shift.halo_seconds};
  plan::Orders carried_out = orders;
  if (epoch.keeper >= 0) carried_out.round_steps = epoch.round_steps;
  step.balancer(job_.shape).observe(carried_out, outcome);
  return outcome;
}

void Resident::run(Step& step, const Readiness& readiness, const plan::Orders& orders) {
  keep_weights(orders.split);
  Epoch epoch = epoch_of(step, readiness, orders);
  const double seconds_ahead = orders.bring_seconds + orders.horizon * std::ranges::max(orders.step_seconds);
  if (!guard_.cover(step, epoch, host_bytes(step, orders.split), seconds_ahead)) return;
  const plan::Outcome outcome = run_epoch(step, orders, epoch);
  guard_.record(epoch, outcome.seconds);
  std::vector<Work> work(orders.split.size());
  for (const Shift& shift : epoch.shifts) {
    work[shift.member] = {static_cast<double>(shift.rows.size()) / static_cast<double>(job_.shape[0]),
                          std::accumulate(shift.round_seconds.begin(), shift.round_seconds.end(), 0.0),
                          shift.bring_seconds + shift.halo_seconds, shift.fused_steps};
  }
  crew_.measured += plan::part_of_static_trial(outcome.seconds - outcome.bring_seconds);
  ledger_.enter(step, epoch.steps, outcome.seconds, work, epoch.findings);
}

plan::Outcome Resident::take(Step& step, const Stretch& stretch, Readiness readiness, Round& round) {
  if (round.rows.size() != rows_.size()) capacity_.clear();
  rows_ = round.rows;
  Shape shape = job_.shape;
  shape[0] = rows_.size();
  const Stretch own{shape, round.steps, stretch.horizon};
  readiness.runners = calibrated_runners(crew_, step, own, readiness.compiled, step.balancer(job_.shape));
  std::optional<plan::Orders> orders = plan(step, own, readiness);
  if (!orders) throw Error("its devices have no room for its rows of a grid of " + to_string(job_.shape));
  keep_weights(orders->split);
  const bool partial = shape != job_.shape;
  orders->steps = round.steps;
  if (partial || plan::working_members(orders->split) == 1) orders->round_steps = round.steps;
  Epoch epoch = epoch_of(step, readiness, *orders);
  for (Shift& shift : epoch.shifts) shift.code = shift.code.subspan(round.pass, 1);
  epoch.first_step = round.first_step, epoch.partial = partial, epoch.keeps_halos = false, epoch.carry = round.carry;
  epoch.poll = [] {};
  epoch.findings = std::move(round.findings);
  const plan::Outcome outcome = run_epoch(step, *orders, epoch);
  round.findings = std::move(epoch.findings), round.carry = epoch.carry;
  round.fused_steps = std::ranges::max(epoch.shifts, {}, &Shift::fused_steps).fused_steps;
  return outcome;
}

Epoch Resident::epoch_of(Step& step, const Readiness& readiness, const plan::Orders& orders) const {
  Epoch epoch{.first_step = ledger_.next_step(),
              .steps = orders.steps,
              .round_steps = step.passes.size() == 1 ? orders.round_steps : 1,
              .keeps_halos = plan::working_members(orders.split) > 1 && orders.steps < ledger_.steps_alike(),
              .spare_cores = readiness.compilers,
              .poll = [this] { ledger_.poll(); },
              .findings = ledger_.blank_findings(orders.steps)};
  for (const int m : plan::working(orders.split)) {
    Member& member = crew_.members[m];
    epoch.shifts.push_back({m, member.device, orders.split[m].moved(rows_.lo), step.members[m].code,
                            readiness.compiled[m], &member.reserve, m == orders.sends_last, &member.scans});
    epoch.spare_cores += member.device->hardware().host_memory ? 0 : 1;
  }
  if (job_.trace.routine || !is_pooled(crew_, orders.split)) return epoch;
  const auto keeper = std::ranges::find(epoch.shifts, keeper_of(crew_, orders.split), &Shift::member);
  epoch.keeper = static_cast<int>(keeper - epoch.shifts.begin());
  epoch.keeps_halos = false;
  for (Shift& shift : epoch.shifts) {
    const int depth = shift.code.front().depth(slab_size(job_.shape, shift.rows), shift.compiled);
    epoch.round_steps = std::min<std::int64_t>(epoch.round_steps, depth);
  }
  return epoch;
}

}  // namespace inspan::runtime
