#include "runtime/job.hpp"

#include <fmt/format.h>

#include <cmath>

#include "inspan/error.hpp"

namespace inspan::runtime {
namespace {

using ir::Op;

constexpr std::int64_t most_steps = std::int64_t{1} << 53;

/// It is in that argument, or else a source's.
void check_table(const Run& run, const std::vector<double>& table, std::optional<int> argument = {}) {
  if (run.steps > 0 && (run.first_step < 0 || run.first_step + run.steps > std::ssize(table))) {
    throw InputError(fmt::format("{} has {} values, but the run takes steps {} to {}",
                                 argument ? fmt::format("the table in argument {}", *argument) : "a source",
                                 table.size(), run.first_step, run.first_step + run.steps - 1));
  }
}

Job::ParamValue bind_param(const Run& run, Type type, const Argument::Value& given, int position) {
  const auto check = [&](double value) {
    if (!ir::holds(type, value))
      throw InputError(
          fmt::format("argument {} is {}, which a param of {} cannot hold", position, value, name_of(type)));
  };
  if (const auto* table = std::get_if<std::vector<double>>(&given)) {
    check_table(run, *table, position);
    for (std::int64_t step = 0; !is_float(type) && step < run.steps; ++step) check((*table)[run.first_step + step]);
    return {.table = table};
  }
  if (const auto* integer = std::get_if<std::int64_t>(&given)) {
    if (type == Type::int32) check(static_cast<double>(*integer));
    return {ir::to_bits(*integer, type)};
  }
  const auto* real = std::get_if<double>(&given);
  if (real == nullptr)
    throw InputError(fmt::format("argument {} is an array, but the kernel takes a param there", position));
  check(*real);
  return {ir::to_bits(*real, type)};
}

Storage* bind_field(Type type, const Argument::Value& given, int position) {
  const auto* array = std::get_if<AnyArray>(&given);
  if (array == nullptr)
    throw InputError(fmt::format("argument {} is not an array, but the kernel takes a field there", position));
  if (array->type() != type) {
    throw InputError(fmt::format("argument {} holds {}, but the kernel takes {} there", position,
                                 name_of(array->type()), name_of(type)));
  }
  return array->storage().get();
}

bool matches(Scale scale, const Shape& array, const Shape& grid) {
  return std::equal(array.begin(), array.end(), grid.begin(), grid.end(), [&](std::int64_t cells, std::int64_t n) {
    if (scale == Scale::same) return cells == n;
    return (cells > 0 || n == 0) && std::abs(scale == Scale::fine ? cells - 2 * n : 2 * cells - n) <= 1;
  });
}

void bind_indices(Job& job, const Indices& given) {
  const int f = count(job.indices), rank = count(job.shape);
  auto& bound = job.indices.emplace_back();
  const Shape& shape = job.fields[f]->shape();
  if (job.trace.fields[f].scale != Scale::indexed) {
    if (!given.axes().empty()) throw InputError(fmt::format("field {} is given indices, but is not Indexed", f));
    return;
  }
  job.has_indices = true;
  if (count(given.axes()) != rank || count(shape) != rank || cell_count(shape) == 0)
    throw InputError(fmt::format(
        "field {} is Indexed, so it takes an array that is not empty and indices, both with the grid's {} axes", f,
        rank));
  for (int axis = 0; axis < rank; ++axis) {
    const std::span list = bound[internal_axis(rank, axis)] = given.axes()[axis];
    if (std::ssize(list) != job.shape[axis])
      throw InputError(fmt::format("field {} has {} indices on axis {}, but the grid is {}", f, list.size(), axis,
                                   to_string(job.shape)));
    const auto bad = std::ranges::find_if(list, [&](std::int32_t index) { return index < -1 || index >= shape[axis]; });
    if (bad != list.end())
      throw InputError(
          fmt::format("field {} has the index {} on axis {}, but its array is {}", f, *bad, axis, to_string(shape)));
  }
}

void check_fields(const Job& job) {
  for (int f = 0; f < count(job.fields); ++f) {
    const ir::FieldInfo& field = job.trace.fields[f];
    if (field.scale != Scale::indexed && !matches(field.scale, job.fields[f]->shape(), job.shape)) {
      throw InputError(fmt::format(
          "field {} has the shape {}, which is not {}the grid's {}", f, to_string(job.fields[f]->shape()),
          std::array{"", "twice ", "half "}.at(static_cast<std::size_t>(field.scale)), to_string(job.shape)));
    }
    for (int other = 0; other < f; ++other) {
      if ((field.updated || job.trace.fields[other].updated) && job.fields[f]->overlaps(*job.fields[other])) {
        throw InputError(
            fmt::format("fields {} and {} share their cells, and the kernel updates one; pass a copy", other, f));
      }
    }
  }
}

lower::Site site(const Job& job, const Point& point, bool adds) {
  const char* what = adds ? "a source" : "a probe";
  if (point.field < 0 || point.field >= count(job.fields) || !job.trace.fields[point.field].updated ||
      !is_float(job.fields[point.field]->type())) {
    throw InputError(
        fmt::format("{} names field {}, which is not a floating field that the kernel updates", what, point.field));
  }
  if (!std::equal(point.cell.begin(), point.cell.end(), job.shape.begin(), job.shape.end(),
                  [](auto i, auto n) { return i >= 0 && i < n; })) {
    throw InputError(
        fmt::format("{} at ({}) is outside the grid of {}", what, fmt::join(point.cell, ", "), to_string(job.shape)));
  }
  return {internal_position(point.cell, 0), point.field, adds};
}

void check_sinks(const Job& job) {
  for (const Sink& sink : job.run.sinks) {
    if (sink.field < 0 || sink.field >= count(job.fields))
      throw InputError(fmt::format("a sink names field {}, but the kernel has {}", sink.field, job.fields.size()));
    if (!sink.rows || std::ranges::count(job.run.sinks, sink.field, &Sink::field) > 1)
      throw InputError(fmt::format("field {} may have one sink, which must not be an empty function", sink.field));
  }
}

void check_run(const Run& run) {
  if (run.steps < 0 || run.steps > most_steps || run.first_step < -most_steps || run.first_step > most_steps) {
    throw InputError(fmt::format("cannot take {} steps from step {}", run.steps, run.first_step));
  }
  if (!(run.pause_seconds >= 0)) throw InputError(fmt::format("cannot pause after {} seconds", run.pause_seconds));
  if (run.snapshot_every < 0 || (run.snapshot_every > 0) != static_cast<bool>(run.snapshot)) {
    throw InputError("snapshots need both a function and a positive snapshot_every");
  }
}

}  // namespace

void bind_arguments(const ir::Trace& trace, const Run& run, const std::vector<Argument>& arguments,
                    std::vector<Job::ParamValue>& params, std::vector<Storage*>& fields) {
  for (int i = 0; i < count(arguments); ++i) {
    if (!trace.argument_is_field[i]) {
      params.push_back(bind_param(run, trace.params[params.size()], arguments[i].value(), i));
      continue;
    }
    const ir::FieldInfo& field = trace.fields[fields.size()];
    fields.push_back(bind_field(field.type, arguments[i].value(), i));
    if (field.updated && fields.back()->frozen())
      throw InputError(fmt::format("argument {} is a read-only view, but the kernel writes it", i));
  }
}

Job::Job(const Kernel& kernel, const Run& run, const std::vector<Argument>& arguments)
    : kernel(kernel), trace(*kernel.trace()), run(run), arguments(arguments) {
  check_run(run);
  if (trace.routine && (arguments.size() != trace.argument_is_field.size() || run.steps != 1 || run.snapshot ||
                        run.sources.size() + run.probes.size() + run.sinks.size() > 0))
    throw InputError("a map takes no steps; run it with apply()");
  if (arguments.size() != trace.argument_is_field.size()) {
    throw InputError(
        fmt::format("the kernel takes {} arguments, not {}", trace.argument_is_field.size(), arguments.size()));
  }
  bind_arguments(trace, run, arguments, params, fields);
  if (trace.routine) {
    bind_map(*this);
    return;
  }
  shape = fields[std::ranges::find(trace.fields, Scale::same, &ir::FieldInfo::scale) - trace.fields.begin()]->shape();
  check_rank(trace, count(shape));
  for (int i = 0; i < count(arguments); ++i) {
    if (trace.argument_is_field[i]) bind_indices(*this, arguments[i].indices());
  }
  check_fields(*this);
  check_sinks(*this);
  if (trace.handwritten && !(run.sources.empty() && run.probes.empty()))
    throw InputError("a hand-written kernel takes no sources or probes");
  for (const Source& source : run.sources) {
    check_table(run, source.values);
    sites.push_back(site(*this, source.point, true));
  }
  for (const Point& probe : run.probes) sites.push_back(site(*this, probe, false));
}

void check_rank(const ir::Trace& trace, int rank) {
  if (rank > max_rank || rank < trace.least_rank || (trace.rank != 0 && rank != trace.rank)) {
    throw InputError(fmt::format("the kernel is for grids with {}{} axes, not {}",
                                 trace.rank != 0 ? "" : fmt::format("{} to ", trace.least_rank),
                                 trace.rank != 0 ? trace.rank : max_rank, rank));
  }
}

std::vector<Reduction::Kind> reduction_kinds(const ir::Trace& trace) {
  std::vector<Reduction::Kind> kinds;
  for (const ir::Phase& phase : trace.phases) {
    for (const ir::Reduce& reduce : phase.reductions) kinds.push_back(reduce.kind);
  }
  for (const ir::Sink& sink : trace.routine ? std::span(trace.routine->sinks) : std::span<const ir::Sink>()) {
    if (sink.kind == ir::Sink::Kind::reduction) kinds.push_back(sink.how);
  }
  return kinds;
}

std::vector<ir::Bits> uniforms(const Job& job, const lower::Pass& pass, std::int64_t first_step, int steps) {
  const FloatMode mode;
  const ir::Graph& graph = pass.hoisted;
  const std::vector<ir::Id>& nodes = pass.hoisted_order;
  std::vector<ir::Bits> values(graph.size());
  const auto value = [&](const ir::Node& node, std::int64_t step) {
    const auto operand = [&](int i) { return node.args[i] == ir::none ? 0 : values[node.args[i]]; };
    switch (node.op) {
      case Op::constant: return node.bits;
      case Op::step: return ir::to_bits(step, node.type);
      case Op::extent: return ir::to_bits(internal_extent(job.shape)[node.slot], node.type);
      case Op::param: {
        const Job::ParamValue& param = job.params[node.slot];
        return param.table != nullptr ? ir::to_bits((*param.table)[step], node.type) : param.scalar;
      }
      default: return ir::evaluate(ir::loop_for(graph, node), operand(0), operand(1), operand(2));
    }
  };
  const bool varies = std::any_of(nodes.begin(), nodes.end(), [&](ir::Id id) {
    return graph[id].op == Op::step || (graph[id].op == Op::param && job.params[graph[id].slot].table != nullptr);
  });
  std::vector<ir::Bits> result;
  for (int level = 0; level < steps; ++level) {
    for (std::size_t i = 0; (level == 0 || varies) && i < nodes.size(); ++i)
      values[nodes[i]] = value(graph[nodes[i]], first_step + level);
    for (const ir::Id id : pass.uniforms) result.push_back(values[id]);
  }
  return result;
}

}  // namespace inspan::runtime
