#include "solvers/thermal/balance.hpp"

#include <cmath>

#include "solvers/conjugate_gradients.hpp"

namespace inspan::thermal {
namespace {

constexpr int most_iterations = 2000, most_linearisations = 500;
/// A residual below this is none. Its inverse must fit float32.
constexpr double least_watts = 1e-35;

}  // namespace

Balancer::Balancer(Runner& run, Solid& solid)
    : run_(run),
      solid_(solid),
      network_(solid.network),
      r_(network_.zeros()),
      p_(Type::float32, network_.layout.shape()),
      q_(network_.zeros()) {}

void Balancer::update(const AnyArray& x, double time, bool steady) {
  if (!steady && multigrid_ && multigrid_->has_grains()) multigrid_.reset();
  // An older network's multigrid still serves, until the iterations show that it does not.
  stale_ += solid_.update(time, x, steady) ? 1 : 0;
  if (multigrid_ && (stale_ == 0 || (!steady && stale_ < 12))) return;
  // A few grains cost only a few iterations.
  constexpr std::size_t many = 16;
  const bool may_be_grainy = steady && (solid_.model.voxels || solid_.model.pieces.size() > many);
  const auto grains = may_be_grainy ? std::make_shared<Grains>(solid_.mesh, network_) : nullptr;
  multigrid_ = Multigrid(run_, network_, multigrid_ ? &*multigrid_ : nullptr,
                         grains && grains->size() > many ? grains : nullptr);
  stale_ = 0;
}

Balancer::Measure Balancer::measure(const AnyArray& x, const AnyArray& base, double shift) {
  std::vector<Argument> arguments{r_, multigrid_.value().input(), x, solid_.load};
  if (network_.capacity) arguments.emplace_back(base);
  arguments.emplace_back(scale_);
  const std::vector<double> sums = run_(kernels::residual(network_), arguments, network_, shift);
  const double norm = std::sqrt(sums[0]);
  if (norm > least_watts && std::isfinite(norm) && std::abs(std::log2(norm * scale_)) > 20) {
    scale_ = std::exp2(-std::ilogb(norm));
    return measure(x, base, shift);
  }
  const double epsilon = network_.type() == Type::float64 ? 2.3e-16 : 1.2e-7;
  return {norm, std::sqrt(sums[1]), epsilon * std::sqrt(sums[2]) + least_watts, sums[3], sums[4]};
}

double Balancer::iterate(const AnyArray& x, double shift, double norm, const Goal& goal) {
  if (norm <= goal.residual) return 0;
  Multigrid& multigrid = multigrid_.value();
  const std::int64_t first = iterations;
  double first_error = 0, error = 0;
  const auto precondition = [&] {
    const std::vector<double> found = multigrid.cycle(run_, shift);
    // The direction is kept in the units of the multigrid's output.
    error = found[1] * (1 / (scale_ * multigrid.unit()));
    if (iterations == first) first_error = error;
    return found[0] / scale_;
  };
  const auto direct = [&](double beta) {
    return run_(kernels::direct(network_), {p_, q_, multigrid.output(), beta}, network_, shift)[0];
  };
  const auto advance = [&](double alpha) {
    scale_ = std::exp2(-std::ilogb(norm));
    norm = std::sqrt(run_(kernels::advance(x.type()), {x, r_, multigrid.input(), p_, q_, alpha, scale_})[0]) / scale_;
    if (++iterations == first + 9 && stale_ > 0) stale_ += 12;
    return norm <= goal.residual || error <= goal.kelvin;
  };
  const bool converged =
      solvers::conjugate_gradients(most_iterations, precondition, direct, advance) == solvers::Ending::converged;
  return converged ? first_error : infinity;
}

/// Shifts all temperatures by what makes the heat in equal the heat out. That also brings them nearer the answer.
void Balancer::conserve(const AnyArray& x, const Measure& found) {
  if (found.losses > 0) combine(run_, x, {{x, 1}}, found.surplus / found.losses);
}

void Balancer::settle(const AnyArray& x) {
  const Model& model = solid_.model;
  const bool linear = model.is_linear();
  std::optional<AnyArray> before;
  double last = infinity, damping = 1;
  for (int turn = 0; turn < (linear ? 4 : most_linearisations); ++turn) {
    update(x, 0, true);
    const Measure found = measure(x, x, 0);
    const double wanted = std::max(model.residual * found.entering, found.rounding);
    residual = found.residual > 0 ? found.residual / found.entering : 0;
    if (found.residual <= wanted) return conserve(x, found);
    if (!std::isfinite(found.residual)) break;
    // A conductivity that changes sharply makes the answers swing.
    if (!linear && turn > 1)
      damping = std::clamp(damping * (found.residual > (1 - damping / 10) * last ? 0.7 : 1.1), 0.1, 1.0);
    last = found.residual;
    if (damping < 1) combine(run_, before.emplace(network_.zeros()), {{x, 1}});
    if (std::isinf(iterate(x, 0, found.residual, {std::max(wanted / 2, linear ? 0 : found.residual / 300), 0}))) break;
    if (before && damping < 1) combine(run_, x, {{x, damping}, {*before, 1 - damping}});
  }
  throw Error(fmt::format(
      "the steady state has not converged: after {} iterations the relative residual is {:.2g}, and not {:g}{}",
      iterations, residual, model.residual,
      linear ? "" : "; the solid may have none, as when it cannot radiate what it is given or k jumps"));
}

std::optional<double> Balancer::settle(const AnyArray& x, double time, double shift, const AnyArray& base,
                                       double kelvin) {
  for (int turn = 0; turn < 12; ++turn) {
    update(x, time, false);
    const Measure found = measure(x, base, shift);
    const double error = iterate(x, shift, found.residual, {found.rounding, kelvin});
    if (std::isinf(error) || !std::isfinite(found.residual)) break;
    if (!solid_.model.is_linear() && error > kelvin) continue;
    conserve(x, measure(x, base, shift));
    return run_(kernels::inflow(x.type()), {x, solid_.load, network_.leak})[0];
  }
  return {};
}

void Balancer::approach(const AnyArray& x, double time, double shift, const AnyArray& base) {
  double first = 0;
  for (int turn = 0; turn < (solid_.model.is_linear() ? 1 : 12); ++turn) {
    update(x, time, false);
    const Measure found = measure(x, base, shift);
    const double change = iterate(x, shift, found.residual, {std::max(found.rounding, found.residual / 30), 0});
    if (!(change > (first = std::max(first, change)) / 100)) return;
  }
}

double Balancer::filtered(double shift, const std::array<std::pair<AnyArray, double>, 3>& terms) {
  Multigrid& multigrid = multigrid_.value();
  std::vector<Argument> arguments{multigrid.input()};
  for (const auto& [array, weight] : terms) arguments.insert(arguments.end(), {array, weight * shift * scale_});
  arguments.emplace_back(network_.capacity.value());
  run_(kernels::weigh(network_.type()), arguments);
  return multigrid.cycle(run_, shift)[1] / (scale_ * multigrid.unit());
}

}  // namespace inspan::thermal
