// Prints how the balancer does on invented devices.
#include <fmt/core.h>

#include "scenarios.hpp"

namespace {

using namespace simulator;
using inspan::Balance;

void print_scaling() {
  fmt::print("\nSimulated nodes with one slab each of a 65536x65536 grid, as parts of the ideal.\n\n");
  fmt::print("| Nodes | Rows each | 16 cores | A GPU |\n| ---: | ---: | ---: | ---: |\n");
  for (int nodes = 4; nodes <= 1024; nodes *= 4) {
    fmt::print("| {} | {} |", nodes, 65536 / nodes);
    for (const bool gpus : {false, true}) {
      const Scenario scenario = cluster(nodes, gpus);
      fmt::print(" {:.2f} |", ideal_seconds(scenario) / simulate(scenario, Balance::dynamic, 1).seconds);
    }
    fmt::print("\n");
  }
}

}  // namespace

int main() {
  constexpr auto row = "| {:<36} | {:>11} | {:>6} | {:>6} | {:>7} | {:>5} | {:>6} |\n";
  fmt::print(
      "Simulated devices. Rates are parts of the ideal: every member at its own speed, with nothing to copy.\n\n");
  fmt::print(row, "Scenario", "Best member", "Equal", "Static", "Dynamic", "Moves", "Epochs");
  fmt::print(row, "---", "---:", "---:", "---:", "---:", "---:", "---:");
  for (const Example& example : examples()) {
    const Scenario& scenario = example.scenario;
    const auto part = [ideal = ideal_seconds(scenario)](double seconds) {
      return fmt::format("{:.3f}", ideal / seconds);
    };
    const Result dynamic = simulate(scenario, Balance::dynamic, 1);
    fmt::print(
        row, scenario.name, part(best_member_seconds(scenario, 1)), part(simulate(scenario, Balance::equal, 1).seconds),
        part(simulate(scenario, Balance::measured, 1).seconds), part(dynamic.seconds), dynamic.moves, dynamic.epochs);
  }
  print_scaling();
}
