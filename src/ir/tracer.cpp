#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "inspan/error.hpp"
#include "ir/simplify.hpp"
#include "ir/trace.hpp"

namespace inspan {
namespace {

using ir::Id;
using ir::Op;
using ir::Term;

void note_axes(ir::Trace& trace, const Term& term) {
  if (term.rank != 0 && trace.rank != 0 && term.rank != trace.rank) {
    throw InputError(
        fmt::format("the kernel shifts with {} offsets in one place and {} in another; give one for each axis",
                    trace.rank, term.rank));
  }
  trace.rank = std::max(trace.rank, term.rank);
  const bool names_axis = term.node.op == Op::index || term.node.op == Op::extent;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (term.node.offset[axis] != 0 || (names_axis && term.node.slot == axis)) {
      trace.least_rank = std::max(trace.least_rank, axis + 1);
    }
  }
}

Expr declare(ir::Trace& trace, Op op, Type type, int slot, bool fine) {
  if (type == Type::boolean) throw InputError("fields and params cannot be bool; use int32");
  trace.argument_is_field.push_back(op == Op::load);
  return Expr(
      *trace.arguments
           .insert(std::make_shared<const Term>(Term{.node = {.op = op, .type = type, .slot = slot}, .fine = fine}))
           .first);
}

void check_constants(Type type, const Boundary& boundary) {
  for (int end = 0; end < 2 * max_rank; ++end) {
    const double value = boundary.rule(end / 2, end % 2).value;
    if (!ir::holds(type, value)) {
      throw InputError(fmt::format("boundary: a field of {} cannot hold the constant {}", name_of(type), value));
    }
  }
}

}  // namespace

/// The child of a fine field, a gather and a length keep their field as a last operand.
void ir::check_owner(const Trace& trace, const std::shared_ptr<const Term>& term) {
  const Op op = term->node.op;
  if (op != Op::load && op != Op::param && op != Op::gather && op != Op::length) return;
  const auto& field = term->args.at(info(op).arity);
  if (!trace.arguments.contains(field ? field : term))
    throw InputError("the kernel uses a field or param of another kernel; pass it as an argument");
}

Id ir::import(const Expr& root, Imported& ids, const std::function<Id(const std::shared_ptr<const Term>&, Node)>& add) {
  for (std::vector pending{&root.term()}; !pending.empty();) {
    const std::shared_ptr<const Term>& term = *pending.back();
    Node node = term->node;
    const std::size_t before = pending.size();
    for (int i = 0; i < info(node.op).arity; ++i) {
      const auto known = ids.find(term->args[i].get());
      known == ids.end() ? pending.push_back(&term->args[i]) : void(node.args[i] = known->second);
    }
    if (pending.size() > before) continue;
    if (!ids.contains(term.get())) ids.emplace(term.get(), add(term, node));
    pending.pop_back();
  }
  return ids.at(root.term().get());
}

Tracer::Tracer() : trace_(std::make_shared<ir::Trace>()) {}

Expr Tracer::field(Type type, const Boundary& boundary, Scale scale) {
  check_constants(type, boundary);
  Expr field = declare(*trace_, Op::load, type, count(trace_->fields), scale == Scale::fine);
  trace_->fields.push_back({type, scale == Scale::indexed ? Boundary::constant(0) : boundary, scale});
  return field;
}

Expr Tracer::param(Type type) {
  Expr param = declare(*trace_, Op::param, type, count(trace_->params), false);
  trace_->params.push_back(type);
  return param;
}

void Tracer::phase(const std::vector<Expr>& values, const std::vector<Reduction>& reductions) {
  if (values.size() > trace_->fields.size()) {
    throw InputError(fmt::format("the kernel returns {} values for {} fields", values.size(), trace_->fields.size()));
  }
  ir::Imported ids;
  std::vector<Expr> alive;  // `ids` is keyed by address
  const auto add = [&](const Expr& value, Type type) {
    return ir::import(alive.emplace_back(cast(value, type)), ids, [&](const auto& term, const ir::Node& node) {
      if (node.op == Op::length || (node.op >= Op::counter && node.op <= Op::checked))
        throw InputError("a stencil has no counted loops, columns or gathers; those are for a map");
      ir::check_owner(*trace_, term);
      note_axes(*trace_, *term);
      return trace_->graph.add(node);
    });
  };
  ir::Phase phase;
  for (int f = 0; f < count(values); ++f) {
    ir::FieldInfo& field = trace_->fields[f];
    if (is_float(values[f].type()) && !is_float(field.type)) {
      throw InputError(fmt::format("the kernel returns a {} for field {}, which is {}; use cast()",
                                   name_of(values[f].type()), f, name_of(field.type)));
    }
    const Id value = add(values[f], field.type);
    if (trace_->graph[value] == ir::Node{.op = Op::load, .type = field.type, .slot = f}) continue;
    if (field.scale != Scale::same) {
      throw InputError(
          fmt::format("the kernel updates field {}, but fine, coarse and indexed fields are read-only", f));
    }
    field.updated = true;
    phase.updates.push_back({f, value});
  }
  for (const auto& [kind, value] : reductions) {
    phase.reductions.push_back({kind, add(value, is_float(value.type()) ? value.type() : Type::float64)});
  }
  if (!phase.updates.empty() || !phase.reductions.empty()) trace_->phases.push_back(std::move(phase));
}

Kernel Tracer::finish() {
  const auto& fields = trace_->fields;
  if (std::none_of(fields.begin(), fields.end(), [](const auto& field) { return field.scale == Scale::same; })) {
    throw InputError("a kernel needs at least one plain field, which gives the grid its shape");
  }
  if (std::ranges::any_of(fields, [](const auto& field) { return field.scale > Scale::indexed; }))
    throw InputError("a stencil takes no Row, Whole or Sparse argument; those are for a map");
  if (trace_->rank != 0 && trace_->least_rank > trace_->rank) {
    throw InputError(
        fmt::format("the kernel names axis {}, but its shifts have {} offsets", trace_->least_rank - 1, trace_->rank));
  }
  trace_->arguments.clear();
  return Kernel(std::exchange(trace_, std::make_shared<ir::Trace>()));
}

std::string Kernel::to_string() const {
  if (const auto& code = trace_->handwritten)
    return fmt::format("C:\n{}\nCUDA:\n{}\nOpenCL:\n{}\n", code->c, code->cuda, code->opencl);
  if (trace_->routine) return trace_->routine->to_string();
  const ir::Trace step = ir::simplify(*trace_, false);
  std::string text;
  for (const ir::Phase& phase : step.phases) {
    text += step.graph.to_string(ir::roots(phase));
    for (const auto& update : phase.updates) text += fmt::format("field {} <- %{}\n", update.field, update.value);
    for (const auto& [kind, value] : phase.reductions) {
      text += fmt::format("{} %{}\n", std::array{"sum", "min", "max"}.at(static_cast<std::size_t>(kind)), value);
    }
  }
  return text;
}

void detail::check_boundary_count(std::size_t boundaries, std::size_t fields) {
  if (boundaries != 1 && (boundaries != fields || fields == 0)) {
    throw InputError(
        fmt::format("stencil: {} boundaries for {} fields; give one, or one for each", boundaries, fields));
  }
}

}  // namespace inspan
