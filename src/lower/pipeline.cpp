#include "lower/pipeline.hpp"

#include <map>
#include <numeric>
#include <set>

#include "lower/products.hpp"

namespace inspan::lower {
namespace {

using ir::Id;
using ir::Op;

struct Tap {
  int reader;
  int source;
  ir::Offset offset;
};

/// lag[later] >= lag[earlier] + gap
struct Constraint {
  int earlier;
  int later;
  int gap;
};

bool is_ahead(const ir::Offset& offset) { return std::pair(offset[Y], offset[X]) > std::pair(0, 0); }
bool is_behind(const ir::Offset& offset) { return std::pair(offset[Y], offset[X]) < std::pair(0, 0); }

struct Reads {
  std::vector<Tap> taps;
  /// Stages that need one product keep together, or else each would compute it.
  std::vector<Constraint> ties;
};

Reads reads_of(const Pass& pass) {
  const std::vector<Id> values = pass.values();
  const Products products(pass.graph, values);
  Reads reads;
  std::map<const Product*, int> first_users;
  for (int stage = 0; stage < count(pass.stages); ++stage) {
    std::set<const Product*> used;
    for (const Id id : pass.graph.reachable({values[stage]})) {
      if (pass.graph[id].op == Op::tap) reads.taps.push_back({stage, pass.graph[id].slot, pass.graph[id].offset});
      if (products.of(id) != nullptr) used.insert(products.of(id));
    }
    std::set<int> others;
    for (const Product* product : used) others.insert(first_users.try_emplace(product, stage).first->second);
    for (const int other : others)
      reads.ties.append_range(std::array<Constraint, 2>{{{other, stage, 0}, {stage, other, 0}}});
  }
  return reads;
}

std::vector<Constraint> constraints_of(const Pass& pass, const std::vector<Tap>& taps, Neighbours neighbours,
                                       bool fused, int latency) {
  std::vector<Constraint> constraints;
  for (const Tap& tap : taps) {
    const bool must_age = neighbours == Neighbours::behind && is_ahead(tap.offset);
    constraints.push_back({tap.source, tap.reader, tap.offset[Z] + (must_age ? 1 : 0)});
  }
  for (const Channel& channel : pass.channels) {
    if (!fused || channel.entry < 0 || channel.exit < 0) continue;
    constraints.push_back({channel.entry, channel.exit, latency});
    constraints.push_back({channel.exit, channel.entry, -latency});
  }
  return constraints;
}

/// Moves lags one way until all constraints hold. False if they never can.
bool settle(std::vector<int>& lag, const std::vector<Constraint>& constraints, int direction) {
  for (std::size_t round = 0; round <= lag.size(); ++round) {
    bool moved = false;
    for (const auto& [earlier, later, gap] : constraints) {
      const int shortfall = lag[earlier] + gap - lag[later];
      if (shortfall <= 0) continue;
      lag[direction > 0 ? later : earlier] += direction * shortfall;
      moved = true;
    }
    if (!moved) return true;
  }
  return false;
}

int age(const std::vector<int>& lag, const Tap& tap) { return lag[tap.reader] - tap.offset[Z] - lag[tap.source]; }

/// Bytes of delay line first. Among equals, stages that keep together share more of their work.
std::pair<int, int> cost(const Pass& pass, const std::vector<Tap>& taps, const std::vector<int>& lag) {
  std::vector<int> bytes(lag.size());
  for (const Tap& tap : taps) {
    bytes[tap.source] = std::max(bytes[tap.source], age(lag, tap) * size_of(pass.stages[tap.source].type));
  }
  int spread = 0;
  for (const int latest = lag.empty() ? 0 : std::ranges::max(lag); const int one : lag) spread += latest - one;
  return {std::accumulate(bytes.begin(), bytes.end(), 0), spread};
}

void shorten_lines(const Pass& pass, const std::vector<Tap>& taps, const std::vector<Constraint>& constraints,
                   std::vector<int>& lag) {
  auto best = cost(pass, taps, lag);
  for (bool improved = best.first > 0; std::exchange(improved, false);) {
    for (int move = 0; move < 2 * count(lag); ++move) {
      const int direction = move % 2 == 0 ? 1 : -1;
      std::vector<int> trial = lag;
      trial[move / 2] += direction;
      settle(trial, constraints, direction);
      const auto trial_cost = cost(pass, taps, trial);
      if (trial_cost >= best) continue;
      best = trial_cost;
      lag = std::move(trial);
      improved = true;
    }
  }
}

void describe_lines(Pipeline& pipeline, const std::vector<Tap>& taps) {
  pipeline.lines.resize(pipeline.lag.size());
  for (const Tap& tap : taps) {
    DelayLine& line = pipeline.lines[tap.source];
    const int ticks = age(pipeline.lag, tap);
    if (ticks > line.length) line.oldest_behind = false;
    line.length = std::max(line.length, ticks);
    line.oldest_behind = line.oldest_behind || (ticks == line.length && is_behind(tap.offset));
    for (int axis = 0; axis < 3; ++axis)
      pipeline.farthest_tap[axis] = std::max(pipeline.farthest_tap[axis], std::abs(tap.offset[axis]));
    if (tap.offset[Y] == 0) continue;
    if (line.rows == std::array<int, 2>{}) line.row_ages = {ticks, ticks};
    line.rows = {std::max(line.rows[0], -tap.offset[Y]), std::max(line.rows[1], tap.offset[Y])};
    line.row_ages = {std::min(line.row_ages[0], ticks), std::max(line.row_ages[1], ticks)};
  }
}

}  // namespace

Pipeline make_pipeline(const Pass& pass, Neighbours neighbours, int depth) {
  if (pass.routine) return {};
  auto [taps, ties] = reads_of(pass);
  const auto with_ties = [&ties = ties](std::vector<Constraint> constraints) {
    return constraints.append_range(ties), constraints;
  };
  Pipeline pipeline;
  pipeline.lag.assign(pass.stages.size(), 0);
  if (!ties.empty() && !settle(pipeline.lag, with_ties(constraints_of(pass, taps, neighbours, false, 0)), 1))
    ties.clear();
  for (;; ++pipeline.latency) {
    const auto constraints =
        with_ties(constraints_of(pass, taps, neighbours, depth > 1 && pass.fusable, pipeline.latency));
    pipeline.lag.assign(pass.stages.size(), 0);
    if (!settle(pipeline.lag, constraints, 1)) continue;
    shorten_lines(pass, taps, constraints, pipeline.lag);
    break;
  }
  const int least = *std::min_element(pipeline.lag.begin(), pipeline.lag.end());
  for (int& lag : pipeline.lag) pipeline.longest_lag = std::max(pipeline.longest_lag, lag -= least);
  describe_lines(pipeline, taps);
  return pipeline;
}

Body make_body(const Pass& pass, const Pipeline& pipeline, Axes edges) {
  Body body;
  std::vector<Id> moved(pass.graph.size(), ir::none);
  std::vector<int> moved_at_lag(pass.graph.size());
  for (int stage = 0; stage < count(pass.stages); ++stage) {
    const auto is_done = [&](Id id) { return moved[id] != ir::none && moved_at_lag[id] == pipeline.lag[stage]; };
    for (const Id id : pass.graph.reachable({pass.stages[stage].value}, is_done)) {
      if (is_done(id)) continue;
      moved_at_lag[id] = pipeline.lag[stage];
      ir::Node node = pass.graph[id];
      const int axis = node.op == Op::edge ? node.slot / 2 : node.slot;
      if ((node.op == Op::edge || node.op == Op::index) && (axis == Z || pass.rank == 1))
        node.bits = pipeline.lag[stage];
      if (node.op == Op::tap) node.offset[Z] = age(pipeline.lag, {stage, node.slot, node.offset});

      if (node.op == Op::edge && (edges >> axis & 1) == 0) {
        moved[id] = body.graph.constant(0, Type::boolean);
      } else if (node.op == Op::tap && node.offset == ir::Offset{}) {
        moved[id] = body.values[node.slot];
      } else {
        moved[id] = body.graph.copy(node, moved);
      }
    }
    body.values.push_back(moved[pass.stages[stage].value]);
  }
  return body;
}

}  // namespace inspan::lower
