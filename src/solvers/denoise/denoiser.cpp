#include "solvers/denoise/denoiser.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace inspan::solvers {
namespace {

/// What a prediction assumes of a channel that it cannot see.
const Survey typical_channel{
    .low = 0, .high = 255, .sigma = 25.5, .detail = 1, .energy = {0.007, 0.007, 0.007}, .noise = {25.5}};

std::string digest_of(const ImageStore& store) {
  std::string digests;
  store.visit([&](std::span<const std::byte> samples) { digests += Checkpoint::digest(samples); });
  return store.access() == Access::memory ? digests : Checkpoint::digest(std::as_bytes(std::span(digests)));
}

}  // namespace

std::unique_ptr<Flow> make_flow(const Job& job) {
  // In the order of Model.
  constexpr std::array flows{perona_malik_flow, brightness_flow, curvature_flow, gradient_flow, tv_flow, learned_flow};
  return flows.at(static_cast<std::size_t>(job.model))(job);
}

Denoiser::Denoiser(const Job& job, const Flow& flow, const std::vector<Survey>& channels) : job_(job), flow_(flow) {
  for (const auto group : std::span(channels) | std::views::chunk(flow.colours_together()))
    groups_.push_back(flow.choose(group, std::ssize(groups_)));
  for (std::int64_t c = 0; c < std::ssize(channels); ++c) {
    if (channels[c].hidden && !job.options.sigma && job.options.steps.of(c) != 0 &&
        !changes(groups_[c / flow.colours_together()]))
      throw InputError(
          "denoise: the mask is too thin to estimate the noise in, which takes 4 cells on each axis; give sigma");
  }
}

Denoiser::Denoiser(const Job& job, const Flow& flow)
    : Denoiser(job, flow, std::vector(job.info.colours(), typical_channel)) {}

Shape Denoiser::reach() const {
  Shape furthest(job_.rank());
  for (const Settings& settings : groups_) {
    if (changes(settings)) furthest = std::max(furthest, flow_.reach(settings));
  }
  return furthest;
}

double Denoiser::bytes_per_cell() const {
  return flow_.grids() * size_of(job_.form.type) +
         (job_.mask ? size_of(job_.form.type) + 2 + size_of(job_.mask->store.info().sample) : 0);
}

double Denoiser::patches(const Shape& shape, std::int64_t tiles) const {
  const std::int64_t layers = cell_count(shape) / cell_count(in_space(job_.info, shape));
  return static_cast<double>(tiles * layers) / static_cast<double>(job_.info.channels());
}

double Denoiser::cell_updates(const Shape& shape, std::int64_t tiles) const {
  double steps = 0;
  for (const Settings& settings : groups_) {
    if (changes(settings)) steps += flow_.updates_per_cell(settings);
  }
  return steps * patches(shape, tiles) * static_cast<double>(cell_count(in_space(job_.info, shape)));
}

Plan Denoiser::explain(Team& team, const Shape& shape, std::int64_t tiles, Home home) const {
  const Shape grid = in_space(job_.info, shape);
  const Settings settings = std::ranges::max(groups_, {}, &Settings::steps);
  Plan plan = flow_.explain(team, settings, grid, home);
  const double runs = patches(shape, tiles) * static_cast<double>(groups_.size());
  plan.seconds *= runs;
  plan.transfer_seconds *= runs;
  return plan;
}

void Denoiser::begin_task(ImageStore samples, bool in_place) {
  const DenoiseOptions& options = job_.options;
  if (!options.checkpoint.is_active()) return;
  const auto list = [](const auto& values) { return fmt::format("{}", fmt::join(values, ",")); };
  const auto given = [](const auto& value) { return value ? fmt::format("{}", *value) : ""; };
  const bool in_memory = keeps_layers_ = in_place && samples.access() == Access::memory;
  options.checkpoint.begin_task({{"solver", "denoise"},
                                 {"image", to_string(job_.info)},
                                 {"image's place", in_memory ? "" : "on the disk, for lack of memory"},
                                 {"digest of the input", digest_of(samples)},
                                 {"digest of the mask", job_.mask ? digest_of(job_.mask->store) : ""},
                                 {"precision", std::string(name_of(job_.form.type))},
                                 {"model", std::string(name_of(job_.model))},
                                 {"sigma", list(options.sigma.values())},
                                 {"steps", list(options.steps.values())},
                                 {"dt", list(options.dt.values())},
                                 {"kappa", list(options.kappa.values())},
                                 {"edge stop", options.edge_stop ? std::string(name_of(*options.edge_stop)) : ""},
                                 {"chroma steps", given(options.chroma_steps)},
                                 {"conductance", list(options.conductance.values())},
                                 {"update interval", given(options.update_interval)},
                                 {"weight", list(options.weight.values())},
                                 {"quality", options.quality ? std::string(name_of(*options.quality)) : ""},
                                 {"strength", given(options.strength)},
                                 {"colours", options.colours ? std::string(name_of(*options.colours)) : ""},
                                 {"gain", list(options.gain.values())},
                                 {"dark", list(options.dark.values())},
                                 {"correlation", list(options.correlation.values())},
                                 {"slice correlation", list(options.slice_correlation.values())},
                                 {"iterations", list(options.iterations.values())},
                                 {"spacing", job_.info.calibration.has_spacing() ? list(job_.info.spacing()) : ""}},
                                in_memory ? samples.load().bytes() : std::span<std::byte>());
}

void Denoiser::run(Team& team, const ImageStore& samples, const Tile& tile, const std::optional<Share>& share) {
  patch_ ? patch_->move_to(samples, tile.outer.first)
         : void(patch_.emplace(job_, samples, tile.outer.first, share, std::move(spares_)));
  const Layer outer = layer_at(job_.info, tile.outer.first), inner = layer_at(job_.info, tile.inner.first);
  const ImageInfo kept{{}, tile.inner.shape, job_.info.axes};
  const double useful = static_cast<double>(cell_count(kept.grid())) / static_cast<double>(cell_count(patch_->shape()));
  const int together = flow_.colours_together();
  for (std::int64_t frame = inner.frame; frame < inner.frame + kept.frames(); ++frame) {
    for (std::int64_t c = inner.channel; c < std::min(inner.channel + kept.channels(), job_.info.colours());
         c += together) {
      const Settings& settings = groups_[c / together];
      if (!changes(settings)) continue;
      // A checkpoint holds the finished layers only of an image in memory.
      if (keeps_layers_ && job_.options.checkpoint.skip_runs(flow_.runs(settings))) continue;
      patch_->select({frame - outer.frame, c - outer.channel});
      Report part = flow_.run(team, *patch_, settings);
      part.cell_updates *= useful;
      report_ += part;
    }
  }
}

Report Denoiser::report() const {
  std::map<std::string, std::vector<Parameter>> lists;
  for (const Settings& settings : groups_) {
    Parameters parameters = flow_.describe(settings);
    parameters.emplace("sigma", settings.survey.sigma * job_.slope());
    for (const auto& [name, value] : parameters) lists[name].push_back(value);
  }
  Report report = report_;
  report.reductions.clear();
  for (const auto& [name, values] : lists) report.parameters[name] = for_channels(values);
  report.parameters["model"] = std::string(name_of(job_.model));
  report.parameters["precision"] = std::string(name_of(job_.form.type));
  return report;
}

}  // namespace inspan::solvers
