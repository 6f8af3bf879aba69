#include "runtime/timeline.hpp"

#include <fmt/format.h>

#include <cmath>

namespace inspan::runtime {
namespace {

constexpr std::array lane_names{"compute", "copy in", "copy out", "wait"};
constexpr int most_share_changes = 4096;

std::string quoted(const std::string& text) {
  std::string json = "\"";
  for (const unsigned char c : text)
    json += c < ' ' || c > '~' || c == '"' || c == '\\' ? fmt::format("\\u{:04x}", c) : fmt::format("{:c}", c);
  return json + '"';
}

/// A member is a process, and its lanes are threads. Process 0 is the team.
std::string naming(const char* what, int process, int thread, const std::string& name) {
  return fmt::format(R"({{"ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":{}}}}})", what, process, thread,
                     quoted(name));
}

/// A device may be listed twice, and the names are keys.
std::vector<std::string> distinct(const std::vector<std::string>& names) {
  std::vector<std::string> result;
  for (auto name = names.begin(); name != names.end(); ++name) {
    const auto before = std::count(names.begin(), name, *name);
    result.push_back(before == 0 ? *name : fmt::format("{} ({})", *name, before + 1));
  }
  return result;
}

}  // namespace

void Timeline::add(int member, Activity activity, const Span& span) {
  if (!on_ || span.end < span.start) return;
  const std::lock_guard lock(mutex_);
  lanes_[{member, activity}].push_back({span, span.end - span.start});
  if (++entries_ > most_spans_) coarsen();
}

/// Joins spans that start in the same tick, with longer and longer ticks.
void Timeline::coarsen() {
  for (auto& [key, lane] : lanes_) std::ranges::sort(lane, {}, &Entry::start);
  for (; entries_ > std::max(most_spans_ / 2, count(lanes_)); resolution_seconds_ *= 2) {
    const auto tick = [&](const Entry& entry) {
      return static_cast<std::int64_t>((entry.start - origin_) / resolution_seconds_);
    };
    entries_ = 0;
    for (auto& [key, lane] : lanes_) {
      std::vector<Entry> joined;
      for (const Entry& entry : lane) {
        if (joined.empty() || tick(joined.back()) != tick(entry)) {
          joined.push_back(entry);
          continue;
        }
        Entry& all = joined.back();
        all = {{all.start, std::max(all.end, entry.end), all.bytes + entry.bytes},
               all.busy_seconds + entry.busy_seconds,
               all.spans + entry.spans};
      }
      lane = std::move(joined);
      entries_ += count(lane);
    }
    if (entries_ <= most_spans_ / 2) return;
  }
}

void Timeline::set_shares(double time, const std::vector<double>& shares) {
  if (!on_) return;
  const std::lock_guard lock(mutex_);
  if (!shares_.empty() && shares_.back().second == shares) return;
  if (count(shares_) == most_share_changes) {
    for (std::size_t i = 1; i < shares_.size() / 2; ++i) shares_[i] = std::move(shares_[2 * i]);
    shares_.resize(shares_.size() / 2);
  }
  shares_.emplace_back(time, shares);
}

std::string Timeline::to_json(const std::vector<std::string>& names) const {
  const std::lock_guard lock(mutex_);
  const std::vector<std::string> members = distinct(names);
  const auto nanoseconds = [&](double time) { return std::max(std::round(1e9 * (time - origin_)), 0.0); };
  std::vector<std::string> events{naming("process", 0, 0, "team")};
  for (int m = 0; m < count(members); ++m) events.push_back(naming("process", m + 1, 0, members[m]));
  for (auto [key, lane] : lanes_) {
    const int process = key.first + 1;
    const auto activity = static_cast<int>(key.second);
    const int thread = process * count(lane_names) + activity;
    events.push_back(naming("thread", process, thread, lane_names.at(activity)));
    // A viewer drops spans that overlap in a lane, as two from different clocks may by a little.
    std::ranges::sort(lane, {}, &Entry::start);
    double end = 0;
    for (const Entry& entry : lane) {
      const double start = std::max(nanoseconds(entry.start), end);
      end = std::max(nanoseconds(entry.end), start);
      events.push_back(fmt::format(
          R"({{"ph":"X","name":"{}","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{"bytes":{},"spans":{},"busy_us":{:.3f}}}}})",
          lane_names.at(activity), process, thread, 1e-3 * start, 1e-3 * (end - start), entry.bytes, entry.spans,
          1e6 * entry.busy_seconds));
    }
  }
  for (const auto& [time, shares] : shares_) {
    std::vector<std::string> values;
    values.reserve(members.size());
    for (int m = 0; m < count(members); ++m)
      values.push_back(fmt::format("{}:{:.5f}", quoted(members[m]), m < count(shares) ? shares[m] : 0));
    events.push_back(fmt::format(R"({{"ph":"C","name":"share","pid":0,"ts":{:.3f},"args":{{{}}}}})",
                                 1e-3 * nanoseconds(time), fmt::join(values, ",")));
  }
  return fmt::format("{{\"traceEvents\":[\n{}\n]}}\n", fmt::join(events, ",\n"));
}

DeviceClock::DeviceClock(device::Device& device) : origin_(device.record(device::Queue::compute)) {
  origin_->finish();
  time_ = now();
}

}  // namespace inspan::runtime
