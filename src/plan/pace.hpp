#pragma once

#include <cstdint>

namespace inspan::plan {

/// A measured speed, as a multiple of the cost model's. It averages noise, ignores a single stall, and follows a
/// change as soon as a second measurement confirms it.
class Pace {
 public:
  enum class News : std::uint8_t { none, doubt, change };

  double factor() const { return factor_; }
  /// By what part of itself the next measurement may well differ.
  double doubt() const;
  /// The factor that a new trial might find.
  double hope() const { return best_; }
  /// Whether it rests on more than first impressions, which cold memory and caches often spoil.
  bool settled() const { return samples_ >= first_impressions; }

  /// Work that should have taken `expected_seconds` at the present factor took `seconds`. Its parts differed from
  /// their mean by the fraction `jitter`.
  News observe(double expected_seconds, double seconds, double jitter = 0);
  /// The next measurement replaces all before it.
  void forget() { samples_ = 0; }

 private:
  static constexpr int first_impressions = 2;

  void adopt(double factor, double seconds);

  double factor_ = 1;
  double best_ = 1.5;
  double noise_ = 0.3;
  double jitter_ = 0;
  double evidence_seconds_ = 0;
  int samples_ = 0;
  int suspicion_ = 0;  ///< The sign of the last measurement's error, if that was too large for noise.
};

/// The mean of something over the last seconds, which starts from a guess.
class Mean {
 public:
  Mean() = default;
  explicit Mean(double guess) : value_(guess) {}

  double value() const { return value_; }
  void observe(double value, double seconds);

 private:
  double value_ = 0;
  double evidence_seconds_ = 0.15;
};

}  // namespace inspan::plan
