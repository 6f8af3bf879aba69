#include "emit/gpu_common.hpp"

#include <cmath>

namespace inspan::emit {
namespace {

using ir::Op;

std::string_view rule_name(const Rule& rule) {
  return std::array{"clamp", "mirror", "periodic", "constant", "clamp"}.at(static_cast<std::size_t>(rule.kind));
}

}  // namespace

void print_opening(Text& text, const lower::Pass& pass, const lower::Schedule& schedule) {
  const ArraySlots slots(pass);
  text.verbatim(cuda_dialect(pass));
  text("struct Arguments {{ GpuLaunch launch; GpuArray arrays[{}]; Uniform uniforms[{}][{}]; }};",
       std::max(count(slots.read) + count(slots.written), 1), schedule.depth, std::max(count(pass.uniforms), 1));
  text("KERNEL({}, {}) {{", schedule.threads(), schedule.resident);
}

void print_rooms(Text& text, int axis, std::string_view position) {
  text("const int room{0}0 = nearby({1}), room{0}1 = nearby(a.launch.extent[{0}] - 1 - ({1}));", axis, position);
}

std::string held_position(const lower::Channel& channel, std::string_view array, int axis, std::string_view position) {
  const lower::Input& input = channel.input;
  if (!input.extended) return fmt::format("within({0}, {1}.held[{2}][0], {1}.held[{2}][1])", position, array, axis);
  const std::string scaled = fmt::format("({} * ({}) + {}) >> {}", input.scale == Scale::fine ? 2 : 1, position,
                                         input.offset[axis], input.scale == Scale::coarse ? 1 : 0);
  return fmt::format("source<{}, {}, {}>({}, {})", axis, rule_name(input.boundary.rule(axis, 0)),
                     rule_name(input.boundary.rule(axis, 1)), array, scaled);
}

bool has_constant(const lower::Channel& channel, int axis) {
  const auto is_constant = [&](int side) {
    return channel.input.boundary.rule(axis, side).kind == Rule::Kind::constant;
  };
  return channel.input.extended && (is_constant(0) || is_constant(1));
}

std::string rule_constant(const lower::Channel& channel, int axis, std::string_view held) {
  const auto of = [&](int side) {
    return literal(channel.type, ir::to_bits(channel.input.boundary.rule(axis, side).value, channel.type));
  };
  return fmt::format("({} == -1 ? {} : {})", held, of(0), of(1));
}

std::string is_written(const lower::Schedule& schedule, const lower::Channel& channel) {
  if (schedule.depth > 1 || channel.copy_of < 0) return "true";
  return fmt::format("!(a.launch.unwritten >> {} & 1)", channel.input.field);
}

void print_mark(Text& text, Type type, const std::vector<Markable>& cells) {
  text.line("double& sample = a.launch.series[level * a.launch.sites + m->column];");
  text("{} value = 0;", type_name(type));
  for (const auto& [variable, test] : cells) text("value = {} ? {} : value;", test, variable);
  text("if (m->adds) value += ({})sample; else sample = value;", type_name(type));
  for (const auto& [variable, test] : cells) text("{0} = {1} ? value : {0};", variable, test);
}

bool GpuPrinter::never_holds(const ir::Node& edge, Cell cell) const {
  const int axis = edge.slot / 2;
  const int side = edge.slot % 2;
  const int place = std::array{cell.plane, cell.row, cell.column}.at(axis);
  const int margin = pass_.margin[axis][side];
  const std::int64_t least_room = floor_mod((side == 0 ? place : -1 - place) + margin, alignment_[axis][side]) - margin;
  return !pass_.periodic[axis] && least_room >= edge.offset[0];
}

std::string_view GpuPrinter::respell(const ir::Node& node) const {
  if (node.op == Op::approximate) {
    return std::array{"ex2_approx({0})", "lg2_approx({0})", "rcp_approx({0})", "rsqrt_approx({0})"}.at(node.slot);
  }
  if ((node.op != Op::min && node.op != Op::max) || node.type != Type::float32) return {};
  const ir::Node& bound = body_.graph[node.args[1]];
  if (bound.op != Op::constant || !std::isnormal(ir::to_double(bound.bits, bound.type))) return {};
  return node.op == Op::min ? "min_nonzero({0}, {1})" : "max_nonzero({0}, {1})";
}

}  // namespace inspan::emit
