#include "commands.hpp"
#include "hot_block.hpp"
#include "inspan/error.hpp"
#include "job.hpp"

namespace inspan::cli {
namespace {

/// The memory, in grids, below which a grid stays on the disk. A file of another type takes room while it is read, and
/// a GPU's driver while it runs.
constexpr double least_room = 3;

Report stream(Team& team, const AnyArray& temperature, HeatOptions options, const Path& output) {
  Report report;
  const auto solve_into = [&](const RowSink& sink) {
    options.sink = sink;
    report = heat(team, temperature, options);
  };
  output.empty() ? solve_into([](std::int64_t, std::span<std::byte>) {})
                 : write_rows(output, temperature.type(), temperature.shape(), solve_into);
  return report;
}

}  // namespace

void run(const HeatCommand& command) {
  const bool built_in = command.init.empty();
  if (built_in && command.size.empty())
    throw InputError("heat needs a case file, --init FILE, or --size such as 4096x4096");
  const ImageInfo info =
      built_in ? grid_info(command.job.precision.value_or(Type::float32), command.size) : read_grid_info(command.init);
  const Type type = command.job.precision.value_or(precision_for(info.sample));

  // Ranks load only their own rows.
  const Ranks& ranks = command.job.team.ranks;
  Home home = ranks.are_several() ? Home::rows : Home::memory;
  const auto explain = [&](Team& team, const Item&) {
    const auto limit = static_cast<double>(team.options().memory_bytes);
    if (limit > 0 && grid_info(type, info.shape).bytes() * least_room > limit) home = Home::rows;
    return explain_heat(team, type, info.shape, command.options, home);
  };
  const auto result = [&](const Item&) { return grid_info(type, info.shape); };
  const auto solve = [&](Team& team, const Item& item, const Checkpoint& checkpoint) {
    const AnyArray temperature = built_in ? hot_block(type, info.shape, home) : read_array(item.input, type, home);
    HeatOptions options = command.options;
    options.checkpoint = checkpoint;
    const bool streams = home == Home::rows && !ranks.are_several();
    Report report = streams ? stream(team, temperature, options, item.output) : heat(team, temperature, options);
    if (!streams && !item.output.empty()) write_array(item.output, temperature, ranks);
    report.parameters.emplace("precision", std::string(name_of(type)));
    return report;
  };
  run_job(command.job, {{.input = command.init, .output = command.job.output, .info = info}}, {explain, result, solve});
}

}  // namespace inspan::cli
