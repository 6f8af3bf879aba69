// From a map's terms to its Routine.
#include <fmt/format.h>

#include <deque>
#include <map>
#include <ranges>

#include "base/geometry.hpp"
#include "inspan/error.hpp"
#include "inspan/map.hpp"
#include "ir/accumulator.hpp"
#include "ir/trace.hpp"

namespace inspan {
namespace {

using ir::Id;
using ir::Op;

/// The words that a value adds to a cell of a keyed table, and their places in it. As Accumulator::add has them.
std::pair<Values, Values> words_of(Reduction::Kind how, const Expr& value) {
  using ir::Accumulator;
  if (how == Reduction::Kind::sum && !is_float(value.type())) return {{value}, {0}};
  const Expr bits = ir::raw_bit_cast(cast<double>(value), Type::int64), size = bits & INT64_MAX;
  const Expr exponent = size >> 52, is_nan = size > std::int64_t{0x7ff} << 52;
  if (how != Reduction::Kind::sum) {
    const Expr key = bits ^ (bits >> 63 | INT64_MIN);
    return {{select(is_nan, -1, how == Reduction::Kind::min ? ~key : key)}, {0}};
  }
  const ir::KeyedCell cell(how, value.type());
  const Expr position = max(exponent - 1, 0), shift = position % Accumulator::limb_bits, finite = exponent < 0x7ff;
  const Expr fraction = size - (position << 52), limb = max(position / Accumulator::limb_bits - cell.first_limb, 0);
  Values words, places;
  for (int i = 0; i < 3; ++i) {
    const Expr part = (i == 0 ? fraction << shift : fraction >> (i * Accumulator::limb_bits - shift)) &
                      ((1 << Accumulator::limb_bits) - 1);
    words.push_back(select(finite, select(bits < 0, -part, part), i == 0 ? 1 : 0));
    places.push_back(select(finite, limb + i, cell.words - select(is_nan, 3, select(bits < 0, 1, 2))));
  }
  return {words, places};
}

class RoutineBuilder {
 public:
  explicit RoutineBuilder(ir::Trace& trace) : trace_(trace) {
    for (const ir::FieldInfo& field : trace.fields) {
      if (field.scale > Scale::same && field.scale <= Scale::indexed)
        throw InputError("a map takes no Fine, Coarse or Indexed field; read a Whole array at any index");
      routine_.ranks.push_back(field.scale == Scale::whole ? 0 : field.scale == Scale::row ? 2 : 1);
    }
  }

  void add(const Expr& value) {
    ir::Sink sink = sink_of(ir::Sink::Kind::cell, {value});
    if (sink.loop >= 0) sink.kind = ir::Sink::Kind::row;
    store(sink);
  }
  void add(const SideBySide& cells) {
    if (cells.values.empty()) throw InputError("a map returns no values side by side");
    store(sink_of(ir::Sink::Kind::row, cells.values));
  }
  void add(const Scan& scan) {
    ir::Sink sink = sink_of(ir::Sink::Kind::scan, {scan.reduction.value});
    if (sink.loop >= 0 || routine_.scan() != nullptr)
      throw InputError("a map may return one scan, of a value that is no row");
    sink.how = scan.reduction.kind;
    store(sink);
  }
  void add(const Reduction& reduction) {
    const Expr& value = reduction.value;
    ir::Sink sink =
        sink_of(ir::Sink::Kind::reduction, {cast(value, is_float(value.type()) ? value.type() : Type::float64)});
    sink.how = reduction.kind, sink.slot = reductions_++;
    routine_.sinks.push_back(sink);
  }

  void add(const Keyed& keyed) {
    if (is_float(keyed.key.type()) || is_float(keyed.bins.type()))
      throw InputError("reduce_by_key: the key and the number of bins must be integers; use cast()");
    const auto [how, value] = keyed.reduction;
    const auto [words, within] = words_of(how, value);
    const Expr bins = cast<std::int64_t>(keyed.bins), key = keyed.key + 0;
    ir::Sink sink =
        sink_of(ir::Sink::Kind::keyed, {words | std::views::transform(cast<std::int64_t>) | std::ranges::to<Values>()});
    sink.how = how, sink.type = value.type();
    const auto [column, width] = sink.loop >= 0 ? columns_.at(sink.loop) : std::pair<Expr, Expr>(0, 1);
    const int cell_words = ir::KeyedCell(how, sink.type).words;
    const Expr cell =
        table_words_ +
        (max(ir::checked(cast<std::int64_t>(key) + 1, bins + 1, ir::Routine::key_slot) - 1, 0) * width + column) *
            cell_words;
    for (const Expr& place : within) sink.places.push_back(import(cell + place));
    sink.wanted = import(key != -1);
    sink.bins = on_host("a number of bins", bins);
    if (routine_.facts[sink.wanted].loops != 0)
      throw InputError("reduce_by_key: the key may not depend on a column or a loop's turn");
    table_words_ += max(bins, 1) * width * cell_words;
    routine_.sinks.push_back(sink);
  }

  std::shared_ptr<const ir::Routine> finish() {
    routine_.finish();
    return std::make_shared<const ir::Routine>(std::move(routine_));
  }

 private:
  ir::Sink sink_of(ir::Sink::Kind kind, const Values& values) {
    Expr any = values[0];
    for (const Expr& value : values) any = select(true, any, value);
    ir::Sink sink{kind};
    std::uint64_t loops = 0;
    for (const Expr& value : values) {
      sink.values.push_back(import(cast(value, any.type() == Type::boolean ? Type::int32 : any.type())));
      loops |= routine_.facts[sink.values.back()].loops;
    }
    if (std::popcount(loops) > 1) throw InputError("a result may depend on one column() only");
    sink.loop = loops != 0 ? std::countr_zero(loops) : -1;
    return sink;
  }

  /// Each stored result is a further argument.
  void store(ir::Sink sink) {
    const bool is_row = sink.kind == ir::Sink::Kind::row;
    sink.slot = count(trace_.fields);
    trace_.fields.push_back(
        {routine_.graph[sink.values[0]].type, Boundary::clamp, is_row ? Scale::row : Scale::same, true});
    trace_.argument_is_field.push_back(true);
    routine_.ranks.push_back(is_row ? 2 : 1);
    routine_.sinks.push_back(std::move(sink));
  }

  Id add_node(const ir::Node& node) {
    const Id id = routine_.graph.add(node);
    routine_.learn_facts();
    return id;
  }

  Id on_host(std::string_view what, const Expr& value) {
    const Id id = import(value);
    if (!routine_.facts[id].on_host) throw InputError(fmt::format("{} may depend on params and sizes only", what));
    return id;
  }

  Id import(const Expr& root) {
    return ir::import(alive_.emplace_back(root), ids_,
                      [this](const auto& term, ir::Node node) { return translate(term, node); });
  }

  Id translate(const std::shared_ptr<const ir::Term>& term, ir::Node node) {
    ir::check_owner(trace_, term);
    const bool names_axis = node.op == Op::index || node.op == Op::extent;
    if (node.op == Op::shift || node.op == Op::step || (names_axis && node.slot > 0))
      throw InputError(
          "a map has one axis, and no shifts or steps; read a Whole array at index(0) + 1, or use a stencil");
    if (node.op == Op::checked) return check(node);
    if (node.op == Op::gather) {
      int& rank = routine_.ranks[node.slot];
      if (std::cmp_equal(std::exchange(rank, static_cast<int>(node.bits)), 3 - node.bits))
        throw InputError(
            fmt::format("the map reads array {} with one index in one place, and two in another", node.slot));
    }
    if (node.op < Op::counter || node.op > Op::outcome) return add_node(node);
    if (term->loop && !closed_.contains(node.bits)) import_loop(*term->loop, node.bits);
    if (node.op == Op::counter && term->args[0] && !open_.contains(node.bits)) {
      const Expr width(term->args[0]);
      const Id end = on_host("a count of columns", width);
      columns_.try_emplace(open({ir::CountedLoop::Kind::columns, import(cast<std::int64_t>(0)), end}, node.bits),
                           Expr(term), width);
    }
    const auto& known = node.op == Op::outcome ? closed_ : open_;
    if (!known.contains(node.bits)) throw InputError("the map uses a loop's turn or carried value outside that loop");
    node.slot = known.at(std::exchange(node.bits, 0));
    return add_node(node);
  }

  int open(const ir::CountedLoop& loop, ir::Bits serial) {
    const int number = open_[serial] = count(routine_.loops);
    if (number == ir::Routine::most_loops) throw InputError(fmt::format("a map may have {} loops; split it", number));
    routine_.loops.push_back(loop);
    routine_.loops[number].counter = add_node({.op = Op::counter, .type = Type::int64, .slot = number});
    return number;
  }

  void import_loop(const ir::LoopTerm& term, ir::Bits serial) {
    const auto import_all = [&](const Values& values) {
      return values | std::views::transform([&](const Expr& value) { return import(value); }) |
             std::ranges::to<std::vector>();
    };
    const int number = open(
        {.kind = term.kind, .begin = import(term.begin), .end = import(term.end), .initial = import_all(term.initial)},
        serial);
    const auto leaves = [&](Op op) {
      std::vector<Id> ids;
      for (const Expr& value : term.initial)
        ids.push_back(add_node({.op = op, .type = value.type(), .slot = number, .offset = {count(ids)}}));
      return ids;
    };
    routine_.loops[number].carried = leaves(Op::carried);
    const std::vector<Id> next = import_all(term.next);
    routine_.loops[number].next = next;
    routine_.loops[number].outcomes = leaves(Op::outcome);
    closed_.insert(open_.extract(serial));
  }

  /// Leaves the check to the host where that can know the index's range.
  Id check(const ir::Node& node) {
    const Id index = node.args[0];
    const ir::Node own = routine_.graph[index];
    const auto constant = [&](ir::Bits bits) { return routine_.graph.constant(bits, Type::int64); };
    ir::Requirement range{index, index, node.slot / 2, node.slot % 2};
    if (own.op == Op::counter) range.first = routine_.loops[own.slot].begin, range.end = routine_.loops[own.slot].end;
    if (own.op == Op::index) range.first = constant(0), range.end = add_node({.op = Op::extent, .type = Type::int64});
    if (routine_.facts[index].on_host) range.end = add_node({Op::add, Type::int64, {index, constant(1), ir::none}});
    if (node.slot == ir::Routine::key_slot || !routine_.facts[range.first].on_host ||
        !routine_.facts[range.end].on_host)
      return add_node(node);
    routine_.requirements.push_back(range);
    return index;
  }

  ir::Trace& trace_;
  ir::Routine routine_;
  ir::Imported ids_;
  std::deque<Expr> alive_;  ///< `ids_` is keyed by address.
  std::map<ir::Bits, int> open_, closed_;
  std::map<int, std::pair<Expr, Expr>> columns_;  ///< Each such loop's counter and count.
  Expr table_words_ = 0;
  int reductions_ = 0;
};

}  // namespace

Kernel finish_map(Tracer& tracer, const std::vector<MapResult>& results) {
  const auto trace = std::exchange(tracer.trace_, std::make_shared<ir::Trace>());
  if (std::ranges::all_of(trace->fields, [](const ir::FieldInfo& field) { return field.scale == Scale::whole; }))
    throw InputError("a map needs a Field, a Row or a Sparse argument, which gives it its items");
  if (results.empty()) throw InputError("the map returns nothing");
  RoutineBuilder builder(*trace);
  for (const MapResult& result : results) std::visit([&](const auto& one) { builder.add(one); }, result);
  trace->routine = builder.finish();
  trace->arguments.clear();
  return Kernel(trace);
}

}  // namespace inspan
