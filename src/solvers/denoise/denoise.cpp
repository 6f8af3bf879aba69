// A job first surveys the whole image, and chooses its settings. Then it works in place, or from tile to tile.
#include <algorithm>

#include "solvers/denoise/budget.hpp"
#include "solvers/denoise/comparison.hpp"
#include "solvers/denoise/shares.hpp"
#include "solvers/denoise/surveyor.hpp"
#include "solvers/denoise/tour.hpp"

namespace inspan {
namespace {

using namespace solvers;

Tile whole(const Job& job) { return {job.wanted, job.wanted}; }

std::vector<Survey> survey(const Team& team, const Job& job, const ImageStore& input, const Budget& budget) {
  Surveyor surveyor(job);
  tour(input, budget.survey_tiles(), budget.decoding_threads(), [&](ImageStore samples, const Tile& tile) {
    if (team.options().cancel && team.options().cancel()) throw Cancelled(0);
    surveyor.add(samples.load(), tile);
  });
  return surveyor.channels();
}

TileWork comparing(Team& team, Denoiser& denoiser, Comparison& comparison) {
  return [&](const ImageStore& samples, const Tile& tile) {
    comparison.take_before(samples, tile);
    denoiser.run(team, samples, tile);
    comparison.take_after(samples, tile);
  };
}

void run_in_place(Team& team, const Job& job, Denoiser& denoiser, const ImageStore& samples, Comparison& comparison) {
  // A resumed task replaces the samples.
  comparison.take_before(samples, whole(job));
  denoiser.begin_task(samples, true);
  team.expect(denoiser.cell_updates(job.info.shape));
  denoiser.run(team, samples, whole(job));
  comparison.take_after(samples, whole(job));
}

/// `open` is called once the input has been read and found good. Ranks may write to `shared` instead.
Report stream(Team& team, const Job& job, ImageStore input, const std::function<Append()>& open,
              const std::filesystem::path& shared = {}) {
  const std::unique_ptr<Flow> flow = make_flow(job);
  Budget budget(team, job, input);
  budget.prepare(input);
  Denoiser denoiser(job, *flow, survey(team, job, input, budget));
  Comparison comparison(job);
  const std::optional<Tiling> tiling = budget.tiles(denoiser);
  const Home home = tiling ? Home::memory : budget.home(denoiser);
  budget.hold(budget.own_bytes(tiling, home));
  if (tiling && budget.in_shares() && !shared.empty()) {
    SharedWriter output(team.options().ranks, shared, denoised_info(input.info(), job.options));
    team.expect(denoiser.cell_updates(tiling->shape(), tiling->count()));
    tour_in_shares(team, job, denoiser, input, *tiling, output);
    output.commit();
    return denoiser.report();
  }
  const Append append = open();
  const std::string& scratch = team.options().scratch_folder;
  if (tiling) {
    denoiser.begin_task(input, false);
    team.expect(denoiser.cell_updates(tiling->shape(), tiling->count()));
    tour(input, *tiling, budget.decoding_threads(), comparing(team, denoiser, comparison),
         joining(*tiling, append, budget.fits_band(*tiling) ? "" : scratch));
  } else {
    home == Home::memory ? void(input.load()) : input.spool(scratch);
    run_in_place(team, job, denoiser, input, comparison);
    input.visit(append);
  }
  if (team.options().ranks.is_first()) comparison.write(denoiser);
  return denoiser.report();
}

Report crop(Team& team, const Job& job, Image& image) {
  Image result(denoised_info(image.info(), job.options));
  std::byte* next = result.bytes().data();
  const Append append = [&](std::span<const std::byte> samples) { next = std::ranges::copy(samples, next).out; };
  const Report report = stream(team, job, ImageStore::borrow(image), [&] { return append; });
  image = std::move(result);
  return report;
}

}  // namespace

std::string_view name_of(Model model) {
  return std::array{"perona-malik", "brightness", "curvature", "gradient", "tv", "learned"}.at(
      static_cast<std::size_t>(model));
}

std::string_view name_of(EdgeStop edge_stop) {
  return std::array{"exponential", "rational", "tukey"}.at(static_cast<std::size_t>(edge_stop));
}

std::string_view name_of(Quality quality) { return quality == Quality::fast ? "fast" : "best"; }
std::string_view name_of(Colours colours) { return colours == Colours::together ? "together" : "apart"; }

Report denoise(Team& team, Image& image, const DenoiseOptions& options) {
  const Job job(image.info(), options);
  if (job.is_cropped()) return crop(team, job, image);
  const std::unique_ptr<Flow> flow = make_flow(job);
  if (job.mask) ImageStore(job.mask->store).load();
  Surveyor surveyor(job);
  surveyor.add(image, whole(job));
  Denoiser denoiser(job, *flow, surveyor.channels());
  denoiser.give(surveyor.take_scratch());
  Comparison comparison(job);
  run_in_place(team, job, denoiser, ImageStore::borrow(image), comparison);
  if (team.options().ranks.is_first()) comparison.write(denoiser);
  image.set_info(job.info);
  return denoiser.report();
}

Report denoise(Team& team, ImageStore input, const std::filesystem::path& output, const DenoiseOptions& options) {
  const Job job(input.info(), options);
  const Ranks& ranks = team.options().ranks;
  std::optional<ImageWriter> writer;
  const auto open = [&]() -> Append {
    if (!ranks.is_first()) return [](std::span<const std::byte>) {};
    return std::bind_front(&ImageWriter::append, &writer.emplace(output, denoised_info(input.info(), options)));
  };
  return ranks.together([&] {
    if (ranks.is_first()) require_writable(output, denoised_info(input.info(), options));
    const Report report = stream(team, job, input, open, output);
    if (writer) writer->commit();
    ranks.meet();
    return report;
  });
}

Plan explain_denoise(Team& team, const ImageInfo& info, const DenoiseOptions& options) {
  const Job job(info, options);
  Plan plan = Denoiser(job, *make_flow(job)).explain(team, job.wanted.shape);
  plan.host_bytes += info.bytes();
  return plan;
}

Plan explain_denoise(Team& team, const ImageStore& input, const DenoiseOptions& options) {
  const Job job(input.info(), options);
  const std::unique_ptr<Flow> flow = make_flow(job);
  const Denoiser denoiser(job, *flow);
  Budget budget(team, job, input);
  budget.survey_tiles();
  const std::optional<Tiling> tiling = budget.tiles(denoiser);
  const Home home = tiling ? Home::memory : budget.home(denoiser);
  budget.hold(budget.own_bytes(tiling, home));
  Plan plan = tiling ? denoiser.explain(team, tiling->shape(), tiling->count())
                     : denoiser.explain(team, job.info.shape, 1, home);
  plan.host_bytes += budget.own_bytes(tiling, home);
  if (home == Home::rows) plan.scratch_bytes += job.info.bytes();
  return plan;
}

std::vector<std::pair<std::string, Kernel>> denoising_kernels(const DenoiseOptions& options, int rank) {
  require_rank("denoise", rank, 1);
  ImageInfo info = grid_info(Type::float32, Shape(rank, 2));
  info.axes += 'c';
  info.shape.push_back(3);
  return make_flow(Job(info, options))->kernels();
}

}  // namespace inspan
