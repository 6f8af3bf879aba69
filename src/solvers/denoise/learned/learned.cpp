// Diffusion with trained filters: which weights an image gets, its noise, and the run.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "solvers/denoise/flow.hpp"
#include "solvers/denoise/learned/kernel.hpp"
#include "solvers/denoise/learned/phases.hpp"

namespace inspan::solvers {
namespace {

using namespace learned;

/// How far the values inside a mask are continued beyond it.
constexpr int extension_steps = 6;

/// How much more often two channels' noise has the same sign than not.
double agreement(const Noise& a, const Noise& b) {
  double sum = 0, count = 32;
  for (const auto [one, other] : std::views::zip(a.signs, b.signs))
    sum += one * other, count += one * other != 0 ? 1 : 0;
  return sum / count;
}

class Learned final : public Flow {
 public:
  explicit Learned(const Job& job) : Flow(job) {
    require_rank("learned", job.rank(), 2);
    const DenoiseOptions& options = job.options;
    if (!(strength_ >= 0 && strength_ <= 1e6))
      throw InputError(fmt::format("denoise: strength is {}; give a factor of 0 or more, such as 0.8", strength_));
    for (const auto* given : {&options.correlation, &options.slice_correlation}) {
      if (*given && std::ranges::max(given->values()) > 0.8)
        throw InputError(
            fmt::format("denoise: a correlation is {}; give one from 0 to 0.8", std::ranges::max(given->values())));
    }
    if (options.colours && !rgb_)
      throw InputError("denoise: colours are together or apart only in an RGB picture; leave that out");
  }

  int colours_together() const override { return rgb_ ? 3 : 1; }
  bool needs_memory() const override { return true; }

  Settings choose(std::span<const Survey> channels, std::int64_t group) const override {
    const DenoiseOptions& options = job_.options;
    Settings settings{.survey = channels[0], .channels = {std::from_range, channels}};
    for (const auto [place, channel] : std::views::enumerate(settings.channels)) {
      channel.noise = noise_of(channel, group * colours_together() + place);
      if (!channel.constant()) settings.survey = channel;
    }
    const auto noises = settings.channels | std::views::transform(&Survey::noise);
    const auto is_noisy = [](const Noise& noise) { return noise.sigma > 0 || noise.gain > 0; };
    // The weights for colour take it that each has noise of its own, as a grey picture that was saved as RGB has not.
    settings.together =
        rgb_ && std::ranges::all_of(noises, is_noisy) && std::ranges::none_of(channels, &Survey::constant) &&
        options.colours.value_or(std::max(agreement(noises[0], noises[1]), agreement(noises[1], noises[2])) < 0.25
                                     ? Colours::together
                                     : Colours::apart) == Colours::together;
    if (strength_ > 0 && options.steps.of(group * colours_together()) != 0 && std::ranges::any_of(noises, is_noisy))
      settings.steps = weights(settings).design().steps;
    return settings;
  }

  Parameters describe(const Settings& settings) const override {
    const auto of = [&](double Noise::* part, double scale = 1) {
      return for_channels(settings.channels | std::views::transform([&](const Survey& channel) {
                            return Parameter(channel.noise.*part * scale);
                          }) |
                          std::ranges::to<std::vector>());
    };
    Parameters parameters{{"quality", std::string(name_of(quality_))},
                          {"strength", strength_},
                          {"sigma", of(&Noise::sigma, job_.slope())},
                          {"gain", of(&Noise::gain)},
                          {"dark", of(&Noise::dark)},
                          {"correlation", of(&Noise::correlation)}};
    if (!by_slice_ && job_.rank() == 3) parameters["slice_correlation"] = of(&Noise::slice_correlation);
    if (rgb_) parameters["colours"] = std::string(name_of(settings.together ? Colours::together : Colours::apart));
    return parameters;
  }

  /// One more, as a patch may start in the middle of a cell.
  Shape reach(const Settings& settings) const override {
    Shape reach(job_.rank(),
                2 * (weights(settings).design().side - 1) * settings.steps + 2 + (job_.mask ? extension_steps : 0));
    if (by_slice_) reach[0] = 0;
    return reach;
  }
  int grids() const override { return 4 * colours_together() + 2 * own_.design().hidden + (job_.mask ? 3 : 0); }

  std::vector<std::pair<std::string, Kernel>> kernels() const override {
    return {{"learned", step_kernel(job_.form.type, own_.design())}};
  }

  Plan explain(Team& team, const Settings& settings, const Shape& grid, Home /*home*/) const override {
    const Shape pixels(grid.begin() + (by_slice_ ? 1 : 0), grid.end());
    Plan plan = team.explain(step_kernel(job_.form.type, weights(settings).design()), settings.steps,
                             Lattice(pixels, Shape(pixels.size())).cells());
    const auto runs = static_cast<double>((by_slice_ ? grid[0] : 1) * (rgb_ && !settings.together ? 3 : 1));
    plan.seconds *= runs;
    plan.transfer_seconds *= runs;
    plan.host_bytes += static_cast<double>(cell_count(grid)) * size_of(job_.form.type) * colours_together();
    return plan;
  }
  double updates_per_cell(const Settings& settings) const override {
    return static_cast<double>(settings.steps) / own_.design().corners() * (rgb_ && !settings.together ? 3 : 1);
  }

  Report run(Team& team, Patch& patch, const Settings& settings) const override {
    mark_layer(team);
    if (settings.together) return run_colours(team, patch, settings, 0, 3);
    Report report;
    for (int colour = 0; colour < colours_together(); ++colour) {
      const Survey& channel = settings.channels[colour];
      if (!channel.constant() && channel.noise.sigma + channel.noise.gain > 0)
        report += run_colours(team, patch, settings, colour, 1);
    }
    return report;
  }

 private:
  const Weights& weights(const Settings& settings) const { return settings.together ? *colour_ : own_; }

  Noise noise_of(const Survey& channel, std::int64_t number) const {
    const DenoiseOptions& options = job_.options;
    Noise noise = channel.noise;
    if (const auto sigma = options.sigma.of(number)) noise.sigma = *sigma / job_.slope(), noise.gain = noise.dark = 0;
    noise.gain = options.gain.of(number).value_or(noise.gain);
    noise.dark = options.dark.of(number).value_or(options.gain ? 0 : noise.dark);
    noise.correlation = options.correlation.of(number).value_or(noise.correlation);
    noise.slice_correlation = options.slice_correlation.of(number).value_or(noise.slice_correlation);
    return noise;
  }

  /// A checkpoint is written only between layers, so that it still opens when a later release has better weights.
  void mark_layer(Team& team) const {
    if (!job_.options.checkpoint.is_active()) return;
    job_.options.checkpoint.run(team, extension_kernel(Type::float32, 1, 1), {},
                                {Array<float>({1}), Array<float>({1})});
  }

  AnyArray load(Team& team, Patch& patch, int colour, const Survey& channel) const {
    const AnyArray pixels = patch.load({}, colour, channel.low / 2 + channel.high / 2);
    if (job_.mask)
      team.iterate(extension_kernel(job_.form.type, job_.rank(), by_slice_ ? 2 : job_.rank()), extension_steps, pixels,
                   patch.copy_of_mask());
    return pixels;
  }

  /// Room for the phases, and then the tables, which take longer to make than a small frame does to denoise.
  std::vector<Argument> take_arguments(const Weights& weights, const std::vector<double>& correlation) const {
    if (last_.weights == &weights && last_.correlation == correlation) return std::exchange(last_, {}).arguments;
    const Design& design = weights.design();
    std::vector<Argument> arguments(design.phases() + design.colours * design.corners(), 0);
    arguments.append_range(weights.tables(correlation) | std::views::as_rvalue);
    return arguments;
  }

  Report run_colours(Team& team, Patch& patch, const Settings& settings, int first, int count) const {
    const Design& design = weights(settings).design();
    const Shape shape(patch.shape().end() - design.rank, patch.shape().end()), origin = patch.origin();
    const Lattice lattice(shape, {origin.end() - design.rank, origin.end()});
    std::vector<AnyArray> pixels, phases;
    std::vector<Stabiliser> stabilisers;
    std::vector<double> correlation(design.rank);
    for (const Survey& channel : std::span(settings.channels).subspan(first, count)) {
      pixels.push_back(load(team, patch, first + static_cast<int>(pixels.size()), channel));
      stabilisers.emplace_back(channel.noise, strength_, channel);
      for (int axis = 0; axis < design.rank; ++axis)
        correlation[axis] +=
            (axis + 2 < design.rank ? channel.noise.slice_correlation : channel.noise.correlation) / count;
    }
    while (std::ssize(phases) < design.phases() + count * design.corners())
      phases.emplace_back(job_.form.type, lattice.cells());
    std::vector<Argument> arguments = take_arguments(weights(settings), correlation);
    std::ranges::copy(phases, arguments.begin());

    Report report;
    for (std::int64_t slice = 0; slice < (by_slice_ ? patch.shape()[0] : 1); ++slice) {
      const auto cells = [&](int c) {
        return static_cast<std::byte*>(pixels[c].write_bytes()) + slice * cell_count(shape) * size_of(job_.form.type);
      };
      const auto of_colour = [&](int c) {
        return std::span(phases).subspan(std::size_t{1} * c * design.corners(), design.corners());
      };
      const int inputs = count + design.hidden;
      const auto with_input = [&](int c) {
        return std::vector<Argument>(std::from_range,
                                     std::array{of_colour(c), of_colour(inputs + c)} | std::views::join);
      };
      for (int c = 0; c < count; ++c) {
        lattice.split(cells(c), stabilisers[c], of_colour(inputs + c));
        team.run(copy_kernel(job_.form.type, design.corners()), {}, with_input(c));
      }
      for (int p = count * design.corners(); p < design.phases() && slice > 0; ++p)
        arguments[p] = AnyArray(job_.form.type, lattice.cells());
      report += team.run(step_kernel(job_.form.type, design), {.steps = design.steps}, arguments);
      for (int c = 0; c < count; ++c) {
        team.run(calming_kernel(job_.form.type, design.rank), {}, with_input(c));
        lattice.join(of_colour(c), stabilisers[c], cells(c));
      }
    }
    std::fill_n(arguments.begin(), phases.size(), 0);
    last_ = {&weights(settings), correlation, std::move(arguments)};
    for (int c = 0; c < count; ++c) patch.store(pixels[c], {}, first + c);
    return report;
  }

  struct Made {
    const Weights* weights = nullptr;
    std::vector<double> correlation;
    std::vector<Argument> arguments;
  };
  mutable Made last_;
  double strength_ = job_.options.strength.value_or(1);
  Quality quality_ = job_.options.quality.value_or(Quality::fast);
  /// Channels that are not a picture's last axis are separate measurements.
  bool rgb_ = job_.rank() == 2 && job_.info.colours() == 3 && job_.info.axes.ends_with('c');
  bool by_slice_ = job_.rank() == 3 && job_.info.grid()[0] < 3;
  Weights own_{job_.rank() == 3 && !by_slice_ ? 3 : 2, 1, quality_};
  std::optional<Weights> colour_ = rgb_ ? std::optional(Weights(2, 3, quality_)) : std::nullopt;
};

}  // namespace

std::unique_ptr<Flow> learned_flow(const Job& job) { return std::make_unique<Learned>(job); }

}  // namespace inspan::solvers
