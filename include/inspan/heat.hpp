#pragma once

#include <optional>

#include "inspan/checkpoint.hpp"

namespace inspan {

enum class HeatBoundary : std::uint8_t {
  fixed,      ///< The outermost cells keep their values.
  insulated,  ///< No heat crosses the border.
  periodic,
};

std::string_view name_of(HeatBoundary boundary);

/// What becomes of values that fade toward the smallest normal number. Left alone they turn subnormal,
/// which some processors take a hundred times longer over. Each choice gives equal bits on every device.
enum class Underflow : std::uint8_t {
  automatic,  ///< `flush` if the input is such that it can breed subnormals within the steps, else `keep`.
  keep,
  flush,  ///< They become zero. docs/solvers.md gives the threshold.
};

struct HeatOptions {
  std::int64_t steps = 100;
  /// Diffusivity * time step / spacing^2. With N axes it is at most 1 / (2N), and by default 0.8 of that.
  std::optional<double> fourier{};
  HeatBoundary boundary = HeatBoundary::fixed;
  Underflow underflow = Underflow::automatic;
  /// Gets the result, as a Sink does.
  RowSink sink{};
  /// The solver is one task of it.
  Checkpoint checkpoint{};
};

/// Takes explicit steps u' = u + fourier * (sum of the 2N neighbours - 2N u), in place, on a float32 or float64 grid.
/// The report's parameters are `steps`, `fourier`, `boundary` and `underflow`.
/// Throws InputError, with the grid unchanged, if the step is unstable or a cell is not finite or could overflow.
Report heat(Team& team, const AnyArray& temperature, const HeatOptions& options = {});

/// Checks the options as heat() does and predicts its run, with no grid.
Plan explain_heat(Team& team, Type type, const Shape& shape, const HeatOptions& options = {}, Home home = Home::memory);

/// One step. Its arguments are the grid and the Fourier number.
const Kernel& heat_kernel(Type type, int rank, HeatBoundary boundary);

}  // namespace inspan
