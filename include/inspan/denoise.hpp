#pragma once

#include <optional>

#include "inspan/checkpoint.hpp"
#include "inspan/image.hpp"

namespace inspan {

enum class Model : std::uint8_t {
  perona_malik,  ///< Diffusion that stops at edges, on each channel by itself, along 1 to 3 axes.
  brightness,    ///< A curvature flow of the brightness, and diffusion of the chromaticity, slice by slice.
};

/// How Perona-Malik's conductance g falls with the difference d between two cells.
enum class EdgeStop : std::uint8_t {
  exponential,  ///< exp(-(d / kappa)^2)
  rational,     ///< 1 / (1 + (d / kappa)^2)
  tukey,        ///< (1 - (d / kappa)^2 / 2)^2 / 2, and 0 beyond sqrt(2) kappa
};

/// "perona-malik", "brightness"
std::string_view name_of(Model model);
/// "exponential", "rational", "tukey"
std::string_view name_of(EdgeStop edge_stop);

/// What is left empty follows from the noise. A setting that the model does not use is an InputError.
struct DenoiseOptions {
  Model model = Model::perona_malik;
  /// The noise's standard deviation in the image's units, in place of the estimate.
  std::optional<double> sigma{};
  std::optional<std::int64_t> steps{};
  std::optional<double> dt{};
  /// Perona-Malik only. `kappa` is in the image's units.
  std::optional<double> kappa{};
  std::optional<EdgeStop> edge_stop{};
  /// The brightness model on a colour image only.
  std::optional<std::int64_t> chroma_steps{};
  /// What to compute in. By default float32, or float64 for samples that float32 cannot hold.
  std::optional<Type> precision{};
  /// The solver is one task of it.
  Checkpoint checkpoint{};
  /// Perona-Malik only: the distance between cells on each axis of space. By default 1. `dt` is in its unit squared,
  /// and `kappa` is a difference over the least of them.
  std::vector<double> spacing{};
};

/// Denoises every frame and channel in place, and leaves alpha as it is.
/// The report's parameters are `model`, `precision` and the settings that the model used, given or chosen.
/// A setting that differs among channels is reported as a string, with commas between the values.
/// Throws InputError, with the image unchanged, at a bad setting or a sample that is not finite.
Report denoise(Team& team, Image& image, const DenoiseOptions& options = {});

/// Checks the options as denoise() does and predicts its run, with no samples.
/// A step count that would follow from the noise is that of a typical photograph with noise of a tenth of its range.
Plan explain_denoise(Team& team, const ImageInfo& info, const DenoiseOptions& options = {});

/// The standard deviation of white noise in one grid, from a sample whose places depend on the shape alone.
/// Flat and clipped regions do not count, and a grid with nothing else gives 0.
double estimate_noise(std::span<const float> cells, const Shape& shape);
double estimate_noise(std::span<const double> cells, const Shape& shape);

/// One step. Its arguments are the grid, kappa and dt.
const Kernel& perona_malik_kernel(Type type, int rank, EdgeStop edge_stop = EdgeStop::exponential);

/// One step of the brightness flow along the last two of 2 or 3 axes.
/// Its arguments are the brightness, on a scale of 0 to 255, and dt.
const Kernel& brightness_kernel(Type type, int rank = 2);

/// One step of the chromaticity flow along the last two of 2 or 3 axes.
/// Its arguments are the three components of a unit vector, and dt.
const Kernel& chromaticity_kernel(Type type, int rank = 2);

}  // namespace inspan
