#pragma once

#include "inspan/checkpoint.hpp"

// The bytes of a checkpoint. docs/teams.md gives the format.
namespace inspan::runtime {

/// How far a job has come, and what it is.
struct Bookmark {
  Checkpoint::Settings job{};
  std::int64_t task = 0;
  Checkpoint::Settings task_settings{};
  std::int64_t run = 0;
  Checkpoint::Settings run_settings{};
  std::int64_t steps = 0;  ///< Of that run.
  std::vector<std::vector<double>> probes{};
};

/// It appears whole or not at all, even if the power fails. Throws Error.
void write_checkpoint(const std::filesystem::path& path, const Bookmark& bookmark, std::span<const std::byte> results,
                      const std::vector<AnyArray>& arrays, const Ranks& ranks);

/// A checkpoint that has been checked. It stays readable when a later one takes its name.
class CheckpointFile {
 public:
  /// Throws InputError.
  explicit CheckpointFile(const std::filesystem::path& path);

  const Bookmark& bookmark() const { return bookmark_; }
  /// None has any cells before its task's first run.
  bool has_cells() const { return !bookmark_.run_settings.empty(); }

  void restore_results(std::span<std::byte> results) const;
  /// An array that is not in memory goes on reading from the file.
  void restore_arrays(const std::vector<AnyArray>& arrays) const;

 private:
  class Reader;
  struct Block {
    std::int64_t offset;
    std::int64_t bytes;
  };

  void require_size(std::size_t block, std::int64_t bytes) const;

  std::shared_ptr<Reader> reader_;
  Bookmark bookmark_;
  std::vector<Block> blocks_;  ///< The results, then the arrays.
};

}  // namespace inspan::runtime
