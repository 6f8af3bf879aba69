#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "inspan/denoise.hpp"
#include "inspan/heat.hpp"

namespace inspan::cli {

using Path = std::filesystem::path;

/// The flags that every job takes. A path that was not given is empty.
struct JobFlags {
  TeamOptions team;
  std::optional<Type> precision;
  Path output;
  Path report;
  Path trace;
  CheckpointOptions checkpoint;
  std::int64_t memory_bytes = 0;
  Path scratch;
  bool overwrite = false;
  bool explain = false;
  bool quiet = false;
};

struct DevicesCommand {
  bool json = false;
};

struct BenchCommand {
  std::string devices;
  Shape size;
  std::optional<double> seconds;
  bool json = false;
};

struct HeatCommand {
  JobFlags job;
  Path init;
  Shape size;
  HeatOptions options;
};

struct DenoiseCommand {
  JobFlags job;
  std::vector<Path> inputs;
  std::string axes;
  DenoiseOptions options;
};

/// --help or --version.
struct TextCommand {
  std::string text;
};

using Command = std::variant<TextCommand, DevicesCommand, BenchCommand, HeatCommand, DenoiseCommand>;

/// Throws InputError at bad usage.
Command parse_arguments(int argc, const char* const* argv);

}  // namespace inspan::cli
