// How ranks agree on an epoch. Only the first plans, since machines may round a logarithm differently.
#include <fmt/format.h>

#include "base/hash.hpp"
#include "inspan/error.hpp"
#include "runtime/ranks/convoy.hpp"

namespace inspan::runtime {
namespace {

// First guesses, which the balancer corrects. All ranks wait while halos travel, so that is a cost of meeting. Only the
// copy into its slab falls on one rank.
constexpr double network_bytes_per_s = 2e9, copied_bytes_per_s = 20e9;

using Digest = std::array<char, Hash::digits>;

Digest digest_of_run(const Job& job, std::int64_t next_step, std::int64_t steps_left) {
  Hash hash;
  const auto add = [&](const auto& items) { hash.add(std::as_bytes(std::span(items))); };
  add(std::array<std::int64_t, 3>{next_step, steps_left, count(job.sites)});
  for (const Storage* array : job.fields) add(array->shape());
  for (const Job::ParamValue& param : job.params) add(std::array{param.scalar});
  Digest digest{};
  std::ranges::copy(hash.text(), digest.begin());
  return digest;
}

}  // namespace

struct Convoy::Offer {
  plan::Runner runner;
  Digest digest;
  bool cancelled;
};

Shape Convoy::usual_shape() const {
  Shape shape = job_.shape;
  shape[0] = ceil_div(shape[0], ranks_.size());
  return shape;
}

plan::Runner Convoy::runner(Step& step, const Stretch& stretch, const Readiness& readiness) const {
  plan::Runner team{.halo_seconds = 2 * halo_bytes(step, job_.shape) / copied_bytes_per_s};
  double fastest = 0;
  for (int m = 0; m < count(readiness.runners); ++m) {
    const plan::Runner member = runner_of(crew_, step, m, stretch, readiness.compiled[m]);
    team.rate += member.rate;
    if (member.rate <= fastest) continue;
    fastest = member.rate;
    team.depth = member.depth, team.fixed_depth = member.fixed_depth, team.compiled = member.compiled;
  }
  // Every row passes through the host's memory.
  const double room =
      crew_.options.memory_bytes > 0 ? static_cast<double>(crew_.options.memory_bytes) : crew_.rank_bytes;
  const double rows = room / resident_.row_bytes(step);
  if (rows < static_cast<double>(job_.shape[0]) && !job_.trace.routine) team.capacity = static_cast<std::int64_t>(rows);
  return team;
}

std::vector<plan::Runner> Convoy::meet(const plan::Runner& own) const {
  const auto offers = ranks_.gather(Offer{own, digest_of_run(job_, ledger_.next_step(), ledger_.steps_left()),
                                          crew_.options.cancel && crew_.options.cancel()});
  std::vector<plan::Runner> runners;
  for (const Offer& offer : offers) {
    if (offer.digest != offers[0].digest)
      throw InputError(
          fmt::format("ranks 0 and {} run different shapes, steps or params; give all the same job", runners.size()));
    runners.push_back(offer.runner);
  }
  if (std::ranges::any_of(offers, &Offer::cancelled)) throw Cancelled(0);
  return runners;
}

/// Ranks load and receive their rows at the same time.
double Convoy::moving_seconds(const plan::Split& split) const {
  std::int64_t most = 0;
  for (const int rank : plan::working(split)) {
    std::int64_t bytes = 0;
    for (int f = 0; f < count(job_.fields); ++f) {
      const ir::FieldInfo& field = job_.trace.fields[f];
      if (job_.trace.routine ? !field.updated : field.scale == Scale::same)
        bytes += job_.fields[f]->bytes_to_send(rank, job_.rows_for(f, split[rank]));
    }
    most = std::max(most, bytes);
  }
  return static_cast<double>(most) / network_bytes_per_s;
}

/// With no split if the ranks cannot hold the grid.
plan::Orders Convoy::plan(Step& step, const Stretch& stretch, std::vector<plan::Runner> runners) const {
  const std::int64_t rows = job_.shape[0];
  const plan::Balancer& balancer = step.rank_balancers[size_class(job_.shape)];
  balancer.calibrate(runners);
  const std::vector<double>& last = crew_.rank_weights[size_class(job_.shape)];
  std::vector<double> weights = crew_.rank_shares;
  if (weights.empty() && crew_.options.balance == Balance::equal) weights.assign(runners.size(), 1);
  // First epochs mostly measure fresh memory, and rows are dear to move between ranks.
  if (weights.empty() && (crew_.has_measured() || balancer.is_settling(runners))) weights = last;
  const plan::Outlook outlook{.rows = rows,
                              .steps = stretch.steps,
                              .most_steps = stretch.most_steps,
                              .horizon = stretch.horizon,
                              .reach = split_reach(step),
                              .fusable = step.passes.size() == 1 && step.passes.front()->fusable,
                              .current = plan::split_by(weights.empty() ? last : weights, rows),
                              .fixed = !weights.empty(),
                              .bring_seconds = std::bind_front(&Convoy::moving_seconds, this),
                              .return_seconds = [](const plan::Split&) { return 0.0; }};
  plan::Orders orders = balancer.plan(runners, outlook).value_or(plan::Orders());
  for (int rank = 0; rank < count(orders.split); ++rank) {
    if (orders.split[rank].size() > runners[rank].capacity) return {};
  }
  if (step.passes.size() > 1) orders.round_steps = 1;
  return orders;
}

void Convoy::announce(plan::Orders& orders) const {
  orders.split.resize(ranks_.size());
  orders.split.push_back({orders.steps, orders.round_steps});
  ranks_.broadcast_bytes(std::as_writable_bytes(std::span(orders.split)));
  orders.steps = orders.split.back().lo, orders.round_steps = orders.split.back().hi;
  orders.split.pop_back();
  if (orders.steps > 0) return;
  throw InputError(
      fmt::format("a grid of {} does not fit in the memory of {} ranks; use more machines, or one process, "
                  "which streams it from the disk",
                  to_string(job_.shape), ranks_.size()));
}

}  // namespace inspan::runtime
