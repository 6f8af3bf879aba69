#include "solvers/denoise/job.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/common.hpp"

namespace inspan {
namespace solvers {
namespace {

ImageInfo with_spacing(const ImageInfo& info, const DenoiseOptions& options) {
  info.validate();
  return amended(info, {.spacing = options.spacing});
}

void require_used(const DenoiseOptions& options) {
  using enum Model;
  const auto only_for = [&](std::initializer_list<Model> users, bool given, std::string_view setting) {
    if (!given || std::ranges::count(users, options.model) > 0) return;
    throw InputError(fmt::format("denoise: {} has no use for {}; leave it out, or use the {} model",
                                 name_of(options.model), setting, name_of(*users.begin())));
  };
  only_for({perona_malik, brightness, curvature, gradient}, options.dt.has_value(), "dt");
  only_for({perona_malik}, options.kappa.has_value(), "kappa");
  only_for({perona_malik}, options.edge_stop.has_value(), "an edge-stopping function");
  only_for({brightness}, options.chroma_steps.has_value(), "chroma steps");
  only_for({gradient}, options.conductance.has_value(), "a conductance");
  only_for({gradient}, options.update_interval.has_value(), "an update interval");
  only_for({tv}, options.weight.has_value(), "a weight");
  only_for({tv}, options.iterations.has_value(), "iterations");
}

/// In a list, a strength of 0 leaves its channel as it is.
template <class T>
void require_valid(const ImageInfo& info, std::string_view name, const PerChannel<T>& setting,
                   bool is_strength = false) {
  const std::vector<T>& values = setting.values();
  if (values.size() > 1 && std::ssize(values) != info.colours()) {
    throw InputError(fmt::format("denoise: {} has {} values; give one, or one for each of the {} channels", name,
                                 values.size(), info.colours()));
  }
  for (const T value : values) {
    const bool positive = is_strength && values.size() == 1;
    if ((positive ? value > 0 : value >= 0) && static_cast<double>(value) <= 1e300) continue;
    throw InputError(
        fmt::format("denoise: {} is {}; give a finite value {}", name, value, positive ? "above 0" : "of 0 or more"));
  }
}

}  // namespace

Spacing::Spacing(const ImageInfo& info) : ratios(info.spacing()) {
  const Shape grid = info.grid();
  // An axis of one cell has no differences, so its spacing must not set the unit.
  least = std::ranges::max(ratios);
  for (std::size_t a = 0; a < grid.size(); ++a) least = grid[a] > 1 ? std::min(least, ratios[a]) : least;
  for (double& ratio : ratios) ratio = std::clamp(ratio / least, 1.0, 1e6);
  // Files round their spacings.
  alike = std::ranges::max(ratios) < 1 + 1e-5;
  if (alike) std::ranges::fill(ratios, 1);
}

double Spacing::stable_step(int power) const {
  double weights = 0;
  for (const double ratio : ratios) weights += std::pow(ratio, -power);
  return 0.5 / weights;
}

Job::Job(const ImageInfo& header, const DenoiseOptions& given)
    : info(with_spacing(header, given)),
      options(given),
      spacing(info),
      form{given.precision.value_or(precision_for(info.sample)), static_cast<int>(spacing.ratios.size()),
           !spacing.alike, given.mask.has_value()},
      wanted(parse_crop(info, given.crop)) {
  require_floating("denoise", form.type);
  require_used(options);
  require_valid(info, "sigma", options.sigma);
  require_valid(info, "steps", options.steps);
  require_valid(info, "iterations", options.iterations);
  require_valid(info, "kappa", options.kappa, true);
  require_valid(info, "conductance", options.conductance, true);
  require_valid(info, "weight", options.weight, true);
  if (options.dt.values().size() > 1) require_valid(info, "dt", options.dt);
  if (options.mask) mask.emplace(*options.mask, info);
  if (is_cropped() && options.checkpoint.is_active())
    throw InputError("denoise: a crop keeps no checkpoint; leave out one of them");
  if (options.compare.empty()) return;
  if (rank() < 2) throw InputError("denoise: a comparison is a picture, and the image has one axis of space");
  require_writable(options.compare, {Sample::uint8, {1, 1}, "yx"});
}

Shape in_space(const ImageInfo& info, const Shape& entries) {
  Shape some;
  for (std::size_t a = 0; a < entries.size(); ++a) {
    if (is_space(info.axes[a])) some.push_back(entries[a]);
  }
  return some;
}

Region in_space(const ImageInfo& info, const Region& region) {
  return {in_space(info, region.first), in_space(info, region.shape)};
}

Layer layer_at(const ImageInfo& info, const Shape& position) {
  const auto on = [&](char axis) {
    return info.axes.find(axis) == std::string::npos ? 0 : position[info.axes.find(axis)];
  };
  return {on('t'), on('c')};
}

}  // namespace solvers

ImageInfo denoised_info(const ImageInfo& info, const DenoiseOptions& options) {
  ImageInfo result = solvers::with_spacing(info, options);
  const Region wanted = solvers::parse_crop(info, options.crop);
  result.shape = wanted.shape;
  result.calibration.first_frame += solvers::layer_at(info, wanted.first).frame;
  for (std::size_t a = 0; a < info.axes.size(); ++a) {
    if (is_space(info.axes[a])) result.calibration.first_cell['z' - info.axes[a]] += wanted.first[a];
  }
  return result;
}

}  // namespace inspan
