#include "solvers/denoise/learned/phases.hpp"

#include <algorithm>
#include <cmath>

#include "inspan/parallel.hpp"

namespace inspan::solvers::learned {
namespace {

/// Anscombe's root of no counts.
constexpr double least_root = 1.224744871391589;

template <class Action>
void as_real(Type type, Action action) {
  type == Type::float32 ? action(0.0F) : action(0.0);
}

}  // namespace

Stabiliser::Stabiliser(const Noise& noise, double strength, const Survey& survey)
    : zero_(noise.gain > 0 ? noise.dark : survey.low),
      // No square of a value may overflow.
      unit_(std::max({noise.gain > 0 ? noise.gain : noise.sigma, 1e-9 * survey.range() / strength, 1e-300})),
      strength_(strength),
      counts_(noise.gain > 0) {}

double Stabiliser::forward(double sample) const {
  const double level = (sample - zero_) / unit_;
  return (counts_ ? 2 * std::sqrt(std::max(level + 0.375, 0.0)) : level) / strength_;
}

/// Mäkitalo and Foi's closed form of the unbiased inverse. A weaker denoising leaves less to correct.
double Stabiliser::back(double value) const {
  if (!counts_) return zero_ + unit_ * strength_ * value;
  const double root = std::max(strength_ * value, least_root), r = 1 / root;
  const double bias = 0.25 + r * (0.25 * least_root + r * (-1.375 + r * 0.625 * least_root));
  return zero_ + unit_ * (0.25 * root * root - 0.375 + std::min(strength_ * strength_, 1.0) * bias);
}

Lattice::Lattice(const Shape& pixels, const Shape& origin) {
  for (std::size_t a = 0; a < pixels.size(); ++a) {
    pixels_[3 - pixels.size() + a] = pixels[a];
    skipped_[3 - pixels.size() + a] = origin[a] % 2;
    cells_.push_back((origin[a] % 2 + pixels[a] + 1) / 2);
  }
}

template <class Visit>
void Lattice::for_each_line(Visit visit) const {
  const std::int64_t width = cells_.back(), height = cells_[cells_.size() - 2], lines = cell_count(cells_) / width;
  const std::int64_t batch = std::max<std::int64_t>((1 << 15) / width, 1);
  in_parallel((lines + batch - 1) / batch, [&](std::int64_t number) {
    for (std::int64_t line = number * batch; line < std::min(lines, (number + 1) * batch); ++line) {
      for (int phase = 0; phase < 1 << cells_.size(); phase += 2) {
        const std::int64_t z = 2 * (line / height) + phase / 4 - skipped_[0],
                           y = 2 * (line % height) + phase / 2 % 2 - skipped_[1];
        const auto within = [&](std::int64_t at, int axis) {
          return std::clamp<std::int64_t>(at, 0, pixels_[axis] - 1);
        };
        visit(phase, line * width, (within(z, 0) * pixels_[1] + within(y, 1)) * pixels_[2],
              z == within(z, 0) && y == within(y, 1));
      }
    }
  });
}

void Lattice::split(const void* pixels, const Stabiliser& stabiliser, std::span<AnyArray> phases) const {
  as_real(phases[0].type(), [&]<class T>(T) {
    std::array<T*, 8> to{};
    for (std::size_t p = 0; p < phases.size(); ++p) to[p] = static_cast<T*>(phases[p].write_bytes());
    for_each_line([&](int phase, std::int64_t cell, std::int64_t pixel, bool /*own*/) {
      const T* const row = static_cast<const T*>(pixels) + pixel;
      T *const even = to[phase] + cell, *const odd = to[phase + 1] + cell;
      const std::int64_t skipped = skipped_[2], whole = (skipped + pixels_[2]) / 2;
      const Stabiliser copy = stabiliser;
      for (std::int64_t i = skipped; i < whole; ++i) {
        even[i] = static_cast<T>(copy.forward(row[2 * i - skipped]));
        odd[i] = static_cast<T>(copy.forward(row[2 * i + 1 - skipped]));
      }
      if (skipped > 0) even[0] = odd[0] = static_cast<T>(copy.forward(row[0]));
      if (whole < cells_.back()) even[whole] = odd[whole] = static_cast<T>(copy.forward(row[pixels_[2] - 1]));
    });
  });
}

void Lattice::join(std::span<const AnyArray> phases, const Stabiliser& stabiliser, void* pixels) const {
  as_real(phases[0].type(), [&]<class T>(T) {
    std::array<const T*, 8> from{};
    for (std::size_t p = 0; p < phases.size(); ++p) from[p] = static_cast<const T*>(phases[p].read_bytes());
    for_each_line([&](int phase, std::int64_t cell, std::int64_t pixel, bool own) {
      if (!own) return;
      T* const row = static_cast<T*>(pixels) + pixel;
      const T *const even = from[phase] + cell, *const odd = from[phase + 1] + cell;
      const std::int64_t skipped = skipped_[2], whole = (skipped + pixels_[2]) / 2;
      const Stabiliser copy = stabiliser;
      for (std::int64_t i = skipped; i < whole; ++i) {
        row[2 * i - skipped] = static_cast<T>(copy.back(even[i]));
        row[2 * i + 1 - skipped] = static_cast<T>(copy.back(odd[i]));
      }
      if (skipped > 0) row[0] = static_cast<T>(copy.back(odd[0]));
      if (whole < cells_.back()) row[pixels_[2] - 1] = static_cast<T>(copy.back(even[whole]));
    });
  });
}

}  // namespace inspan::solvers::learned
