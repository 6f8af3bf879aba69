#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "inspan/denoise.hpp"
#include "inspan/emit.hpp"
#include "inspan/heat.hpp"
#include "inspan/thermal.hpp"

namespace inspan::cli {

using Path = std::filesystem::path;

/// The flags that every job takes. A path that was not given is empty.
struct JobFlags {
  TeamOptions team;
  std::optional<Type> precision;
  Path output;
  Path report;
  Path trace;
  Path compare;
  Path mask;
  CheckpointOptions checkpoint;
  std::int64_t memory_bytes = 0;
  Path scratch;
  bool alone = false;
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

struct CaseCommand {
  JobFlags job;
  Path file;
  thermal::Options options;
};

struct DenoiseCommand {
  JobFlags job;
  std::vector<Path> inputs;
  ReadOptions reading;
  DenoiseOptions options;
};

struct DcCommand {
  JobFlags job;
  Path file;
};

struct EmitCommand {
  bool heat = false;  ///< Or else denoising.
  EmitOptions options;
  int rank = 2;
  Type precision = Type::float32;
  HeatBoundary boundary = HeatBoundary::fixed;
  std::optional<Model> model;
  std::optional<EdgeStop> edge_stop;
  Path output;
};

/// --help or --version.
struct TextCommand {
  std::string text;
};

using Command = std::variant<TextCommand, DevicesCommand, BenchCommand, HeatCommand, CaseCommand, DenoiseCommand,
                             DcCommand, EmitCommand>;

/// Throws InputError at bad usage.
Command parse_arguments(int argc, const char* const* argv);

}  // namespace inspan::cli
