#include "solvers/thermal/stepping.hpp"

#include <cmath>

namespace inspan::thermal {
namespace {

double total(const std::vector<double>& values) { return std::ranges::fold_left(values, 0.0, std::plus()); }

/// The tables of kernels::stage, in its order.
std::vector<Argument> stage_tables(std::int64_t stages, double dt) {
  const auto s = static_cast<double>(stages);
  const auto b = [](double j) { return j < 2 ? 1.0 / 3 : (j * j + j - 2) / (2 * j * (j + 1)); };
  const double w = 4 / (s * s + s - 2);
  std::vector<double> mu(stages), nu(stages), own(stages), first(stages), later(stages), share(stages), keep(stages, 1);
  first[0] = b(1) * w * dt;
  keep[0] = 0;
  for (std::int64_t i = 1; i < stages; ++i) {
    const auto j = static_cast<double>(i + 1);
    mu[i] = (2 * j - 1) / j * b(j) / b(j - 1);
    nu[i] = i == 1 ? 0 : (1 - j) / j * b(j) / b(j - 2);
    own[i] = mu[i] * w * dt;
    first[i] = b(j - 1) * own[i];
    later[i] = b(j - 1) * w * j * (j - 1) / 2;
  }
  // What each stage's rate weighs in the result, by running the recurrence backward.
  std::vector<double> weight(stages + 2);
  for (std::int64_t i = stages; i-- > 0;) {
    weight[i] = i + 1 == stages ? 1 : mu[i + 1] * weight[i + 1] + (i + 2 < stages ? nu[i + 2] * weight[i + 2] : 0);
    share[i] = weight[i] * own[i] / dt;
  }
  return {mu, nu, own, first, later, share, keep};
}

}  // namespace

double Period::at(double fraction) const {
  const double margin = std::min(1e-12 * end, 1e-3 * length());
  return std::clamp(start + fraction * length(), start + margin, end - margin);
}

Implicit::Implicit(Runner& run, Solid& solid, Balancer& balancer)
    : run_(run),
      solid_(solid),
      balancer_(balancer),
      base_(solid.network.zeros()),
      slopes_{solid.network.zeros(), solid.network.zeros(), solid.network.zeros()} {}

Trial Implicit::step(const AnyArray& from, const AnyArray& to, const Period& period, double allowed) {
  constexpr double g = 0.43586652150845899;
  constexpr std::array<std::array<double, 3>, 3> a{
      {{g}, {(1 - g) / 2, g}, {-(6 * g * g - 16 * g + 1) / 4, (6 * g * g - 20 * g + 5) / 4, g}}};
  constexpr std::array times{g, (1 + g) / 2, 1.0}, second_order{g / (1 - g), (1 - 2 * g) / (1 - g), 0.0};
  const double dt = period.length(), shift = 1 / (g * dt);
  Trial trial;
  for (int i = 0; i < 3; ++i) {
    combine(run_, base_, {{from, 1}, {slopes_[0], i > 0 ? a[i][0] : 0}, {slopes_[1], i > 1 ? a[i][1] : 0}});
    // The guess goes on at the last rate that is known.
    combine(run_, to, {{base_, 1}, {slopes_[(i + 2) % 3], i > 0 ? g : g * std::min(dt / last_length_, 1.0)}});
    const std::optional<double> entering = balancer_.settle(to, period.at(times[i]), shift, base_, allowed / 4);
    if (!entering) {
      slopes_ = {solid_.network.zeros(), solid_.network.zeros(), solid_.network.zeros()};
      return {};
    }
    combine(run_, slopes_[i], {{to, 1 / g}, {base_, -1 / g}});
    trial.generated += a[2][i] * dt * total(solid_.watts);
    trial.gained += a[2][i] * dt * *entering;
  }
  last_length_ = dt;
  // Stiff modes have decayed, whatever the two methods make of them.
  const auto term = [&](int i) { return std::pair(slopes_[i], a[2][i] - second_order[i]); };
  trial.error = balancer_.filtered(shift, {term(0), term(1), term(2)});
  return trial;
}

Legendre::Legendre(Runner& run, Solid& solid, const AnyArray& temperature)
    : run_(run),
      solid_(solid),
      network_(solid.network),
      inverse_(network_.zeros()),
      change_(network_.zeros()),
      older_(network_.zeros()),
      mean_(network_.zeros()),
      first_rate_(network_.zeros()),
      last_rate_(network_.zeros()) {
  const Reading capacity(std::exchange(network_.capacity, std::nullopt).value());
  const Writing inverse(inverse_);
  network_.layout.each([&](const Cell&, std::int64_t i) { inverse.set(i, capacity[i] > 0 ? 1 / capacity[i] : 0); });
  if (std::ranges::any_of(solid.model.functions(), [](const Function* one) { return one->uses("t"); }))
    drift_ = network_.zeros();
  fastest_ = find_rate(first_rate_, temperature)[0];
}

std::vector<double> Legendre::find_rate(const AnyArray& rate, const AnyArray& temperature) {
  return run_(kernels::rate(network_), {rate, temperature, solid_.load, inverse_}, network_, 0);
}

/// One more than the limit of stability needs damps the fastest modes.
std::int64_t Legendre::stages_for(double seconds) const {
  return 1 + static_cast<std::int64_t>(std::ceil(std::min((std::sqrt(9 + 8 * fastest_ * seconds) - 1) / 2, 1e9)));
}

Trial Legendre::step(const AnyArray& from, const AnyArray& to, const Period& period) {
  const double dt = period.length();
  solid_.update(period.at(0), from, false);
  Trial trial{.generated = dt / 2 * total(solid_.watts), .gained = dt * find_rate(first_rate_, from)[1]};
  std::vector<Argument> arguments{change_, older_, mean_, first_rate_, inverse_};
  if (drift_) {
    combine(run_, *drift_, {{solid_.load, 1}});
    solid_.update(period.at(1), from, false);
    combine(run_, *drift_, {{*drift_, -1}, {solid_.load, 1}});
    trial.gained = (trial.gained + dt * run_(kernels::inflow(from.type()), {from, solid_.load, network_.leak})[0]) / 2;
    arguments.emplace_back(*drift_);
  }
  trial.generated += dt / 2 * total(solid_.watts);
  const std::int64_t stages = stages_for(dt);
  arguments.append_range(stage_tables(stages, dt));
  run_(kernels::stage(network_, drift_.has_value()), arguments, network_, 0, stages);
  combine(run_, to, {{from, 1}, {change_, 1}});
  find_rate(last_rate_, to);
  const std::vector<double> found =
      run_(kernels::judge(from.type()), {change_, mean_, first_rate_, last_rate_, network_.leak, dt});
  trial.error = found[0];
  trial.gained -= dt * found[1];
  return trial;
}

}  // namespace inspan::thermal
