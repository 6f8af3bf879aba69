#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "inspan/array.hpp"
#include "inspan/kernel.hpp"
#include "inspan/report.hpp"
#include "inspan/sparse.hpp"

namespace inspan {

namespace runtime {
class Crew;
}

enum class Balance : std::uint8_t {
  dynamic,   ///< Borders follow the measured rates.
  measured,  ///< Measures once, then keeps that split: `static` on the command line.
  equal,
};

/// A resident run gives each device a slab of rows to keep. A streamed one passes chunks of rows through them.
enum class Way : std::uint8_t {
  automatic,  ///< Whichever the cost model expects to finish first.
  resident,   ///< Unless the grid does not fit, or is not in memory.
  streamed,
};

struct TeamOptions {
  /// Names with commas between them: `cpu`, `cpu@0-7`, `cuda:0`, `opencl:1`, `interpreter`.
  /// A device may be listed twice.
  /// Empty means every usable device, with a GPU opened only for a job that repays it.
  std::string devices{};
  Balance balance = Balance::dynamic;
  /// One weight for each listed device, which fixes the split.
  std::vector<double> shares{};
  /// Gives up equal bits for hardware approximations and flushed subnormals.
  bool fast_math = false;
  /// Searches around the cost model's schedule for each kernel that has not been tuned on a device,
  /// and remembers the winner for all later runs.
  bool tune = false;
  /// Starts no run before every device has its code. Otherwise the interpreter works meanwhile.
  bool wait_for_compiler = false;
  /// Whether Team::explain waits for the GPUs that a long job calls for. If not, it sets them opening and plans
  /// without them, which is enough to check a job before running it.
  bool wait_to_explain = true;
  /// The most steps to fuse into one pass over memory. 0 leaves it to the cost model.
  int fused_steps = 0;
  /// Called on the thread that started the run. An exception from it ends the run.
  std::function<void(const Progress&)> progress{};
  /// Asked on that thread several times a second. If it says yes, the run throws Cancelled.
  std::function<bool()> cancel{};
  /// Records what each device does, for Team::trace.
  bool trace = false;
  /// The most of the host's memory that a run may hold: those of its arrays that are in memory, its buffers, and
  /// what GPU drivers take. It streams to keep within that. 0 leaves the limit to what is free.
  std::int64_t memory_bytes = 0;
  /// Where arrays that are not in memory are kept between passes. It should be on a disk, as /tmp often is not.
  std::string scratch_folder = "/var/tmp";
  Way way = Way::automatic;
  /// The most rows in a chunk, and the most steps in a pass, of a streamed run. 0 leaves them to the cost model.
  std::int64_t chunk_rows = 0;
  std::int64_t pass_steps = 0;
  /// A file that was built from emit_source()'s text, for the FPGAs among `devices`.
  std::string fpga_binary{};
  /// With several, each rank's devices are one member of the team: `shares` and reports have an entry for each rank.
  /// Every rank passes the same arguments, and reads the same arrays afterwards. Runs are never streamed.
  Ranks ranks{};
};

/// One cell of one of a kernel's updated fields.
struct Point {
  int field = 0;
  Shape cell{};
};

/// Adds `values[step]` to a cell at the end of each step.
struct Source {
  Point point{};
  std::vector<double> values{};
};

/// Gets a field's rows as they are after the last step. An array that is not in memory may give them up as they are
/// computed, and cannot be used again.
struct Sink {
  int field = 0;
  RowSink rows{};
};

/// The steps to take, and what goes on during them.
struct Run {
  std::int64_t steps = 1;
  /// What step() and tables start from: two runs of 50 steps, the second from 50, equal one of 100.
  std::int64_t first_step = 0;
  std::vector<Source> sources{};
  /// Cells to record at the end of each step, after the sources, into Report::probes.
  std::vector<Point> probes{};
  /// Calls `snapshot(first_step + steps so far)` when that is a multiple of this. It may read the arrays, and run
  /// other teams on them.
  std::int64_t snapshot_every = 0;
  std::function<void(std::int64_t)> snapshot{};
  std::vector<Sink> sinks{};
  /// Returns after about this long, with at least one step taken, if steps are still left. Report::steps tells how far
  /// it came. Such a run has no reductions, and feeds no sinks.
  double pause_seconds = std::numeric_limits<double>::infinity();
};

/// For each axis, the index into an array that each position of the grid reads, as in numpy.ix_. At -1 it reads 0.
/// Copies share their lists.
class Indices {
 public:
  using Axes = std::vector<std::vector<std::int32_t>>;

  Indices() = default;
  explicit Indices(Axes axes) : axes_(std::make_shared<const Axes>(std::move(axes))) {}

  std::span<const std::vector<std::int32_t>> axes() const {
    if (!axes_) return {};
    return *axes_;
  }

 private:
  std::shared_ptr<const Axes> axes_;
};

/// What a run binds to a kernel's argument: an array, a scalar, or a table with a value for each step.
class Argument {
 public:
  using Value = std::variant<AnyArray, double, std::int64_t, std::vector<double>>;

  /// An Indexed field takes indices.
  Argument(const AnyArray& array, Indices indices = {}) : value_(array), indices_(std::move(indices)) {}
  template <std::floating_point T>
  Argument(T scalar) : value_(static_cast<double>(scalar)) {}
  template <std::integral T>
  Argument(T scalar) : value_(static_cast<std::int64_t>(scalar)) {}
  template <Number T>
  Argument(const std::vector<T>& table) : value_(std::vector<double>(table.begin(), table.end())) {}

  const Value& value() const { return value_; }
  const Indices& indices() const { return indices_; }

 private:
  Value value_;
  Indices indices_;
};

/// A map's arguments: arrays, scalars and sparse matrices.
struct Arguments {
  template <class... Arg>
  Arguments(const Arg&... given) {
    (add(given), ...);
  }
  void add(const Argument& argument) { all.push_back(argument); }
  void add(const SparseMatrix& matrix) { all.insert(all.end(), {matrix.indptr, matrix.indices, matrix.data}); }

  std::vector<Argument> all;
};

/// Devices that run kernels together. Runs on one team take turns; teams are independent.
class Team {
 public:
  /// Throws InputError if a named device is absent or unusable.
  explicit Team(TeamOptions options = {});
  template <std::convertible_to<std::string> Names>
  explicit Team(const Names& devices) : Team(TeamOptions{.devices = devices}) {}
  Team(Team&&) noexcept;
  Team& operator=(Team&&) noexcept;
  ~Team();

  /// Applies a kernel to its arguments, given in the kernel's order, and returns when the steps are done.
  Report run(const Kernel& kernel, const Run& run, const std::vector<Argument>& arguments);

  template <class... Arg>
  Report iterate(const Kernel& kernel, const Run& steps, const Arg&... arguments) {
    return run(kernel, steps, {Argument(arguments)...});
  }
  template <class... Arg>
  Report iterate(const Kernel& kernel, std::int64_t steps, const Arg&... arguments) {
    return iterate(kernel, Run{.steps = steps}, arguments...);
  }

  /// One step of a kernel that returns one reduction.
  template <class... Arg>
  double reduce(const Kernel& kernel, const Arg&... arguments) {
    return only_reduction(iterate(kernel, 1, arguments...));
  }

  /// Runs a map. The first of its results that have a cell or a row for each item go `into` these arrays, and the rest
  /// into new ones. Such an array may also be a Field of the map. After an error it holds nothing of use.
  Report apply(const Kernel& map, const Arguments& arguments, const std::vector<AnyArray>& into = {});

  /// About how many items keep its present members busy. A map with fewer is faster if it has columns too.
  std::int64_t width();

  /// Fixes the split of later runs, as TeamOptions::shares does. With none, it follows TeamOptions::balance again.
  void set_shares(std::vector<double> shares);

  /// Replaces TeamOptions::memory_bytes for later runs.
  void set_memory(std::int64_t bytes);

  const TeamOptions& options() const;
  /// The names and notes of the devices that it has opened. One may fail after its last run, while an array is read.
  std::vector<DeviceReport> members();

  /// Locks an array's cells in the host's memory for as long as the array lasts, so that GPUs reach them at the full
  /// rate of their links, with no help from the cores. It opens the team's GPUs, and without any does nothing.
  void pin(const AnyArray& array);

  // To trade with other libraries on an NVIDIA GPU, such as "cuda:0", which must be a member. The cells are in C order
  // in its primary context, and never visit the host. Both wait for the default stream, and end before they return.

  AnyArray copy_from_gpu(const std::string& gpu, Type type, const void* cells, Shape shape);
  /// Copies to `cells` if they are given. Otherwise the result may be the array's own buffer, which its next run
  /// changes.
  std::shared_ptr<void> cells_on_gpu(const std::string& gpu, const AnyArray& array, void* cells = nullptr);

  /// Announces a job of several runs, so that progress covers them all and devices are readied for the whole.
  /// A job that finds its length as it goes announces the rest again, with the fraction of it that is behind.
  void expect(double cell_updates, double fraction_done = 0);

  /// Predicts a run on a grid of this shape without allocating or running anything.
  /// Throws InputError if it cannot fit in memory. With several ranks it is this one's run, on an equal share.
  Plan explain(const Kernel& kernel, std::int64_t steps, const Shape& shape, Home home = Home::memory);

  /// All runs so far in the Chrome trace format, which Perfetto opens. Throws InputError without TeamOptions::trace.
  std::string trace();

  /// The code that the team's first device would compile for a grid with this many axes.
  std::string source(const Kernel& kernel, int rank);

 private:
  static double only_reduction(const Report& report);

  std::unique_ptr<runtime::Crew> crew_;
};

}  // namespace inspan
