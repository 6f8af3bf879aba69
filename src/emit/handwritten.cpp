#include "emit/handwritten.hpp"

#include "emit/gpu_common.hpp"

namespace inspan::emit {

std::string handwritten_opening(const lower::Pass& pass, std::string_view source, std::string_view wide) {
  return fmt::format(
      "typedef struct {{ {1} first[{0}], end[{0}], extent[{0}], stride[{0}]; }} Grid;\n#line 1 \"handwritten\"\n{2}\n"
      "#line 1 \"inspan\"\n",
      pass.rank, wide, source);
}

std::string handwritten_gpu_kernel(const lower::Pass& pass, const lower::Schedule& schedule) {
  const Handwritten& code = *pass.handwritten;
  const ArraySlots slots(pass);
  Text text;
  print_opening(text, pass, schedule);
  text.line("Grid g;");
  text.line("wide rest = block();");
  for (int own = pass.rank - 1; own >= 0; --own) {
    const int axis = internal_axis(pass.rank, own);
    text("const wide first{0} = given(tiles)[0].at[{0}], end{0} = given(tiles)[1].at[{0}];", axis);
    text("const wide tiles{0} = (end{0} - first{0} + {1} - 1) / {1};", axis, code.tile[own]);
    text("g.first[{0}] = first{1} + rest % tiles{1} * {2}, rest /= tiles{1};", own, axis, code.tile[own]);
    text("g.end[{0}] = g.first[{0}] + {2} < end{1} ? g.first[{0}] + {2} : end{1};", own, axis, code.tile[own]);
    text("g.extent[{}] = a.launch.extent[{}];", own, axis);
    text("g.stride[{}] = {};", own,
         axis == X ? "1"
                   : fmt::format("{}.stride[{}] / {}", array_name(count(slots.read)), axis, size_of(code.updated[0])));
  }
  std::vector<std::string> arguments{"g"};
  for (const bool writing : {false, true}) {
    for (int field = 0; field < count(code.updated) + (writing ? 0 : count(code.read)); ++field) {
      const auto& channel = *std::ranges::find(pass.channels, field, [](const auto& c) { return c.input.field; });
      arguments.push_back(
          fmt::format("(GLOBAL {}*)origin({})", scalar_name(channel.type), slots.slot(channel, writing)));
    }
  }
  for (int p = 0; p < count(code.params); ++p)
    arguments.push_back(fmt::format("a.values[0][{}].as_{}", p, type_name(code.params[p])));
  text("update({});", fmt::join(arguments, ", "));
  text.line("}");
  return text.take();
}

std::string handwritten_c_source(const lower::Pass& pass) {
  constexpr std::string_view interface = R"(#define GLOBAL
#define KERNEL(threads, resident) void run(const Arguments* arguments, wide tile)
#define OPEN_KERNEL const Arguments a = *arguments
#define given(pointer) a.launch.pointer
#define origin(slot) a.arrays[slot].origin
#define block() tile
)";
  return fmt::format("{}{}#define POINTER(T) T*\ntypedef struct Tile Tile;\ntypedef struct Mark Mark;\n{}\n{}\n{}{}",
                     handwritten_opening(pass, pass.handwritten->c, "long long"), shared_declarations(),
                     lower::tile_types, gpu_types, interface, handwritten_gpu_kernel(pass, {}));
}

std::int64_t handwritten_tiles(const lower::Pass& pass, const Box& output) {
  std::int64_t tiles = 1;
  for (int own = 0; own < pass.rank; ++own)
    tiles *= ceil_div(output[internal_axis(pass.rank, own)].size(), pass.handwritten->tile[own]);
  return tiles;
}

}  // namespace inspan::emit
