#include "job.hpp"

#include <fmt/core.h>

#include "inspan/output_file.hpp"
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

void solve_all(Team& team, std::vector<Item>& items, const Solver& solver, ProgressBar& bar, bool quiet) {
  for (std::size_t index = 0; index < items.size(); ++index) {
    Item& item = items[index];
    bar.start_item(index, items.size());
    item.report = solver.solve(team, item);
    bar.erase();
    if (!quiet) fmt::print("{}", describe_item(item));
  }
  if (!quiet) fmt::print("{}", describe_report(total_report(items)));
}

}  // namespace

void run_job(const JobFlags& flags, std::vector<Item> items, const Solver& solver, const Path& folder) {
  require_distinct_paths(items, flags);

  ProgressBar bar;
  TeamOptions options = flags.team;
  if (!flags.quiet && ProgressBar::has_terminal())
    options.progress = [&](const Progress& progress) { bar.draw(progress); };
  options.wait_to_explain = flags.explain;
  options.trace = !flags.trace.empty();
  Team team(options);
  for (Item& item : items) item.plan = solver.explain(team, item);

  const OutputFolder outputs(folder);
  for (const Item& item : items) {
    if (!item.output.empty()) require_writable(item.output, solver.result(item));
  }
  for (const Path& path : {flags.report, flags.trace}) {
    if (!path.empty()) OutputFile::require_creatable(path);
  }

  if (!flags.explain) {
    solve_all(team, items, solver, bar, flags.quiet);
  } else if (!flags.quiet) {
    fmt::print("{}", describe_plans(items));
  }
  if (!flags.report.empty()) write_text(flags.report, flags.explain ? plan_json(items) : report_json(items));
  if (options.trace) write_text(flags.trace, team.trace());
}

}  // namespace inspan::cli
