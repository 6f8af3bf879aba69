#include "runtime/meter.hpp"

namespace inspan::runtime {

Meter::Meter(Timeline& timeline, int member, device::Device& device)
    : timeline_(timeline), member_(member), copies_aside_(!device.hardware().host_memory) {
  if (timeline.on()) clock_.emplace(device);
}

double Meter::read(Activity activity, const Timer& timer, std::int64_t bytes) {
  if (clock_) {
    const Span span = clock_->between(*timer.start, *timer.end, bytes);
    timeline_.add(member_, activity, span);
    if (activity == Activity::compute || !copies_aside_) busy_.push_back(span);
  }
  return timer.end->seconds_since(*timer.start);
}

void Meter::close(const Span& epoch) {
  constexpr double least_seconds = 10e-6;
  if (!clock_) return;
  std::ranges::sort(busy_, {}, &Span::start);
  busy_.push_back({epoch.end, epoch.end});
  double free = epoch.start;
  for (const Span& span : busy_) {
    if (span.start - free > least_seconds) timeline_.add(member_, Activity::wait, {free, span.start});
    free = std::max(free, span.end);
  }
}

}  // namespace inspan::runtime
