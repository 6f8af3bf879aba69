// A map's arrays: their checks, the work that they make, and the arrays of its results.
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <ranges>

#include "inspan/error.hpp"
#include "runtime/job.hpp"

namespace inspan::runtime {
namespace {

using ir::Id;
using ir::Op;
using SinkKind = ir::Sink::Kind;

constexpr std::int64_t most_table_words = 1 << 27;

/// A map with its inputs, whose results may have no arrays yet.
class Sizes {
 public:
  Sizes(const ir::Trace& trace, const std::vector<Job::ParamValue>& params, const std::vector<Storage*>& fields)
      : trace_(trace), routine_(*trace.routine), params_(params), fields_(fields) {
    for (int f = 0; f < count(fields); ++f) {
      if (const int rank = routine_.ranks[f];
          rank != 0 ? count(fields[f]->shape()) != rank : fields[f]->shape().size() > 2)
        refuse(f, fmt::format("but the map takes an array with {} there",
                              std::array{"1 or 2 axes", "1 axis", "2 axes"}.at(rank)));
      const Scale scale = trace.fields[f].scale;
      if (scale == Scale::whole || scale == Scale::entries) continue;
      const std::int64_t own = fields[f]->rows() - (scale == Scale::offsets ? 1 : 0);
      if (own < 0 || own != (items = items < 0 ? own : items))
        refuse(f, fmt::format("but the map has {} items", std::max<std::int64_t>(items, 0)));
    }
  }

  [[noreturn]] void refuse(int field, std::string_view why) const {
    throw InputError(
        fmt::format("{} has the shape {}, {}", array_in(trace_, field), to_string(fields_[field]->shape()), why));
  }

  std::int64_t length(int slot) const {
    const Shape& shape = fields_[slot / 2]->shape();
    return slot % 2 < count(shape) ? shape[slot % 2] : 1;
  }

  /// For the first item and each loop's first turn. None if it depends on an array's cells.
  std::optional<ir::Bits> evaluate(Id id) {
    const ir::Node& node = routine_.graph[id];
    switch (node.op) {
      case Op::constant: return node.bits;
      case Op::param: return params_[node.slot].scalar;
      case Op::extent: return items;
      case Op::length: return length(node.slot);
      case Op::index: return items / 2;
      case Op::counter: return evaluate(routine_.loops[node.slot].begin);
      default:
        if (!ir::is_arithmetic(node.op)) return {};
    }
    if (const auto known = known_.find(id); known != known_.end()) return known->second;
    std::array<ir::Bits, 3> operands{};
    for (int i = 0; i < ir::info(node.op).arity; ++i) {
      const auto operand = evaluate(node.args[i]);
      if (!operand) return known_[id] = std::nullopt;
      operands.at(i) = *operand;
    }
    return known_[id] = ir::evaluate(ir::loop_for(routine_.graph, node), operands[0], operands[1], operands[2]);
  }
  std::int64_t number(Id id) { return static_cast<std::int64_t>(evaluate(id).value()); }

  std::int64_t columns(int loop) {
    const std::int64_t columns = loop < 0 ? 1 : number(routine_.loops[loop].end);
    if (columns < 0 || columns > INT32_MAX) throw InputError(fmt::format("a map cannot have {} columns", columns));
    return columns;
  }
  Shape shape_of(const ir::Sink& sink) {
    return sink.kind == SinkKind::row ? Shape{items, columns(sink.loop) * count(sink.values)} : Shape{items};
  }

  std::int64_t items = -1;

 private:
  const ir::Trace& trace_;
  const ir::Routine& routine_;
  const std::vector<Job::ParamValue>& params_;
  const std::vector<Storage*>& fields_;
  std::map<Id, std::optional<ir::Bits>> known_;
};

std::span<const std::int64_t> offsets_in(Storage& array) {
  return {reinterpret_cast<const std::int64_t*>(array.bring_home()), static_cast<std::size_t>(array.rows())};
}

void check_arrays(const Job& job, Sizes& sizes) {
  const ir::Routine& routine = *job.trace.routine;
  for (const auto& [first, end, field, axis] : routine.requirements) {
    if (const Range read{sizes.number(first), sizes.number(end)};
        sizes.items > 0 && !Range{0, sizes.length(2 * field + axis)}.contains(read))
      sizes.refuse(field,
                   fmt::format("but the map reads index {} on axis {}", read.lo < 0 ? read.lo : read.hi - 1, axis));
  }
  for (const ir::Sink& sink : routine.sinks) {
    if (sink.kind <= SinkKind::scan && job.fields[sink.slot]->shape() != sizes.shape_of(sink))
      sizes.refuse(sink.slot, "but the map gives " + to_string(sizes.shape_of(sink)));
  }
  for (int f = 0; f < count(job.fields); ++f) {
    Storage& array = *job.fields[f];
    const ir::FieldInfo& field = job.trace.fields[f];
    if (!array.in_memory()) array.bring_home();
    for (int other = 0; field.updated && other < f; ++other) {
      const ir::FieldInfo& earlier = job.trace.fields[other];
      if (array.overlaps(*job.fields[other]) &&
          (&array != job.fields[other] || earlier.scale != Scale::same || earlier.updated))
        throw InputError(fmt::format("{} shares its cells with {}; it may replace a Field, and nothing else",
                                     array_in(job.trace, f), array_in(job.trace, other)));
    }
    if (field.scale != Scale::offsets) continue;
    const auto is_short = [&](int part) {
      return routine.reads(part) && job.fields[part]->rows() < offsets_in(array).back();
    };
    if (!array.rises() || offsets_in(array)[0] < 0 || is_short(f + 1) || is_short(f + 2))
      throw InputError(fmt::format("{} is no sparse matrix: its indptr must rise from 0 to the number of its entries",
                                   array_in(job.trace, f)));
  }
}

/// Sizes are rounded, so that a map has few variants.
lower::MapVariant variant_of(const Job& job, Sizes& sizes) {
  constexpr double guarded_turns = 0.03;
  const ir::Routine& routine = *job.trace.routine;
  const auto items = static_cast<double>(std::max<std::int64_t>(sizes.items, 1));
  double entries = 8;
  lower::MapVariant variant{std::vector(routine.loops.size(), -1)};
  for (int f = 0; f < count(job.fields); ++f) {
    variant.bytes += static_cast<double>(job.fields[f]->bytes()) / items;
    if (job.trace.fields[f].scale == Scale::offsets) entries = static_cast<double>(job.fields[f + 1]->rows()) / items;
  }
  const std::function<double(int)> turns = [&](int l) -> double {
    if (l < 0) return 1;
    const ir::CountedLoop& loop = routine.loops[l];
    if (loop.kind == ir::CountedLoop::Kind::guarded) return guarded_turns * turns(loop.parent);
    const bool known = sizes.evaluate(loop.begin) && sizes.evaluate(loop.end);
    const double own =
        known ? static_cast<double>(Range{sizes.number(loop.begin), sizes.number(loop.end)}.size()) : entries;
    if (loop.is_tiled && routine.graph[loop.begin] == ir::Node{.type = Type::int64} &&
        routine.facts[loop.end].on_host && own <= lower::MapVariant::most_known_turns)
      variant.turns[l] = static_cast<int>(own);
    return own * turns(loop.parent);
  };
  variant.operations += routine.operations;
  for (int l = 0; l < count(routine.loops); ++l) variant.operations += turns(l) * routine.loops[l].operations;
  for (double* size : {&variant.operations, &variant.bytes}) *size = std::exp2(std::round(std::log2(*size)));
  return variant;
}

}  // namespace

std::string array_in(const ir::Trace& trace, int field) {
  int arguments = 0, results = 0;
  for (int f = 0, i = 0; f <= field; ++i) {
    if (trace.argument_is_field[i] && trace.fields[f].updated) ++results;
    if (!trace.argument_is_field[i] || trace.fields[f].scale != Scale::entries) ++arguments;
    f += trace.argument_is_field[i] ? 1 : 0;
  }
  return results > 0 ? fmt::format("the array for result {}", results - 1) : fmt::format("argument {}", arguments - 1);
}

void bind_map(Job& job) {
  const ir::Routine& routine = *job.trace.routine;
  if (std::ranges::any_of(job.params, &Job::ParamValue::table))
    throw InputError("a map has no steps, so it takes no table; pass a Whole array");
  const FloatMode mode;
  Sizes sizes(job.trace, job.params, job.fields);
  check_arrays(job, sizes);
  job.shape = {sizes.items};
  MapBinding& map = job.map = {variant_of(job, sizes), std::vector<ir::Bits>(lower::MapUniforms::settings),
                               sizes.columns(routine.dealt_loop())};
  for (int slot = 0; slot < 2 * count(job.fields); ++slot) map.uniforms.push_back(sizes.length(slot));
  for (const Job::ParamValue& param : job.params) map.uniforms.push_back(param.scalar);
  for (const ir::Sink& sink : routine.sinks) {
    if (sink.kind != SinkKind::keyed) continue;
    const std::int64_t bins = sizes.number(sink.bins), columns = sizes.columns(sink.loop),
                       words = columns * ir::KeyedCell(sink.how, sink.type).words;
    const std::int64_t most = (most_table_words - map.table_words) / std::max<std::int64_t>(words, 1);
    if (bins < 0 || std::max<std::int64_t>(bins, 1) > most)
      throw InputError(fmt::format("reduce_by_key: there are {} bins; give 0 to {}", bins, most));
    map.tables.push_back({&sink, sink.loop < 0 ? Shape{bins} : Shape{bins, columns}, map.table_words});
    map.table_words += std::max<std::int64_t>(bins, 1) * words;
  }
}

std::vector<Argument> with_results(const Kernel& map, std::vector<Argument> arguments,
                                   const std::vector<AnyArray>& into) {
  const ir::Trace& trace = *map.trace();
  if (!trace.routine) throw InputError("apply: the kernel is a stencil; run it with iterate()");
  const auto results = std::ranges::count_if(trace.fields, &ir::FieldInfo::updated);
  const auto matrices = std::ranges::count(trace.fields, Scale::offsets, &ir::FieldInfo::scale);
  if (const auto wanted = std::ssize(trace.argument_is_field) - results; std::ssize(arguments) != wanted)
    throw InputError(fmt::format(
        "the map takes {} arguments{}", wanted - 2 * matrices,
        matrices > 0 ? fmt::format(", {} of them sparse", matrices) : fmt::format(", not {}", arguments.size())));
  if (std::ssize(into) > results)
    throw InputError(
        fmt::format("the map has {} results with a cell or a row for each item, not {}", results, into.size()));
  std::vector<Job::ParamValue> params;
  std::vector<Storage*> fields;
  if (std::ssize(into) < results) bind_arguments(trace, {}, arguments, params, fields);
  Sizes sizes(trace, params, fields);
  arguments.append_range(into);
  for (const ir::Sink& sink : trace.routine->sinks) {
    if (sink.kind <= SinkKind::scan && sink.slot >= std::ssize(trace.fields) - results + std::ssize(into))
      arguments.emplace_back(AnyArray(trace.fields[sink.slot].type, sizes.shape_of(sink)));
  }
  return arguments;
}

std::vector<AnyArray> arrays_of(const Job& job, std::span<const std::int64_t> tables) {
  using ir::Accumulator;
  std::vector<AnyArray> arrays;
  for (const ir::Sink& sink : job.trace.routine->sinks) {
    if (sink.kind <= SinkKind::scan)
      arrays.push_back(std::get<AnyArray>(job.arguments[job.params.size() + sink.slot].value()));
    if (sink.kind != SinkKind::keyed) continue;
    const auto& [unused, shape, first_word] = *std::ranges::find(job.map.tables, &sink, &MapBinding::Table::sink);
    const std::int64_t* words = tables.data() + first_word;
    if (sink.how == Reduction::Kind::sum && !is_float(sink.type)) {
      std::copy_n(words, cell_count(shape),
                  static_cast<std::int64_t*>(arrays.emplace_back(Type::int64, shape).write_bytes()));
      continue;
    }
    const ir::KeyedCell cell(sink.how, sink.type);
    for (double& result : Array<double>(arrays.emplace_back(Type::float64, shape)).write()) {
      Accumulator total;
      total.words[Accumulator::key_word] = *words;
      if (cell.words > 1) {
        std::copy_n(words, cell.words - 3, &total.words[cell.first_limb]);
        std::copy_n(words + cell.words - 3, 3, &total.words[Accumulator::nan_word]);
      }
      result = total.result(sink.how);
      words += cell.words;
    }
  }
  return arrays;
}

Range Job::items_for(Range share) const {
  const ir::Sink* scan = trace.routine->scan();
  const std::int64_t items = shape[0],
                     granule = scan != nullptr ? ir::ScanTree::tile(trace.fields[scan->slot].type) : 16;
  const auto sparse = std::ranges::find(trace.fields, Scale::offsets, &ir::FieldInfo::scale);
  const auto border = [&](std::int64_t row) {
    if (row == 0 || row == items) return row;
    if (sparse != trace.fields.end()) {
      const auto offsets = offsets_in(*fields[sparse - trace.fields.begin()]);
      const auto weight = [&](std::int64_t item) { return static_cast<double>(offsets[item] + item); };
      row =
          *std::ranges::lower_bound(std::views::iota(std::int64_t{0}, items + 1),
                                    weight(items) * static_cast<double>(row) / static_cast<double>(items), {}, weight);
    }
    return std::min(round_down(row + granule / 2, granule), items);
  };
  return {border(share.lo), border(share.hi)};
}

Range Job::rows_for(int field, Range items) const {
  const std::int64_t rows = fields[field]->rows();
  switch (trace.fields[field].scale) {
    case Scale::whole: return {0, rows};
    case Scale::offsets: return items.grown(0, 1);
    case Scale::entries: {
      const auto offsets = offsets_in(*fields[field - (trace.fields[field - 1].scale == Scale::offsets ? 1 : 2)]);
      // A slab is never empty, and all together have every row.
      const std::int64_t first = items.lo == 0 ? 0 : std::min(offsets[items.lo], rows - 1);
      return Range{first, items.hi == shape[0] ? rows : std::max(offsets[items.hi], first + 1)} & Range{0, rows};
    }
    default: return items;
  }
}

}  // namespace inspan::runtime
