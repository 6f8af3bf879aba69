#include "solvers/denoise/job.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "solvers/common.hpp"

namespace inspan {
namespace solvers {
namespace {

ImageInfo with_spacing(const ImageInfo& info, const DenoiseOptions& options) {
  info.validate();
  return amended(info, {.spacing = options.spacing});
}

struct Use {
  std::vector<Model> users;
  bool given;
  std::string_view setting;
};

/// The first setting that is given, and that the model has no use for.
std::optional<Use> unused(const DenoiseOptions& options, Model model) {
  using enum Model;
  const bool steps = std::ranges::any_of(options.steps.values(), [](std::int64_t count) { return count > 0; });
  const std::vector<Use> uses{
      {{perona_malik, brightness, curvature, gradient, tv}, steps, "a number of steps"},
      {{perona_malik, brightness, curvature, gradient}, options.dt.has_value(), "dt"},
      {{perona_malik}, options.kappa.has_value(), "kappa"},
      {{perona_malik}, options.edge_stop.has_value(), "an edge-stopping function"},
      {{brightness}, options.chroma_steps.has_value(), "chroma steps"},
      {{gradient}, options.conductance.has_value(), "a conductance"},
      {{gradient}, options.update_interval.has_value(), "an update interval"},
      {{learned}, options.quality.has_value(), "a quality"},
      {{learned}, options.strength.has_value(), "a strength"},
      {{learned}, options.colours.has_value(), "colours together or apart"},
      {{learned}, options.gain || options.dark, "a gain or a dark level"},
      {{learned}, options.correlation || options.slice_correlation, "a correlation"},
      {{tv}, options.weight.has_value(), "a weight"},
      {{tv}, options.iterations.has_value(), "iterations"},
  };
  const auto found =
      std::ranges::find_if(uses, [&](const Use& use) { return use.given && !std::ranges::contains(use.users, model); });
  return found == uses.end() ? std::nullopt : std::optional(*found);
}

Model choose_model(const ImageInfo& info, const DenoiseOptions& options) {
  if (!options.model && info.grid().size() > 1 && !unused(options, Model::learned)) return Model::learned;
  const auto* first = std::ranges::find_if(models, [&](Model model) { return !unused(options, model); });
  const Model model = options.model.value_or(first != models.end() ? *first : Model::perona_malik);
  const std::optional<Use> use = unused(options, model);
  if (!use) return model;
  throw InputError(fmt::format("denoise: {} has no use for {}; leave it out, or use the {} model", name_of(model),
                               use->setting, name_of(use->users[0])));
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
      model(choose_model(info, given)),
      spacing(info),
      form{given.precision.value_or(precision_for(info.sample)), static_cast<int>(spacing.ratios.size()),
           !spacing.alike, given.mask.has_value()},
      wanted(parse_crop(info, given.crop)) {
  require_floating("denoise", form.type);
  require_valid(info, "sigma", options.sigma);
  require_valid(info, "steps", options.steps);
  require_valid(info, "iterations", options.iterations);
  require_valid(info, "gain", options.gain);
  require_valid(info, "correlation", options.correlation);
  require_valid(info, "the slice correlation", options.slice_correlation);
  // It may be negative.
  require_valid<double>(info, "dark", options.dark.values() | std::views::transform([](double level) {
                                        return std::abs(level);
                                      }) | std::ranges::to<std::vector>());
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
