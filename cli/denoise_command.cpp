#include <fmt/core.h>

#include "commands.hpp"
#include "inspan/error.hpp"
#include "inspan/summary.hpp"
#include "job.hpp"

namespace inspan::cli {
namespace {

/// The folder that receives the results under their inputs' names, or nothing if the output is a file.
Path output_folder(const DenoiseCommand& command) {
  const Path& output = command.job.output;
  std::error_code absent;
  if (!output.has_filename() || std::filesystem::is_directory(output, absent)) return output;
  if (command.inputs.size() == 1) return {};
  if (output.extension() == command.inputs.front().extension()) {
    throw InputError(
        fmt::format("with several inputs the output is a folder, but {} looks like a file; "
                    "choose another name, or end it with /",
                    output.string()));
  }
  return output;
}

template <class Action>
auto naming_the_input(const Item& item, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", item.input.string(), error.what()));
  }
}

}  // namespace

void run(const DenoiseCommand& command) {
  if (command.job.output.empty() && !command.job.explain) throw InputError("denoise needs -o OUT, to hold the result");
  DenoiseOptions options = command.options;
  options.precision = command.job.precision;

  const Path folder = output_folder(command);
  std::vector<Item> items;
  for (const Path& input : command.inputs) {
    items.push_back({.input = input,
                     .output = folder.empty() ? command.job.output : folder / input.filename(),
                     .info = read_info(input, command.axes)});
    // A large batch would otherwise hold every file's colour profile.
    items.back().info.metadata.clear();
  }

  const auto explain = [&](Team& team, const Item& item) {
    return naming_the_input(item, [&] {
      Plan plan = explain_denoise(team, item.info, options);
      const auto limit = static_cast<double>(team.options().memory_bytes);
      if (limit == 0 || plan.host_bytes <= limit) return plan;
      throw InputError(
          fmt::format("denoising holds the image in memory, and needs --memory {} or more",
                      format_bytes(1.01 * (plan.host_bytes - limit + static_cast<double>(command.job.memory_bytes)))));
    });
  };
  const auto result = [](const Item& item) { return item.info; };
  const auto solve = [&](Team& team, const Item& item, const Checkpoint& checkpoint) {
    options.checkpoint = checkpoint;
    Image image = read_image(item.input, command.axes);
    Report report = naming_the_input(item, [&] { return denoise(team, image, options); });
    write_image(item.output, image);
    return report;
  };
  run_job(command.job, std::move(items), {explain, result, solve}, folder);
}

}  // namespace inspan::cli
