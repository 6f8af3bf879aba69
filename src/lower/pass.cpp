#include "lower/pass.hpp"

#include <map>

#include "ir/simplify.hpp"
#include "lower/footprint.hpp"
#include "lower/products.hpp"

namespace inspan::lower {
namespace {

using ir::Id;
using ir::none;
using ir::Offset;
using ir::Op;

/// Joins phases into one graph of stages.
class PassBuilder {
 public:
  PassBuilder(const ir::Trace& trace, const Variant& variant)
      : trace_(trace), direct_(variant.direct), state_(trace.fields.size(), -1) {
    pass_.rank = variant.rank;
    pass_.fast_math = variant.fast_math;
    pass_.fusable = !variant.direct && !variant.reductions;
    pass_.hoisted = trace.graph;
    pass_.handwritten = trace.handwritten;
    for (int p = 0; trace.handwritten && p < count(trace.params); ++p)
      pass_.uniforms.push_back(pass_.hoisted.add({.op = Op::param, .type = trace.params[p], .slot = p}));
    if (is_wide()) list_params();
    for (int axis = 0; axis < 3; ++axis) {
      pass_.rim[axis] = {nowhere, nowhere};
      for (const auto& field : trace.fields)
        pass_.periodic[axis] = pass_.periodic[axis] || is_periodic(field.boundary, axis);
    }
  }

  void add_phase(const ir::Phase& phase, int first_reduction) {
    margin_ = margins(trace_, phase, true);
    stage_of_.assign(trace_.graph.size(), -1);
    moved_.assign(trace_.graph.size(), none);
    common_margin_.reset();
    for (const Id id : is_wide() ? trace_.graph.reachable(ir::roots(phase)) : std::vector<Id>()) {
      if (trace_.graph[id].op == Op::shift && trace_.graph[trace_.graph[id].args[0]].op != Op::load)
        include(common_margin_ ? *common_margin_ : common_margin_.emplace(), margin_[trace_.graph[id].args[0]]);
    }
    add_shifted_stages(phase);
    for (const auto& [kind, value] : phase.reductions) {
      const int stage = add_stage(translate(value, {}));
      pass_.channels.push_back(
          {.type = trace_.graph[value].type, .exit = stage, .reduction = kind, .reduction_slot = first_reduction++});
    }
    std::vector<int> stages;
    for (const auto& [field, value] : phase.updates) {
      stages.push_back(add_stage(keep_fixed(field, translate(value, computed_margin(trace_.fields[field].boundary)))));
    }
    for (int i = 0; i < count(stages); ++i) state_[phase.updates[i].field] = stages[i];
    if (direct_) return;
    const Sides reach = phase_reach(trace_, phase);
    for (int end = 0; end < 6; ++end) pass_.reach[end / 2][end % 2] += reach[end / 2][end % 2];
  }

  /// With `points`, every field that the step updates is stored, whichever phase did it.
  std::shared_ptr<const Pass> finish(bool points) {
    pass_.points = points;
    for (int field = 0; field < count(trace_.fields); ++field) {
      const bool stored = state_[field] >= 0 || (points && trace_.fields[field].updated);
      if (!stored && !(pass_.fusable && channel_of_.contains({field, {}}))) continue;
      const int exit = add_stage(tap(current(field), {}));
      Channel& leaving = pass_.channels[channel(field, {})];
      leaving.exit = exit;
      leaving.stored = stored;
    }
    note_uses();
    pass_.hoisted_order = pass_.hoisted.reachable(pass_.uniforms);
    for (const Product& product : Products(graph_, pass_.values()).all())
      pass_.looped += count(product.inputs) * count(product.results);
    for (Id id = 0; id < graph_.size(); ++id) {
      if (!graph_.uniform(id)) pass_.widest = std::max(pass_.widest, size_of(graph_[id].type));
    }
    for (const Stage& stage : pass_.stages) pass_.widest = std::max(pass_.widest, size_of(stage.type));
    return std::make_shared<const Pass>(std::move(pass_));
  }

 private:
  bool is_wide() const { return !trace_.handwritten && count(trace_.params) >= least_weights; }

  /// The weights of a product keep the order of their params.
  void list_params() {
    std::vector<Id> params(trace_.params.size(), none);
    for (Id id = 0; id < trace_.graph.size(); ++id) {
      if (trace_.graph[id].op == Op::param) params[trace_.graph[id].slot] = id;
    }
    for (const Id id : params) {
      if (id != none) uniform(id);
    }
  }

  void note_uses() {
    std::vector<bool> displaced(pass_.stages.size());
    for (int stage = count(pass_.stages) - 1; stage >= 0; --stage) {
      for (const Id id : graph_.reachable({pass_.stages[stage].value})) {
        if (graph_[id].op == Op::tap && (displaced[stage] || graph_[id].offset != Offset{}))
          displaced[graph_[id].slot] = true;
      }
    }
    for (Channel& channel : pass_.channels) {
      channel.displaced = channel.entry >= 0 && displaced[channel.entry];
      if (!channel.stored || !pass_.fusable) continue;
      ir::Node source = graph_[pass_.stages[channel.exit].value];
      while (source.op == Op::tap && source.offset == Offset{}) source = graph_[pass_.stages[source.slot].value];
      if (source.op == Op::load && pass_.channels[source.slot].stored)
        channel.copy_of = pass_.channels[source.slot].input.field;
    }
  }

  void add_shifted_stages(const ir::Phase& phase) {
    const ir::Graph& from = trace_.graph;
    std::vector<Id> targets;
    for (const Id id : from.reachable(ir::roots(phase))) {
      if (from[id].op == Op::shift && from[from[id].args[0]].op != Op::load) targets.push_back(from[id].args[0]);
    }
    std::sort(targets.begin(), targets.end());
    for (const Id id : targets) {
      if (stage_of_[id] >= 0) continue;
      stage_of_[id] = add_stage(translate(id, margin_[id]));
      include(pass_.margin, margin_[id]);
    }
  }

  /// The value of a node of the phase, for cells up to `margin` outside the grid.
  Id translate(Id root, const Sides& own_margin) {
    const ir::Graph& from = trace_.graph;
    const Sides& margin = common_margin_.value_or(own_margin);
    const auto is_done = [&](Id id) { return common_margin_ && moved_[id] != none && stage_of_[id] < 0; };
    const auto is_leaf = [&](Id id) {
      return from.uniform(id) || stage_of_[id] >= 0 || from[id].op == Op::shift || is_done(id);
    };
    for (const Id id : from.reachable({root}, is_leaf)) {
      if (is_done(id)) continue;
      const ir::Node& node = from[id];
      const Id source = node.op == Op::shift ? node.args[0] : id;
      const Offset offset = node.op == Op::shift ? node.offset : Offset{};
      if (from.uniform(id)) {
        moved_[id] = uniform(id);
      } else if (stage_of_[id] >= 0) {
        moved_[id] = tap(stage_of_[id], {});
      } else if (stage_of_[source] >= 0) {
        moved_[id] = tap(stage_of_[source], offset);
      } else if (from[source].op == Op::load) {
        moved_[id] = read(from[source], offset, margin);
      } else {
        moved_[id] = node.op == Op::index ? position(node) : graph_.copy(node, moved_);
      }
    }
    return moved_[root];
  }

  Id uniform(Id id) {
    const ir::Node node = pass_.hoisted[id];
    if (node.op == Op::constant) return graph_.add(node);
    const auto [slot, is_new] = uniform_slot_.try_emplace(id, count(pass_.uniforms));
    if (is_new) pass_.uniforms.push_back(id);
    return graph_.add({.op = Op::uniform, .type = node.type, .slot = slot->second});
  }

  /// On a periodic axis only edge code pays for the division.
  Id position(const ir::Node& index) {
    const int axis = index.slot;
    const Id plain = graph_.add(index);
    if (!pass_.periodic[axis]) return plain;
    const auto op = [&](Op kind, Id a, Id b) { return graph_.add(kind, Type::int64, a, b); };
    const Id n = uniform(pass_.hoisted.add({.op = Op::extent, .type = Type::int64, .slot = axis}));
    const Id wrapped = op(Op::rem, op(Op::add, op(Op::rem, plain, n), n), n);
    return select(either(edge(axis, 0, -index.offset[axis]), edge(axis, 1, index.offset[axis])), wrapped, plain);
  }

  Id read(const ir::Node& load, Offset offset, const Sides& margin) {
    const int field = load.slot;
    if (direct_) {
      const int factor = trace_.fields[field].scale == Scale::fine ? 2 : 1;
      for (int axis = 0; axis < 3; ++axis) offset[axis] = factor * offset[axis] + load.offset[axis];
      return tap(entry(field, offset), {});
    }
    if (trace_.fields[field].updated) return extend(field, X, offset, margin);
    Sides outside{};
    include(outside, margin, offset);
    include(pass_.margin, outside);
    if (outside != Sides{}) pass_.channels[channel(field, {})].input.extended = true;
    return tap(current(field), offset);
  }

  /// A field at an offset, under the rules of this axis and those before it.
  Id extend(int field, int axis, const Offset& offset, const Sides& margin) {
    if (axis < 0) return tap(current(field), offset);
    const auto at = [&](int cells) {
      Offset moved = offset;
      moved[axis] = cells;
      return extend(field, axis - 1, moved, margin);
    };
    Id value = at(offset[axis]);
    for (int side = 0; side < 2 && !pass_.periodic[axis]; ++side) {
      const int outward = side == 0 ? -1 : 1;
      const int cells = outward * offset[axis];  // toward this side
      const int deepest = margin[axis][side] + cells;
      if (deepest <= 0) continue;
      const Rule& rule = trace_.fields[field].boundary.rule(axis, side);
      const auto beyond = [&](int depth) { return edge(axis, side, cells - depth + 1); };
      if (rule.kind == Rule::Kind::constant) {
        const Type type = trace_.fields[field].type;
        value = select(beyond(1), graph_.constant(ir::to_bits(rule.value, type), type), value);
      } else if (rule.kind == Rule::Kind::mirror) {
        for (int depth = 1; depth <= deepest; ++depth)
          value = select(beyond(depth), at(outward * (cells - 2 * depth)), value);
      } else {
        // Nested from the inside out, so that each offset's chain is part of the next one's.
        Id inner = at(outward * (cells - deepest));
        for (int depth = deepest; depth > 1; --depth)
          inner = select(beyond(depth), inner, at(outward * (cells - depth + 1)));
        value = select(beyond(1), inner, value);
      }
    }
    return value;
  }

  Id keep_fixed(int field, Id value) {
    Id kept = none;
    for (const int end : {4, 5, 2, 3, 0, 1}) {  // X first: its test is the same for every row
      const int width = trace_.fields[field].boundary.rule(end / 2, end % 2).width;
      if (width > 0) kept = either(kept, edge(end / 2, end % 2, width));
    }
    return kept == none ? value : select(kept, tap(current(field), {}), value);
  }

  int channel(int field, const Offset& offset) {
    const auto [found, is_new] = channel_of_.try_emplace({field, offset}, count(pass_.channels));
    if (is_new) {
      const ir::FieldInfo& info = trace_.fields[field];
      const bool wraps = pass_.periodic != std::array<bool, 3>{};
      pass_.channels.push_back(
          {.type = info.type, .input = {field, info.scale, offset, info.boundary, direct_ || wraps}});
    }
    return found->second;
  }

  int entry(int field, const Offset& offset) {
    const int c = channel(field, offset);
    if (pass_.channels[c].entry < 0) {
      pass_.channels[c].entry = add_stage(graph_.add({.op = Op::load, .type = pass_.channels[c].type, .slot = c}));
    }
    return pass_.channels[c].entry;
  }

  int current(int field) { return state_[field] >= 0 ? state_[field] : entry(field, {}); }

  int add_stage(Id value) {
    pass_.stages.push_back({graph_[value].type, value});
    return count(pass_.stages) - 1;
  }
  Id tap(int stage, const Offset& offset) {
    return graph_.add({.op = Op::tap, .type = pass_.stages[stage].type, .slot = stage, .offset = offset});
  }
  Id edge(int axis, int side, int cells) {
    pass_.rim[axis][side] = std::max(pass_.rim[axis][side], cells);
    return graph_.add({.op = Op::edge, .type = Type::boolean, .slot = 2 * axis + side, .offset = {cells}});
  }
  Id either(Id a, Id b) { return a == none ? b : graph_.add(Op::bit_or, Type::boolean, a, b); }
  Id select(Id condition, Id yes, Id no) { return graph_.add(Op::select, graph_[no].type, condition, yes, no); }

  const ir::Trace& trace_;
  bool direct_;
  Pass pass_;
  ir::Graph& graph_ = pass_.graph;
  std::vector<int> state_;  ///< For each field, the stage that last updated it.
  std::map<std::pair<int, Offset>, int> channel_of_;
  std::map<Id, int> uniform_slot_;
  // For each node of the current phase.
  std::vector<Sides> margin_;
  /// The stages of a wide kernel all read as far outside the grid, so that they can share their work.
  std::optional<Sides> common_margin_;
  std::vector<int> stage_of_;
  std::vector<Id> moved_;
};

}  // namespace

std::vector<std::shared_ptr<const Pass>> lower_step(const ir::Trace& written, const Variant& variant) {
  if (written.routine) return {lower_map(written, variant)};
  ir::Trace trace = ir::on_internal_axes(ir::simplify(written, variant.fast_math), variant.rank);
  for (ir::Phase& phase : trace.phases) {
    if (!variant.reductions) phase.reductions.clear();
  }
  std::erase_if(trace.phases, [](const ir::Phase& phase) { return ir::roots(phase).empty(); });
  if (variant.direct) trace = ir::inline_shifts(trace);

  std::vector<std::shared_ptr<const Pass>> passes;
  std::optional<PassBuilder> builder;
  int reductions = 0;
  for (const ir::Phase& phase : trace.phases) {
    if (!builder) builder.emplace(trace, variant);
    builder->add_phase(phase, reductions);
    reductions += count(phase.reductions);
    const bool last = &phase == &trace.phases.back();
    if (!last && !variant.direct) continue;
    passes.push_back(builder->finish(last && variant.points));
    builder.reset();
  }
  return passes;
}

}  // namespace inspan::lower
