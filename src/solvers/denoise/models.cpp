#include "solvers/denoise/models.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "solvers/common.hpp"

namespace inspan::solvers {
namespace {

/// The range of all frames, and the noise of the median frame among those that have any.
Survey pool(std::vector<Survey> frames) {
  const double low = std::ranges::min(frames, {}, &Survey::low).low;
  const double high = std::ranges::max(frames, {}, &Survey::high).high;
  std::erase_if(frames, [](const Survey& frame) { return frame.sigma == 0 || frame.constant(); });
  std::ranges::stable_sort(frames, {}, &Survey::sigma);
  const Survey median = frames.empty() ? Survey{} : frames[frames.size() / 2];
  return {low, high, median.sigma, median.detail};
}

}  // namespace

template <class T>
std::vector<Survey> survey_channels(const Image& image, const DenoiseOptions& options, std::span<T> cells) {
  const ImageInfo& info = image.info();
  std::vector<Survey> channels;
  for (std::int64_t channel = 0; channel < info.colours(); ++channel) {
    std::vector<Survey> frames;
    for (std::int64_t frame = 0; frame < info.frames(); ++frame) {
      image.widen({frame, channel}, cells);
      frames.push_back(survey<T>(cells, info.grid(), options.sigma));
    }
    channels.push_back(pool(std::move(frames)));
  }
  return channels;
}

void begin_task(Image& image, Type type, const DenoiseOptions& options) {
  if (!options.checkpoint.is_active()) return;
  const auto given = [](const auto& value) { return value ? fmt::format("{}", *value) : ""; };
  Checkpoint::Settings settings{{"solver", "denoise"},
                                {"image", to_string(image.info())},
                                {"digest of the input", Checkpoint::digest(image.bytes())},
                                {"precision", std::string(name_of(type))},
                                {"model", std::string(name_of(options.model))},
                                {"sigma", given(options.sigma)},
                                {"steps", given(options.steps)},
                                {"dt", given(options.dt)},
                                {"kappa", given(options.kappa)},
                                {"edge stop", options.edge_stop ? std::string(name_of(*options.edge_stop)) : ""},
                                {"chroma steps", given(options.chroma_steps)}};
  if (!options.spacing.empty()) settings["spacing"] = fmt::format("{}", fmt::join(options.spacing, ","));
  options.checkpoint.begin_task(settings, image.bytes());
}

Stepping choose_stepping(const DenoiseOptions& options, double time, double default_dt) {
  const double dt = options.dt.value_or(default_dt);
  if (options.steps) return {*options.steps, dt};
  const double steps = std::ceil(time / dt);
  if (steps > 1e9) {
    throw InputError(fmt::format("denoise: dt {} would take {:.3g} steps; give a larger one, or the steps", dt, steps));
  }
  // A shortened step makes the result vary smoothly with the noise, where whole steps would jump.
  return {static_cast<std::int64_t>(steps), options.dt || steps == 0 ? dt : time / steps};
}

void require_stable(const DenoiseOptions& options, double limit) {
  if (!options.dt || (*options.dt > 0 && *options.dt <= limit)) return;
  throw InputError(fmt::format(
      "denoise: dt {} is not a stable step for {} on this grid; give one above 0 and up to the limit {:.6g}",
      *options.dt, name_of(options.model), limit));
}

void require_unused(const DenoiseOptions& options, bool given, std::string_view setting, std::string_view user) {
  if (!given) return;
  throw InputError(fmt::format("denoise: {} has no use for {} here; leave it out, or use {}", name_of(options.model),
                               setting, user));
}

template <class Value>
Parameter for_channels(const std::vector<Value>& values) {
  if (!values.empty() && std::ranges::count(values, values.front()) == std::ssize(values)) return values.front();
  if constexpr (std::integral<Value>)
    return fmt::format("{}", fmt::join(values, ","));
  else
    return fmt::format("{:.4g}", fmt::join(values, ","));
}

Plan repeated(Plan plan, std::int64_t count) {
  plan.seconds *= static_cast<double>(count);
  plan.transfer_seconds *= static_cast<double>(count);
  return plan;
}

template std::vector<Survey> survey_channels(const Image&, const DenoiseOptions&, std::span<float>);
template std::vector<Survey> survey_channels(const Image&, const DenoiseOptions&, std::span<double>);
template Parameter for_channels(const std::vector<std::int64_t>&);
template Parameter for_channels(const std::vector<double>&);

}  // namespace inspan::solvers
