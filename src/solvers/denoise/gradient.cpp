// Diffusion whose conductance at a face is exp(-|grad u|^2 / (2 k^2 A)), with A the mean of |grad u|^2 on the grid.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "inspan/maths.hpp"
#include "solvers/denoise/flow.hpp"

namespace inspan::solvers {
namespace {

/// Twice the central difference.
Expr slope(const Space& space, const Expr& u, int axis) { return space.over_spacing(space.across(u, axis), axis); }

/// 4 A, times the cells.
Reduction energy4(const Space& space, const Expr& u) {
  return sum(space.if_inside(space.sum([&](int axis) { return square(slope(space, u, axis)); }), 0.0));
}

Kernel record_energy(Form form) {
  Tracer tracer;
  const Expr u = tracer.field(form.type, Boundary::clamp);
  tracer.phase({}, {energy4(Space(tracer, form), u)});
  return tracer.finish();
}

/// As in ITK, the net flux is not divided by the spacing again. If it `measures`, the result's energy rides along.
Kernel record_gradient(Form form, bool measures) {
  Tracer tracer;
  const Expr u = tracer.field(form.type, Boundary::clamp);
  const Expr dt = tracer.param(form.type), threshold = tracer.param(form.type);
  const Space space(tracer, form);
  const Expr c = -std::numbers::log2e / abs(threshold);
  const Expr divergence = space.sum([&](int i) {
    const Expr d = space.over_spacing(space.ahead(u, i), i);
    std::optional<Expr> sideways16;
    for (int j = 0; j < form.rank; ++j) {
      const Expr term = square(space.over_spacing(space.across(u, j) + space.across_next(u, j, i), j));
      if (j != i) sideways16 = sideways16 ? *sideways16 + term : term;
    }
    return net(d * exp2(c * (sideways16 ? fma(1.0 / 16, *sideways16, d * d) : d * d)), i);
  });
  tracer.phase({fma(dt, divergence, u)});
  if (measures) tracer.phase({}, {energy4(space, u)});
  return tracer.finish();
}

class Gradient final : public Flow {
 public:
  explicit Gradient(const Job& job) : Flow(job) {
    require_stable(job.spacing.least * job.spacing.stable_step(1));
    if (interval_ < 1) throw InputError(fmt::format("denoise: the update interval is {}; give 1 or more", interval_));
  }

  /// The first threshold is a multiple of the noise. It falls as the noise fades, which ends the diffusion.
  Settings choose(std::span<const Survey> channels, std::int64_t group) const override {
    const Survey& survey = channels[0];
    const double energy =
                     survey.hidden ? job_.rank() * std::pow(survey.sigma / survey.range(), 2) : sampled_energy(survey),
                 threshold = (3.8 + 0.38 * survey.detail) * survey.sigma / survey.range();
    const double conductance =
        job_.options.conductance.of(group).value_or(energy > 0 ? threshold / std::sqrt(2 * energy) : 0);
    const double time = conductance > 0 ? 1.2 / std::pow(survey.detail + 0.15, 0.8) : 0, unit = job_.spacing.least;
    return stepping({.survey = survey, .strength = conductance}, group, time * unit,
                    unit * job_.spacing.stable_step(1) / 2);
  }

  Parameters describe(const Settings& settings) const override {
    return {{"conductance", settings.strength},
            {"dt", settings.dt},
            {"steps", settings.steps},
            {"update_interval", interval_}};
  }
  bool changes(const Settings& settings) const override { return settings.strength > 0 && settings.steps > 0; }
  /// Through the mean, every cell depends on every other. A crop makes do with an estimate of it.
  Shape reach(const Settings& settings) const override {
    return job_.is_cropped() ? Flow::reach(settings) : job_.info.grid();
  }
  std::int64_t runs(const Settings& settings) const override { return (settings.steps - 1) / interval_ + 1; }
  std::vector<std::pair<std::string, Kernel>> kernels() const override {
    return {{"gradient", recorded_once<record_gradient>(job_.form, false)}};
  }

  Report run(Team& team, Patch& patch, const Settings& settings) const override {
    const Checkpoint& checkpoint = job_.options.checkpoint;
    const Units units = Units::of(settings.survey);
    const AnyArray u = patch.load(units);
    double to_mean = 0.25 / static_cast<double>(std::max<std::int64_t>(patch.cells_inside(), 1));
    Report report;
    for (std::int64_t left = settings.steps; left > 0; left -= std::min(left, interval_)) {
      // A checkpoint is written before a measurement, which then needs nothing but the grid to go on from.
      if (checkpoint.skip_runs(1)) continue;
      if (report.reductions.empty()) {
        Report measured = checkpoint.run(team, recorded_once<record_energy>(job_.form), {}, patch.arguments({u}), {u});
        measured.cell_updates = 0;
        report += measured;
      }
      const double total = report.reductions.at(0);
      if (left == settings.steps && !patch.is_whole() && total > 0 && sampled_energy(settings.survey) > 0)
        to_mean = sampled_energy(settings.survey) * std::pow(settings.survey.range() * units.scale, 2) / total;
      const double threshold = 2 * settings.strength * settings.strength * to_mean * total;
      const bool measures = left > interval_ && !checkpoint.is_active();
      report += team.run(recorded_once<record_gradient>(job_.form, measures), {.steps = std::min(left, interval_)},
                         patch.arguments({u, threshold > 0 ? settings.dt / job_.spacing.least : 0,
                                          std::clamp(threshold, 0x1p-70, 0x1p100)}));
      if (!measures) report.reductions.clear();
    }
    patch.store(u, units);
    return report;
  }

 private:
  /// A, in units of the range.
  double sampled_energy(const Survey& survey) const {
    double energy = 0;
    for (int axis = 0; axis < job_.rank(); ++axis)
      energy += survey.energy[axis] / std::pow(job_.spacing.ratios[axis], 2);
    return energy;
  }

  std::int64_t interval_ = job_.options.update_interval.value_or(1);
};

}  // namespace

std::unique_ptr<Flow> gradient_flow(const Job& job) { return std::make_unique<Gradient>(job); }

}  // namespace inspan::solvers
