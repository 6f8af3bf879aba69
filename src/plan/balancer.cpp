#include "plan/balancer.hpp"

#include <bit>
#include <cmath>
#include <numeric>

namespace inspan::plan {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
/// A gain smaller than this could be noise.
constexpr double least_gain = 0.01;
/// If a much slower device is late, the whole team waits; if it is early, little is lost.
constexpr double slow_device_margin = 0.12;

double step_seconds(const std::vector<Runner>& runners, const Split& split, const Outlook& outlook) {
  double slowest = 0;
  for (int i = 0; i < count(split); ++i) {
    if (split[i].empty()) continue;
    if (runners[i].rate <= 0 || split[i].size() > runners[i].capacity) return never;
    slowest = std::max(slowest, static_cast<double>(split[i].size()) / runners[i].rate);
  }
  return slowest + (working_members(split) > 1 ? outlook.exchange_seconds : 0);
}

std::int64_t granule_of(std::int64_t rows) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(rows / 1024, 1))));
}

/// Rows in proportion to the rates, with what a full device cannot hold spread over the others.
Split share_out(const std::vector<Runner>& runners, std::vector<int> team, std::int64_t rows) {
  const std::int64_t granule = granule_of(rows);
  const double fastest = runners[team.front()].rate;
  const auto rate = [&](int i) {
    return runners[i].rate * (1 - slow_device_margin * std::max(1 - 4 * runners[i].rate / fastest, 0.0));
  };
  const auto room = [&](int i) {
    return static_cast<double>(std::max<std::int64_t>(runners[i].capacity - granule, 1));
  };
  std::sort(team.begin(), team.end(), [&](int a, int b) { return room(a) / rate(a) < room(b) / rate(b); });
  double rates = 0;
  for (const int i : team) rates += rate(i);
  std::vector<double> weights(runners.size());
  auto left = static_cast<double>(rows);
  for (const int i : team) {
    weights[i] = std::min(left * rate(i) / rates, room(i));
    left -= weights[i];
    rates -= rate(i);
  }
  return split_by(weights, rows, granule);
}

}  // namespace

std::optional<Split> balance(const std::vector<Runner>& runners, const Split& current, const Outlook& outlook) {
  std::vector<int> ranked(runners.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  // A runner with no room for a useful slab would spoil every team that it is part of.
  const std::int64_t least_room = std::min(outlook.least_rows + granule_of(outlook.rows), outlook.rows);
  std::erase_if(ranked, [&](int i) { return runners[i].rate <= 0 || runners[i].capacity < least_room; });
  std::stable_sort(ranked.begin(), ranked.end(), [&](int a, int b) { return runners[a].rate > runners[b].rate; });

  std::optional<Split> best;
  double best_seconds = never;
  const auto consider = [&](const Split& split, double handicap) {
    const double computing = step_seconds(runners, split, outlook) * outlook.steps * handicap;
    if (computing >= best_seconds) return;
    const double seconds = computing + outlook.move_seconds(split);
    if (seconds >= best_seconds) return;
    best = split;
    best_seconds = seconds;
  };
  if (current.size() == runners.size()) consider(current, 1 - least_gain);
  for (int size = 1; size <= count(ranked); ++size) {
    consider(share_out(runners, {ranked[size - 1]}, outlook.rows), 1);
    const Split split = share_out(runners, {ranked.begin(), ranked.begin() + size}, outlook.rows);
    const auto too_thin = [&](Range rows) { return !rows.empty() && rows.size() < outlook.least_rows; };
    if (size > 1 && (!best || std::none_of(split.begin(), split.end(), too_thin))) consider(split, 1);
  }
  return best;
}

void Pace::observe(double predicted_seconds, double measured_seconds) {
  constexpr double memory_seconds = 0.15;
  if (measured_seconds <= 0) return;
  const double weight = measured_seconds / (measured_seconds + evidence_seconds_);
  factor_ += weight * (predicted_seconds / measured_seconds - factor_);
  evidence_seconds_ = std::min(evidence_seconds_ + measured_seconds, memory_seconds);
}

void Pace::rest(double seconds) {
  constexpr double doubling_seconds = 5;
  if (factor_ < 1) factor_ = std::min(factor_ * std::exp2(seconds / doubling_seconds), 1.0);
  evidence_seconds_ = 0;
}

int steps_between_exchanges(int leading_depth, double step_seconds, int reach, std::int64_t thinnest_slab) {
  constexpr double round_seconds = 4e-3;
  constexpr double most_repeated = 1.0 / 16;
  constexpr double most_passes = 64;
  const double for_time = std::ceil(round_seconds / (step_seconds * leading_depth));
  const double for_overlap =
      reach == 0 ? most_passes : most_repeated * static_cast<double>(thinnest_slab) / (reach * leading_depth);
  return leading_depth * static_cast<int>(std::clamp(std::min(for_time, for_overlap), 1.0, most_passes));
}

}  // namespace inspan::plan
