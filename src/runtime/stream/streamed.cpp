#include "runtime/stream/streamed.hpp"

#include <cmath>
#include <thread>

#include "device/host_copy.hpp"

namespace inspan::runtime {
namespace {

constexpr double progress_seconds = 0.1;

void add(Work& total, const Work& more) {
  total = {total.share + more.share, total.compute_seconds + more.compute_seconds,
           total.copy_seconds + more.copy_seconds, std::max(total.fused_steps, more.fused_steps)};
}

bool is_from_host(const Job& job) {
  bool updates = false;
  bool all_borrowed = true;
  for (int f = 0; f < count(job.fields); ++f) {
    const Storage& array = *job.fields[f];
    if (array.at_home() == nullptr || (job.trace.fields[f].updated && (!array.last_used_by_host() || array.is_blank())))
      return false;
    updates = updates || job.trace.fields[f].updated;
    all_borrowed = all_borrowed && array.borrowed();
  }
  // A run that stops for snapshots or totals would have to stream the grid once more.
  return (updates || all_borrowed) && !job.run.snapshot && (job.run.steps == 1 || reduction_kinds(job.trace).empty());
}

/// A lone GPU that writes straight into pinned arrays cannot be replaced once it has begun, so their old rows need not
/// be kept for anyone.
bool can_take_over(const plan::StreamPlan& plan, const Prospect& prospect) {
  for (int m = 0; m < count(prospect.rates); ++m) {
    if (plan.portions[m].share == 1 && prospect.pinned[m]) return false;
  }
  return std::ranges::count_if(prospect.rates, [](double rate) { return rate > 0; }) > 1;
}

}  // namespace

Streamed::Streamed(Crew& crew, const Job& job, Ledger& ledger)
    : crew_(crew), job_(job), ledger_(ledger), from_host_(is_from_host(job)) {}

Streamed::~Streamed() { free_memory(); }

Prospect Streamed::prospect(Step& step, std::int64_t steps, const Readiness& readiness) const {
  Prospect prospect{job_.trace, step, job_.shape, steps, {}, {}, readiness.compiled};
  for (const Storage* array : job_.fields) prospect.in_memory.push_back(array->in_memory());
  for (int m = 0; m < count(readiness.runners); ++m) {
    prospect.rates.push_back(dismissed_.contains(m) ? 0 : readiness.runners[m].rate);
    prospect.pinned.push_back(std::ranges::all_of(
        job_.fields, [&](const Storage* array) { return array->is_pinned_for(*crew_.members[m].device); }));
  }
  prospect.most_bytes = most_bytes_;
  prospect.to_sinks =
      std::ranges::any_of(job_.run.sinks, [&](const Sink& sink) { return !job_.fields[sink.field]->in_memory(); });
  // A run can pause only between passes.
  double most_steps = static_cast<double>(ledger_.most_steps());
  if (!prospect.rates.empty() && std::isfinite(job_.run.pause_seconds)) {
    const double steps_per_s = std::ranges::max(prospect.rates) / static_cast<double>(job_.shape[0]);
    most_steps = std::clamp(job_.run.pause_seconds * steps_per_s, 1.0, most_steps);
  }
  prospect.pass_steps.hi = static_cast<std::int64_t>(most_steps) + 1;
  return prospect;
}

bool Streamed::is_required(Step& step) const {
  return begun_ || crew_.options.way == Way::streamed || !std::ranges::all_of(job_.fields, &Storage::in_memory) ||
         (crew_.options.memory_bytes > 0 && !limit_allows_residence(crew_, prospect(step, 1)));
}

bool Streamed::beats(Step& step, const Stretch& stretch, const Readiness& readiness, const plan::Split& split) {
  if (!may_choose_to_stream(crew_, job_.shape) || std::exchange(weighed_, readiness.compiled) == readiness.compiled)
    return false;
  const Prospect ahead = prospect(step, stretch.steps, readiness);
  bool cramped = false;
  double computing = 0;
  double moving = 0;
  for (int m = 0; m < count(split); ++m) {
    const device::Hardware& hardware = crew_.members[m].device->hardware();
    const auto rows = static_cast<double>(split[m].size());
    if (rows > 0)
      computing = std::max(computing, rows * static_cast<double>(stretch.steps) / readiness.runners[m].rate);
    if (hardware.host_memory) continue;
    cramped = cramped || readiness.runners[m].capacity < job_.shape[0];
    moving +=
        rows * moved_bytes_per_row(ahead) / (ahead.pinned[m] ? hardware.pinned_bytes_per_s : hardware.link_bytes_per_s);
  }
  // One step on the host ends in the second buffer, from which it is copied back.
  if (moving == 0 && stretch.steps == 1) moving = array_bytes(ahead) / device::host_copy_bytes_per_s();
  const bool first_epoch = ledger_.steps_left() == job_.run.steps;
  if (!cramped && !(from_host_ && first_epoch)) return false;
  const auto plan = choose_stream(crew_, ahead);
  if (!plan || !beats_residence(crew_, *plan, computing + (from_host_ ? moving : 0))) return false;
  if (!cramped) planned_ = {*plan, &step, stretch.steps, readiness.compiled};
  return true;
}

void Streamed::make_plan(const Prospect& prospect) {
  if (planned_ && planned_->step == &prospect.step && planned_->steps >= prospect.steps &&
      planned_->compiled == prospect.compiled)
    return;
  free_memory();
  const auto plan = choose_stream(crew_, prospect);
  if (!plan && failure_) std::rethrow_exception(failure_);
  if (!plan) refuse_stream(crew_, prospect);
  planned_ = {*plan, &prospect.step, prospect.steps, prospect.compiled};
}

void Streamed::advance(Step& step, const Stretch& stretch, const Readiness& readiness) {
  begun_ = true;
  start_ = now();
  for (Storage* array : job_.fields) array->leave_devices();
  if (!crew_.copiers) crew_.copiers = std::make_unique<ThreadPool>(device::copying_threads());
  const Prospect ahead = prospect(step, stretch.steps, readiness);
  make_plan(ahead);

  const std::int64_t steps = std::min(planned_->plan.pass_steps, stretch.steps);
  const bool last = steps == ledger_.steps_left() && !job_.run.snapshot;
  const int passes = count(step.passes);
  const int at_a_time = plan::Reach(job_.trace, step.passes).one_pass_at_a_time ? 1 : passes;
  const bool rereads = at_a_time < passes || can_take_over(planned_->plan, ahead);
  Findings findings = ledger_.blank_findings(steps);
  work_.assign(crew_.members.size(), {});
  for (int first = 0; first < passes; first += at_a_time) {
    const Itinerary itinerary{step,  {first, first + at_a_time},          ledger_.next_step(),
                              steps, last && first + at_a_time == passes, rereads};
    Tour tour(job_, itinerary, ledger_.blank_findings(steps), crew_.options.scratch_folder, *crew_.copiers);
    if (!complete(tour, ahead)) return;
    Findings found = tour.close();
    for (int i = 0; i < count(found.totals); ++i) findings.totals[i].merge(found.totals[i]);
    findings.series = std::move(found.series);
    for (int f = 0; f < count(job_.fields); ++f) {
      if (tour.home(f).sink != nullptr) fed_.insert(f);
    }
  }
  for (Work& work : work_) work.share *= static_cast<double>(at_a_time) / passes;
  ledger_.count_pass();
  ledger_.enter(step, steps, now() - start_, work_, findings);
  if (stop_) std::rethrow_exception(stop_);
}

/// False if the members that are left cannot go on with it, but the arrays are still as they were.
bool Streamed::complete(Tour& tour, Prospect prospect) {
  prospect.begun = true;
  prospect.steps = tour.itinerary.steps;
  prospect.pass_steps = {prospect.steps, prospect.steps + 1};
  std::optional<plan::StreamPlan> plan;
  if (planned_) plan = planned_->plan;
  for (;;) {
    if (plan) run_lanes(tour, *plan);
    if (tour.is_complete()) return true;
    if (!tour.itinerary.rereads && tour.can_be_dropped()) return false;
    if (!tour.itinerary.rereads) std::rethrow_exception(failure_);
    for (const int m : dismissed_) prospect.rates[m] = 0;
    prospect.most_bytes = most_bytes_;
    free_memory();
    plan = choose_stream(crew_, prospect);
    if (plan) continue;
    if (prospect.steps == 1 || !tour.can_be_dropped()) std::rethrow_exception(failure_);
    return false;
  }
}

/// Returns when the tour is complete or halted.
void Streamed::run_lanes(Tour& tour, const plan::StreamPlan& plan) {
  int remote = 0;
  for (int m = 0; m < count(plan.portions); ++m)
    remote += plan.portions[m].lanes > 0 && !crew_.members[m].device->hardware().host_memory ? 1 : 0;
  std::deque<Conveyor> conveyors;
  int lanes = 0;
  for (int m = 0; m < count(plan.portions); ++m) {
    if (plan.portions[m].lanes == 0) continue;
    try {
      try {
        lanes += conveyors.emplace_back(tour, crew_, m, plan.portions[m], 2 * remote).lanes();
      } catch (const NoRoom& refusal) {
        return cramp(m, refusal, plan.portions[m]);
      }
    } catch (const DeviceFailure&) {
      return dismiss(m, std::current_exception());
    }
  }
  tour.open(plan, lanes);
  {
    std::vector<std::jthread> threads;
    for (Conveyor& conveyor : conveyors) {
      for (int lane = 0; lane < conveyor.lanes(); ++lane) threads.emplace_back(&Conveyor::run_lane, &conveyor, lane);
    }
    await_lanes(tour, plan);
  }
  for (const Conveyor& conveyor : conveyors) {
    add(work_[conveyor.member()], conveyor.work());
    if (conveyor.failure()) dismiss(conveyor.member(), conveyor.failure());
  }
}

/// A caller that stops the run must find a whole number of steps in its arrays.
void Streamed::await_lanes(Tour& tour, const plan::StreamPlan& plan) {
  std::vector<double> shares;
  for (const plan::Portion& portion : plan.portions) shares.push_back(portion.share);
  const Itinerary& itinerary = tour.itinerary;
  const auto passes = static_cast<double>(itinerary.step.passes.size());
  while (!tour.await_lanes(progress_seconds)) {
    const double part = (static_cast<double>(itinerary.passes.lo) + tour.fraction_done() * count(tour.passes)) / passes;
    try {
      if (!stop_) ledger_.tell_under_way(part * static_cast<double>(itinerary.steps), now() - start_, shares);
    } catch (...) {
      stop_ = std::current_exception();
      if (!tour.writes_in_place() && tour.passes.size() == itinerary.step.passes.size()) tour.halt(stop_);
    }
  }
}

/// Another program may have taken the memory since it was counted.
void Streamed::cramp(int member, const NoRoom& refusal, const plan::Portion& portion) {
  if (refusal.device()->hardware().host_memory && !refusal.device()->hardware().pools) throw DeviceFailure(refusal);
  require_answer(*refusal.device());
  most_bytes_[member] = portion.bytes / 2;
  failure_ = std::make_exception_ptr(refusal);
  planned_.reset();
  ledger_.note(member, "was short of memory: " + refusal.cause());
}

void Streamed::dismiss(int member, std::exception_ptr failure) {
  dismissed_.insert(member);
  failure_ = std::move(failure);
  planned_.reset();
  try {
    std::rethrow_exception(failure_);
  } catch (const DeviceFailure& error) {
    crew_.give_up(error);
  }
}

/// A small part of a device's memory is kept for the next run, which would otherwise spend milliseconds to get it.
void Streamed::free_memory() {
  constexpr int small_part = 64;
  for (Member& member : crew_.members) {
    if (crew_.options.memory_bytes > 0) member.pieces = {};
    if (crew_.options.memory_bytes > 0 || member.chunks.bytes() > member.device->hardware().memory_bytes / small_part)
      member.chunks = {};
  }
}

void Streamed::feed_sinks() const {
  for (const Sink& sink : job_.run.sinks) {
    Storage& array = *job_.fields[sink.field];
    if (fed_.contains(sink.field)) continue;
    copy_rows(array.type(), array.shape(), std::bind_front(&Storage::read_rows, &array), sink.rows);
    array.set_last_used_by_host(true);
  }
}

}  // namespace inspan::runtime
