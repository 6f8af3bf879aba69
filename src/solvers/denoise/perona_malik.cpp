// Perona-Malik on an image: its settings for each channel, and the run.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "solvers/common.hpp"
#include "solvers/denoise/models.hpp"

namespace inspan::solvers {
namespace {

struct Settings {
  double kappa = 0;
  Stepping stepping;
};

/// The kernel works in units of the least spacing.
struct Spacing {
  double area = 1;               ///< That unit's square.
  std::vector<double> ratios{};  ///< Empty if the axes are alike.
  double stable_dt;

  Spacing(const std::vector<double>& given, int rank) : stable_dt(stable_step(rank)) {
    if (given.empty()) return;
    if (std::ssize(given) != rank || !std::ranges::all_of(given, [](double h) { return h > 1e-100 && h < 1e100; })) {
      throw InputError(
          fmt::format("denoise: the spacing is {}; give a positive distance for each of the {} axes of space",
                      fmt::join(given, ","), rank));
    }
    const auto [least, most] = std::ranges::minmax(given);
    area = least * least;
    double weights = 0;
    for (const double h : given) {
      weights += area / (h * h);
      if (most > least) ratios.push_back(std::min(h / least, 1e6));
    }
    stable_dt = area / (2 * weights);
  }
};

/// Multiples of the exponential's kappa and diffusion time.
struct Strength {
  double kappa;
  double time;
};

Strength strength_of(EdgeStop edge_stop) {
  if (edge_stop == EdgeStop::exponential) return {1, 1};
  return edge_stop == EdgeStop::rational ? Strength{0.45, 1.6} : Strength{1.27, 1.85};
}

EdgeStop edge_stop_of(const DenoiseOptions& options) { return options.edge_stop.value_or(EdgeStop::exponential); }

/// A smooth picture bears long diffusion, and a busy one is best with a short, nearly linear one. The constants are
/// near the best mean PSNR on synthetic lines, pictures and volumes of overlapping shaded and textured ellipses,
/// with noise of 2% to 20% of the range.
Settings choose(const Survey& channel, int rank, const DenoiseOptions& options) {
  const Strength strength = strength_of(edge_stop_of(options));
  const double kappa = options.kappa.value_or(strength.kappa * (2.35 + 0.25 * channel.detail) * channel.sigma);
  constexpr std::array time_for_rank{1.4, 1.0, 1.0};
  const double time = kappa > 0 ? strength.time * time_for_rank[rank - 1] / std::pow(channel.detail + 0.15, 0.75) : 0;
  const Spacing spacing(options.spacing, rank);
  return {kappa, choose_stepping(options, time * spacing.area, spacing.stable_dt / 2)};
}

const Kernel& checked_kernel(const ImageInfo& info, Type type, const DenoiseOptions& options) {
  const int rank = static_cast<int>(info.grid().size());
  require_unused(options, options.chroma_steps.has_value(), "chroma steps", "the brightness model");
  const Spacing spacing(options.spacing, rank);
  require_stable(options, spacing.stable_dt);
  if (options.kappa && !(*options.kappa > 0 && std::isfinite(*options.kappa))) {
    throw InputError(fmt::format("denoise: kappa is {}; give a finite value above 0", *options.kappa));
  }
  return (spacing.ratios.empty() ? perona_malik_kernel : spaced_perona_malik_kernel)(type, rank, edge_stop_of(options));
}

bool changes(const Survey& channel, const Settings& settings) {
  return !channel.constant() && settings.kappa > 0 && settings.stepping.steps > 0;
}

template <class T>
void multiply(Array<T>& grid, double factor) {
  for (T& cell : grid.write()) cell = static_cast<T>(cell * factor);
}

/// Works in units near kappa, where no square overflows or underflows whatever the image's own units.
/// A power of two changes no digit.
template <class T>
Report diffuse(Team& team, const Kernel& kernel, Array<T>& grid, const Survey& channel, const Settings& settings,
               const DenoiseOptions& options) {
  const double largest = std::max(std::abs(channel.low), std::abs(channel.high));
  const double unit =
      std::ldexp(1.0, std::max(-1000, std::ilogb(std::clamp(settings.kappa, largest * 0x1p-60, largest))));
  const double kappa = std::clamp(settings.kappa / unit, 0x1p-40, 0x1p40);
  const Spacing spacing(options.spacing, static_cast<int>(grid.shape().size()));
  std::vector<Argument> arguments{grid, kappa, settings.stepping.dt / spacing.area};
  arguments.insert(arguments.end(), spacing.ratios.begin(), spacing.ratios.end());
  multiply(grid, 1 / unit);
  const Report report = options.checkpoint.run(team, kernel, {.steps = settings.stepping.steps}, arguments);
  multiply(grid, unit);
  return report;
}

void describe(Report& report, const std::vector<Survey>& channels, const std::vector<Settings>& settings) {
  std::vector<double> sigma, kappa, dt;
  std::vector<std::int64_t> steps;
  for (std::size_t c = 0; c < channels.size(); ++c) {
    sigma.push_back(channels[c].sigma);
    kappa.push_back(settings[c].kappa);
    dt.push_back(settings[c].stepping.dt);
    steps.push_back(settings[c].stepping.steps);
  }
  report.parameters["sigma"] = for_channels(sigma);
  report.parameters["kappa"] = for_channels(kappa);
  report.parameters["dt"] = for_channels(dt);
  report.parameters["steps"] = for_channels(steps);
}

}  // namespace

template <class T>
Report run_perona_malik(Team& team, Image& image, const DenoiseOptions& options) {
  const ImageInfo& info = image.info();
  const Kernel& kernel = checked_kernel(info, type_of<T>, options);
  Array<T> grid(info.grid());
  const std::vector<Survey> channels = survey_channels(image, options, grid.write());

  std::vector<Settings> settings;
  double steps = 0;
  for (const Survey& channel : channels) {
    settings.push_back(choose(channel, static_cast<int>(grid.shape().size()), options));
    if (changes(channel, settings.back())) steps += static_cast<double>(settings.back().stepping.steps);
  }
  begin_task(image, type_of<T>, options);
  team.expect(steps * static_cast<double>(info.frames() * grid.size()));

  Report report;
  for (std::int64_t frame = 0; frame < info.frames(); ++frame) {
    for (std::int64_t c = 0; c < info.colours(); ++c) {
      if (!changes(channels[c], settings[c]) || options.checkpoint.skip_runs(1)) continue;
      image.widen({frame, c}, grid.write());
      report += diffuse(team, kernel, grid, channels[c], settings[c], options);
      image.narrow({frame, c}, grid.read());
    }
  }
  describe(report, channels, settings);
  report.parameters["edge_stop"] = std::string(name_of(edge_stop_of(options)));
  return report;
}

Plan explain_perona_malik(Team& team, const ImageInfo& info, Type type, const DenoiseOptions& options) {
  const Kernel& kernel = checked_kernel(info, type, options);
  const Settings settings = choose(typical_channel, static_cast<int>(info.grid().size()), options);
  return repeated(team.explain(kernel, settings.stepping.steps, info.grid()), info.frames() * info.colours());
}

template Report run_perona_malik<float>(Team&, Image&, const DenoiseOptions&);
template Report run_perona_malik<double>(Team&, Image&, const DenoiseOptions&);

}  // namespace inspan::solvers
