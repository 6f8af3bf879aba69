#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "inspan/team.hpp"

namespace inspan {

struct CheckpointOptions {
  std::filesystem::path path{};
  /// Goes on from the file if there is one. Without this, a file that exists is refused.
  bool resume = false;
  /// By default 10, or more if writing would take over 2% of the time.
  std::optional<double> every_seconds{};
  /// Those of the team. The first writes the file, and all read it. Any number of ranks can resume from it.
  Ranks ranks{};
};

/// Keeps a job's progress in a file, from which another process can go on, on any devices, to the same bits.
/// A job is a sequence of tasks, and a task a sequence of runs. The process that resumes must make the same calls.
/// What it does not skip of the work before the checkpoint, it does again. This is a handle: copies share their state.
class Checkpoint {
 public:
  /// What must be the same for a job to be resumed, by name.
  using Settings = std::map<std::string, std::string>;

  /// Keeps nothing, and skips nothing.
  Checkpoint() = default;
  /// Throws InputError if the file is damaged, is another job's, or cannot be written.
  explicit Checkpoint(const CheckpointOptions& options, const Settings& job = {});

  bool is_active() const { return state_ != nullptr; }

  /// As Team::run. If the file was written during this run, it starts from there. `also` are arrays that earlier runs
  /// have computed and that are still needed.
  Report run(Team& team, const Kernel& kernel, const Run& run, const std::vector<Argument>& arguments,
             const std::vector<AnyArray>& also = {}) const;

  /// Starts a task. Its settings must cover its input, which is otherwise checked at each run. `results` are saved
  /// with each checkpoint, and are restored here if the file was written during this task.
  void begin_task(const Settings& settings, std::span<std::byte> results = {}) const;
  /// Each passes over the next task, or the next runs, and says so, if they had ended when the file was written.
  bool skip_task() const;
  bool skip_runs(std::int64_t runs) const;

  /// Removes the file, once the job's results are safe.
  void finish() const;

  /// For settings: a short text that differs for different cells.
  static std::string digest(std::span<const std::byte> bytes);
  static std::string digest(const AnyArray& array);

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace inspan
