#include "solvers/thermal/transient.hpp"

#include <cmath>

namespace inspan::thermal {
namespace {

/// Of the largest change, if the case gives no tolerance.
constexpr double relative_tolerance = 1e-4;
/// Beyond this an implicit step, which is longer too, costs less.
constexpr std::int64_t most_stages = 60;

}  // namespace

Transient::Transient(Runner& run, Solid& solid, Balancer& balancer, const AnyArray& initial)
    : run_(run),
      solid_(solid),
      model_(solid.model),
      balancer_(balancer),
      initial_(initial),
      now_(solid.network.zeros()),
      next_(solid.network.zeros()) {
  combine(run, now_, {{initial, 1}});
  const std::vector<const Function*> functions = model_.functions();
  Point somewhere{};
  for (int axis = 0; axis < 3; ++axis)
    somewhere[axis] = std::lerp(model_.domain[axis].lo, model_.domain[axis].hi, 0.382);
  for (const Function* function : functions) function->add_stops(model_.end, somewhere, stops_);
  std::ranges::sort(stops_);
  if (model_.has_fixed_operator() && std::ranges::all_of(functions, &Function::is_straight_between_stops))
    legendre_.emplace(run, solid, now_);
}

double Transient::tolerance() const {
  return model_.tolerance.value_or(relative_tolerance * std::max(change_, foreseen_));
}

double Transient::distance(const AnyArray& a, const AnyArray& b) {
  return run_(kernels::distance(a.type()), {a, b, solid_.network.capacity.value()})[0];
}

/// From rest, an error has nothing yet to be small beside. One rough step gives the scale. Loads only rise or fall
/// between two stops, so those of the middle cannot make it much too large.
void Transient::foresee(double stop) {
  const Period period{time_, stop};
  combine(run_, next_, {{now_, 1}});
  balancer_.approach(next_, period.at(0.5), 1 / period.length(), now_);
  const double change = distance(next_, now_);
  if (std::isfinite(change)) foreseen_ = std::max(foreseen_, change);
}

void Transient::announce() {
  const double done = run_.report.cell_updates, fraction = time_ / model_.end;
  // The first steps are short, so a few thousand passes are taken to be ahead in any case.
  const double ahead = (1 - fraction) * (done / std::max(fraction, 0.1) + 2000 * static_cast<double>(now_.size()));
  run_.team.expect(ahead, std::min(fraction, 0.999));
}

void Transient::advance_to(double reading) {
  const double rounding = 1e-13 * reading;
  while (time_ < reading) {
    const auto next = std::ranges::upper_bound(stops_, time_ * (1 + 1e-13));
    advance_smoothly(next != stops_.end() && *next < reading - rounding ? *next : reading, reading);
  }
}

void Transient::advance_smoothly(double stop, double reading) {
  announce();
  if (change_ == 0) foresee(stop), dt_ = foreseen_ > 0 ? (stop - time_) / 64 : infinity;
  const double epsilon = now_.type() == Type::float64 ? 1e-14 : 1e-6;
  for (int failures = 0, turn = 1; time_ < stop; ++turn) {
    if (!legendre_ && turn % 16 == 0) foresee(stop);
    const double steps = std::ceil((stop - time_) / dt_ * 0.95);
    const Period period{time_, steps <= 1 ? stop : time_ + (stop - time_) / steps};
    const double dt = period.length();
    if (!(dt > 1e-15 * time_) || failures > 40)
      throw Error(
          fmt::format("the transient has not converged: at t = {:g} s the step has shrunk to {:.2g} s", time_, dt));
    const bool is_explicit = legendre_ && legendre_->stages_for(dt) <= most_stages;
    // What a short step gets wrong long before a reading has mostly spread out by then.
    const double scale = std::max(change_, foreseen_), slack = std::max(std::sqrt((reading - time_) / dt / 8), 1.0);
    // Errors add up over the steps, and those of second order take more of them as the tolerance falls. The
    // implicit step's estimate is of a lower order than its result. The factors leave a margin of about two.
    const double share = is_explicit && scale > 0 ? std::min(10 * std::sqrt(tolerance() / scale), 0.5) : 2;
    const double allowed = std::max(share * slack * tolerance(), epsilon * scale);
    if (!is_explicit && !implicit_) implicit_.emplace(run_, solid_, balancer_);
    const Trial trial = is_explicit ? legendre_.value().step(now_, next_, period)
                                    : implicit_.value().step(now_, next_, period, allowed);
    const double change = distance(next_, initial_);
    const double excess =
        trial.error == 0 ? 0 : trial.error / (scale > 0 ? allowed : std::max(allowed, relative_tolerance * change));
    const double factor = excess < infinity ? std::clamp(0.85 / std::cbrt(excess), 0.1, 5.0) : 0.1;
    dt_ = excess <= 1 && factor >= 1 ? std::max(dt * factor, steps <= 1 ? dt_ : 0) : dt * factor;
    if (!(excess <= 1)) {
      ++rejected_, ++failures;
      continue;
    }
    if (is_explicit) stages_ += legendre_.value().stages_for(dt);
    ++(is_explicit ? explicit_steps_ : implicit_steps_);
    std::swap(now_, next_);
    time_ = period.end;
    change_ = std::max(change_, change);
    generated_ += trial.generated, gained_ += trial.gained;
    failures = 0;
  }
  foreseen_ = 0;
}

std::pair<Energy, double> Transient::energy() const {
  const Reading before(initial_), after(now_), capacity(solid_.network.capacity.value());
  double stored = 0, moved = 0;
  for (std::int64_t i = 0; i < now_.size(); ++i) {
    const double gain = capacity[i] * (after[i] - before[i]);
    stored += gain, moved += std::abs(gain);
  }
  return {{generated_, gained_ - generated_, stored}, moved};
}

std::map<std::string, Parameter> Transient::parameters() const {
  return {{"method", implicit_steps_ == 0   ? "explicit"
                     : explicit_steps_ == 0 ? "implicit"
                                            : "explicit and implicit"},
          {"steps", implicit_steps_ + explicit_steps_},
          {"rejected", rejected_},
          {"stages", stages_ + 3 * implicit_steps_},
          {"tolerance", tolerance()}};
}

}  // namespace inspan::thermal
