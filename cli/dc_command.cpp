#include <algorithm>
#include <ranges>

#include "commands.hpp"
#include "inspan/circuit.hpp"
#include "job.hpp"

namespace inspan::cli {

void run(const DcCommand& command) {
  const Circuit circuit = read_spice(command.file);
  const Item item{.input = command.file,
                  .output = command.job.output,
                  .info = grid_info(Type::float64, {std::ssize(circuit.nodes) - 1}),
                  .remark = circuit.title};
  const auto solve = [&](Team& team, const Item&, const Checkpoint&) {
    auto [volts, report] = dc(team, circuit);
    if (!item.output.empty() && team.options().ranks.is_first()) write_voltages(item.output, circuit, volts);
    if (volts.size() > 1) {
      const auto [lowest, highest] = std::ranges::minmax(volts | std::views::drop(1));
      report.parameters.insert({{"lowest_volts", lowest}, {"highest_volts", highest}});
    }
    return report;
  };
  run_job(command.job, {item}, {[](Team&, const Item&) { return Plan(); }, {}, solve});
}

}  // namespace inspan::cli
