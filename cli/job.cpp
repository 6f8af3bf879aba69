#include "job.hpp"

#include <fmt/core.h>

#include "inspan/error.hpp"
#include "inspan/output_file.hpp"
#include "inspan/summary.hpp"
#include "json.hpp"
#include "outputs.hpp"
#include "progress_bar.hpp"
#include "summary.hpp"

namespace inspan::cli {
namespace {

void write_text(const Path& path, const std::string& text) {
  OutputFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

/// The process itself, its buffers for files and its threads' scratch space.
constexpr std::int64_t own_bytes = 48'000'000;

TeamOptions team_options(const JobFlags& flags, const std::vector<Item>& items) {
  TeamOptions options = flags.team;
  options.trace = !flags.trace.empty();
  options.wait_to_explain = flags.explain;
  if (flags.memory_bytes > 0 && flags.memory_bytes <= own_bytes) {
    throw InputError(fmt::format("--memory: {} is too little; the program itself needs {}",
                                 format_bytes(static_cast<double>(flags.memory_bytes)), format_bytes(own_bytes)));
  }
  if (flags.memory_bytes > 0) options.memory_bytes = flags.memory_bytes - own_bytes;
  const Path& output = items.front().output;
  std::error_code absent;
  if (!output.empty() && !std::filesystem::is_other(output, absent))
    options.scratch_folder = (std::filesystem::absolute(output) / "").parent_path().parent_path();
  if (!flags.scratch.empty()) options.scratch_folder = flags.scratch;
  return options;
}

/// The checkpoint of a batch skips the finished inputs unread, so it must know their names.
Checkpoint open_checkpoint(const JobFlags& flags, const std::vector<Item>& items) {
  if (flags.checkpoint.path.empty()) return {};
  if (flags.overwrite && items.size() > 1)
    throw InputError(
        "--overwrite with several inputs cannot be resumed, as a result would pass for an input; use another folder");
  std::string names;
  for (const Item& item : items) names += items.size() > 1 ? item.output.lexically_normal().string() + '\0' : "";
  return Checkpoint(flags.checkpoint,
                    {{"inputs", std::to_string(items.size())},
                     {"digest of the outputs' names", Checkpoint::digest(std::as_bytes(std::span(names)))}});
}

void require_one_job(const Ranks& ranks, const std::vector<Item>& items) {
  std::string names;
  for (const Item& item : items) names += item.input.native() + '\0' + item.output.native() + '\0';
  const auto all = ranks.gather(std::hash<std::string>()(names));
  if (std::ranges::count(all, all[0]) < ranks.size())
    throw InputError("the ranks were given different files; add --alone to run each by itself");
}

/// A device may have failed while the result was read.
void add_notes(Report& report, const std::vector<DeviceReport>& members) {
  for (std::size_t m = 0; m < report.devices.size(); ++m) {
    if (!members[m].note.empty()) report.devices[m].note = members[m].note;
  }
}

void solve_all(Team& team, std::vector<Item>& items, const Solver& solver, ProgressBar& bar, const JobFlags& flags) {
  const Checkpoint checkpoint = open_checkpoint(flags, items);
  for (std::size_t index = 0; index < items.size(); ++index) {
    Item& item = items[index];
    bar.start_item(index, items.size());
    item.skipped = checkpoint.skip_task();
    if (!item.skipped) item.report = solver.solve(team, item, checkpoint);
    add_notes(item.report, team.members());
    bar.erase();
    if (!flags.quiet) fmt::print("{}", describe_item(item));
  }
  checkpoint.finish();
  if (!flags.quiet) fmt::print("{}", describe(total_report(items)));
}

}  // namespace

void run_job(const JobFlags& flags, std::vector<Item> items, const Solver& solver, const Path& folder) {
  const Ranks& ranks = flags.team.ranks;
  require_one_job(ranks, items);
  require_distinct_paths(items, flags);

  ProgressBar bar;
  TeamOptions options = team_options(flags, items);
  if (!flags.quiet && ProgressBar::has_terminal())
    options.progress = [&](const Progress& progress) { bar.draw(progress); };
  Team team(options);
  for (Item& item : items) item.plan = solver.explain(team, item);

  const OutputFolder outputs(ranks.is_first() ? folder : Path());
  ranks.meet();
  for (const Item& item : items) {
    if (item.output.empty() || !ranks.is_first()) continue;
    solver.result ? require_writable(item.output, solver.result(item)) : OutputFile::require_creatable(item.output);
  }
  for (const Path& path : {flags.report, flags.trace}) {
    if (!path.empty() && ranks.is_first()) OutputFile::require_creatable(path);
  }

  if (!flags.explain) {
    solve_all(team, items, solver, bar, flags);
  } else if (!flags.quiet) {
    fmt::print("{}", describe_plans(items));
  }
  if (!ranks.is_first()) return;
  if (!flags.report.empty()) write_text(flags.report, flags.explain ? plan_json(items) : report_json(items));
  if (options.trace) write_text(flags.trace, team.trace());
}

}  // namespace inspan::cli
