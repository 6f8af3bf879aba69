#include "plan/pace.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace inspan::plan {
namespace {

constexpr double memory_seconds = 0.4;
constexpr double first_noise = 0.06;
constexpr double least_doubt = 0.01;
/// The weight of each measurement in the noise and the jitter.
constexpr double noise_weight = 0.2;

}  // namespace

double Pace::doubt() const { return least_doubt + std::max(noise_, jitter_ / 2); }

Pace::News Pace::observe(double expected_seconds, double seconds, double jitter) {
  if (seconds <= 0 || expected_seconds <= 0) return News::none;
  const double sample = factor_ * expected_seconds / seconds;
  if (!settled()) {
    if (evidence_seconds_ == 0) best_ = 1;
    ++samples_;
    noise_ = first_noise;
    adopt(sample, seconds);
    return News::none;
  }
  const double error = std::log(sample / factor_);
  const double limit = 3 * noise_ + 0.04;
  if (std::abs(error) > limit) {
    noise_ += noise_weight / 2 * (limit - noise_);
    const int sign = error > 0 ? 1 : -1;
    if (std::exchange(suspicion_, sign) != sign) return News::doubt;
    adopt(sample, seconds);
    return News::change;
  }
  suspicion_ = 0;
  noise_ += noise_weight * (1.25 * std::abs(error) - noise_);
  jitter_ += noise_weight * (jitter - jitter_);
  // Times add up, and speeds do not. However short a measurement is, enough of them outweigh a long one.
  const double weight = std::max(seconds / (seconds + evidence_seconds_), 0.05);
  factor_ = 1 / ((1 - weight) / factor_ + weight / sample);
  evidence_seconds_ = std::min(evidence_seconds_ + seconds, memory_seconds);
  best_ = std::max(best_, factor_);
  return News::none;
}

void Pace::adopt(double factor, double seconds) {
  factor_ = factor;
  best_ = std::max(best_, factor);
  evidence_seconds_ = std::min(seconds, memory_seconds);
  suspicion_ = 0;
}

void Mean::observe(double value, double seconds) {
  constexpr double long_memory_seconds = 2;
  value_ += std::max(seconds / (seconds + evidence_seconds_), 0.01) * (value - value_);
  evidence_seconds_ = std::min(evidence_seconds_ + seconds, long_memory_seconds);
}

}  // namespace inspan::plan
