#include "commands.hpp"
#include "hot_block.hpp"
#include "inspan/error.hpp"
#include "job.hpp"

namespace inspan::cli {
namespace {

/// The narrower type that holds every such sample exactly, or as nearly as any does.
Type precision_for(Sample sample) {
  return sample == Sample::float32 || size_of(sample) < 4 ? Type::float32 : Type::float64;
}

}  // namespace

void run(const HeatCommand& command) {
  const bool built_in = command.init.empty();
  if (built_in && command.size.empty()) throw InputError("heat needs --init FILE, or --size such as 4096x4096");
  const ImageInfo info =
      built_in ? grid_info(command.job.precision.value_or(Type::float32), command.size) : read_grid_info(command.init);
  const Type type = command.job.precision.value_or(precision_for(info.sample));

  const auto explain = [&](Team& team, const Item&) { return explain_heat(team, type, info.shape, command.options); };
  const auto result = [&](const Item&) { return grid_info(type, info.shape); };
  const auto solve = [&](Team& team, const Item& item) {
    const AnyArray temperature = built_in ? hot_block(type, info.shape) : read_array(item.input, type);
    Report report = heat(team, temperature, command.options);
    report.parameters.emplace("precision", std::string(name_of(type)));
    if (!item.output.empty()) write_array(item.output, temperature);
    return report;
  };
  run_job(command.job, {{.input = command.init, .output = command.job.output, .info = info}}, {explain, result, solve});
}

}  // namespace inspan::cli
