#pragma once

#include "inspan/denoise.hpp"
#include "solvers/denoise/mask.hpp"
#include "solvers/denoise/space.hpp"

namespace inspan::solvers {

/// Kernels work in units of the least spacing.
struct Spacing {
  explicit Spacing(const ImageInfo& info);

  /// The largest stable step of diffusion, in those units, if each axis's term is over this power of its spacing.
  double stable_step(int power = 2) const;

  double least = 1;
  std::vector<double> ratios;  ///< Of each axis's to the least.
  bool alike = true;
};

/// An image's header, and options that have passed the checks common to all models.
struct Job {
  /// The options outlive it.
  Job(const ImageInfo& header, const DenoiseOptions& given);

  int rank() const { return form.rank; }
  /// Between the image's units and its samples.
  double slope() const { return std::abs(info.calibration.slope); }
  bool is_cropped() const { return wanted.shape != info.shape; }

  ImageInfo info;
  const DenoiseOptions& options;
  Model model;
  Spacing spacing;
  Form form;
  Region wanted;
  std::optional<Mask> mask;
};

/// The entries for the axes of space, from a shape or a position with one for each of the image's axes.
Shape in_space(const ImageInfo& info, const Shape& entries);
Region in_space(const ImageInfo& info, const Region& region);
/// The frame and the channel at a position.
Layer layer_at(const ImageInfo& info, const Shape& position);

/// Of a text such as DenoiseOptions::crop.
Region parse_crop(const ImageInfo& info, std::string_view crop);

}  // namespace inspan::solvers
