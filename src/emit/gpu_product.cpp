// A product on a GPU, whose threads each take one cell. Some inputs at a time stay in registers, and each turn adds
// their part to some results. Registers cannot be indexed, so the results move round by a turn's worth instead. The
// block fetches a turn's weights together, a turn ahead, and passes them through shared memory, where one load gives
// four.
#include "emit/gpu_common.hpp"

namespace inspan::emit {

void GpuPrinter::multiply(const lower::Product& product, std::span<const Cell> cells) {
  const Type real = body_.graph[product.results[0]].type;
  const std::string_view type = type_name(real);
  const int inputs = count(product.inputs), results = count(product.results), pack = 16 / size_of(real);
  const int rows = real == Type::float64 ? 4 : round_up(results, 12) <= round_up(results, 8) ? 12 : 8;
  const auto turns = static_cast<int>(ceil_div(results, rows)), packs = static_cast<int>(ceil_div(inputs, pack)),
             parts = static_cast<int>(ceil_div(packs, gpu_shelf_packs));
  const std::string out = name_results(product, cells);
  text_("{} {}[{}][1] = {{0}};", type, out, turns * rows);
  const std::string start = start_of(product, cells);
  for (int number = 0; number < parts; ++number) {
    const Range own = part({0, packs}, number, parts);
    const std::int64_t first = own.lo * pack, width = own.size() * pack, used = std::min(width, inputs - first);
    for (int j = 0; j < used; ++j) compute(product.inputs[first + j], cells);
    const auto each_weight = [&](const std::string& statement) {
      text_(
          "_Pragma(\"unroll\") for (int p = 0, w = SHELVER; p * SHELVERS < {0}; ++p, w += SHELVERS) "
          "if ((p + 1) * SHELVERS <= {0} || w < {0}) {1};",
          rows * width, statement);
    };
    const auto fetch = [&](std::string_view turn) {
      const auto below = [](const std::string& index, std::int64_t end, bool may_pass) {
        return may_pass ? fmt::format("min_i32({}, {})", index, end - 1) : "(" + index + ")";
      };
      each_weight(fmt::format(
          "ahead[p] = uniforms[{} + {} * {} + {} * {}].as_{}", product.first + first * product.per_input,
          below(fmt::format("{} * {} + w / {}", turn, rows, width), results, results % rows != 0), product.per_result,
          below(fmt::format("w % {}", width), used, used < width), product.per_input, type));
    };
    text_.line("{");
    text_("{} ahead[({} + SHELVERS - 1) / SHELVERS] = {{0}};", type, rows * width);
    fetch("0");
    text_.line("#pragma unroll 1");
    text_("for (int turn = 0; turn < {}; ++turn) {{", turns);
    text_("LOCAL {0}* const shelf = (LOCAL {0}*)(SHELVES + turn % 2 * {1});", type, gpu_shelf_bytes);
    each_weight("shelf[w] = ahead[p]");
    for (int k = 0; k < rows; ++k)
      text_("{} s{} = {};", type, k, number == 0 ? start : fmt::format("{}[{}][0]", out, k));
    text_.line("sync_block();");
    text_("if (turn + 1 < {}) {{", turns);
    fetch("(turn + 1)");
    text_.line("}");
    for (int j = 0; j < used; ++j) {
      for (int k = 0; k < rows && j % pack == 0; ++k) {
        text_("{0} w{1}_{2}[{3}]; take_pack({0}, {3}, w{1}_{2}, (LOCAL char*)(shelf + {4}));", type, k, j / pack, pack,
              k * width + j);
      }
      for (int k = 0; k < rows; ++k) {
        text_("s{1} = fma_{0}(w{1}_{2}[{3}], {4}, s{1});", type, k, j / pack, j % pack,
              name(product.inputs[first + j], cells.front()));
      }
    }
    text_("_Pragma(\"unroll\") for (int k = 0; k < {1}; ++k) {0}[k][0] = {0}[k + {2}][0];", out, (turns - 1) * rows,
          rows);
    for (int k = 0; k < rows; ++k) text_("{}[{}][0] = s{};", out, (turns - 1) * rows + k, k);
    text_.line("}");
    text_.line("sync_block();");
    text_.line("}");
  }
}

}  // namespace inspan::emit
