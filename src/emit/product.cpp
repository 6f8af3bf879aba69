// A printer's loops for products. Values go in and come out through arrays with a row for each, and a column for each
// cell.
#include "emit/printer.hpp"

namespace inspan::emit {

void Printer::multiply_for(ir::Id root, std::span<const Cell> cells) {
  if (products_.all().empty()) return;
  const auto is_leaf = [&](ir::Id id) { return products_.of(id) != nullptr || is_computed(id, cells[0]); };
  for (const ir::Id id : body_.graph.reachable({root}, is_leaf)) {
    if (products_.of(id) == nullptr || is_computed(id, cells[0])) continue;
    for (const ir::Id input : products_.of(id)->inputs) multiply_for(input, cells);
    multiply(*products_.of(id), cells);
  }
}

std::string Printer::name_results(const lower::Product& product, std::span<const Cell> cells) {
  std::string out = fmt::format("out{}", multiplied_++);
  for (int k = 0; k < count(product.results); ++k) {
    for (int i = 0; i < count(cells); ++i)
      names_[{product.results[k], cells[i]}] = fmt::format("{}[{}][{}]", out, k, i);
  }
  return out;
}

std::string Printer::start_of(const lower::Product& product, std::span<const Cell> cells) {
  const Type real = body_.graph[product.results[0]].type;
  if (product.start == ir::none) return literal(real, ir::to_bits(-0.0, real));
  compute(product.start, cells);
  return name(product.start, {});
}

void Printer::multiply(const lower::Product& product, std::span<const Cell> cells) {
  const std::string_view type = type_name(body_.graph[product.results[0]].type);
  const std::string out = name_results(product, cells);
  text_("{0} {1}_of[{2}][{4}], {1}[{3}][{4}];", type, out, product.inputs.size(), product.results.size(), cells.size());
  for (int j = 0; j < count(product.inputs); ++j) {
    compute(product.inputs[j], cells);
    for (int i = 0; i < count(cells); ++i) {
      const std::string place = fmt::format("{}_of[{}][{}]", out, j, i);
      text_("{} = {};", place, std::exchange(names_.at({product.inputs[j], cells[i]}), place));
    }
  }
  print_loops(product, start_of(product, cells), count(cells), out);
}

void Printer::print_loops(const lower::Product& product, const std::string& start, int cells, const std::string& out) {
  const ProductStyle style = product_style();
  const std::string_view type = type_name(body_.graph[product.results[0]].type);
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
  text_.line(style.unroll);
  text_("for (int j = 0; j < {}; ++j, w += {}) {{", product.inputs.size(), product.per_input);
  for (int k = 0; k < rows; ++k) text_("const {0} w{1} = all_{0}(w[{2}].as_{0});", type, k, k * product.per_result);
  each_sum([&](int k, int i) { text_("s{1}_{2} = fma_{0}(w{1}, {3}_of[j][{2}], s{1}_{2});", type, k, i, out); });
  text_.line("}");
  each_sum([&](int k, int i) { text_("{0}[first + {1}][{2}] = s{1}_{2};", out, k, i); });
  text_.line("}");
  if (style.forgets) text_(R"(__asm__ volatile("" : : "r"({0}_of), "r"({0}) : "memory");)", out);
}

}  // namespace inspan::emit
