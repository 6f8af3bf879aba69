// Checks what all models share, and hands the image to one of them.
#include <cmath>

#include "solvers/common.hpp"
#include "solvers/denoise/models.hpp"

namespace inspan {
namespace {

using namespace solvers;

/// Checks the options that every model takes, and returns the type to compute in.
Type checked_precision(const ImageInfo& info, const DenoiseOptions& options) {
  info.validate();
  require_count("denoise", "steps", options.steps.value_or(0));
  if (options.sigma && !(*options.sigma >= 0 && *options.sigma <= 1e300)) {
    throw InputError(fmt::format("denoise: sigma is {}; give a finite value of 0 or more", *options.sigma));
  }
  const Type type = options.precision.value_or(precision_for(info.sample));
  require_floating("denoise", type);
  return type;
}

template <class T>
Report run(Team& team, Image& image, const DenoiseOptions& options) {
  if (options.model == Model::brightness) return run_brightness<T>(team, image, options);
  return run_perona_malik<T>(team, image, options);
}

}  // namespace

std::string_view name_of(Model model) { return model == Model::brightness ? "brightness" : "perona-malik"; }

std::string_view name_of(EdgeStop edge_stop) {
  if (edge_stop == EdgeStop::exponential) return "exponential";
  return edge_stop == EdgeStop::rational ? "rational" : "tukey";
}

Report denoise(Team& team, Image& image, const DenoiseOptions& options) {
  const Type type = checked_precision(image.info(), options);
  Report report = type == Type::float32 ? run<float>(team, image, options) : run<double>(team, image, options);
  report.parameters["model"] = std::string(name_of(options.model));
  report.parameters["precision"] = std::string(name_of(type));
  return report;
}

Plan explain_denoise(Team& team, const ImageInfo& info, const DenoiseOptions& options) {
  const Type type = checked_precision(info, options);
  Plan plan = options.model == Model::brightness ? explain_brightness(team, info, type, options)
                                                 : explain_perona_malik(team, info, type, options);
  plan.host_bytes += info.bytes();
  return plan;
}

}  // namespace inspan
