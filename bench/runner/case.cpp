#include "case.hpp"

#include <fmt/core.h>

#include <charconv>
#include <sstream>

#include "inspan/error.hpp"

namespace bench {
namespace {

using inspan::Boundary;
using inspan::InputError;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

inspan::Type parse_precision(const std::string& name) {
  if (name == "float32") return inspan::Type::float32;
  if (name == "float64") return inspan::Type::float64;
  throw InputError(fmt::format("unknown precision '{}': use float32 or float64", name));
}

inspan::Rule parse_rule(const std::string& name) {
  if (name == "fixed") return Boundary::fixed;
  if (name == "clamp") return Boundary::clamp;
  if (name == "mirror") return Boundary::mirror;
  if (name == "periodic") return Boundary::periodic;
  if (name == "constant") return Boundary::constant(0.5);
  throw InputError(fmt::format("unknown rule '{}': use fixed, clamp, mirror, periodic or constant", name));
}

void apply_option(Case& job, const std::string& option) {
  const auto value = [&] { return parse_count(option.substr(option.find('=') + 1)); };
  if (option.starts_with("steps=")) {
    job.steps = value();
  } else if (option.starts_with("receivers=")) {
    job.receivers = value();
  } else if (option == "fast-math") {
    job.fast_math = true;
  } else {
    throw InputError(fmt::format("unknown option '{}': use steps=N, receivers=N or fast-math", option));
  }
}

}  // namespace

std::int64_t parse_count(std::string_view text) {
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 1) {
    throw InputError(fmt::format("'{}' is not a whole number above zero", text));
  }
  return count;
}

Case parse_case(const std::string& text) {
  const auto parts = split(text, ':');
  if (parts.size() < 4) throw InputError(fmt::format("'{}' is not MEMBER:SHAPE:PRECISION:RULE", text));
  Case job{.member = parts[0], .type = parse_precision(parts[2]), .rule = parse_rule(parts[3])};
  for (const auto& extent : split(parts[1], 'x')) job.shape.push_back(parse_count(extent));
  for (std::size_t i = 4; i < parts.size(); ++i) apply_option(job, parts[i]);
  return job;
}

}  // namespace bench
