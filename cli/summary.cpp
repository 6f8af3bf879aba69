#include "summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "inspan/summary.hpp"

namespace inspan::cli {
namespace {

std::string describe_input(const Item& item) {
  const ImageInfo& info = item.info;
  std::string text = summary_line(
      "input", fmt::format("{}: {}", item.input.empty() ? "hot block" : item.input.string(), to_string(info)));
  if (!item.remark.empty()) text += summary_line("", item.remark);
  if (info.pages_unnamed) {
    std::string depth = info.axes;
    if (!depth.contains('z')) depth[0] = 'z';
    text += summary_line("", "nothing says what the pages are, so each is denoised by itself" +
                                 (depth != info.axes ? fmt::format("; --axes {} makes them a volume", depth) : ""));
  }
  const std::string calibration = calibration_of(info);
  return calibration.empty() ? text : text + summary_line("calibration", calibration);
}

/// The flags that give a denoising job's bits again, whatever the noise.
std::string describe_reuse(const Report& report) {
  if (!report.parameters.contains("model")) return "";
  std::string flags = "--model " + std::get<std::string>(report.parameters.at("model"));
  for (auto [name, value] : report.parameters) {
    if (name == "model" || name == "precision" || name == "resumed_at_step") continue;
    // In the other models the noise has done its part, and a strength of 0 says that there was none.
    if (!report.parameters.contains("quality") && (name == "sigma" || value == Parameter(0.0))) continue;
    std::string flag = name;
    std::ranges::replace(flag, '_', '-');
    flags += std::visit(
        [&](const auto& one) { return fmt::format(" --{}{}{}", flag, name == "dark" ? '=' : ' ', one); }, value);
  }
  return summary_line("to reuse", flags);
}

template <class Device>
std::string describe_each(const std::vector<Device>& devices) {
  std::string text;
  for (const Device& device : devices) text += describe(device);
  return text;
}

}  // namespace

std::string describe_item(const Item& item) {
  if (item.skipped)
    return describe_input(item) + summary_line("output", item.output.string() + ", from before the checkpoint");
  if (item.answer) {
    std::string text = describe_input(item) + describe(item.report.parameters) + describe(item.answer->value());
    const std::size_t files = item.also_written.size();
    for (const Path& path : item.also_written | std::views::take(5)) text += summary_line("output", path.string());
    return files > 5 ? text + summary_line("", fmt::format("and {} more", files - 5)) : text;
  }
  std::string output = item.output.empty() ? "not kept; -o FILE keeps it" : item.output.string();
  if (!item.not_kept.empty())
    output += fmt::format(", whose format has no place for the {}", fmt::join(item.not_kept, " and the "));
  return describe_input(item) + describe(item.report.parameters) + describe_reuse(item.report) +
         summary_line("output", output);
}

std::string describe_plans(const std::vector<Item>& items) {
  std::string text;
  for (const Item& item : items) text += describe_input(item) + describe_each(item.plan.devices);
  return text + describe(total_plan(items));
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
  text = summary_line(team ? "team" : last.devices, text);
  if (best_alone == 0)
    text.insert(0,
                fmt::format("{}{} on {} float32\n", timings.size() > 1 ? "\n" : "", last.job, to_string(last.shape)));
  if (!team) return text;
  parts.clear();
  for (const DeviceReport& device : report.devices)
    parts.push_back(fmt::format("{} {:.1f}%", device.name, 100 * device.share));
  return text + summary_line("", fmt::format("{:.3f} times its best member, with {}",
                                             report.gcells_per_s() / best_alone, fmt::join(parts, ", ")));
}

std::string describe_missing_energy(const std::vector<Timing>& timings) {
  if (std::ranges::any_of(timings, [](const Timing& timing) { return timing.joules.contains("cpu"); })) return "";
  return "\nThe processor's energy is not counted: /sys/class/powercap has no counter that this user may read.\n";
}

}  // namespace inspan::cli
