#include "emit/map/printer.hpp"

#include <ranges>
#include <set>

namespace inspan::emit {

using ir::Op;
using LoopKind = ir::CountedLoop::Kind;
using SinkKind = ir::Sink::Kind;
using lower::MapUniforms;

MapPrinter::Key MapPrinter::key_of(Id id) const {
  const ir::Routine::Facts& facts = routine_.facts[id];
  const bool copied = copy_.outer >= 0 && ((facts.loops >> copy_.outer | facts.carries >> copy_.inner) & 1) != 0;
  return {id, copied ? copy_.number + 1 : 0};
}

const MapPrinter::Names* MapPrinter::find(Id id) const {
  for (const Frame& frame : frames_ | std::views::drop(varies(id) ? lane_frame_ : 0) | std::views::reverse) {
    if (const auto found = frame.names.find(key_of(id)); found != frame.names.end()) return &found->second;
  }
  return nullptr;
}

void MapPrinter::within_frame(const Action& print) {
  frames_.emplace_back();
  print();
  frames_.pop_back();
}

void MapPrinter::in_copy(int outer, int inner, int copy, const Action& print) {
  copy_ = {outer, inner, copy};
  print();
  copy_ = {};
}

/// It needs no vector of int64, which would halve the lanes.
bool MapPrinter::is_narrow_item(Id id) const {
  return graph_[id].op == Op::convert && graph_[id].type == Type::int32 && routine_.is_item(graph_[id].args[0]) &&
         !in_lanes();
}

const MapPrinter::Names& MapPrinter::compute(Id root) {
  const auto is_leaf = [&](Id id) { return graph_[id].op == Op::gather || is_narrow_item(id) || find(id) != nullptr; };
  for (const Id id : find(root) != nullptr ? std::vector<Id>() : graph_.evaluation_order({root}, is_leaf)) {
    if (find(id) == nullptr) bind(id, print(id));
  }
  return *find(root);
}

MapPrinter::Names MapPrinter::several(Type type, const std::function<std::string(int)>& expression) {
  if (in_lanes()) return {text_.let(type, expression(0), vectors_)};
  widest_ = std::max(widest_, size_of(type));
  Names names;
  while (count(names) < patch_) names.push_back(text_.let(type, expression(count(names))));
  return names;
}

MapPrinter::Names MapPrinter::spread(Id id) {
  const Names& names = compute(id);
  if (varies(id) || in_lanes()) return names;
  const Type type = graph_[id].type;
  widest_ = std::max(widest_, size_of(type));
  std::string& name = frames_.back().spread[key_of(id)];
  if (name.empty())
    name = text_.let(type, fmt::format("all_{}({}{})", type_name(type), type == Type::boolean ? "-" : "", names[0]));
  return Names(patch_, name);
}

std::string MapPrinter::address(int field, const std::string& row, const std::string& column) const {
  const lower::Channel& channel = pass_.channels[field];
  const int slot = ArraySlots(pass_).slot(channel, channel.stored), size = size_of(channel.type);
  if (routine_.ranks[field] == 1) return fmt::format("origin({}) + ({}) * {}", slot, row, size);
  return fmt::format("origin({}) + ({}) * {}.stride[0] + ({}) * {}", slot, row, array_name(slot), column, size);
}

std::string MapPrinter::read_shared(Id gather) {
  const ir::Node& node = graph_[gather];
  const std::string row = scalar(node.args[0]);
  return fmt::format("read_cell({}, {})", type_name(node.type, vectors_),
                     address(node.slot, row, scalar(node.args[1])));
}

MapPrinter::Names MapPrinter::print(Id id) {
  const ir::Node& node = graph_[id];
  const bool alone = !varies(id) || in_lanes();
  const auto one = [&](const std::string& expression) { return Names{text_.let(node.type, expression, vectors_)}; };
  if (is_narrow_item(id)) return items(Type::int32);
  switch (node.op) {
    case Op::constant: return {literal(node.type, node.bits, vectors_)};
    case Op::extent: return {"a.launch.extent[2]"};
    case Op::length: return {setting(MapUniforms::length(node.slot))};
    case Op::param:
      return {fmt::format("a.values[0][{}].as_{}", MapUniforms::param(count(pass_.scales), node.slot),
                          type_name(node.type))};
    case Op::index: return alone ? one("own_item") : items(Type::int64);
    case Op::load:
      return alone ? one(fmt::format("*(GLOBAL const {}*)({})", type_name(node.type, vectors_),
                                     address(node.slot, "own_item")))
                   : load(id);
    case Op::gather: return alone ? one(read_shared(id)) : load(id);
    case Op::outcome: return print_loop(node.slot), *find(id);
    default: break;
  }
  std::array<Names, 3> operands;
  for (int i = 0; i < ir::info(node.op).arity; ++i)
    operands.at(i) = alone ? compute(node.args[i]) : spread(node.args[i]);
  const auto expression = [&](int u) {
    const auto operand = [&](int i) { return operands.at(i).empty() ? std::string_view() : operands.at(i)[u]; };
    if (node.op == Op::checked) {
      const std::string fault = fmt::format(fmt::runtime(alone ? "{0}" : "is_valid({1}) ? {0} : 0"), node.slot + 1, u);
      return fmt::format("checked({}, {}, {})", operand(0), operand(1), fault);
    }
    const std::string_view spelling = node.op == Op::div && !vectors_ ? gpu_division(graph_, node) : "";
    return spell(graph_, node, {operand(0), operand(1), operand(2)}, spelling, vectors_ && alone);
  };
  return alone ? one(expression(0)) : several(node.type, expression);
}

/// Indices that vary are left to those who use them, which may need no vector.
void MapPrinter::prepare(const std::vector<Id>& ids) {
  for (const Id id : ids) {
    const bool is_index =
        varies(id) && graph_[id].type == Type::int64 && graph_[id].op != Op::outcome && vectors_ && !in_lanes();
    is_index ? prepare(routine_.operands(id)) : void(compute(id));
  }
}

std::vector<MapPrinter::Names> MapPrinter::declare(const ir::CountedLoop& loop) {
  std::vector<Names> variables;
  for (const Id id : loop.initial) {
    Names& names = variables.emplace_back(spread(id));
    for (std::string& name : names) {
      const std::string first = std::exchange(name, fresh("c"));
      text_("{} {} = {};", type_name(graph_[id].type, vectors_ && in_lanes()), name, first);
    }
  }
  return variables;
}

void MapPrinter::advance(const ir::CountedLoop& loop, const std::vector<Names>& variables) {
  for (const auto& [id, names] : std::views::zip(loop.carried, variables))
    bind(id, several(graph_[id].type, [&](int u) { return names[u]; }));
  for (const auto& [id, names] : std::views::zip(loop.next, variables)) {
    const Names values = spread(id);
    for (const auto& [name, value] : std::views::zip(names, values)) text_("{} = {};", name, value);
  }
}

std::string MapPrinter::any(const Names& masks) const {
  return in_lanes() ? masks[0] : fmt::format("any_lane({})", fmt::join(masks, " | "));
}

void MapPrinter::print_loop(int number) {
  const ir::CountedLoop& loop = routine_.loops[number];
  if (loop.kind == LoopKind::ordered && varies(loop.counter) && !in_lanes()) {
    Names arrays;
    for (const Id id : loop.outcomes) arrays.push_back(lane_array(graph_[id].type, {"0"}));
    each_lane(routine_.operands(loop.outcomes[0]), number, [&] {
      for (const auto& [id, array] : std::views::zip(loop.outcomes, arrays))
        text_("lane_of({}, {}) = {};", type_name(graph_[id].type), array, scalar(id));
    });
    for (const auto& [id, array] : std::views::zip(loop.outcomes, arrays)) bind(id, from_array(array));
    return;
  }
  prepare(loop.captures);
  const std::vector<Names> variables = declare(loop);
  const auto turn = [&] { advance(loop, variables); };
  if (loop.kind == LoopKind::guarded) {
    text_("if ({}) {{", any(spread(loop.end)));
    within_frame(turn);
    text_.line("}");
  } else {
    const std::string begin = scalar(loop.begin);
    print_all_turns(number, begin, std::string(scalar(loop.end)), turn);
  }
  for (const auto& [id, names] : std::views::zip(loop.outcomes, variables)) bind(id, names);
}

void MapPrinter::print_all_turns(int loop, const std::string& begin, const std::string& end, const Action& turn) {
  const int inner = in_lanes() || tile_ == 1 || copy_.outer >= 0 ? -1 : routine_.tiled_loop(loop);
  inner >= 0 ? print_tiles(loop, inner, begin, end, turn) : print_turns(loop, begin, end, turn);
}

void MapPrinter::print_turns(int loop, const std::string& begin, const std::string& end, const Action& turn) {
  const std::string counter = fresh("k");
  const int known = pass_.map.turns[loop];
  if (known >= 0) text_("unroll({})", known <= 8 || !vectors_ ? std::max(known, 1) : 1);
  text_("for (wide {0} = {1}; {0} < {2}; ++{0}) {{", counter, begin, known >= 0 ? std::to_string(known) : end);
  within_frame([&] { bind(routine_.loops[loop].counter, {counter}), turn(); });
  text_.line("}");
}

/// The inner loop runs once for several turns, which share what it loads for the items. The last tile may repeat a
/// turn.
void MapPrinter::print_tiles(int loop, int inner, const std::string& begin, const std::string& end,
                             const Action& turn) {
  const ir::CountedLoop &outside = routine_.loops[loop], &inside = routine_.loops[inner];
  const std::string first = fresh("j"), place = fresh("r");
  const auto each_copy = [&](const std::function<void(int)>& print) {
    for (int copy = 0; copy < tile_; ++copy) in_copy(loop, inner, copy, [&] { print(copy); });
  };
  text_("for (wide {0} = {1}; {0} < {2}; {0} += {3}) {{", first, begin, end, tile_);
  std::vector<std::vector<Names>> variables;
  within_frame([&] {
    each_copy([&](int copy) {
      bind(outside.counter,
           {text_.let(Type::int64, fmt::format("{0} + {1} < {2} ? {0} + {1} : {0}", first, copy, end), vectors_)});
      prepare(inside.captures);
      variables.push_back(declare(inside));
    });
    const std::string from = scalar(inside.begin);
    print_turns(inner, from, std::string(scalar(inside.end)),
                [&] { each_copy([&](int copy) { advance(inside, variables[copy]); }); });
  });
  Names arrays;
  for (const auto [k, id] : std::views::enumerate(inside.outcomes)) {
    Names all;
    for (const auto& copy : variables) all.append_range(copy[k]);
    text_("const {} {}[{}] = {{{}}};", type_name(graph_[id].type), arrays.emplace_back(fresh("tile")), all.size(),
          fmt::join(all, ", "));
  }
  const bool is_short = std::ranges::count_if(std::views::iota(0, graph_.size()),
                                              [&](Id id) { return routine_.is_inside(id, loop); }) < 32;
  text_("unroll({})", is_short || !vectors_ ? tile_ : 1);
  text_("for (int {0} = 0; {0} < {1}; ++{0}) {{", place, tile_);
  text_("if ({} + {} >= {}) break;", first, place, end);
  within_frame([&] {
    bind(outside.counter, {text_.let(Type::int64, first + " + " + place, vectors_)});
    for (const auto& [id, array] : std::views::zip(inside.outcomes, arrays))
      bind(id,
           several(graph_[id].type, [&](int u) { return fmt::format("{}[{} * {} + {}]", array, place, patch_, u); }));
    turn();
  });
  text_.line("}");
  text_.line("}");
}

std::string MapPrinter::lane_array(Type type, const Names& names) {
  widest_ = std::max(widest_, size_of(type));
  std::string array = fresh("lanes");
  text_("{} {}[{}] = {{{}}};", type_name(type), array, patch_, fmt::join(names, ", "));
  return array;
}

MapPrinter::Names MapPrinter::from_array(const std::string& array) const {
  Names names;
  while (count(names) < patch_) names.push_back(fmt::format("{}[{}]", array, names.size()));
  return names;
}

/// A lane works out its own indices and does its own loads. It takes all else that comes before it from the vectors.
void MapPrinter::each_lane(const std::vector<Id>& roots, int loop, const Action& print) {
  const auto is_own = [&](Id id) {
    const ir::Node& node = graph_[id];
    if (loop >= 0 && routine_.is_inside(id, loop)) return true;
    if (!varies(id) || (node.op >= Op::counter && node.op <= Op::outcome)) return false;
    return node.operands().empty() || node.type == Type::int64 || graph_[node.operands().back()].type == Type::int64 ||
           node.op == Op::convert;
  };
  std::map<Id, std::string> taken;
  std::set<Id> seen;
  for (std::vector<Id> pending = roots; !pending.empty();) {
    const Id id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    if (is_own(id)) {
      pending.append_range(routine_.operands(id));
    } else if (const Names& names = compute(id); varies(id)) {
      const Type type = graph_[id].type;
      taken[id] = fmt::format("lane_of({}, {}){}", type_name(type), lane_array(type, names),
                              type == Type::boolean ? " != 0" : "");
    }
  }
  text_.line("each_lane {");
  lane_frame_ = count(frames_);
  within_frame([&] {
    for (const auto& [id, lane] : taken) bind(id, {text_.let(graph_[id].type, lane, vectors_)});
    print();
  });
  lane_frame_ = 0;
  text_.line("}");
}

MapPrinter::Names MapPrinter::by_lanes(Id id) {
  const std::string array = lane_array(graph_[id].type, {"0"});
  each_lane({id}, -1, [&] { text_("lane_of({}, {}) = {};", type_name(graph_[id].type), array, scalar(id)); });
  return from_array(array);
}

void MapPrinter::print_keyed(const ir::Sink& sink) {
  const auto add = [&] {
    for (const auto& [place, value] : std::views::zip(sink.places, sink.values)) {
      const std::string at = scalar(place);
      text_("{}_word(bins + {}, {});", sink.how == Reduction::Kind::sum ? "add" : "max", at, scalar(value));
    }
  };
  text_("if ({}) {{", any(spread(sink.wanted)));
  within_frame([&] {
    each_lane(sink.roots(), sink.loop, [&] {
      text_("if (!{}) continue;", scalar(sink.wanted));
      if (sink.loop < 0) return add();
      prepare(routine_.loops[sink.loop].captures | std::views::filter([&](Id id) { return !varies(id); }) |
              std::ranges::to<std::vector>());
      print_turns(sink.loop, "0", std::string(scalar(routine_.loops[sink.loop].end)), add);
    });
  });
  text_.line("}");
}

/// A stored cell may be one that the map reads, so those go last.
void MapPrinter::print_sinks() {
  const auto print_those = [&](int loop, bool cells) {
    for (const ir::Sink& sink : routine_.sinks) {
      if (sink.kind != SinkKind::keyed && sink.loop == loop && (sink.kind == SinkKind::cell) == cells) print_sink(sink);
    }
  };
  for (const ir::Sink& sink : routine_.sinks) {
    for (const Id id : sink.loop < 0 && sink.kind != SinkKind::keyed ? sink.values : std::vector<Id>()) compute(id);
    if (sink.kind == SinkKind::keyed) print_keyed(sink);
  }
  for (int l = 0; l < count(routine_.loops); ++l) {
    if (std::ranges::none_of(routine_.sinks,
                             [&](const ir::Sink& sink) { return sink.loop == l && sink.kind != SinkKind::keyed; }))
      continue;
    prepare(routine_.loops[l].captures);
    const bool dealt = l == routine_.dealt_loop();
    print_all_turns(l, dealt ? "first_column" : "0", dealt ? "end_column" : std::string(scalar(routine_.loops[l].end)),
                    [&] { print_those(l, false); });
  }
  print_those(-1, false);
  print_those(-1, true);
}

}  // namespace inspan::emit
