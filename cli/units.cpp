#include "units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace inspan::cli {

std::string three_figures(double value) {
  if (!(value > 0)) return "0";
  return fmt::format("{:.{}f}", value, static_cast<int>(std::clamp(2 - std::floor(std::log10(value)), 0.0, 4.0)));
}

std::string format_seconds(double seconds) {
  if (seconds < 1) return three_figures(1000 * seconds) + " ms";
  if (seconds < 60) return three_figures(seconds) + " s";
  const double minutes = std::floor(seconds / 60);
  if (minutes < 60) return fmt::format("{:.0f} min {:02.0f} s", minutes, std::floor(seconds - 60 * minutes));
  return fmt::format("{:.0f} h {:02.0f} min", std::floor(minutes / 60), std::fmod(minutes, 60));
}

std::string format_bytes(double bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (bytes /= 1024; bytes >= 1024 && unit + 1 < units.size(); bytes /= 1024) ++unit;
  return fmt::format("{} {}", three_figures(bytes), units.at(unit));
}

}  // namespace inspan::cli
