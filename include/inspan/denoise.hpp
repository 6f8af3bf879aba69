#pragma once

#include <optional>

#include "inspan/checkpoint.hpp"
#include "inspan/image_store.hpp"

namespace inspan {

enum class Model : std::uint8_t {
  perona_malik,  ///< Diffusion that stops at edges, on each channel by itself, along 1 to 3 axes.
  brightness,    ///< A curvature flow of the brightness, and diffusion of the chromaticity, slice by slice.
  curvature,     ///< Moves each level line or surface by its curvature, as ITK's CurvatureFlow does.
  gradient,      ///< Diffusion that stops where the gradient is far above its mean, as in ITK.
  tv,            ///< The picture of least total variation near the input.
  learned,       ///< Diffusion with trained filters, which gives the best picture.
};

/// How Perona-Malik's conductance g falls with the difference d between two cells.
enum class EdgeStop : std::uint8_t {
  exponential,  ///< exp(-(d / kappa)^2)
  rational,     ///< 1 / (1 + (d / kappa)^2)
  tukey,        ///< (1 - (d / kappa)^2 / 2)^2 / 2, and 0 beyond sqrt(2) kappa
};

inline constexpr std::array models{Model::perona_malik, Model::brightness, Model::curvature,
                                   Model::gradient,     Model::tv,         Model::learned};

/// Which of the learned model's weights a grey picture gets.
enum class Quality : std::uint8_t { fast, best };
/// Whether the learned model takes an RGB picture's colours as one.
enum class Colours : std::uint8_t { together, apart };
std::string_view name_of(Quality quality);
std::string_view name_of(Colours colours);

/// "perona-malik", "brightness", "curvature", "gradient", "tv", "learned"
std::string_view name_of(Model model);
/// "exponential", "rational", "tukey"
std::string_view name_of(EdgeStop edge_stop);

/// No value, one for all channels, or one for each channel but alpha.
template <class T>
class PerChannel {
 public:
  PerChannel(std::nullopt_t /*none*/ = std::nullopt) {}
  template <Number Value>
  PerChannel(Value value) : values_{static_cast<T>(value)} {}
  PerChannel(std::optional<T> value) : values_(value ? 1 : 0, value.value_or(0)) {}
  PerChannel(std::vector<T> values) : values_(std::move(values)) {}

  bool has_value() const { return !values_.empty(); }
  explicit operator bool() const { return has_value(); }
  const std::vector<T>& values() const { return values_; }
  std::optional<T> of(std::int64_t channel) const {
    return has_value() ? std::optional(values_.at(values_.size() == 1 ? 0 : channel)) : std::nullopt;
  }

 private:
  std::vector<T> values_;
};

/// What is left empty follows from the noise. A setting that the model does not use is an InputError.
/// The image's units are those of its samples, after its calibration's slope.
struct DenoiseOptions {
  /// By default the learned one, unless that has no use for a setting or the image has one axis. Then it is the first
  /// of the others that has.
  std::optional<Model> model{};
  /// The noise's standard deviation in the image's units, in place of the estimate.
  PerChannel<double> sigma{};
  /// For tv, these are passes of Chambolle's method, in place of a faster one.
  PerChannel<std::int64_t> steps{};
  /// In the spacing's unit: squared, or for gradient as it is. For brightness it is in cells.
  PerChannel<double> dt{};
  /// Perona-Malik only. `kappa` is in the image's units, and is a difference over the least spacing.
  PerChannel<double> kappa{};
  std::optional<EdgeStop> edge_stop{};
  /// The brightness model on a colour image only.
  std::optional<std::int64_t> chroma_steps{};
  /// What to compute in. By default float32, or float64 for samples that float32 cannot hold.
  std::optional<Type> precision{};
  /// The solver is one task of it.
  Checkpoint checkpoint{};
  /// The distance between cells on each axis of space, or one for all, in place of the image's own.
  std::vector<double> spacing{};
  /// Gradient only: the edge threshold over the root of the mean squared gradient, and the steps between two
  /// measurements of that mean, by default 1.
  PerChannel<double> conductance{};
  std::optional<std::int64_t> update_interval{};
  /// Tv only: the weight of the variation, in the image's units, and the iterations of the faster method.
  PerChannel<double> weight{};
  PerChannel<std::int64_t> iterations{};
  /// Only cells at which it is not zero are read or changed, and its border acts as the image's own does.
  /// Its shape is the grid's, with or without the frames before it, or that of one slice.
  std::optional<ImageStore> mask{};
  /// The result is only this region, with the settings of the whole: "100:200,50:", with a range for each axis of
  /// space, or "t=0,y=100:200" for some of t, z, y and x.
  std::string crop{};
  /// A picture to write, of the result's middle: before, after, and what was removed.
  std::filesystem::path compare{};
  /// These are for the learned model only. The strength scales the noise's level.
  std::optional<Quality> quality{};
  std::optional<double> strength{};
  std::optional<Colours> colours{};
  /// If the gain is not 0, a sample s has the variance gain * (s - dark), in place of sigma^2.
  PerChannel<double> gain{};
  PerChannel<double> dark{};
  /// Of the noise, from 0 to 0.8: between neighbours in a slice, and from one slice to the next.
  PerChannel<double> correlation{};
  PerChannel<double> slice_correlation{};
};

/// Denoises every frame and channel in place, and leaves alpha as it is.
/// The report's parameters are `model`, `precision` and the settings that the model used, given or chosen.
/// A setting that differs among channels is reported as a string, with commas between the values.
/// Throws InputError, with the image unchanged, at a bad setting or a sample that is not finite.
Report denoise(Team& team, Image& image, const DenoiseOptions& options = {});

/// The same bits, from a store to a file or a folder of slices, within the team's memory limit or half of what is free.
/// It uses the store up: it may load it, spool it to the team's scratch folder, and change the samples there.
Report denoise(Team& team, ImageStore input, const std::filesystem::path& output, const DenoiseOptions& options = {});

/// These check the options as denoise() does and predict its run, with no samples.
/// A step count that would follow from the noise is that of a typical photograph with noise of a tenth of its range.
Plan explain_denoise(Team& team, const ImageInfo& info, const DenoiseOptions& options = {});
Plan explain_denoise(Team& team, const ImageStore& input, const DenoiseOptions& options = {});

/// The input's, with the options' spacing and crop.
ImageInfo denoised_info(const ImageInfo& info, const DenoiseOptions& options);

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

/// The kernels that a model runs with its default method, by name, on a grid with equal spacings and no mask.
std::vector<std::pair<std::string, Kernel>> denoising_kernels(const DenoiseOptions& options, int rank);

}  // namespace inspan
