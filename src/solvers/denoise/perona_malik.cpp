// u' = u + dt div(d g(d)), with d the difference to the next cell.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "inspan/maths.hpp"
#include "solvers/denoise/flow.hpp"

namespace inspan {
namespace solvers {
namespace {

/// d g(d). Work on kappa alone is hoisted out of the loop.
Expr flux(EdgeStop edge_stop, const Expr& d, const Expr& kappa) {
  if (edge_stop == EdgeStop::exponential) {
    const Expr c = -std::numbers::log2e / square(kappa);
    return d * exp2(c * d * d);
  }
  const Expr c = 1.0 / square(kappa);
  if (edge_stop == EdgeStop::rational) return d * fast_reciprocal(min(fma(c * d, d, 1.0), 1e30));
  const double root_half = std::sqrt(0.5);
  return d * square(max(fma(-0.5 * root_half * c * d, d, root_half), 0.0));
}

Kernel record_perona_malik(Form form, EdgeStop edge_stop) {
  Tracer tracer;
  const Expr u = tracer.field(form.type, Boundary::clamp);
  const Expr kappa = tracer.param(form.type), dt = tracer.param(form.type);
  const Space space(tracer, form);
  const Expr divergence = space.sum([&](int axis) {
    return space.over_area(net(flux(edge_stop, space.ahead(u, axis), space.times_spacing(kappa, axis)), axis), axis);
  });
  tracer.phase({fma(dt, divergence, u)});
  return tracer.finish();
}

class PeronaMalik final : public Flow {
 public:
  explicit PeronaMalik(const Job& job) : Flow(job) { require_stable(area_ * job.spacing.stable_step()); }

  /// A smooth picture bears long diffusion, and a busy one is best with a short, nearly linear one. The constants are
  /// near the best mean PSNR on synthetic lines, pictures and volumes of overlapping shaded and textured ellipses,
  /// with noise of 2% to 20% of the range.
  Settings choose(std::span<const Survey> channels, std::int64_t group) const override {
    const Survey& survey = channels[0];
    constexpr std::array kappa_for_edge_stop{1.0, 0.45, 1.27}, time_for_edge_stop{1.0, 1.6, 1.85};
    constexpr std::array time_for_rank{1.4, 1.0, 1.0};
    const auto kind = static_cast<int>(edge_stop_);
    const double kappa = job_.options.kappa.of(group).value_or(
        kappa_for_edge_stop[kind] * (2.35 + 0.25 * survey.detail) * survey.sigma * job_.slope());
    const double time =
        time_for_edge_stop[kind] * time_for_rank[job_.rank() - 1] / std::pow(survey.detail + 0.15, 0.75);
    return stepping({.survey = survey, .strength = kappa}, group, kappa > 0 ? time * area_ : 0,
                    area_ * job_.spacing.stable_step() / 2);
  }

  Parameters describe(const Settings& settings) const override {
    return {{"kappa", settings.strength},
            {"dt", settings.dt},
            {"steps", settings.steps},
            {"edge_stop", std::string(name_of(edge_stop_))}};
  }
  bool changes(const Settings& settings) const override { return settings.strength > 0 && settings.steps > 0; }
  std::vector<std::pair<std::string, Kernel>> kernels() const override { return {{"perona-malik", kernel_}}; }

  /// Works in units near kappa, where no square overflows or underflows whatever the image's own units.
  Report run(Team& team, Patch& patch, const Settings& settings) const override {
    const double kappa = settings.strength / job_.slope(), largest = settings.survey.largest();
    const Units units = Units::near(std::clamp(kappa, largest * 0x1p-60, largest));
    const AnyArray u = patch.load(units);
    const Report report =
        iterate(team, kernel_, settings.steps,
                patch.arguments({u, std::clamp(kappa * units.scale, 0x1p-40, 0x1p40), settings.dt / area_}));
    patch.store(u, units);
    return report;
  }

 private:
  double area_ = job_.spacing.least * job_.spacing.least;
  EdgeStop edge_stop_ = job_.options.edge_stop.value_or(EdgeStop::exponential);
  Kernel kernel_ = recorded_once<record_perona_malik>(job_.form, edge_stop_);
};

}  // namespace

std::unique_ptr<Flow> perona_malik_flow(const Job& job) { return std::make_unique<PeronaMalik>(job); }

}  // namespace solvers

const Kernel& perona_malik_kernel(Type type, int rank, EdgeStop edge_stop) {
  using namespace solvers;
  return recorded_once<record_perona_malik>(checked_form(Model::perona_malik, type, rank), edge_stop);
}

}  // namespace inspan
