// The brightness model on an image: its settings, the split of colour into brightness and chromaticity, and the run.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "solvers/common.hpp"
#include "solvers/denoise/models.hpp"

namespace inspan::solvers {
namespace {

using std::numbers::sqrt3;

/// The flow's scale runs from `black` to `black + full_scale`. Only differences enter it, and with black above zero
/// they cannot get small enough for their cubes to be subnormal.
constexpr double black = 1, full_scale = 255;
/// The flow has no linear limit. Beyond this step, faint noise was seen to grow instead of fading.
constexpr double largest_dt = 0.5;
constexpr double default_dt = 0.25, chroma_dt = 0.2;

/// One grey channel, or the three of a colour picture.
struct Settings {
  Survey survey;
  Stepping stepping;
  std::int64_t chroma_steps = 0;

  bool changes() const { return !survey.constant() && (stepping.steps > 0 || chroma_steps > 0); }
};

bool is_colour(const ImageInfo& info) { return info.colours() == 3; }

/// The times are near the best PSNR on the synthetic pictures that Perona-Malik's defaults come from. The flow's speed
/// hardly depends on the contrast, so they grow with the noise. The floor serves a range that a few outliers stretch.
Settings choose(const Survey& survey, bool colour, const DenoiseOptions& options) {
  const double sigma = survey.constant() ? 0 : full_scale * std::min(survey.sigma / survey.range(), 0.5);
  const double brightness_sigma = colour ? sigma / sqrt3 : sigma;
  const double detail = colour ? 3 * survey.detail : survey.detail;
  const double time =
      std::max(1.55 * brightness_sigma / std::pow(detail + 0.15, 0.2), std::min(30 * brightness_sigma, 1.5));
  const std::int64_t chroma_steps = colour && options.steps != 0 ? std::llround(0.07 * sigma / chroma_dt) : 0;
  return {survey, choose_stepping(options, time, default_dt), options.chroma_steps.value_or(chroma_steps)};
}

Survey merge_colours(const std::vector<Survey>& c) {
  const bool constant = std::ranges::all_of(c, &Survey::constant);
  const double low = std::min({c[0].low, c[1].low, c[2].low});
  const double high = constant ? low : std::max({c[0].high, c[1].high, c[2].high});
  return {.low = low,
          .high = high,
          .sigma = std::hypot(c[0].sigma, c[1].sigma, c[2].sigma) / sqrt3,
          .detail = (c[0].detail + c[1].detail + c[2].detail) / 3};
}

const Kernel& checked_kernel(const ImageInfo& info, Type type, const DenoiseOptions& options) {
  require_unused(options, options.kappa.has_value(), "kappa", "the perona-malik model");
  require_unused(options, options.edge_stop.has_value(), "an edge-stopping function", "the perona-malik model");
  require_unused(options, !options.spacing.empty(), "a spacing", "the perona-malik model");
  require_unused(options, options.chroma_steps && !is_colour(info), "chroma steps", "an image with three colours");
  require_count("denoise", "chroma steps", options.chroma_steps.value_or(0));
  require_stable(options, largest_dt);
  return brightness_kernel(type, static_cast<int>(info.grid().size()));
}

/// Between the image's units and the flow's scale, on which the lowest sample is 0.
struct Levels {
  double low, high, to_flow, to_image;

  explicit Levels(const Survey& s)
      : low(s.low), high(s.high), to_flow(full_scale / s.range()), to_image(s.range() / full_scale) {}
  double level(double sample) const { return (sample - low) * to_flow; }
  double sample(double level) const { return std::min(std::max(low + level * to_image, low), high); }
};

template <class T>
Report flow(Team& team, Array<T>& brightness, const Stepping& stepping, const Checkpoint& checkpoint) {
  if (checkpoint.skip_runs(1)) return {};
  const Kernel& kernel = brightness_kernel(type_of<T>, static_cast<int>(brightness.shape().size()));
  return checkpoint.run(team, kernel, {.steps = stepping.steps}, {brightness, stepping.dt});
}

template <class T>
Report denoise_grey(Team& team, Image& image, Layer layer, Array<T>& brightness, const Settings& settings,
                    const Checkpoint& checkpoint) {
  const Levels levels(settings.survey);
  image.widen(layer, brightness.write());
  for (T& m : brightness.write()) m = static_cast<T>(black + levels.level(m));
  const Report report = flow(team, brightness, settings.stepping, checkpoint);
  for (T& m : brightness.write()) m = static_cast<T>(levels.sample(m - black));
  image.narrow(layer, brightness.read());
  return report;
}

/// Turns samples into M = |(R, G, B)| / sqrt(3), which has the flow's range, and C = (R, G, B) / |(R, G, B)|.
template <class T>
void split_colour(std::span<T> r, std::span<T> g, std::span<T> b, std::span<T> m, const Levels levels) {
  // Far below any step of the samples, this makes black grey with no branch.
  constexpr double trace = 1e-12;
  for (std::size_t i = 0; i < m.size(); ++i) {
    const auto red = static_cast<T>(levels.level(r[i]) + trace), green = static_cast<T>(levels.level(g[i]) + trace),
               blue = static_cast<T>(levels.level(b[i]) + trace);
    const T length = std::sqrt(red * red + green * green + blue * blue);
    r[i] = red / length;
    g[i] = green / length;
    b[i] = blue / length;
    m[i] = static_cast<T>(black + length * std::numbers::inv_sqrt3);
  }
}

template <class T>
void join_colour(std::span<T> c, std::span<const T> m, const Levels levels) {
  for (std::size_t i = 0; i < m.size(); ++i) c[i] = static_cast<T>(levels.sample((m[i] - black) * sqrt3 * c[i]));
}

template <class T>
Report denoise_colour(Team& team, Image& image, std::int64_t frame, Array<T>& brightness, const Settings& settings,
                      const Checkpoint& checkpoint) {
  const Shape& shape = brightness.shape();
  const Levels levels(settings.survey);
  std::array c{Array<T>(shape), Array<T>(shape), Array<T>(shape)};
  for (int colour = 0; colour < 3; ++colour) image.widen({frame, colour}, c[colour].write());
  split_colour(c[0].write(), c[1].write(), c[2].write(), brightness.write(), levels);

  const Kernel& chromaticity = chromaticity_kernel(type_of<T>, static_cast<int>(shape.size()));
  Report report = flow(team, brightness, settings.stepping, checkpoint);
  report +=
      checkpoint.run(team, chromaticity, {.steps = settings.chroma_steps}, {c[0], c[1], c[2], chroma_dt}, {brightness});

  for (int colour = 0; colour < 3; ++colour) {
    join_colour(c[colour].write(), brightness.read(), levels);
    image.narrow({frame, colour}, c[colour].read());
  }
  return report;
}

void describe(Report& report, const std::vector<Settings>& groups, bool colour) {
  std::vector<double> sigma, dt;
  std::vector<std::int64_t> steps;
  for (const Settings& settings : groups) {
    sigma.push_back(settings.survey.sigma);
    dt.push_back(settings.stepping.dt);
    steps.push_back(settings.stepping.steps);
  }
  report.parameters["sigma"] = for_channels(sigma);
  report.parameters["dt"] = for_channels(dt);
  report.parameters["steps"] = for_channels(steps);
  if (colour) report.parameters["chroma_steps"] = groups.front().chroma_steps;
}

}  // namespace

template <class T>
Report run_brightness(Team& team, Image& image, const DenoiseOptions& options) {
  const ImageInfo& info = image.info();
  const bool colour = is_colour(info);
  checked_kernel(info, type_of<T>, options);
  Array<T> brightness(info.grid());
  std::vector<Survey> surveys = survey_channels(image, options, brightness.write());
  if (colour) surveys = {merge_colours(surveys)};

  std::vector<Settings> groups;
  double steps = 0;
  for (const Survey& survey : surveys) {
    const Settings& settings = groups.emplace_back(choose(survey, colour, options));
    if (settings.changes())
      steps += static_cast<double>(settings.stepping.steps) + static_cast<double>(settings.chroma_steps);
  }
  begin_task(image, type_of<T>, options);
  team.expect(steps * static_cast<double>(info.frames() * brightness.size()));

  Report report;
  for (std::int64_t frame = 0; frame < info.frames(); ++frame) {
    for (std::int64_t group = 0; group < std::ssize(groups); ++group) {
      if (!groups[group].changes() || options.checkpoint.skip_runs(colour ? 2 : 1)) continue;
      report += colour ? denoise_colour(team, image, frame, brightness, groups[group], options.checkpoint)
                       : denoise_grey(team, image, {frame, group}, brightness, groups[group], options.checkpoint);
    }
  }
  describe(report, groups, colour);
  return report;
}

Plan explain_brightness(Team& team, const ImageInfo& info, Type type, const DenoiseOptions& options) {
  const Shape shape = info.grid();
  const Settings settings = choose(typical_channel, is_colour(info), options);
  Plan plan = team.explain(checked_kernel(info, type, options), settings.stepping.steps, shape);
  if (!is_colour(info)) return repeated(plan, info.frames() * info.colours());
  plan += team.explain(chromaticity_kernel(type, static_cast<int>(shape.size())), settings.chroma_steps, shape);
  // The brightness waits beside the chromaticity's arrays.
  plan.host_bytes += static_cast<double>(cell_count(shape)) * size_of(type);
  return repeated(plan, info.frames());
}

template Report run_brightness<float>(Team&, Image&, const DenoiseOptions&);
template Report run_brightness<double>(Team&, Image&, const DenoiseOptions&);

}  // namespace inspan::solvers
