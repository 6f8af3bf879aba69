// A product on a GPU. Some inputs at a time stay in registers, and each turn adds their part to some results. The block
// fetches a turn's weights together, a turn ahead, and passes them through shared memory, where one load gives four.
#include "emit/gpu_common.hpp"

namespace inspan::emit {

void GpuPrinter::multiply(const lower::Product& product, std::span<const Cell> cells) {
  const Type real = body_.graph[product.results[0]].type;
  const std::string_view type = type_name(real);
  const int inputs = count(product.inputs), results = count(product.results), pack = 16 / size_of(real);
  const int rows = real == Type::float64 ? 4 : round_up(results, 12) <= round_up(results, 8) ? 12 : 8;
  const auto turns = static_cast<int>(ceil_div(results, rows)),
             parts = static_cast<int>(ceil_div(inputs, real == Type::float64 ? 12 : 18));
  const bool ragged = results % rows != 0;
  const std::string out = name_results(product, cells);
  text_("{} {}[{}][{}] __attribute__((aligned(16)));", type, out, turns * rows, cells.size());
  const std::string start = start_of(product, cells);
  for (int number = 0; number < parts; ++number) {
    const Range some = part({0, inputs}, number, parts);
    for (auto j = some.lo; j < some.hi; ++j) compute(product.inputs[j], cells);
    const std::int64_t weights = rows * some.size();
    const auto each_sum = [&](const auto& print) {
      for (int sum = 0; sum < rows * count(cells); ++sum) print(sum / count(cells), sum % count(cells));
    };
    const auto each_weight = [&](const std::string& statement) {
      text_(
          "_Pragma(\"unroll\") for (int p = 0, w = SHELVER; p * SHELVERS < {0}; ++p, w += SHELVERS) if (w < {0}) {1};",
          weights, statement);
    };
    const auto fetch = [&](std::string_view turn) {
      each_weight(fmt::format("ahead[p] = uniforms[{0} + {2}({1} * {6} + w % {6}{7}) * {3} + w / {6} * {4}].as_{5}",
                              product.first + some.lo * product.per_input, turn, ragged ? "min_i32" : "",
                              product.per_result, product.per_input, type, rows,
                              ragged ? fmt::format(", {}", results - 1) : ""));
    };
    text_.line("{");
    text_("{} ahead[({} + SHELVERS - 1) / SHELVERS] = {{0}};", type, weights);
    fetch("0");
    text_.line("#pragma unroll 1");
    text_("for (int turn = 0; turn < {}; ++turn) {{", turns);
    text_("LOCAL {0}* const shelf = (LOCAL {0}*)(SHELVES + turn % 2 * {1});", type, gpu_shelf_bytes);
    each_weight("shelf[w] = ahead[p]");
    each_sum([&](int k, int i) {
      text_("{} s{}_{} = {};", type, k, i,
            number == 0 ? start : fmt::format("{}[turn * {} + {}][{}]", out, rows, k, i));
    });
    text_.line("sync_block();");
    text_("if (turn + 1 < {}) {{", turns);
    fetch("(turn + 1)");
    text_.line("}");
    for (int j = 0; j < some.size(); ++j) {
      text_("{} w{}[{}];", type, j, rows);
      for (int k = 0; k < rows; k += pack)
        text_("take_pack({}, {}, w{} + {}, (LOCAL char*)(shelf + {}));", type, pack, j, k, j * rows + k);
      each_sum([&](int k, int i) {
        text_("s{1}_{2} = fma_{0}(w{3}[{1}], {4}, s{1}_{2});", type, k, i, j,
              name(product.inputs[some.lo + j], cells[i]));
      });
    }
    each_sum([&](int k, int i) { text_("{0}[turn * {1} + {2}][{3}] = s{2}_{3};", out, rows, k, i); });
    text_.line("}");
    text_.line("sync_block();");
    text_.line("}");
  }
}

}  // namespace inspan::emit
