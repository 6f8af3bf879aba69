// The u that minimises |u - f|^2 / 2 + w TV(u). Both methods keep a dual field p, with |p| <= w, on the cells' far
// faces.
#include <algorithm>
#include <cmath>

#include "inspan/maths.hpp"
#include "solvers/denoise/flow.hpp"

namespace inspan::solvers {
namespace {

std::vector<Expr> declare_dual(Tracer& tracer, const Form& form) {
  std::vector<Expr> p;
  while (std::ssize(p) < form.rank) p.push_back(tracer.field(form.type, Boundary::constant(0)));
  return p;
}

Expr divergence(const Space& space, const std::vector<Expr>& p) {
  return space.sum([&](int i) { return space.over_spacing(net(p[i], i), i); });
}

/// Chambolle (2004): u = f - div p, and then p' = (p - tau grad u) / (1 + (tau / w) |grad u|).
Kernel record_chambolle(Form form) {
  Tracer tracer;
  const Expr u = tracer.field(form.type, Boundary::clamp);
  std::vector<Expr> p = declare_dual(tracer, form);
  const Expr f = tracer.field(form.type, Boundary::clamp), w = tracer.param(form.type);
  const Space space(tracer, form);
  tracer.phase({f - divergence(space, p)});
  const Expr tau = 0.5 / space.sum([&](int i) { return space.over_area(cast(1.0, form.type), i); });
  const auto gradient = [&](int i) { return space.over_spacing(space.ahead(u, i), i); };
  const Expr length = sqrt(space.sum([&](int i) { return square(gradient(i)); }));
  const Expr shrink = 1.0 / fma(tau / w, length, 1.0);
  for (int i = 0; i < form.rank; ++i) p[i] = fma(-tau, gradient(i), p[i]) * shrink;
  p.insert(p.begin(), u);
  tracer.phase(p);
  return tracer.finish();
}

/// Chambolle and Pock (2011), accelerated: p' is p + sigma grad v, brought within the bound;
/// u' = (u + tau (f + div p')) / (1 + tau), and v' = u' + theta (u' - u). Here p is in units of w.
Kernel record_primal_dual(Form form) {
  Tracer tracer;
  const Expr u = tracer.field(form.type, Boundary::clamp), v = tracer.field(form.type, Boundary::clamp);
  std::vector<Expr> p = declare_dual(tracer, form);
  const Expr f = tracer.field(form.type, Boundary::clamp), w = tracer.param(form.type);
  // Tables of sigma / w, tau / (1 + tau) and theta.
  const Expr rise = tracer.param(form.type), pull = tracer.param(form.type), theta = tracer.param(form.type);
  const Space space(tracer, form);
  for (int i = 0; i < form.rank; ++i) p[i] = fma(space.over_spacing(rise, i), space.ahead(v, i), p[i]);
  const Expr shrink = fast_rsqrt(max(space.sum([&](int i) { return square(p[i]); }), 1.0));
  for (Expr& along : p) along *= shrink;
  const Expr change = pull * fma(w, divergence(space, p), f - u);
  p.insert(p.begin(), {u + change, fma(theta, change, u + change)});
  tracer.phase(p);
  return tracer.finish();
}

class TotalVariation final : public Flow {
 public:
  explicit TotalVariation(const Job& job) : Flow(job) {
    if (job.options.steps && job.options.iterations)
      throw InputError(
          "denoise: steps are for Chambolle's method, and iterations for the faster one; give one of them");
  }

  /// The iterations bring the result within about 1% of sigma of the minimiser. Larger flat parts take more.
  Settings choose(std::span<const Survey> channels, std::int64_t group) const override {
    const Survey& survey = channels[0];
    const double sigma = survey.sigma * job_.slope();
    const double weight = job_.options.weight.of(group).value_or((job_.rank() == 3 ? 0.75 : 0.9) /
                                                                 std::pow(survey.detail + 0.15, 0.25) * sigma);
    const std::int64_t iterations = weight > 0 ? std::llround(std::clamp(50 * weight / sigma, 20.0, 400.0)) : 0;
    const auto& given = chambolle_ ? job_.options.steps : job_.options.iterations;
    return {.survey = survey, .steps = given.of(group).value_or(iterations), .strength = weight};
  }

  Parameters describe(const Settings& settings) const override {
    return {{"weight", settings.strength}, {chambolle_ ? "steps" : "iterations", settings.steps}};
  }
  /// The first of Chambolle's passes gives the input.
  bool changes(const Settings& settings) const override {
    return settings.strength > 0 && settings.steps > (chambolle_ ? 1 : 0);
  }
  int grids() const override { return 2 * (job_.rank() + (chambolle_ ? 1 : 2)) + 1; }
  std::vector<std::pair<std::string, Kernel>> kernels() const override { return {{"tv", kernel_}}; }

  Report run(Team& team, Patch& patch, const Settings& settings) const override {
    const Units units = Units::of(settings.survey);
    const double weight = std::clamp(settings.strength / job_.slope() * units.scale, 0x1p-20, 0x1p50);
    const AnyArray u = chambolle_ ? patch.zeros() : patch.load(units);
    std::vector<Argument> arguments{u};
    if (!chambolle_) arguments.emplace_back(patch.load(units));
    for (int axis = 0; axis < job_.rank(); ++axis) arguments.emplace_back(patch.zeros());
    arguments.insert(arguments.end(), {patch.load(units), weight});
    if (!chambolle_) add_tables(arguments, settings.steps, weight);
    const Report report = iterate(team, kernel_, settings.steps, patch.arguments(arguments));
    patch.store(u, units);
    return report;
  }

 private:
  void add_tables(std::vector<Argument>& arguments, std::int64_t steps, double weight) const {
    constexpr double convexity = 0.35;
    require_memory(48.0 * static_cast<double>(steps), "the table of the iterations");
    std::vector<double> rise, pull, theta;
    for (double tau = 1; std::ssize(rise) < steps; tau *= theta.back()) {
      rise.push_back(job_.spacing.stable_step() / (2 * tau * weight));
      pull.push_back(tau / (1 + tau));
      theta.push_back(1 / std::sqrt(1 + 2 * convexity * tau));
    }
    arguments.insert(arguments.end(), {rise, pull, theta});
  }

  bool chambolle_ = job_.options.steps.has_value();
  Kernel kernel_ =
      chambolle_ ? recorded_once<record_chambolle>(job_.form) : recorded_once<record_primal_dual>(job_.form);
};

}  // namespace

std::unique_ptr<Flow> tv_flow(const Job& job) { return std::make_unique<TotalVariation>(job); }

}  // namespace inspan::solvers
