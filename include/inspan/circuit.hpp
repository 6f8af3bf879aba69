#pragma once

#include <filesystem>

#include "inspan/team.hpp"

namespace inspan {

/// Resistors and sources.
struct Circuit {
  struct Element {
    enum class Kind : std::uint8_t {
      resistor,
      voltage,  ///< `from` is this many volts above `to`.
      current,  ///< This many amperes flow through it, from `from` to `to`.
    };
    Kind kind;
    std::int32_t from, to;
    double value;
    std::string name{};
  };
  std::string title{};
  std::vector<std::string> nodes{"0"};  ///< The first is the ground.
  std::vector<Element> elements{};
};

/// Throws InputError, with the line, at anything that it would have to leave out and that could change the answer.
Circuit read_spice(const std::filesystem::path& path);
/// A line for each node but the ground, with its name and its voltage.
void write_voltages(const std::filesystem::path& path, const Circuit& circuit, std::span<const double> volts);

struct OperatingPoint {
  std::vector<double> volts;  ///< For each node.
  Report report;
};
/// Throws InputError, naming a node, if that floats or if sources disagree on its voltage.
OperatingPoint dc(Team& team, const Circuit& circuit);

}  // namespace inspan
