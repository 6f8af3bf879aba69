#include "progress_bar.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "inspan/summary.hpp"

namespace inspan::cli {
namespace {

/// One fewer than the terminal has, since writing the last column wraps on some.
int usable_columns() {
  winsize size{};
  return (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80) - 1;
}

std::string figures(const Progress& progress) {
  const double seconds = std::ceil(progress.seconds_left);
  std::string text = fmt::format("{:3.0f}%  {} left", std::floor(100 * progress.fraction),
                                 seconds < 60 ? fmt::format("{:.0f} s", seconds) : format_seconds(seconds));
  for (const DeviceReport& device : progress.devices)
    text += fmt::format("  {} {:.0f}%", device.name, 100 * device.share);
  return text;
}

/// The figures matter more than the bar, which shrinks to leave them room.
std::string bar(double fraction, int room) {
  const int length = std::min(room - 3, 24);
  if (length < 4) return {};
  const int filled = static_cast<int>(std::clamp(fraction, 0.0, 1.0) * length);
  return fmt::format("[{}{}] ", std::string(filled, '#'), std::string(length - filled, '.'));
}

}  // namespace

bool ProgressBar::has_terminal() { return ::isatty(STDERR_FILENO) != 0; }

void ProgressBar::start_item(std::size_t index, std::size_t count) {
  label_ = count > 1 ? fmt::format("{}/{} ", index + 1, count) : "";
}

void ProgressBar::draw(const Progress& progress) {
  drawn_columns_ = usable_columns();
  const std::string text = figures(progress);
  const int room = drawn_columns_ - static_cast<int>(label_.size() + text.size());
  const std::string line = label_ + bar(progress.fraction, room) + text;
  std::fprintf(stderr, "\r%-*.*s", drawn_columns_, drawn_columns_, line.c_str());
}

void ProgressBar::erase() {
  if (drawn_columns_ > 0) std::fprintf(stderr, "\r%*s\r", drawn_columns_, "");
  drawn_columns_ = 0;
}

}  // namespace inspan::cli
