// How messages point into a case.
#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "inspan/thermal_case.hpp"
#include "io/text.hpp"

namespace inspan::thermal {
namespace {

/// Levenshtein's.
std::size_t distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j)
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)}));
  }
  return row.back();
}

}  // namespace

std::string Origin::of(std::string_view key) const {
  if (file.empty()) return "";
  const auto line = lines.contains(key) ? lines.find(key) : lines.find("");
  return line == lines.end() ? file + ": " : fmt::format("{}:{}: ", file, line->second);
}

std::size_t place_of(std::string_view name, const std::vector<std::string>& names) {
  auto found = std::ranges::find(names, name);
  if (found == names.end() && std::ranges::count(names, io::lower_case(name), io::lower_case) == 1)
    found = std::ranges::find(names, io::lower_case(name), io::lower_case);
  return found - names.begin();
}

std::string nearest_name(std::string_view given, const std::vector<std::string>& names) {
  const std::string typed = io::lower_case(given.substr(0, 100));
  const auto apart = [&](const std::string& name) { return distance(typed, io::lower_case(name)); };
  return names.empty() ? "" : fmt::format("; did you mean '{}'?", std::ranges::min(names, {}, apart));
}

}  // namespace inspan::thermal
