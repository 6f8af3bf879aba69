#pragma once

#include "solvers/denoise/denoiser.hpp"

namespace inspan::solvers {

/// Shares out the host's memory among a job's input, its tiles and the team's runs.
class Budget {
 public:
  /// It is the team's limit, or else half of what is free.
  Budget(Team& team, const Job& job, const ImageStore& input);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  /// Gives the team its own limit back.
  ~Budget() { team_.set_memory(limit_); }

  /// Loads or spools the input and the mask, so that they can be read anywhere, and need no second decoding.
  void prepare(ImageStore input) const;

  /// Throws InputError, naming what it would take, if not even these fit.
  Tiling survey_tiles() const;
  /// Nothing if the job must work in place on the whole image: for its checkpoint, or for its reach.
  std::optional<Tiling> tiles(const Denoiser& denoiser) const;
  /// Whether ranks each hold only a share of a tile. A checkpoint or a comparison needs all of it on each.
  bool in_shares() const;
  /// Where the whole image is then. Throws InputError if it can be nowhere.
  Home home(const Denoiser& denoiser) const;
  bool fits_band(const Tiling& tiling) const { return band_bytes(tiling) <= spare_ / 4; }

  /// What the job holds beside the team's arrays.
  double own_bytes(const std::optional<Tiling>& tiling, Home home) const;
  /// Leaves the rest of the limit to the team.
  void hold(double bytes);

  int decoding_threads() const { return threads_; }

 private:
  bool is_loaded(const ImageStore& store) const;
  TileNeeds needs(Region wanted, Shape reach, double bytes_per_cell) const;
  double whole_bytes(const Denoiser& denoiser) const;
  double band_bytes(const Tiling& tiling) const;
  [[noreturn]] void refuse(double bytes) const;

  Team& team_;
  const Job& job_;
  std::int64_t limit_;
  double total_;
  bool input_loaded_;
  int threads_;
  double spare_;  ///< After what is loaded, and the buffers for decoding and encoding.
};

}  // namespace inspan::solvers
