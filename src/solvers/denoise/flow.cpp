#include "solvers/denoise/flow.hpp"

#include <algorithm>
#include <cmath>

namespace inspan::solvers {

Settings Flow::stepping(Settings settings, std::int64_t group, double time, double default_dt) const {
  const std::optional<double> dt = job_.options.dt.of(group);
  settings.dt = dt.value_or(default_dt);
  if (const auto steps = job_.options.steps.of(group)) return settings.steps = *steps, settings;
  const double steps = std::ceil(time / settings.dt);
  if (steps > 1e9) {
    throw InputError(
        fmt::format("denoise: dt {} would take {:.3g} steps; give a larger one, or the steps", settings.dt, steps));
  }
  settings.steps = static_cast<std::int64_t>(steps);
  // A shortened step makes the result vary smoothly with the noise, where whole steps would jump.
  if (!dt && steps > 0) settings.dt = time / steps;
  return settings;
}

void Flow::require_stable(double limit) const {
  for (const double dt : job_.options.dt.values()) {
    // The limit may have been typed from its rounded value, or follow from a rounded spacing.
    if (dt > 0 && dt <= limit * (1 + 1e-5)) continue;
    const std::string calibration = calibration_of(job_.info);
    throw InputError(fmt::format(
        "denoise: dt {} is not a stable step for {} on this grid{}; give one above 0 and up to the limit {:.6g}", dt,
        name_of(job_.model), job_.info.calibration.has_spacing() ? " (" + calibration + ")" : "", limit));
  }
}

Plan Flow::explain(Team& team, const Settings& settings, const Shape& grid, Home home) const {
  const auto all = kernels();
  Plan plan = team.explain(all[0].second, settings.steps, grid, home);
  if (all.size() > 1) {
    plan += team.explain(all[1].second, settings.chroma_steps, grid, home);
    // The first kernel's result waits beside the second's arrays.
    plan.host_bytes += static_cast<double>(cell_count(grid)) * size_of(job_.form.type);
  }
  return plan;
}

Parameter for_channels(const std::vector<Parameter>& values) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) return values.front();
  std::string text;
  for (const Parameter& value : values)
    text += std::visit([&](const auto& one) { return fmt::format("{}{}", text.empty() ? "" : ",", one); }, value);
  return text;
}

Form checked_form(Model model, Type type, int rank, int least_rank) {
  require_floating(name_of(model), type);
  require_rank(name_of(model), rank, least_rank);
  return {type, rank};
}

}  // namespace inspan::solvers
