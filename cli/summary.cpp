#include "summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "units.hpp"

namespace inspan::cli {
namespace {

std::string line(std::string_view label, std::string_view text) { return fmt::format("{:<11} {}\n", label, text); }

std::string count_of_passes(std::int64_t passes) { return fmt::format("{} pass{}", passes, passes == 1 ? "" : "es"); }

std::string format_value(std::int64_t value) { return std::to_string(value); }
std::string format_value(double value) { return fmt::format("{:.4g}", value); }
std::string format_value(const std::string& value) { return value; }

std::string describe_parameters(const Report& report) {
  std::vector<std::string> parts;
  for (const auto& [name, parameter] : report.parameters) {
    parts.push_back(name + ' ' + std::visit([](const auto& value) { return format_value(value); }, parameter));
  }
  return line("parameters", fmt::format("{}", fmt::join(parts, ", ")));
}

std::string describe_input(const Item& item) {
  return line("input",
              fmt::format("{}: {}", item.input.empty() ? "hot block" : item.input.string(), to_string(item.info)));
}

std::string describe_device(const DeviceReport& device) {
  std::string text =
      fmt::format("{:5.1f}% of the work: computed {}", 100 * device.share, format_seconds(device.compute_seconds));
  if (device.copy_seconds > 0) text += ", copied " + format_seconds(device.copy_seconds);
  if (device.wait_seconds > 0) text += ", waited " + format_seconds(device.wait_seconds);
  if (!device.note.empty()) text += "; " + device.note;
  return line(device.name, text);
}

std::string describe_device(const DevicePlan& device) {
  return line(device.name, fmt::format("{:.1f}% of the work at {} Gcell/s, limited by {}, in {}", 100 * device.share,
                                       three_figures(device.gcells_per_s), device.limit, format_bytes(device.bytes))) +
         line("", fmt::format("{} step{} in each pass; {}", device.fused_steps, device.fused_steps == 1 ? "" : "s",
                              device.strip));
}

std::string describe_device(const DeviceStatus& device) {
  if (!device.usable) return line(device.name, "not usable: " + device.problem);
  std::string text = device.description;
  if (device.memory_bytes > 0) text += ", " + format_bytes(static_cast<double>(device.memory_bytes));
  if (device.in_default_team) text += " (in the default team)";
  return line(device.name, text) + (device.problem.empty() ? "" : line("", device.problem));
}

template <class Device>
std::string describe_each(const std::vector<Device>& devices) {
  std::string text;
  for (const Device& device : devices) text += describe_device(device);
  return text;
}

}  // namespace

std::string describe_item(const Item& item) {
  if (item.skipped) return describe_input(item) + line("output", item.output.string() + ", from before the checkpoint");
  return describe_input(item) + describe_parameters(item.report) +
         line("output", item.output.empty() ? "not kept; -o FILE keeps it" : item.output.string());
}

std::string describe_report(const Report& report) {
  const std::string rate = three_figures(report.gcells_per_s());
  const std::string passes = report.passes > 0 ? ", streamed in " + count_of_passes(report.passes) : "";
  return line("time", fmt::format("{} at {} Gcell/s{}", format_seconds(report.seconds), rate, passes)) +
         describe_each(report.devices);
}

std::string describe_plans(const std::vector<Item>& items) {
  std::string text;
  for (const Item& item : items) text += describe_input(item) + describe_each(item.plan.devices);
  const Plan total = total_plan(items);
  std::string time = format_seconds(total.seconds);
  if (total.transfer_seconds > 0) time += fmt::format(", and {} for transfers", format_seconds(total.transfer_seconds));
  if (total.passes > 0)
    text += line("streamed", fmt::format("{} of up to {} steps", count_of_passes(total.passes), total.pass_steps));
  std::string memory = format_bytes(total.host_bytes) + " on the host";
  if (total.scratch_bytes > 0) memory += fmt::format(", and {} in scratch files", format_bytes(total.scratch_bytes));
  return text + line("predicted", time) + line("memory", memory);
}

std::string describe_devices(const std::vector<DeviceStatus>& devices) { return describe_each(devices); }

std::string describe_last_timing(const std::vector<Timing>& timings) {
  const Timing& last = timings.back();
  const Report& report = last.report;
  double best_alone = 0;
  for (const Timing& timing : timings) {
    if (&timing != &last && timing.job == last.job) best_alone = std::max(best_alone, timing.report.gcells_per_s());
  }
  const bool team = report.devices.size() > 1;
  std::string text = fmt::format("{:>5} Gcell/s", three_figures(report.gcells_per_s()));
  double joules = 0;
  std::vector<std::string> parts;
  for (const auto& [device, used] : last.joules) {
    joules += used;
    parts.push_back(fmt::format("{} J in {}", three_figures(used), device));
  }
  if (joules > 0)
    text += fmt::format(", {} pJ for an update: {} over {}", three_figures(1e12 * joules / report.cell_updates),
                        fmt::join(parts, " and "), format_seconds(report.seconds));
  text = line(team ? "team" : last.devices, text);
  if (best_alone == 0)
    text.insert(0,
                fmt::format("{}{} on {} float32\n", timings.size() > 1 ? "\n" : "", last.job, to_string(last.shape)));
  if (!team) return text;
  parts.clear();
  for (const DeviceReport& device : report.devices)
    parts.push_back(fmt::format("{} {:.1f}%", device.name, 100 * device.share));
  return text + line("", fmt::format("{:.3f} times its best member, with {}", report.gcells_per_s() / best_alone,
                                     fmt::join(parts, ", ")));
}

std::string describe_missing_energy(const std::vector<Timing>& timings) {
  if (std::ranges::any_of(timings, [](const Timing& timing) { return timing.joules.contains("cpu"); })) return "";
  return "\nThe processor's energy is not counted: /sys/class/powercap has no counter that this user may read.\n";
}

}  // namespace inspan::cli
