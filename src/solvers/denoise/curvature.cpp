// u_t = |grad u| div(grad u / |grad u|), with central differences.
#include <array>
#include <cmath>

#include "inspan/maths.hpp"
#include "solvers/denoise/flow.hpp"

namespace inspan::solvers {
namespace {

/// u' = u + dt [sum_i u_i^2 sum_(j != i) u_jj - 2 sum_(i < j) u_i u_j u_ij] / sum_i u_i^2
Kernel record_curvature(Form form) {
  Tracer tracer;
  const Expr u = tracer.field(form.type, Boundary::clamp);
  const Expr dt = tracer.param(form.type), least_gradient = tracer.param(form.type);
  const Space space(tracer, form);
  // Twice the first derivatives.
  const auto first = [&](const Expr& v, int i) { return space.over_spacing(space.across(v, i), i); };
  const auto second = [&](int i) { return space.over_area(fma(-2.0, u, space.beside(u, i)), i); };
  const Expr gradient4 = space.sum([&](int i) { return square(first(u, i)); });
  const Expr along4 = space.sum([&](int i) {
    const int j = (i + 1) % form.rank, k = (i + 2) % form.rank;
    return square(first(u, i)) * (k == i ? second(j) : second(j) + second(k));
  });
  // With the faster axis first, no delay line needs cells from beside a vector.
  const auto twist = [&](int i, int j) { return first(u, i) * first(first(u, j), i); };
  const int y = form.rank - 2, x = form.rank - 1;
  Expr twist16 = first(u, x) * (form.rank == 2 ? twist(y, x) : twist(y, x) + twist(0, x));
  if (form.rank == 3) twist16 += first(u, y) * twist(0, y);
  const Expr moved = fma(dt * fma(-0.5, twist16, along4), 1.0 / gradient4, u);
  tracer.phase({space.if_inside(select(gradient4 < 4.0 * least_gradient, u, moved), u)});
  return tracer.finish();
}

class Curvature final : public Flow {
 public:
  explicit Curvature(const Job& job) : Flow(job) {
    require_rank("curvature", job.rank(), 2);
    require_stable(area_ * job.spacing.stable_step());
  }

  /// The flow does not depend on the contrast, so its time follows from the detail alone.
  Settings choose(std::span<const Survey> channels, std::int64_t group) const override {
    const Survey& survey = channels[0];
    const double time = (job_.rank() == 2 ? 1.9 : 1.6) / (survey.detail + 0.15);
    return stepping({survey}, group, survey.sigma > 0 ? time * area_ : 0, area_ * job_.spacing.stable_step() / 2);
  }

  Parameters describe(const Settings& settings) const override {
    return {{"dt", settings.dt}, {"steps", settings.steps}};
  }
  std::vector<std::pair<std::string, Kernel>> kernels() const override {
    return {{"curvature", recorded_once<record_curvature>(job_.form)}};
  }

  Report run(Team& team, Patch& patch, const Settings& settings) const override {
    // Below a millionth of the range for each cell, a gradient's direction is that of rounding errors.
    const Units units = Units::of(settings.survey);
    const double least_gradient = std::max(std::pow(1e-6 * settings.survey.range() * units.scale, 2), 1e-30);
    const AnyArray u = patch.load(units);
    const Report report = iterate(team, recorded_once<record_curvature>(job_.form), settings.steps,
                                  patch.arguments({u, settings.dt / area_, least_gradient}));
    patch.store(u, units);
    return report;
  }

 private:
  double area_ = job_.spacing.least * job_.spacing.least;
};

}  // namespace

std::unique_ptr<Flow> curvature_flow(const Job& job) { return std::make_unique<Curvature>(job); }

}  // namespace inspan::solvers
