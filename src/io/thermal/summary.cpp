#include "inspan/summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "inspan/thermal.hpp"

namespace inspan::thermal {

std::string describe(const Result& result) {
  const bool transient = !result.history.empty();
  // Enough decimals to tell the temperatures apart.
  double least = result.parts[0].min, most = least;
  for (const Readings* readings :
       {static_cast<const Readings*>(&result), transient ? result.history.data() : &result}) {
    for (const Region& part : readings->parts) least = std::min(least, part.min), most = std::max(most, part.max);
  }
  const int decimals = most > least ? std::clamp(3 - static_cast<int>(std::floor(std::log10(most - least))), 2, 12) : 2;
  const auto degrees = [&](double value) { return fmt::format("{:.{}f} {}", value, decimals, result.field.unit); };
  const Readings& before = result.coarser ? *result.coarser : result;
  const auto change = [&](double now, double earlier, std::string_view unit) {
    return result.coarser ? fmt::format(" ({:+.2g} {} by refining)", now - earlier, unit) : "";
  };

  std::string text = transient ? summary_line("at", fmt::format("{:g} s", result.time)) : "";
  for (std::size_t i = 0; i < result.probes.size(); ++i) {
    const auto& [name, value] = result.probes[i];
    text += summary_line("probe",
                         fmt::format("{}: {}{}", name, degrees(value), change(value, before.probes[i].second, "K")));
  }
  const auto temperatures = [&](const Region& region) {
    return fmt::format("mean {}, max {}", degrees(region.mean), degrees(region.max));
  };
  for (std::size_t i = 0; i < result.parts.size(); ++i) {
    const Region& part = result.parts[i];
    text += summary_line(
        "part", fmt::format("{}: {}{}", part.name, temperatures(part), change(part.max, before.parts[i].max, "K")));
  }
  for (const Region& source : result.sources)
    text += summary_line("source", fmt::format("{}: {:.5g} W, {}", source.name, source.flow, temperatures(source)));
  for (std::size_t i = 0; i < result.boundaries.size(); ++i) {
    const Region& one = result.boundaries[i];
    text += summary_line("boundary", fmt::format("{}: {:.5g} W {}{} through {:.4g} m², {}", one.name,
                                                 std::abs(one.flow), one.flow < 0 ? "out" : "in",
                                                 change(std::abs(one.flow), std::abs(before.boundaries[i].flow), "W"),
                                                 one.size, temperatures(one)));
  }
  const Energy& energy = result.energy;
  const std::string flows = transient
                                ? fmt::format("{:.5g} J generated, {:.5g} J entered, {:.5g} J stored", energy.generated,
                                              energy.entered, energy.stored)
                                : fmt::format("{:.5g} W generated, {:.5g} W entered", energy.generated, energy.entered);
  return text + summary_line("energy", fmt::format("{}; imbalance {:.1e}", flows, energy.imbalance));
}

}  // namespace inspan::thermal
