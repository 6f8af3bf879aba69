#pragma once

#include <limits>

#include "inspan/team.hpp"

// Keeps the heat solver clear of both ends of the floating-point range.
namespace inspan::solvers {

/// Diffusion commutes with adding a constant. A field that is raised by this much while it steps holds this value
/// where it would hold zero, so its sums and differences are never subnormal, and the steps cost nothing more.
template <class T>
inline constexpr T lift = 4 * std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();

inline bool is_on_devices(const AnyArray& grid) { return grid.in_memory() && !grid.on_host(); }

/// The absolute values of a grid's cells.
struct Magnitudes {
  double largest = 0;
  double smallest = 0;  ///< But for zeros. Infinite if there is nothing else.
  double zeros = 0;     ///< How many cells lie below the lift.
};

/// One pass. Throws InputError, with its position, at a cell that is not finite or could overflow a step's sums.
/// A grid that is on the team's devices stays there.
template <class T>
Magnitudes scan(Team& team, const Array<T>& grid);

/// Whether the steps could make many cells subnormal, in a field that is large enough for the lift to be harmless.
template <class T>
bool breeds_subnormals(const Magnitudes& field, const Shape& shape, double fourier, std::int64_t steps);

}  // namespace inspan::solvers
