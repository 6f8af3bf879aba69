#include "measure.hpp"

#include <algorithm>
#include <fstream>

#include "inspan/error.hpp"
#include "inspan/heat.hpp"
#include "suite.hpp"

namespace bench {
namespace {

Measurement repeat(int runs, const inspan::Plan& plan, const std::function<inspan::Report()>& run) {
  run();
  std::vector<inspan::Report> reports(runs);
  std::ranges::generate(reports, run);
  std::ranges::sort(reports, {}, &inspan::Report::seconds);
  return {reports[runs / 2], reports.front().seconds, reports.back().seconds, plan};
}

/// One hot cell in a uniform plate. Around a plate of zeros it breeds subnormals.
template <class T>
inspan::Array<T> plate(const inspan::Shape& shape, T background) {
  inspan::Array<T> temperature(shape);
  const auto cells = temperature.write();
  std::ranges::fill(cells, background);
  cells[shape[0] / 2 * shape[1] + shape[1] / 2] = 100;
  return temperature;
}

Measurement measure_solver(inspan::Team& team, const Case& job, int runs) {
  if (job.rule != inspan::Boundary::fixed) throw inspan::InputError(job.member + " takes only the rule fixed");
  const inspan::HeatOptions options{.steps = job.steps};
  const double background = job.member == "hot-spot" ? 0 : 20;
  return repeat(runs, explain_heat(team, job.type, job.shape, options), [&] {
    if (job.type == inspan::Type::float32) return heat(team, plate<float>(job.shape, background), options);
    return heat(team, plate<double>(job.shape, background), options);
  });
}

}  // namespace

Measurement measure(inspan::Team& team, const Case& job, int runs) {
  const auto member = member_of(job);
  if (job.member == "hot-spot" || job.member == "warm-plate") return measure_solver(team, job, runs);
  const auto plan = team.explain(member.kernel, job.steps, job.shape);
  const auto run = run_of(job);
  const auto arguments = arguments_of(team, job, member);
  return repeat(runs, plan, [&] { return team.run(member.kernel, run, arguments); });
}

void dump(inspan::Team& team, const Case& job, const std::filesystem::path& file) {
  const auto member = member_of(job);
  const auto arguments = arguments_of(team, job, member);
  team.run(member.kernel, run_of(job), arguments);
  std::ofstream stream(file, std::ios::binary);
  for (std::size_t i = 0; i < member.fields.size(); ++i) {
    const auto& field = std::get<inspan::AnyArray>(arguments[i].value());
    stream.write(static_cast<const char*>(field.read_bytes()), field.size() * size_of(job.type));
  }
  if (!stream.flush()) throw inspan::Error("cannot write " + file.string());
}

}  // namespace bench
