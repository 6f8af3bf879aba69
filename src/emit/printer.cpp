#include "emit/printer.hpp"

#include <cmath>

namespace inspan::emit {

using ir::Op;

void Text::line(std::string_view text) {
  if (text.starts_with('}')) --indent_;
  if (!text.starts_with('#')) text_.append(2 * static_cast<std::size_t>(indent_), ' ');
  text_.append(text).push_back('\n');
  if (text.ends_with('{')) ++indent_;
}

std::string Text::let(Type type, std::string_view expression, bool scalar) {
  std::string name = fmt::format("v{}", names_++);
  (*this)("const {} {} = {};", type_name(type, scalar), name, expression);
  return name;
}

std::string_view type_name(Type type, bool scalar) {
  static constexpr std::array<std::string_view, 5> names{"smask", "si32", "si64", "sf32", "sf64"};
  return names.at(static_cast<std::size_t>(type)).substr(scalar ? 0 : 1);
}

std::string literal(Type type, ir::Bits bits, bool scalar) {
  const double value = ir::to_double(bits, type);
  const std::string_view name = type_name(type, scalar);
  if (!is_float(type)) return fmt::format("all_{}(({}){:#x}u)", name, type == Type::int64 ? "wide" : "int", bits);
  if (std::isfinite(value)) return fmt::format("all_{}({:a}{})", name, value, type == Type::float32 ? "f" : "");
  const Type integer = type == Type::float32 ? Type::int32 : Type::int64;
  return fmt::format("bits_{}({})", type_name(integer, scalar), literal(integer, bits, scalar));
}

std::string spell(const ir::Graph& graph, const ir::Node& node, const std::array<std::string_view, 3>& operands,
                  std::string_view spelling, bool scalar) {
  const Type type = graph[node.operands().back()].type;
  if (spelling.empty()) spelling = is_float(type) ? ir::info(node.op).real : ir::info(node.op).integer;
  return fmt::format(fmt::runtime(spelling), operands[0], operands[1], operands[2],
                     fmt::arg("t", type_name(type, scalar)), fmt::arg("r", type_name(node.type, scalar)),
                     fmt::arg("s", scalar ? "s" : ""));
}

std::string_view gpu_division(const ir::Graph& graph, const ir::Node& node) {
  if (node.type != Type::float32) return {};
  const ir::Node& above = graph[node.args[0]];
  return above.op == ir::Op::constant && ir::to_double(above.bits, above.type) == 1 ? "reciprocal_f32({1})"
                                                                                    : "div_f32({0}, {1})";
}

std::string shared_declarations(std::string_view wide, std::string_view wide_float) {
  return fmt::format("typedef {} wide;\ntypedef {} wide_float;\n", wide, wide_float) +
         R"(typedef union { int as_mask, as_i32; wide as_i64; float as_f32; wide_float as_f64; } Uniform;
/* A distance that is compared with small numbers, as an int that can still be added to. */
#define nearby(n) ((int)((n) < -0x20000000 ? -0x20000000 : (n) > 0x20000000 ? 0x20000000 : (n)))
)";
}

void Printer::compute(ir::Id root, std::span<const Cell> cells) {
  multiply_for(root, cells);
  const ir::Graph& graph = body_.graph;
  const auto done = [&](ir::Id id) { return is_computed(id, cells.front()); };
  for (const ir::Id id : graph.evaluation_order({root}, done)) {
    if (done(id)) continue;
    if (graph.uniform(id)) {
      names_[{id, {}}] = print(graph[id], {});
      continue;
    }
    for (const Cell cell : cells) names_[{id, cell}] = print(graph[id], cell);
  }
}

std::string Printer::once(const std::string& key, Type type, const std::function<std::string()>& expression) {
  if (const auto found = printed_.find(key); found != printed_.end()) return found->second;
  return printed_[key] = text_.let(type, expression());
}

std::string Printer::print(const ir::Node& node, Cell cell) {
  const int lag = static_cast<int>(node.bits);
  std::string expression;
  switch (node.op) {
    case Op::constant: return literal(node.type, node.bits);
    case Op::tap: return tap(node, cell);
    case Op::load: return text_.let(node.type, carried(node.slot, cell));
    case Op::uniform: expression = fmt::format("all_{0}(uniforms[{1}].as_{0})", type_name(node.type), node.slot); break;
    case Op::index:
      expression = fmt::format("{}({} + {})", node.slot == X ? "ramp" : "all_i64", position(node.slot, lag),
                               node.offset[node.slot] + distance(node.slot, cell));
      break;
    case Op::edge: {
      const int axis = node.slot / 2;
      const int side = node.slot % 2;
      if (never_holds(node, cell)) return literal(Type::boolean, 0);
      const int limit = node.offset[0] + (side == 0 ? -distance(axis, cell) : distance(axis, cell));
      expression = fmt::format("{}({}, {})",
                               axis != X   ? "row_under"
                               : side == 0 ? "rising_under"
                                           : "falling_under",
                               room(axis, side, lag), limit);
      break;
    }
    default: return text_.let(node.type, arithmetic(node, cell));
  }
  return once(expression, node.type, [&] { return expression; });
}

std::string Printer::arithmetic(const ir::Node& node, Cell cell) const {
  std::array<std::string_view, 3> operands;
  for (int i = 0; i < ir::info(node.op).arity; ++i) operands.at(i) = name(node.args[i], cell);
  return spell(body_.graph, node, operands, respell(node));
}

}  // namespace inspan::emit
