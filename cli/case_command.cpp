#include "commands.hpp"
#include "job.hpp"

namespace inspan::cli {

void run(const CaseCommand& command) {
  const thermal::Case problem = thermal::read_case(command.file);
  const auto outline = [&](Team& team) { return thermal::explain(team, problem, command.options); };
  Team idle("interpreter");
  const thermal::Outline files = outline(idle);
  const Item item{.input = command.file,
                  .info = grid_info(command.options.precision, files.shape),
                  .also_read = files.read,
                  .also_written = files.written,
                  .remark = problem.title,
                  .answer = std::make_shared<std::optional<thermal::Result>>()};
  const auto explain = [&](Team& team, const Item&) { return command.job.explain ? outline(team).plan : Plan(); };
  const auto solve = [&](Team& team, const Item&, const Checkpoint&) {
    return item.answer->emplace(thermal::solve(team, problem, command.options)).report;
  };
  run_job(command.job, {item}, {explain, {}, solve});
}

}  // namespace inspan::cli
