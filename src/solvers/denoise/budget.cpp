#include "solvers/denoise/budget.hpp"

#include <algorithm>

#include "inspan/parallel.hpp"
#include "inspan/summary.hpp"

namespace inspan::solvers {
namespace {

/// Of a tile's samples: the one being read, the one being computed, the one being written, and its band.
constexpr double copies = 4;
/// Of what is spare. The rest is for a band of several tiles, or a GPU's driver.
constexpr double tiles_share = 0.7;
constexpr double encoding_bytes = 20e6;
/// Every rank surveys the whole image, which must not make it hold that.
constexpr double ranks_survey_bytes = 32e6;

}  // namespace

Budget::Budget(Team& team, const Job& job, const ImageStore& input)
    : team_(team), job_(job), limit_(team.options().memory_bytes) {
  // Asking the system takes longer than denoising a small picture.
  total_ = limit_ > 0                                          ? static_cast<double>(limit_)
           : cell_count(job.info.shape) < 1 << 20 && !job.mask ? 256e6
                                                               : free_memory() / 2 / team.options().ranks.on_machine();
  total_ = std::ranges::min(team.options().ranks.gather(total_));
  input_loaded_ = is_loaded(input);
  const double buffer = input_loaded_ ? 0 : input.buffer_bytes();
  threads_ = static_cast<int>(std::clamp<double>(total_ / 8 / std::max(buffer, 1.0), 1, host_cores()));
  spare_ = total_ - threads_ * buffer - std::min(encoding_bytes, job.info.bytes());
  if (input_loaded_ && (limit_ > 0 || input.access() != Access::memory)) spare_ -= job.info.bytes();
  if (job.mask && is_loaded(job.mask->store)) spare_ -= job.mask->store.info().bytes();
  spare_ = std::ranges::min(team.options().ranks.gather(spare_));
}

bool Budget::is_loaded(const ImageStore& store) const {
  if (store.access() <= Access::plain) return store.access() == Access::memory;
  return store.info().bytes() <= total_ * (store.access() == Access::whole ? 0.6 : 0.25);
}

void Budget::prepare(ImageStore input) const {
  const auto prepare_one = [&](ImageStore store) {
    if (is_loaded(store)) store.load();
    if (store.access() > Access::coded) store.spool(team_.options().scratch_folder);
  };
  if (job_.mask) prepare_one(job_.mask->store);
  prepare_one(std::move(input));
}

TileNeeds Budget::needs(Region wanted, Shape reach, double bytes_per_cell) const {
  return {std::move(wanted), std::move(reach), false, bytes_per_cell, copies, std::max(tiles_share * spare_, 0.0)};
}

Tiling Budget::survey_tiles() const {
  const double bytes_per_cell = size_of(job_.form.type) + (job_.mask ? 1 + size_of(job_.mask->store.info().sample) : 0);
  TileNeeds wanted = needs(Region::all_of(job_.info.shape), Shape(job_.rank(), NoiseSample::margin), bytes_per_cell);
  wanted.copies = 2;
  if (team_.options().ranks.are_several()) wanted.memory_bytes = std::min(wanted.memory_bytes, ranks_survey_bytes);
  std::optional<Tiling> tiling;
  while (!(tiling = Tiling::choose(job_.info, wanted))) wanted.memory_bytes = 1.5 * wanted.memory_bytes + 1e5;
  if (wanted.memory_bytes <= tiles_share * spare_) return *tiling;
  refuse(wanted.memory_bytes / tiles_share);
}

std::optional<Tiling> Budget::tiles(const Denoiser& denoiser) const {
  // The learned model cannot stream through the team, so without room for the whole its checkpoint keeps nothing.
  if (job_.options.checkpoint.is_active() && (job_.model != Model::learned || whole_bytes(denoiser) <= spare_))
    return {};
  TileNeeds wanted = needs(job_.wanted, denoiser.reach(), denoiser.bytes_per_cell());
  wanted.colours_together = denoiser.flow().colours_together() > 1;
  if (in_shares()) wanted.memory_bytes *= team_.options().ranks.size();
  return Tiling::choose(job_.info, wanted);
}

bool Budget::in_shares() const {
  return team_.options().ranks.are_several() && !job_.options.checkpoint.is_active() && job_.options.compare.empty();
}

double Budget::whole_bytes(const Denoiser& denoiser) const {
  return (input_loaded_ ? 0 : job_.info.bytes()) +
         denoiser.bytes_per_cell() * static_cast<double>(cell_count(job_.info.grid()));
}

Home Budget::home(const Denoiser& denoiser) const {
  const double bytes = whole_bytes(denoiser);
  if (job_.is_cropped())
    throw InputError(
        "denoise: the crop does not fit in memory with the margins that its steps need; give a smaller one");
  if (bytes <= spare_) return Home::memory;
  if (denoiser.flow().needs_memory()) refuse(bytes);
  return Home::rows;
}

double Budget::band_bytes(const Tiling& tiling) const {
  return tiling.tiles_in_a_band() == 1
             ? 0
             : static_cast<double>(cell_count(tiling.band(0).shape)) * size_of(job_.info.sample);
}

double Budget::own_bytes(const std::optional<Tiling>& tiling, Home home) const {
  if (!tiling) return total_ - spare_ + (home == Home::memory && !input_loaded_ ? job_.info.bytes() : 0);
  const double samples = static_cast<double>(cell_count(tiling->shape())) * size_of(job_.info.sample);
  if (in_shares()) return total_ - spare_ + samples / team_.options().ranks.size();
  return total_ - spare_ + std::min(copies, 1.0 + static_cast<double>(tiling->count())) * samples +
         (fits_band(*tiling) ? band_bytes(*tiling) : 0);
}

void Budget::hold(double bytes) {
  if (limit_ > 0) team_.set_memory(std::max<std::int64_t>(limit_ - static_cast<std::int64_t>(bytes), 1));
}

void Budget::refuse(double bytes) const {
  throw InputError(fmt::format("denoise: {} cannot fit in memory; it needs {} more than {}", to_string(job_.info),
                               format_bytes(1.05 * (bytes - spare_)),
                               limit_ > 0 ? "the limit allows" : "half of what is free"));
}

}  // namespace inspan::solvers
