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
RowSource adding(T amount) {
  return rows_of<T>([amount](std::int64_t /*first_row*/, std::span<T> cells) {
    for (T& cell : cells) cell += amount;
  });
}

Checkpoint::Settings settings_of(const AnyArray& grid, double fourier, const HeatOptions& options, bool flush) {
  return {{"solver", "heat"},
          {"grid", fmt::format("{} {}", to_string(grid.shape()), name_of(grid.type()))},
          {"digest of the input", Checkpoint::digest(grid)},
          {"steps", std::to_string(options.steps)},
          {"fourier", fmt::format("{}", fourier)},
          {"boundary", std::string(name_of(options.boundary))},
          {"underflow", flush ? "flush" : "keep"}};
}

template <class T>
Report take_lifted_steps(Team& team, const Kernel& kernel, Array<T>& grid, Run run, double fourier,
                         const Checkpoint& checkpoint) {
  for (Sink& sink : run.sinks) {
    sink.rows = [lower = adding(-lift<T>), pass_on = sink.rows](std::int64_t first_row, std::span<std::byte> cells) {
      lower(first_row, cells);
      pass_on(first_row, cells);
    };
  }
  static const Kernel plus =
      stencil(Boundary::clamp, [](const Field<T>& u, const Param<T>& amount) { return u + amount; });
  const bool stays = is_on_devices(grid);
  const auto add = [&](T amount) {
    stays || grid.spread() ? void(team.iterate(plus, 1, grid, amount)) : grid.transform(adding(amount));
  };
  add(lift<T>);
  try {
    Report report = checkpoint.run(team, kernel, run, {grid, fourier});
    add(-lift<T>);
    return report;
  } catch (const Cancelled&) {
    grid.transform(adding(-lift<T>));
    throw;
  } catch (...) {
    // The other ranks may be gone.
    if (!grid.spread()) grid.transform(adding(-lift<T>));
    throw;
  }
}

template <class T>
Report take_steps(Team& team, const Kernel& kernel, Array<T> grid, double fourier, const HeatOptions& options) {
  const Magnitudes magnitudes = scan(team, grid);
  const bool flush = options.underflow == Underflow::automatic
                         ? breeds_subnormals<T>(magnitudes, grid.shape(), fourier, options.steps)
                         : options.underflow == Underflow::flush;
  const Checkpoint& checkpoint = options.checkpoint;
  if (checkpoint.is_active()) checkpoint.begin_task(settings_of(grid, fourier, options, flush));
  Run run{.steps = options.steps};
  if (options.sink) run.sinks = {{0, options.sink}};
  Report report = flush ? take_lifted_steps(team, kernel, grid, run, fourier, checkpoint)
                        : checkpoint.run(team, kernel, run, {grid, fourier});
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

Plan explain_heat(Team& team, Type type, const Shape& shape, const HeatOptions& options, Home home) {
  const int rank = static_cast<int>(shape.size());
  const Kernel& kernel = heat_kernel(type, rank, options.boundary);
  checked_fourier(rank, options);
  return team.explain(kernel, options.steps, shape, home);
}

}  // namespace inspan
