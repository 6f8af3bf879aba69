#pragma once

#include "inspan/denoise.hpp"
#include "solvers/denoise/survey.hpp"

// What denoise() asks of a model, and what the models share. The options have passed the checks common to all.
namespace inspan::solvers {

template <class T>
Report run_perona_malik(Team& team, Image& image, const DenoiseOptions& options);
Plan explain_perona_malik(Team& team, const ImageInfo& info, Type type, const DenoiseOptions& options);

/// After kappa and dt it takes each axis's spacing, as a multiple of the least.
const Kernel& spaced_perona_malik_kernel(Type type, int rank, EdgeStop edge_stop);

template <class T>
Report run_brightness(Team& team, Image& image, const DenoiseOptions& options);
Plan explain_brightness(Team& team, const ImageInfo& info, Type type, const DenoiseOptions& options);

/// One survey for each channel but alpha, which holds for all its frames, with the options' sigma if there is one.
/// It reads every sample, so a bad one is refused before anything changes. `cells` is scratch space for one grid.
template <class T>
std::vector<Survey> survey_channels(const Image& image, const DenoiseOptions& options, std::span<T> cells);

/// Once the image has been surveyed. If the job is resumed, the image gets the layers that were finished.
void begin_task(Image& image, Type type, const DenoiseOptions& options);

/// What a prediction assumes of a channel that it cannot see.
inline constexpr Survey typical_channel{.low = 0, .high = 255, .sigma = 25.5, .detail = 1};

struct Stepping {
  std::int64_t steps = 0;
  double dt = 0;
};

/// What the options leave open is chosen to reach `time`, in steps of at most `default_dt`.
Stepping choose_stepping(const DenoiseOptions& options, double time, double default_dt);

/// Throws InputError, naming the limit, if the options' dt is not within (0, limit].
void require_stable(const DenoiseOptions& options, double limit);

/// Throws InputError if a setting was given that the model has no use for.
void require_unused(const DenoiseOptions& options, bool given, std::string_view setting, std::string_view user);

/// One value if the channels agree, or else all of them with commas between.
template <class Value>
Parameter for_channels(const std::vector<Value>& values);

/// A plan for `count` runs, one after another.
Plan repeated(Plan plan, std::int64_t count);

}  // namespace inspan::solvers
