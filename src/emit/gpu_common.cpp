#include "emit/gpu_common.hpp"

#include <cmath>

#include "ir/accumulator.hpp"

namespace inspan::emit {
namespace {

using ir::Op;

std::string_view rule_name(const Rule& rule) {
  return std::array{"by_clamp", "by_mirror", "by_wrap", "by_constant", "by_clamp"}.at(
      static_cast<std::size_t>(rule.kind));
}

}  // namespace

const std::string_view position_functions = R"(enum { by_clamp, by_mirror, by_wrap, by_constant };
INLINE wide within(wide p, wide lo, wide hi) { return p < lo ? lo : p >= hi ? hi - 1 : p; }
INLINE wide wrap(wide p, wide n) {
  p += p < 0 ? n : -n;
  return p >= 0 && p < n ? p : (p % n + n) % n;
}
/* Where an array of n cells, which holds [lo, hi), has position p; or -1 or -2 for the low or high side's constant. */
INLINE wide source(int low, int high, wide n, wide p, wide lo, wide hi) {
  if (p >= lo && p < hi) return p;
  if (p < 0 || p >= n) {
    const int rule = p < 0 ? low : high;
    if (rule == by_constant) return p < 0 ? -1 : -2;
    if (rule == by_wrap) p = wrap(p, n);
    if (rule == by_mirror && n > 1) p = wrap(p, 2 * n - 2), p = p < n ? p : 2 * n - 2 - p;
  }
  return within(p, lo, hi);
}
)";

void print_opening(Text& text, const lower::Pass& pass, const lower::Schedule& schedule) {
  text("typedef struct {{ struct GpuLaunch launch; struct GpuArray arrays[{}]; Uniform values[{}][{}]; }} Arguments;",
       std::max(ArraySlots(pass).size(), 1), schedule.depth, pass.looped > 0 ? 1 : std::max(count(pass.uniforms), 1));
  // An FPGA's source may hold several kernels.
  if (pass.looped > 0)
    text("#undef uniforms\n#define uniforms ((GLOBAL const Uniform*)given(tiles) - ({} - level) * {})", schedule.depth,
         pass.uniforms.size());
  if (pass.looped == 0) text.line("#define uniforms a.values[level]");
  text("KERNEL({}, {}) {{", schedule.threads(), schedule.resident);
  text.line("OPEN_KERNEL;");
}

std::string array_name(int slot) { return fmt::format("a.arrays[{}]", slot); }

void print_rooms(Text& text, int axis, std::string_view position) {
  text("const int room{0}0 = nearby({1}), room{0}1 = nearby(a.launch.extent[{0}] - 1 - ({1}));", axis, position);
}

std::string held_position(const lower::Channel& channel, std::string_view array, int axis, std::string_view position) {
  const lower::Input& input = channel.input;
  if (!input.extended) return fmt::format("within({0}, {1}.held[{2}][0], {1}.held[{2}][1])", position, array, axis);
  if (input.scale == Scale::indexed) {
    return fmt::format(
        "source(by_constant, by_constant, {0}.held[{1}][1], ((GLOBAL const int*)given(tiles))[{0}.extent[{1}] + "
        "within(({2}) + {3}, -1, a.launch.extent[{1}] + 1)], {0}.held[{1}][0], {0}.held[{1}][1])",
        array, axis, position, input.offset[axis]);
  }
  const std::string scaled = fmt::format("({} * ({}) + {}) >> {}", input.scale == Scale::fine ? 2 : 1, position,
                                         input.offset[axis], input.scale == Scale::coarse ? 1 : 0);
  return fmt::format("source({0}, {1}, {2}.extent[{3}], {4}, {2}.held[{3}][0], {2}.held[{3}][1])",
                     rule_name(input.boundary.rule(axis, 0)), rule_name(input.boundary.rule(axis, 1)), array, axis,
                     scaled);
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
  text.line("GLOBAL Sample* sample = given(series) + level * a.launch.sites + m->column;");
  text("{} value = 0;", scalar_name(type));
  for (const auto& [variable, test] : cells) text("value = {} ? {} : value;", test, variable);
  text("if (m->adds) value += from_sample_{0}(*sample); else *sample = to_sample_{0}(value);", type_name(type));
  for (const auto& [variable, test] : cells) text("{0} = {1} ? value : {0};", variable, test);
}

std::string_view scalar_name(Type type) {
  return std::array{"int", "int", "wide", "float", "double"}.at(static_cast<std::size_t>(type));
}

std::string total(std::string_view action, int c, const lower::Channel& channel, std::string_view value) {
  const auto* kind = std::array{"Sum", "Min", "Max"}.at(static_cast<std::size_t>(channel.reduction.value()));
  return fmt::format("{}_total({}, total{}, {}{}{});", action, kind, c, channel.reduction_slot,
                     value.empty() ? "" : ", ",
                     value.empty() ? "" : fmt::format("to_sample_{}({})", type_name(channel.type), value));
}

std::string accumulator_layout() {
  using ir::Accumulator;
  return fmt::format(
      "enum {{ limb_bits = {}, nan_word = {}, plus_infinity_word = {}, minus_infinity_word = {}, key_word = {}, "
      "total_words = {} }};\n",
      Accumulator::limb_bits, Accumulator::nan_word, Accumulator::plus_infinity_word, Accumulator::minus_infinity_word,
      Accumulator::key_word, Accumulator::size);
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
  if (node.op == Op::div) return gpu_division(body_.graph, node);
  if ((node.op != Op::min && node.op != Op::max) || node.type != Type::float32) return {};
  const ir::Node& bound = body_.graph[node.args[1]];
  if (bound.op != Op::constant || !std::isnormal(ir::to_double(bound.bits, bound.type))) return {};
  return node.op == Op::min ? "min_nonzero({0}, {1})" : "max_nonzero({0}, {1})";
}

}  // namespace inspan::emit
