#include "inspan/checkpoint.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "inspan/error.hpp"
#include "inspan/output_file.hpp"
#include "runtime/job.hpp"
#include "runtime/recovery/checkpoint_file.hpp"

namespace inspan {
namespace {

using Settings = Checkpoint::Settings;

constexpr double least_usual_seconds = 10;
/// The time between two checkpoints, over the time to write one.
constexpr double work_for_a_checkpoint = 60;
constexpr double usual_disk_bytes_per_s = 1e9;

template <class Items>
std::span<const std::byte> bytes_of(const Items& items) {
  return std::as_bytes(std::span(items));
}

/// With `cells`, the arrays' present values count too.
Settings settings_of(const runtime::Job& job, const Team& team, bool cells) {
  Hash values;
  Hash inputs;
  std::string arrays;
  for (const Argument& argument : job.arguments) {
    if (const auto* table = std::get_if<std::vector<double>>(&argument.value())) values.add(bytes_of(*table));
    const auto* array = std::get_if<AnyArray>(&argument.value());
    if (array == nullptr) continue;
    for (const auto& indices : argument.indices().axes()) values.add(bytes_of(indices));
    arrays += fmt::format("{}{} {}", arrays.empty() ? "" : ", ", to_string(array->shape()), name_of(array->type()));
    if (cells) inputs.add(Checkpoint::digest(*array));
  }
  for (const runtime::Job::ParamValue& param : job.params) values.add(bytes_of(std::array{param.scalar}));
  const auto add_point = [&](const Point& point) {
    values.add(fmt::format("{}:{};", point.field, fmt::join(point.cell, ",")));
  };
  for (const Source& source : job.run.sources) add_point(source.point), values.add(bytes_of(source.values));
  for (const Point& probe : job.run.probes) add_point(probe);
  return {{"arrays", arrays},
          {"digest of the arrays", inputs.text()},
          {"digest of the params, sources and probes", values.text()},
          {"fast math", team.options().fast_math ? "on" : "off"},
          {"first step", std::to_string(job.run.first_step)},
          {"steps", std::to_string(job.run.steps)}};
}

std::vector<AnyArray> updated_arrays(const runtime::Job& job) {
  std::vector<AnyArray> arrays;
  std::size_t field = 0;
  for (const Argument& argument : job.arguments) {
    const auto* array = std::get_if<AnyArray>(&argument.value());
    if (array != nullptr && job.trace.fields[field++].updated) arrays.push_back(*array);
  }
  return arrays;
}

}  // namespace

class Checkpoint::State {
 public:
  State(CheckpointOptions options, const Settings& job) : options_(std::move(options)), here_{job} {
    if (options_.every_seconds && !(*options_.every_seconds >= 0))
      throw InputError(fmt::format("cannot write a checkpoint every {} seconds", *options_.every_seconds));
    std::error_code absent;
    if (std::filesystem::exists(options_.path, absent)) {
      if (!options_.resume) {
        throw InputError(fmt::format("the checkpoint {} exists; resume from it, or remove it to start afresh",
                                     options_.path.string()));
      }
      saved_.emplace(options_.path);
      require_same(saved_->bookmark().job, job);
    }
    if (options_.ranks.is_first()) OutputFile::require_creatable(options_.path);
    options_.ranks.meet();
  }

  bool skip_task() {
    if (!saved_ || next_task() >= saved_->bookmark().task) return false;
    start_task({});
    return true;
  }

  void begin_task(const Settings& settings, std::span<std::byte> results) {
    start_task(settings);
    results_ = results;
    if (!saved_) return save({});
    if (here_.task < saved_->bookmark().task) return;
    require_same(saved_->bookmark().task_settings, settings);
    if (saved_->has_cells()) return saved_->restore_results(results);
    saved_.reset();
  }

  bool skip_runs(std::int64_t runs) {
    if (!is_saved_task() || here_.run + runs > saved_->bookmark().run) return false;
    here_.run += runs;
    return true;
  }

  Report run(Team& team, const runtime::Job& job, const std::vector<AnyArray>& also) {
    if (team.options().ranks.post() != options_.ranks.post())
      throw InputError("a checkpoint needs its team's ranks; give them as CheckpointOptions::ranks");
    begun_ = true;
    if (saved_ && !(is_saved_task() && here_.run == saved_->bookmark().run)) {
      ++here_.run;
      return team.run(job.kernel, job.run, job.arguments);
    }
    std::vector<AnyArray> arrays = updated_arrays(job);
    arrays.insert(arrays.end(), also.begin(), also.end());
    here_.run_settings = settings_of(job, team, here_.task_settings.empty());
    here_.steps = 0;
    here_.probes.assign(job.run.probes.size(), {});
    Report total;
    if (saved_) total.parameters["resumed_at_step"] = resume(arrays);
    for (Run rest = job.run; here_.steps < job.run.steps || total.devices.empty();) {
      if (options_.ranks.from_first(seconds_to_next(arrays) <= 0)) save(arrays);
      rest.steps = job.run.steps - here_.steps;
      rest.first_step = job.run.first_step + here_.steps;
      rest.pause_seconds = std::max(seconds_to_next(arrays), 0.0);
      const Report part = run_part(team, job, rest);
      here_.steps += part.steps;
      for (std::size_t i = 0; i < part.probes.size(); ++i)
        here_.probes[i].insert(here_.probes[i].end(), part.probes[i].begin(), part.probes[i].end());
      total += part;
    }
    total.probes = std::move(here_.probes);
    ++here_.run;
    return total;
  }

  void finish() const {
    options_.ranks.meet();
    std::error_code error;
    if (options_.ranks.is_first()) std::filesystem::remove(options_.path, error);
    if (error) throw Error(fmt::format("cannot remove {}: {}", options_.path.string(), error.message()));
  }

 private:
  std::int64_t next_task() const { return begun_ ? here_.task + 1 : 0; }
  bool is_saved_task() const { return saved_ && here_.task == saved_->bookmark().task; }

  void start_task(const Settings& settings) {
    here_ = {here_.job, next_task(), settings};
    begun_ = true;
  }

  Report run_part(Team& team, const runtime::Job& job, const Run& rest) const {
    try {
      return team.run(job.kernel, rest, job.arguments);
    } catch (const Cancelled& cancelled) {
      throw Cancelled(here_.steps + cancelled.steps());
    }
  }

  std::int64_t resume(const std::vector<AnyArray>& arrays) {
    const runtime::Bookmark& saved = saved_->bookmark();
    require_same(saved.run_settings, here_.run_settings);
    if (saved.steps > std::stoll(here_.run_settings["steps"]) || saved.probes.size() != here_.probes.size())
      throw InputError(fmt::format("cannot resume from {}: it contradicts itself", options_.path.string()));
    saved_->restore_arrays(arrays);
    here_.steps = saved.steps;
    here_.probes = saved.probes;
    saved_.reset();
    written_at_ = now();
    return here_.steps;
  }

  double seconds_to_next(const std::vector<AnyArray>& arrays) const {
    auto bytes = static_cast<double>(results_.size());
    for (const AnyArray& array : arrays) bytes += static_cast<double>(array.storage()->bytes());
    const double writing = writing_seconds_.value_or(bytes / usual_disk_bytes_per_s);
    return written_at_ +
           options_.every_seconds.value_or(std::max(least_usual_seconds, work_for_a_checkpoint * writing)) - now();
  }

  /// Before a task's first run there are no cells to keep.
  void save(const std::vector<AnyArray>& arrays) {
    const double start = now();
    const bool cells = !here_.run_settings.empty();
    runtime::write_checkpoint(options_.path, here_, cells ? results_ : std::span<std::byte>(), arrays, options_.ranks);
    written_at_ = now();
    if (cells) writing_seconds_ = written_at_ - start;
  }

  void require_same(Settings saved, Settings given) const {
    Settings names = saved;
    names.insert(given.begin(), given.end());
    // A digest tells least, so another difference is named first.
    for (const bool digests : {false, true}) {
      for (const auto& [name, unused] : names) {
        if (saved[name] == given[name] || name.starts_with("digest") != digests) continue;
        const auto shown = [](const std::string& value) { return value.empty() ? "not set" : value; };
        throw InputError(fmt::format("cannot resume from {}: it is another job's ({}: {} there, {} here)",
                                     options_.path.string(), name, shown(saved[name]), shown(given[name])));
      }
    }
  }

  CheckpointOptions options_;
  std::optional<runtime::CheckpointFile> saved_;  ///< Until the job has caught up with it.
  runtime::Bookmark here_;
  bool begun_ = false;
  std::span<std::byte> results_;
  double written_at_ = now();
  std::optional<double> writing_seconds_;
};

Checkpoint::Checkpoint(const CheckpointOptions& options, const Settings& job)
    : state_(options.ranks.together([&] { return std::make_shared<State>(options, job); })) {}

Report Checkpoint::run(Team& team, const Kernel& kernel, const Run& run, const std::vector<Argument>& arguments,
                       const std::vector<AnyArray>& also) const {
  if (!state_) return team.run(kernel, run, arguments);
  if (std::isfinite(run.pause_seconds))
    throw InputError("a run with a checkpoint cannot pause; leave out pause_seconds");
  return team.options().ranks.together([&] { return state_->run(team, runtime::Job(kernel, run, arguments), also); });
}

void Checkpoint::begin_task(const Settings& settings, std::span<std::byte> results) const {
  if (state_) state_->begin_task(settings, results);
}

bool Checkpoint::skip_task() const { return state_ && state_->skip_task(); }
bool Checkpoint::skip_runs(std::int64_t runs) const { return state_ && state_->skip_runs(runs); }

void Checkpoint::finish() const {
  if (state_) state_->finish();
}

std::string Checkpoint::digest(std::span<const std::byte> bytes) { return Hash().add(bytes).text(); }

std::string Checkpoint::digest(const AnyArray& array) {
  Hash hash;
  array.visit([&](std::int64_t /*first_row*/, std::span<const std::byte> cells) { hash.add(cells); });
  return hash.text();
}

}  // namespace inspan
