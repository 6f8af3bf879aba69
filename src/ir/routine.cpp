#include "ir/routine.hpp"

#include <fmt/format.h>

#include <bit>
#include <ranges>

#include "base/geometry.hpp"
#include "ir/accumulator.hpp"
#include "ir/simplify.hpp"

namespace inspan::ir {

std::vector<Id> Sink::roots() const {
  std::vector<Id> all = values;
  all.append_range(places);
  if (wanted != none) all.push_back(wanted);
  return all;
}

KeyedCell::KeyedCell(Reduction::Kind how, Type type) {
  if (how != Reduction::Kind::sum || !is_float(type)) return;
  // The positions, in a float64, of the least and the greatest value of the type.
  const auto [least, most] = type == Type::float32 ? std::pair(873, 1149) : std::pair(0, 2045);
  first_limb = least / Accumulator::limb_bits;
  words = most / Accumulator::limb_bits + 3 - first_limb + 3;
}

Bits ScanTree::identity(Reduction::Kind how, Type type) {
  if (how == Reduction::Kind::sum) return to_bits(-0.0, type);
  const bool least = how == Reduction::Kind::min;
  if (is_float(type)) return to_bits((least ? 1 : -1) * std::numeric_limits<double>::infinity(), type);
  return (Bits{1} << (8 * size_of(type) - 1)) - (least ? 1 : 0);
}

std::vector<Id> Routine::operands(Id id) const {
  if (graph[id].op != Op::outcome) return {std::from_range, graph[id].operands()};
  const CountedLoop& loop = loops[graph[id].slot];
  std::vector<Id> all{loop.begin, loop.end};
  all.append_range(loop.initial);
  all.append_range(loop.next);
  return all;
}

void Routine::learn_facts() {
  for (Id id = count(facts); id < graph.size(); ++id) {
    const Node& node = graph[id];
    Facts own{.varies = node.op == Op::index || node.op == Op::load, .on_host = graph.uniform(id)};
    for (const Id operand : operands(id)) {
      own.loops |= facts[operand].loops, own.carries |= facts[operand].carries;
      own.varies = own.varies || facts[operand].varies;
      own.on_host = own.on_host && facts[operand].on_host;
    }
    if (node.op == Op::gather || node.op == Op::checked) own.on_host = false;
    if (node.op >= Op::counter && node.op <= Op::outcome) {
      const CountedLoop& loop = loops[node.slot];
      const std::uint64_t bit = std::uint64_t{1} << node.slot;
      own.varies = node.op != Op::counter || facts[loop.begin].varies || facts[loop.end].varies;
      own.loops = node.op == Op::outcome ? own.loops & ~bit : bit;
      own.carries = node.op == Op::carried ? bit : own.carries & ~bit;
    }
    facts.push_back(own);
  }
}

/// A loop is numbered after those around it, but for one of columns, which is around all others.
int Routine::innermost(std::uint64_t bits) const {
  int found = -1;
  for (; bits != 0; bits &= bits - 1) {
    if (const int loop = std::countr_zero(bits); found < 0 || loops[loop].kind != CountedLoop::Kind::columns)
      found = loop;
  }
  return found;
}

bool Routine::is_inside(Id id, int loop) const {
  int around = home(id);
  while (around >= 0 && around != loop) around = loops[around].parent;
  return around >= 0;
}

std::vector<Id*> Routine::roots() {
  std::vector<Id*> all;
  const auto add = [&](auto&... lists) {
    (all.append_range(lists | std::views::transform([](Id& id) { return &id; })), ...);
  };
  for (CountedLoop& loop : loops) {
    all.append_range(std::array{&loop.begin, &loop.end, &loop.counter});
    add(loop.initial, loop.carried, loop.next, loop.outcomes);
  }
  for (Sink& sink : sinks) {
    add(sink.values, sink.places);
    if (sink.kind == Sink::Kind::keyed) all.append_range(std::array{&sink.wanted, &sink.bins});
  }
  for (Requirement& requirement : requirements) all.append_range(std::array{&requirement.first, &requirement.end});
  return all;
}

void Routine::finish() {
  graph = simplify(graph, roots());
  facts.clear();
  learn_facts();
  for (CountedLoop& loop : loops) loop.parent = loop.outcomes.empty() ? -1 : home(loop.outcomes[0]);
  for (int l = 0; l < count(loops); ++l) {
    std::vector<Id>& used = loops[l].captures = loops[l].next;
    for (const Sink& sink : sinks) used.append_range(sink.loop == l ? sink.roots() : std::vector<Id>());
    for (Id id = 0; id < graph.size(); ++id) used.append_range(is_inside(id, l) ? operands(id) : std::vector<Id>());
    std::erase_if(used, [&](Id id) { return is_inside(id, l); });
    std::ranges::sort(used);
    used.erase(std::ranges::unique(used).begin(), used.end());
  }
  for (int l = 0; l < count(loops); ++l) {
    if (const int inner = tiled_loop(l); inner >= 0) loops[inner].is_tiled = true;
  }
  // What a CPU does lane by lane costs it about as much as a vector.
  constexpr double lanes = 4;
  for (Id id = 0; id < graph.size(); ++id) {
    const int loop = home(id);
    const bool ragged =
        loop >= 0 && loops[loop].kind == CountedLoop::Kind::ordered && facts[loops[loop].counter].varies;
    (loop < 0 ? operations : loops[loop].operations) +=
        facts[id].varies ? info(graph[id].op).cost * (ragged ? lanes : 1) : 0;
  }
}

int Routine::dealt_loop() const {
  const auto is_alike = [&](const Sink& sink) { return sink.loop == sinks[0].loop && sink.kind != Sink::Kind::keyed; };
  return std::ranges::all_of(sinks, is_alike) ? sinks[0].loop : -1;
}

int Routine::tiled_loop(int loop) const {
  if (facts[loops[loop].counter].varies) return -1;
  for (int l = 0; l < count(loops); ++l) {
    const CountedLoop& inner = loops[l];
    if (inner.parent == loop && !facts[inner.counter].varies && !is_inside(inner.begin, loop) &&
        !is_inside(inner.end, loop) && (facts[inner.outcomes[0]].carries >> loop & 1) == 0 &&
        !std::ranges::contains(loops, l, &CountedLoop::parent) &&
        std::ranges::none_of(inner.captures, [&](Id id) { return is_inside(id, loop) && facts[id].varies; }) &&
        std::ranges::none_of(inner.initial, [&](Id id) { return is_inside(id, loop) && facts[id].varies; }))
      return l;
  }
  return -1;
}

const Sink* Routine::scan() const {
  const auto found = std::ranges::find(sinks, Sink::Kind::scan, &Sink::kind);
  return found != sinks.end() ? &*found : nullptr;
}

bool Routine::reads(int field) const {
  return std::ranges::any_of(std::views::iota(0, graph.size()), [&](Id id) {
    return (graph[id].op == Op::load || graph[id].op == Op::gather) && graph[id].slot == field;
  });
}

std::string Routine::to_string() const {
  std::string text = graph.to_string({std::from_range, std::views::iota(0, graph.size())});
  for (const auto [l, loop] : std::views::enumerate(loops)) {
    text += fmt::format("loop {} from %{} to %{}", l, loop.begin, loop.end);
    for (const auto [first, next] : std::views::zip(loop.initial, loop.next))
      text += fmt::format(", %{} then %{}", first, next);
    text += '\n';
  }
  for (const Sink& sink : sinks) {
    text += fmt::format(
        "{} {} {} <- %{}\n", std::array{"cell", "row", "scan", "reduction", "keyed"}.at(std::to_underlying(sink.kind)),
        sink.slot, std::array{"+", "min", "max"}.at(std::to_underlying(sink.how)), fmt::join(sink.roots(), " %"));
  }
  return text;
}

}  // namespace inspan::ir
