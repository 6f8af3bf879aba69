// A case from its checks to its outputs.
#include <chrono>
#include <cmath>

#include "solvers/common.hpp"
#include "solvers/thermal/readings.hpp"
#include "solvers/thermal/transient.hpp"

namespace inspan::thermal {
namespace {

/// Kernel runs on the finest grid that one iteration stands for, with the coarser levels.
constexpr double passes_in_an_iteration = 9, usual_iterations = 20;

double total_flow(const std::vector<Region>& regions, bool sizes = false) {
  double all = 0;
  for (const Region& region : regions) all += sizes ? std::abs(region.flow) : region.flow;
  return all;
}

/// Half of what all sources and boundaries pass, either way.
double throughput(const Readings& readings) {
  return (total_flow(readings.sources, true) + total_flow(readings.boundaries, true)) / 2;
}

void close(Energy& energy, double moved) {
  energy.imbalance = moved > 0 ? (energy.generated + energy.entered - energy.stored) / moved : 0;
}

class Solution {
 public:
  Solution(Runner& run, const Model& model, Lines lines, Type type)
      : run_(run),
        model_(model),
        mesh_(model, std::move(lines)),
        solid_(mesh_, type, run.team.options().ranks),
        x_(solid_.network.zeros()) {}

  Result find(Writer* writer) {
    check_probes(mesh_);
    parameters_ = {{"cells", to_string(mesh_.shape())}, {"precision", std::string(name_of(x_.type()))}};
    model_.initial.given() ? start_as_given() : start_steady();
    Readings last = take_readings(solid_, x_, 0);
    Energy energy{total_flow(last.sources), total_flow(last.boundaries)};
    std::vector<Readings> history;
    if (model_.is_transient()) {
      energy = follow(history, writer);
      last = history.back();
    } else {
      close(energy, std::max(throughput(last), surface_throughput()));
    }
    parameters_["iterations"] = balancer_.value().iterations;
    balancer_.reset();
    run_.report.parameters = parameters_;
    return {last, field_of(solid_, x_, x_), energy, std::move(history)};
  }

 private:
  void start_steady() {
    solid_.even_temperature();
    solid_.update(0, x_, true);
    if (const double volume = solid_.remove_islands(); volume > 0) parameters_["volume left out"] = volume;
    check_probes(mesh_);
    run_.team.expect(usual_iterations * passes_in_an_iteration * static_cast<double>(mesh_.size()));
    balancer_->settle(x_);
    if (!model_.is_transient()) parameters_["method"] = "steady", parameters_["residual"] = balancer_->residual;
  }

  void start_as_given() {
    const auto is_solid = [&](int mark) { return mesh_.is_solid(mark); };
    solid_.reference =
        model_.initial(0, mesh_.centre(mesh_.cell(std::ranges::find_if(mesh_.marks, is_solid) - mesh_.marks.begin())));
    const Writing cells(x_);
    in_parallel(model_.initial.uses("xyz") ? mesh_.bands() : 0, [&](std::int64_t band) {
      mesh_.in_band(band, [&, initial = model_.initial](const Cell& at, std::int64_t i) {
        if (is_solid(mesh_.marks[i])) cells.set(i, initial(0, mesh_.centre(at)) - solid_.reference);
      });
    });
    solid_.update(0, x_, false);
  }

  /// One boundary may take heat in at one place and give it off at another.
  double surface_throughput() const {
    const Reading cells(x_);
    double all = 0;
    for (const Surface& surface : solid_.surfaces)
      all += std::abs(surface.load - surface.leak * cells[surface.cell]) / 2;
    return all;
  }

  Energy follow(std::vector<Readings>& history, Writer* writer) {
    Transient transient(run_, solid_, balancer_.value(), x_);
    double passed = 0;
    for (const double time : model_.times()) {
      transient.advance_to(time);
      const AnyArray& now = transient.temperature();
      if (time > 0) solid_.update(Period{0, time}.at(1), now, false);
      const Readings readings = take_readings(solid_, now, time);
      if (time > 0) passed += (time - history.back().time) * throughput(readings);
      history.push_back(readings);
      if (writer != nullptr && writer->wants_series()) {
        const Field field = field_of(solid_, now, solid_.network.zeros());
        if (run_.team.options().ranks.is_first()) writer->add_to_series(time, field);
      }
    }
    auto [energy, moved] = transient.energy();
    close(energy, std::max({moved, passed, std::abs(energy.generated)}));
    parameters_.merge(transient.parameters());
    x_ = transient.temperature();
    return energy;
  }

  Runner& run_;
  const Model& model_;
  Mesh mesh_;
  Solid solid_;
  AnyArray x_;
  std::optional<Balancer> balancer_{std::in_place, run_, solid_};
  std::map<std::string, Parameter> parameters_;
};

struct Preparation {
  Preparation(const Team& team, const Case& problem, const Options& options)
      : model(problem),
        lines(lay_lines(model, options.refine ? 2 : 1, static_cast<double>(team.options().memory_bytes))),
        writer(options, {lines.begin(), lines.begin() + model.rank}, std::ssize(model.times())) {
    solvers::require_floating("heat", options.precision);
    std::vector<std::filesystem::path> inputs = model.files;
    inputs.emplace_back(problem.origin.file);
    for (const std::filesystem::path& output : writer.files()) {
      std::error_code absent;
      if (std::ranges::any_of(inputs,
                              [&](const auto& input) { return std::filesystem::equivalent(input, output, absent); }))
        throw InputError(fmt::format("cannot write {}: the case reads it; choose another path", output.string()));
    }
  }

  Model model;
  Lines lines;
  Writer writer;
};

Result solve_case(Team& team, const Case& problem, const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  Preparation job(team, problem, options);
  Runner run(team);
  std::optional<Readings> coarser;
  if (options.refine) coarser = Solution(run, job.model, lay_lines(job.model, 1, 0), options.precision).find(nullptr);
  Result result = Solution(run, job.model, job.lines, options.precision).find(&job.writer);
  team.expect(0);
  result.coarser = coarser;
  result.report = run.report;
  result.report.reductions.clear();
  result.report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (team.options().ranks.is_first()) job.writer.finish(result);
  team.options().ranks.meet();
  return result;
}

}  // namespace

Result solve(Team& team, const Case& problem, const Options& options) {
  return team.options().ranks.together([&] { return solve_case(team, problem, options); });
}

Outline explain(Team& team, const Case& problem, const Options& options) {
  const Preparation job(team, problem, options);
  const Shape shape = shape_of(job.lines, job.model.rank);
  const Network form({job.model.rank}, options.precision, job.model.is_transient());
  Plan plan = team.explain(kernels::direct(form), 1, shape);
  plan.seconds *= passes_in_an_iteration * usual_iterations * (job.model.is_transient() ? 25 : 1);
  plan.host_bytes = bytes_per_cell(job.model) * static_cast<double>(cell_count(shape));
  return {shape, plan, job.model.files, job.writer.files()};
}

}  // namespace inspan::thermal
