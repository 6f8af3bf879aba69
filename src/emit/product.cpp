// A printer's loops for products. Values go in and come out through arrays with a row for each, and a column for each
// cell.
#include "emit/printer.hpp"

namespace inspan::emit {

void Printer::multiply_for(ir::Id root, std::span<const Cell> cells) {
  if (products_.all().empty()) return;
  const auto is_leaf = [&](ir::Id id) { return products_.of(id) != nullptr || is_computed(id, cells[0]); };
  for (const ir::Id id : body_.graph.reachable({root}, is_leaf)) {
    if (products_.of(id) != nullptr && !is_computed(id, cells[0])) multiply(*products_.of(id), cells);
  }
}

void Printer::multiply(const lower::Product& product, std::span<const Cell> cells) {
  const Type type = body_.graph[product.results[0]].type;
  for (const ir::Id input : product.inputs) multiply_for(input, cells);
  const int number = multiplied_++;
  for (const auto& [array, rows] : {std::pair("in", product.inputs.size()), {"out", product.results.size()}})
    text_("{} {}{}[{}][{}]{};", type_name(type), array, number, rows, cells.size(), product_style().alignment);
  for (int j = 0; j < count(product.inputs); ++j) {
    compute(product.inputs[j], cells);
    for (int i = 0; i < count(cells); ++i) {
      const std::string place = fmt::format("in{}[{}][{}]", number, j, i);
      text_("{} = {};", place, std::exchange(names_.at({product.inputs[j], cells[i]}), place));
    }
  }
  if (product.start != ir::none) compute(product.start, cells);
  print_loops(product, type, count(cells), number);
  for (int k = 0; k < count(product.results); ++k) {
    for (int i = 0; i < count(cells); ++i)
      names_[{product.results[k], cells[i]}] = fmt::format("out{}[{}][{}]", number, k, i);
  }
}

void Printer::print_loops(const lower::Product& product, Type real, int cells, int number) {
  const ProductStyle style = product_style();
  const std::string_view type = type_name(real);
  const std::string start =
      product.start != ir::none ? name(product.start, {}) : literal(real, ir::to_bits(-0.0, real));
  // The last turn may repeat some results.
  const int results = count(product.results),
            turns = static_cast<int>(ceil_div(results, std::max(style.sums / cells, 1)));
  const int rows = static_cast<int>(ceil_div(results, turns));
  const auto each_sum = [&](const auto& print) {
    for (int sum = 0; sum < cells * rows; ++sum) print(sum % rows, sum / rows);
  };
  text_.line("#pragma unroll 1");
  text_("for (int turn = 0; turn < {}; ++turn) {{", turns);
  text_("const int first = turn * {0} < {1} ? turn * {0} : {1};", rows, results - rows);
  text_("{}const Uniform* w = uniforms + {} + first * {};", style.space, product.first, product.per_result);
  each_sum([&](int k, int i) { text_("{} s{}_{} = {};", type, k, i, start); });
  text_.line("#pragma unroll 2");
  text_("for (int j = 0; j < {}; ++j, w += {}) {{", product.inputs.size(), product.per_input);
  for (int k = 0; k < rows; ++k) text_("const {0} w{1} = all_{0}(w[{2}].as_{0});", type, k, k * product.per_result);
  each_sum([&](int k, int i) { text_("s{1}_{2} = fma_{0}(w{1}, in{3}[j][{2}], s{1}_{2});", type, k, i, number); });
  text_.line("}");
  each_sum([&](int k, int i) { text_("out{0}[first + {1}][{2}] = s{1}_{2};", number, k, i); });
  text_.line("}");
  if (style.forgets) text_(R"(__asm__ volatile("" : : "r"(in{0}), "r"(out{0}) : "memory");)", number);
}

}  // namespace inspan::emit
