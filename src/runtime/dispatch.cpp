#include "runtime/dispatch.hpp"

#include <cmath>

#include "inspan/error.hpp"

namespace inspan::runtime {
namespace {

using Effort = Code::Effort;

// What each costs is repaid only by a job that would otherwise take about this long.
constexpr double worth_loading_seconds = 3e-3;
constexpr double worth_compiling_seconds = 0.06;

constexpr double meeting_seconds = 60e-6;

std::vector<double> fixed_weights(const Crew& crew) {
  if (!crew.options.shares.empty()) return crew.options.shares;
  if (crew.options.balance == Balance::equal) return std::vector<double>(crew.members.size(), 1);
  if (crew.has_measured()) return crew.weights;
  return {};
}

Readiness survey(Step& step, const Stretch& stretch) {
  Readiness readiness;
  for (Rendition& member : step.members) {
    const bool compiled = member.compiled(stretch.steps);
    const bool can_work = compiled || member.code.front().can_interpret();
    const double seconds = can_work ? member.seconds(internal_extent(stretch.shape), stretch.steps, compiled) /
                                          member.pace.at(compiled ? 1 : 0).factor()
                                    : 0;
    readiness.runners.push_back(
        {can_work ? static_cast<double>(stretch.shape[0]) * static_cast<double>(stretch.steps) / seconds : 0});
    readiness.compiled.push_back(compiled);
  }
  return readiness;
}

/// On the fastest member that can work now.
double seconds_ahead(const Readiness& readiness, const Stretch& stretch) {
  double rate = 0;
  for (const plan::Runner& runner : readiness.runners) rate = std::max(rate, runner.rate);
  return stretch.horizon * static_cast<double>(stretch.shape[0]) / rate;
}

}  // namespace

Readiness get_ready(Crew& crew, Step& step, const Stretch& stretch, bool wait) {
  const auto request = [&](Effort effort) {
    for (Rendition& member : step.members) member.request(stretch.steps, effort);
    return survey(step, stretch);
  };
  Readiness readiness = survey(step, stretch);
  const auto worth = [&](double seconds) { return step.seconds + seconds_ahead(readiness, stretch) > seconds; };
  const auto all_compiled = [&] {
    return std::find(readiness.compiled.begin(), readiness.compiled.end(), false) == readiness.compiled.end();
  };
  // A split that is kept for good must not rest on the interpreter's rate.
  const bool on_trial =
      crew.options.balance == Balance::measured && crew.members.size() > 1 && fixed_weights(crew).empty();
  wait = wait || on_trial || crew.options.wait_for_compiler || std::isinf(seconds_ahead(readiness, stretch));
  if (!all_compiled() && worth(worth_loading_seconds)) readiness = request(Effort::cached);
  if (!all_compiled() && (wait || worth(worth_compiling_seconds))) readiness = request(Effort::background);
  if (!all_compiled() && wait) readiness = request(Effort::wait);

  const std::vector<double> fixed = fixed_weights(crew);
  const bool all_must_work = !fixed.empty() || crew.options.balance == Balance::measured || crew.members.size() == 1;
  for (int m = 0; m < count(step.members); ++m) {
    Rendition& member = step.members[m];
    if (all_must_work && readiness.runners[m].rate == 0 && (fixed.empty() || fixed[m] > 0)) {
      member.request(stretch.steps, Effort::wait);
      readiness = survey(step, stretch);
      if (readiness.runners[m].rate == 0) throw Error(member.failure());
    }
    if (crew.options.wait_for_compiler && !member.failure().empty()) throw Error(member.failure());
  }
  if (std::isinf(seconds_ahead(readiness, stretch))) throw Error(step.members.front().failure());

  // The CPU's own compiled code is nearer than a GPU, so it is the one to beat.
  Rendition& first = step.members.front();
  const bool will_compile = !readiness.compiled[0] && first.failure().empty() &&
                            crew.members[0].device->hardware().style != device::Style::interpreted;
  if (worth(worth_an_accelerator_seconds) &&
      (!will_compile || first.seconds(internal_extent(stretch.shape), stretch.steps, true) * stretch.horizon >
                            worth_an_accelerator_seconds * static_cast<double>(stretch.steps))) {
    crew.call_accelerators(false);
  }
  return readiness;
}

int first_on_host(const Crew& crew, const plan::Split& split) {
  for (int m = 0; m < count(split); ++m) {
    if (!split[m].empty() && crew.members[m].device->hardware().host_memory) return m;
  }
  return -1;
}

double move_seconds(const Crew& crew, const plan::Split& split, const Residence& residence) {
  constexpr double latency_seconds = 20e-6;
  const int first = first_on_host(crew, split);
  double seconds = 0;
  for (int m = 0; m < count(split); ++m) {
    const Device& device = *crew.members[m].device;
    const std::int64_t bytes = split[m].empty() ? 0 : residence.bytes_to_move(device, split[m], m == first);
    if (bytes > 0) seconds += latency_seconds + static_cast<double>(bytes) / device.hardware().link_bytes_per_s;
  }
  return seconds;
}

double bytes_per_cell(const ir::FieldInfo& field, int rank) {
  const double finer = 1 << rank;
  return size_of(field.type) * (field.scale == Scale::fine ? finer : field.scale == Scale::coarse ? 1 / finer : 1);
}

double bytes_per_row(const ir::Trace& trace, const Step& step, const Shape& shape) {
  double bytes = 0;
  for (int f = 0; f < count(trace.fields); ++f) {
    const ir::FieldInfo& field = trace.fields[f];
    const auto needs_back = [&](const auto& pass) { return pass->stored_channel(f) >= 0 && !pass->in_place(f); };
    bytes +=
        bytes_per_cell(field, count(shape)) * (std::any_of(step.passes.begin(), step.passes.end(), needs_back) ? 2 : 1);
  }
  return bytes * static_cast<double>(cell_count({shape.begin() + 1, shape.end()}));
}

std::vector<std::int64_t> capacities(const Crew& crew, std::int64_t rows, const Residence& residence) {
  constexpr double trivial_bytes = 32e6;
  std::vector<std::int64_t> result;
  for (const Member& member : crew.members) {
    const Device& device = *member.device;
    const double whole = residence.row_bytes * static_cast<double>(rows);
    const auto held = static_cast<double>(residence.bytes_on(device));
    const double room =
        whole - held < trivial_bytes ? whole : held + 0.97 * static_cast<double>(device.available_bytes());
    // A part of the grid comes with spare rows.
    result.push_back(room >= whole ? std::numeric_limits<std::int64_t>::max()
                                   : static_cast<std::int64_t>(room / residence.row_bytes / 1.07));
  }
  return result;
}

std::optional<plan::Split> choose_split(const Crew& crew, const Step& step, const Stretch& stretch,
                                        const std::vector<plan::Runner>& runners, const Residence& residence) {
  const std::int64_t rows = stretch.shape[0];
  std::vector<double> weights = runners.size() == 1 ? std::vector{1.0} : fixed_weights(crew);
  std::optional<plan::Split> split;
  if (weights.empty()) {
    weights = crew.weights;
    weights.resize(runners.size());
    const bool fresh = crew.weights.empty();
    const double round_steps = std::min<double>(step.passes.front()->fusable ? 32 : 1.0 / count(step.passes),
                                                static_cast<double>(stretch.steps));
    // What `static` measures first is kept for good, so it has all time to repay.
    const double horizon = crew.options.balance == Balance::measured ? 1e6 * stretch.horizon : stretch.horizon;
    split = plan::balance(runners, fresh ? plan::Split{} : plan::split_by(weights, rows),
                          {rows, horizon, 8L * std::max(split_reach(step), 1), meeting_seconds / round_steps,
                           [&](const plan::Split& to) { return move_seconds(crew, to, residence); }});
  } else {
    split = plan::split_by(weights, rows);
  }
  // Members that work in the host's memory share it.
  std::int64_t on_host = 0;
  for (int m = 0; split && m < count(runners); ++m) {
    const bool host = crew.members[m].device->hardware().host_memory;
    on_host += host ? (*split)[m].size() : 0;
    if ((host ? on_host : (*split)[m].size()) > runners[m].capacity) return {};
  }
  return split;
}

Index3 slab_size(const Shape& shape, Range rows) {
  Index3 size = internal_extent(shape);
  size[split_axis(count(shape))] = rows.size();
  return size;
}

int split_reach(const Step& step) {
  const lower::Pass& pass = *step.passes.front();
  return std::max(pass.reach[split_axis(pass.rank)][0], pass.reach[split_axis(pass.rank)][1]);
}

}  // namespace inspan::runtime
