#include "inspan/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "inspan/error.hpp"

namespace inspan {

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

std::int64_t parse_bytes(std::string_view text) {
  constexpr std::string_view prefixes = "kmgt";
  constexpr double most_bytes = 1e18;
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit;
  for (const unsigned char letter : text.substr(end)) {
    if (letter != ' ') unit += static_cast<char>(std::tolower(letter));
  }
  if (unit.ends_with('b')) unit.pop_back();
  const double base = unit.size() == 2 && unit.back() == 'i' ? (unit.pop_back(), 1024) : 1000;
  const std::size_t power = unit.size() == 1 ? prefixes.find(unit[0]) + 1 : 0;
  double number = 0;
  const bool whole = std::from_chars(text.data(), text.data() + end, number).ptr == text.data() + end;
  const double bytes = whole ? number * std::pow(base, power) : 0;
  if ((power == 0 && !unit.empty()) || bytes < 1 || bytes > most_bytes)
    throw InputError(fmt::format("expected a size such as 2G or 500M, not '{}'", text));
  return static_cast<std::int64_t>(bytes);
}

}  // namespace inspan
