#include <fmt/format.h>

#include <regex>

#include "base/hash.hpp"
#include "emit/pipeline_kernel.hpp"

namespace inspan::emit {
namespace {

/// Raise it when the kernel's arguments or the meaning of a Tile change. Other changes to the generator leave a binary,
/// which took hours to build, as good as it was.
constexpr int interface_version = 1;

std::string meaning(const lower::Pass& pass, int depth) {
  std::string text = fmt::format("{} {} {} {} {} {}\n", interface_version, pass.rank, pass.points, pass.fast_math,
                                 pass.uniforms.size(),
                                 fmt::join(lower::make_pipeline(pass, lower::Neighbours::behind, depth).lag, " "));
  for (ir::Id id = 0; id < pass.graph.size(); ++id) {
    const ir::Node& node = pass.graph[id];
    text += fmt::format("{} {} {} {} {} {}\n", ir::info(node.op).name, static_cast<int>(node.type),
                        fmt::join(node.args, " "), node.slot, fmt::join(node.offset, " "), node.bits);
  }
  for (const lower::Stage& stage : pass.stages) text += fmt::format("{}\n", stage.value);
  for (const lower::Channel& channel : pass.channels) {
    const lower::Input& input = channel.input;
    text += fmt::format("{} {} {} {} {} {} {} {} {}", channel.entry, channel.exit, channel.stored,
                        channel.reduction ? static_cast<int>(*channel.reduction) : -1, channel.reduction_slot,
                        input.field, static_cast<int>(input.scale), fmt::join(input.offset, " "), input.extended);
    for (int end = 0; end < 6; ++end) {
      const Rule& rule = input.boundary.rule(end / 2, end % 2);
      text += fmt::format(" {} {:a}", static_cast<int>(rule.kind), rule.value);
    }
  }
  return text;
}

}  // namespace

std::string pipeline_name(const lower::Pass& pass, const lower::Schedule& schedule) {
  const std::string text = meaning(pass, schedule.depth);
  Hash hash;
  hash.add(std::as_bytes(std::span(text)));
  return fmt::format("walk_{:.16}_{}_{}x{}_{}", hash.text(), schedule.depth, schedule.height, schedule.width,
                     schedule.cells);
}

std::optional<lower::Schedule> pipeline_named(const std::string& name, const lower::Pass& pass) {
  static const std::regex form(R"(walk_\w{16}_(\d{1,3})_(\d{1,6})x(\d{1,6})_(\d{1,2}))");
  std::smatch parts;
  if (!std::regex_match(name, parts, form)) return {};
  const lower::Schedule schedule{.depth = std::stoi(parts[1]),
                                 .width = std::stoi(parts[3]),
                                 .height = std::stoi(parts[2]),
                                 .cells = std::stoi(parts[4]),
                                 .pipelined = true};
  return name == pipeline_name(pass, schedule) ? std::optional(schedule) : std::nullopt;
}

}  // namespace inspan::emit
