#pragma once

#include "solvers/denoise/flow.hpp"
#include "solvers/denoise/tiling.hpp"

namespace inspan::solvers {

std::unique_ptr<Flow> make_flow(const Job& job);

/// A model with its settings for each channel of an image, and the work that it has done on it.
class Denoiser {
 public:
  Denoiser(const Job& job, const Flow& flow, const std::vector<Survey>& channels);
  /// For a prediction: with channels that are typical.
  Denoiser(const Job& job, const Flow& flow);

  const Flow& flow() const { return flow_; }
  /// The furthest of any channel.
  Shape reach() const;
  /// Of a grid, for all that the computing holds.
  double bytes_per_cell() const;
  /// For tiles of a shape, with an entry for each of the image's axes.
  double cell_updates(const Shape& shape, std::int64_t tiles = 1) const;
  Plan explain(Team& team, const Shape& shape, std::int64_t tiles = 1, Home home = Home::memory) const;
  /// In the units of the samples.
  double sigma(std::int64_t channel) const { return groups_.at(channel / flow_.colours_together()).survey.sigma; }

  /// Starts the checkpoint's task. If the job is resumed, an image in memory gets the layers that were finished.
  void begin_task(ImageStore samples, bool in_place);
  /// An array of the tiles' shape that the first run may use.
  void give(AnyArray spare) { spares_.push_back(std::move(spare)); }
  /// Denoises a tile's samples in place. All tiles have one shape.
  void run(Team& team, const ImageStore& samples, const Tile& tile, const std::optional<Share>& share = {});
  /// With the settings.
  Report report() const;

 private:
  bool changes(const Settings& settings) const { return !settings.survey.constant() && flow_.changes(settings); }
  /// How many patches of each group that many tiles have.
  double patches(const Shape& shape, std::int64_t tiles) const;

  const Job& job_;
  const Flow& flow_;
  std::vector<Settings> groups_;
  std::vector<AnyArray> spares_;
  std::optional<Patch> patch_;
  bool keeps_layers_ = false;
  Report report_;
};

}  // namespace inspan::solvers
