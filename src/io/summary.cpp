#include "inspan/summary.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ranges>

#include "io/text.hpp"

namespace inspan {
namespace {

std::string count_of_passes(std::int64_t passes) { return fmt::format("{} pass{}", passes, passes == 1 ? "" : "es"); }

std::string format_value(std::int64_t value) { return std::to_string(value); }
std::string format_value(double value) { return fmt::format("{:.4g}", value); }

/// A list of real numbers gets as few digits as one does.
std::string format_value(const std::string& value) {
  if (!value.contains(',') || !value.contains('.')) return value;
  std::string text;
  for (const auto part : std::views::split(value, ','))
    text += (text.empty() ? "" : ",") + format_value(io::number_in<double>(std::string_view(part)).value_or(NAN));
  return text;
}

std::string describe_device(const DeviceReport& device) {
  std::string text =
      fmt::format("{:5.1f}% of the work: computed {}", 100 * device.share, format_seconds(device.compute_seconds));
  if (device.copy_seconds > 0) text += ", copied " + format_seconds(device.copy_seconds);
  if (device.wait_seconds > 0) text += ", waited " + format_seconds(device.wait_seconds);
  if (!device.note.empty()) text += "; " + device.note;
  return summary_line(device.name, text);
}

}  // namespace

std::string summary_line(std::string_view label, std::string_view text) {
  return fmt::format("{:<11} {}\n", label, text);
}

std::string describe(const std::map<std::string, Parameter>& parameters) {
  std::vector<std::string> parts;
  for (const auto& [name, parameter] : parameters) {
    parts.push_back(name + ' ' + std::visit([](const auto& value) { return format_value(value); }, parameter));
  }
  return summary_line("parameters", fmt::format("{}", fmt::join(parts, ", ")));
}

std::string describe(const Report& report) {
  const std::string rate = three_figures(report.gcells_per_s());
  const std::string passes = report.passes > 0 ? ", streamed in " + count_of_passes(report.passes) : "";
  std::string text =
      summary_line("time", fmt::format("{} at {} Gcell/s{}", format_seconds(report.seconds), rate, passes));
  for (const DeviceReport& device : report.devices) text += describe_device(device);
  return text;
}

std::string describe(const DevicePlan& device) {
  return summary_line(device.name,
                      fmt::format("{:.1f}% of the work at {} Gcell/s, limited by {}, in {}", 100 * device.share,
                                  three_figures(device.gcells_per_s), device.limit, format_bytes(device.bytes))) +
         summary_line("", fmt::format("{} step{} in each pass; {}", device.fused_steps,
                                      device.fused_steps == 1 ? "" : "s", device.strip));
}

std::string describe(const DeviceStatus& device) {
  if (!device.usable) return summary_line(device.name, "not usable: " + device.problem);
  std::string text = device.description;
  if (device.memory_bytes > 0) text += ", " + format_bytes(static_cast<double>(device.memory_bytes));
  if (device.in_default_team) text += " (in the default team)";
  return summary_line(device.name, text) + (device.problem.empty() ? "" : summary_line("", device.problem));
}

std::string describe(const Plan& plan) {
  std::string text;
  std::string time = format_seconds(plan.seconds);
  if (plan.transfer_seconds > 0) time += fmt::format(", and {} for transfers", format_seconds(plan.transfer_seconds));
  if (plan.passes > 0)
    text +=
        summary_line("streamed", fmt::format("{} of up to {} steps", count_of_passes(plan.passes), plan.pass_steps));
  std::string memory = format_bytes(plan.host_bytes) + " on the host";
  if (plan.scratch_bytes > 0) memory += fmt::format(", and {} in scratch files", format_bytes(plan.scratch_bytes));
  return text + summary_line("predicted", time) + summary_line("memory", memory);
}

}  // namespace inspan
