#pragma once

#include <map>
#include <mutex>

#include "base/clock.hpp"
#include "device/device.hpp"

namespace inspan::runtime {

/// Each has a lane of its own for each member, so different ones may overlap.
enum class Activity : std::uint8_t { compute, copy_in, copy_out, wait };

struct Span {
  double start = 0;  ///< By now().
  double end = 0;
  std::int64_t bytes = 0;  ///< Of a copy.
};

/// Records what a team's members do, for the trace. Any thread may call it. It stays small however long the runs are:
/// when it is full, close neighbours in a lane become one span, which keeps their number, busy time and bytes.
class Timeline {
 public:
  explicit Timeline(bool on, int most_spans = 50'000) : on_(on), most_spans_(most_spans) {}

  /// While it is off nothing is kept, and a caller can spare itself the measuring.
  bool on() const { return on_; }

  void add(int member, Activity activity, const Span& span);
  /// Each member's part of the work from this time on.
  void set_shares(double time, const std::vector<double>& shares);

  /// In the Chrome trace format, given the members' names.
  std::string to_json(const std::vector<std::string>& names) const;

 private:
  struct Entry : Span {
    double busy_seconds = 0;
    std::int64_t spans = 1;
  };

  void coarsen();

  const bool on_;
  const int most_spans_;
  const double origin_ = now();
  mutable std::mutex mutex_;
  std::map<std::pair<int, Activity>, std::vector<Entry>> lanes_;
  int entries_ = 0;
  double resolution_seconds_ = 1e-6;
  std::vector<std::pair<double, std::vector<double>>> shares_;
};

/// Tells when, by now(), a device's events passed.
class DeviceClock {
 public:
  /// Waits for the device's compute queue.
  explicit DeviceClock(device::Device& device);

  /// Both events were recorded after this was made, and are finished.
  Span between(const device::Event& start, const device::Event& end, std::int64_t bytes = 0) const {
    return {time_ + start.seconds_since(*origin_), time_ + end.seconds_since(*origin_), bytes};
  }

 private:
  std::shared_ptr<device::Event> origin_;
  double time_ = 0;
};

}  // namespace inspan::runtime
