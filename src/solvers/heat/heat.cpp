#include "inspan/heat.hpp"

#include "solvers/common.hpp"
#include "solvers/heat/magnitudes.hpp"

namespace inspan {
namespace {

using namespace solvers;

/// Checks every option, and returns the Fourier number.
double checked_fourier(int rank, const HeatOptions& options) {
  require_count("heat", "steps", options.steps);
  const double limit = stable_step(rank);
  const double fourier = options.fourier.value_or(0.4 / rank);
  if (fourier >= 0 && fourier <= limit) return fourier;
  throw InputError(
      fmt::format("heat: a Fourier number of {} is unstable in {}D; give one from 0 to the limit 1/{} = {:.6g}",
                  fourier, rank, 2 * rank, limit));
}

template <class T>
void add_to_all(Array<T>& grid, T amount) {
  for (T& cell : grid.write()) cell += amount;
}

template <class T>
Report take_steps(Team& team, const Kernel& kernel, Array<T> grid, double fourier, const HeatOptions& options) {
  const Magnitudes magnitudes = scan(grid.read(), grid.shape());
  const bool flush = options.underflow == Underflow::automatic
                         ? breeds_subnormals<T>(magnitudes, grid.shape(), fourier, options.steps)
                         : options.underflow == Underflow::flush;
  if (flush) add_to_all(grid, lift<T>);
  Report report = team.iterate(kernel, options.steps, grid, fourier);
  if (flush) add_to_all(grid, -lift<T>);
  report.parameters["underflow"] = flush ? "flush" : "keep";
  return report;
}

}  // namespace

std::string_view name_of(HeatBoundary boundary) {
  if (boundary == HeatBoundary::fixed) return "fixed";
  return boundary == HeatBoundary::insulated ? "insulated" : "periodic";
}

Report heat(Team& team, const AnyArray& temperature, const HeatOptions& options) {
  const int rank = static_cast<int>(temperature.shape().size());
  const Kernel& kernel = heat_kernel(temperature.type(), rank, options.boundary);
  const double fourier = checked_fourier(rank, options);
  Report report = temperature.type() == Type::float32
                      ? take_steps(team, kernel, Array<float>(temperature), fourier, options)
                      : take_steps(team, kernel, Array<double>(temperature), fourier, options);
  report.parameters["steps"] = options.steps;
  report.parameters["fourier"] = fourier;
  report.parameters["boundary"] = std::string(name_of(options.boundary));
  return report;
}

Plan explain_heat(Team& team, Type type, const Shape& shape, const HeatOptions& options) {
  const int rank = static_cast<int>(shape.size());
  const Kernel& kernel = heat_kernel(type, rank, options.boundary);
  checked_fourier(rank, options);
  return team.explain(kernel, options.steps, shape);
}

}  // namespace inspan
