#pragma once

#include <optional>

#include "runtime/timeline.hpp"

namespace inspan::runtime {

/// Two events of a device, around some of its work.
struct Timer {
  std::shared_ptr<device::Event> start;
  std::shared_ptr<device::Event> end;
};

/// Reads one member's timers in an epoch, and puts them on the timeline. It is for the thread that feeds the member.
class Meter {
 public:
  Meter(Timeline& timeline, int member, device::Device& device);

  /// The seconds of a finished timer.
  double read(Activity activity, const Timer& timer, std::int64_t bytes = 0);
  /// Whatever of this time the member did not work, it waited.
  void close(const Span& epoch);

 private:
  Timeline& timeline_;
  int member_;
  bool copies_aside_;
  std::optional<DeviceClock> clock_;
  std::vector<Span> busy_;
};

}  // namespace inspan::runtime
