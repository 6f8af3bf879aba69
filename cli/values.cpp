#include "values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <ranges>

#include "inspan/error.hpp"

namespace inspan::cli {
namespace {

template <class T>
std::optional<T> convert(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size(); start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find_first_of(separators, start) - start));
  }
  return parts;
}

[[noreturn]] void refuse(std::string_view text, std::string_view expected) {
  throw InputError(fmt::format("expected {}, not '{}'", expected, text));
}

}  // namespace

std::int64_t parse_count(std::string_view text) {
  const std::int64_t count = convert<std::int64_t>(text).value_or(-1);
  if (count < 0) refuse(text, "a whole number, 0 or more");
  return count;
}

double parse_number(std::string_view text) {
  const double number = convert<double>(text).value_or(NAN);
  if (!std::isfinite(number)) refuse(text, "a finite number such as 0.25");
  return number;
}

std::vector<double> parse_numbers(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string_view part : split(text, ",")) numbers.push_back(parse_number(part));
  return numbers;
}

std::vector<std::int64_t> parse_counts(std::string_view text) {
  return split(text, ",") | std::views::transform(parse_count) | std::ranges::to<std::vector>();
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (const std::string_view part : split(text, "xX,")) shape.push_back(convert<std::int64_t>(part).value_or(0));
  if (std::ranges::min(shape) < 1) refuse(text, "positive extents such as 480x640");
  return shape;
}

Shape parse_size(std::string_view text) {
  if (split(text, "xX").size() > max_rank || text.contains(','))
    refuse(text, "1 to 3 positive extents such as 480x640");
  return parse_shape(text);
}

std::string parse_text(std::string_view text) {
  if (text.empty()) refuse(text, "a value");
  return std::string(text);
}

}  // namespace inspan::cli
