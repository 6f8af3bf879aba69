#pragma once

#include <atomic>
#include <limits>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/processor.hpp"
#include "ir/accumulator.hpp"
#include "lower/tiles.hpp"

namespace inspan::device {

/// Which schedule a device runs.
enum class Style : std::uint8_t {
  interpreted,
  vectors,
  warps,
  rings,            ///< A pipeline on each of a CPU's cores.
  shift_registers,  ///< One pipeline on an FPGA.
};

/// Which of its two schedules a GPU runs, for the kernels that have both.
enum class Tiles : std::uint8_t { by_size, strips, bricks };

/// What a GPU offers the threads of a block.
struct Threads {
  int lanes = 32;                 ///< That shuffle among themselves. For a pipeline, the float32s in a vector.
  bool shuffles = true;           ///< If not, lanes trade through shared memory.
  bool fetches_ahead = true;      ///< Whether it copies to shared memory asynchronously.
  int most = 1024;                ///< In a block.
  int most_registers = 255;       ///< Of one.
  std::int64_t shared_bytes = 0;  ///< The most for a block.
};

/// What planning needs to know about a device.
struct Hardware {
  std::string name;
  std::string description;  ///< Equal for devices that share their best schedules.
  std::string problem;      ///< Why it is slower than it could be, if it is.
  Style style = Style::interpreted;
  Tiles tiles = Tiles::by_size;
  Isa isa = Isa::none;
  bool host_memory = true;  ///< The host can address its memory, and it can work in the host's arrays.
  /// Whether it works in the very buffers of the other members that have host_memory, so that no rows travel.
  bool pools = false;
  bool overlaps_copies = false;  ///< With computing.
  int row_alignment = 1;         ///< In cells. Unless that is 1, buffers must also start at a multiple of 16 bytes.
  int units = 1;                 ///< Cores or multiprocessors.
  std::int64_t memory_bytes = 0;
  std::int64_t largest_allocation = std::numeric_limits<std::int64_t>::max();
  /// From near to far: a core's L1 and L2 and the shared L3, or a multiprocessor's registers, its shared memory and L2.
  /// An FPGA's first is its on-chip memory.
  std::array<std::int64_t, 3> cache_bytes{};
  double hertz = 0;
  double issue = 0;          ///< Float32 instructions that a unit starts in a cycle, each on a vector or a warp.
  double float64_issue = 0;  ///< The same for float64.
  double spill_cycles = 0;   ///< See CoreSpeed.
  double memory_bytes_per_s = 0;
  double link_bytes_per_s = 0;  ///< To and from an ordinary host array.
  double launch_seconds = 0;
  double pinned_bytes_per_s = 0;  ///< To and from pinned memory, if it has memory of its own.
  std::int64_t driver_bytes = 0;  ///< Of the host's memory, which its driver and its compiler take.
  Threads threads{};
  int multipliers = 0;  ///< An FPGA's arithmetic blocks.
};

/// An array as one launch sees it.
struct View {
  std::byte* base = nullptr;  ///< Of the cell `first`.
  Index3 first{};
  Index3 stride{};  ///< In bytes.
  Index3 extent{};
  /// What may be read. On a periodic axis this can reach beyond the grid, and those cells are then read as they are.
  Box held{};
  /// Of an indexed field, on the host. They are empty on an axis that the grid lacks.
  std::array<std::span<const std::int32_t>, 3> indices{};

  /// Of any cell, as a number: it may lie outside the allocation.
  std::intptr_t address(const Index3& at) const {
    return reinterpret_cast<std::intptr_t>(base) + (at[Z] - first[Z]) * stride[Z] + (at[Y] - first[Y]) * stride[Y] +
           (at[X] - first[X]) * stride[X];
  }
  std::byte* cell(const Index3& at) const { return reinterpret_cast<std::byte*>(address(at)); }  // NOLINT(*-int-to-ptr)
};

/// `region.depth` steps of a pass, to store `region.output`. Pointers are into the device's memory.
struct Launch {
  lower::Region region;
  std::vector<View> inputs;              ///< By field.
  std::vector<View> outputs;             ///< By field. One is its own input only if no other cell reads it.
  std::span<const ir::Bits> uniforms{};  ///< On the host: all of the pass's, for each step.
  std::span<const lower::Site> sites{};  ///< On the host, sources first.
  double* series = nullptr;              ///< For each step, what each site adds or records.
  ir::Accumulator* accumulators = nullptr;
  /// A bit for each field that a launch of one step need not write, because it is the copy of another.
  std::int64_t unwritten = 0;
  /// Whether the caller may see its result. Until then a NaN's bits cannot matter, and need not be canonical.
  bool last = true;
  int spare_cores = 0;  ///< To leave free for feeding other devices.
  // A map has all its views among the inputs. Its Tally and its keyed tables follow the accumulators. `series` is for a
  // scan's tiles, with four words for each, none of which has the launch's tag in its upper half.
};

/// What a map's launch tells, beside its results.
struct Tally {
  std::int64_t fault = 0;  ///< One more than the slot of an Op::checked that failed.
  std::int64_t tickets = 0;
  ir::Bits carry = 0;    ///< Into a scan, and
  ir::Bits carried = 0;  ///< out of it.
};

/// Rows of bytes to copy.
struct Copy {
  enum class Way : std::uint8_t { to_device, to_host, within };
  Way way;
  std::byte* to;
  const std::byte* from;
  std::int64_t row_bytes;
  std::int64_t rows = 1;
  std::int64_t to_stride = 0;
  std::int64_t from_stride = 0;
};

/// Work on one queue runs in order. They overlap unless wait() orders them. `download` is a second queue for copies,
/// so that both directions of a link can be busy.
enum class Queue : std::uint8_t { compute, copy, download };

enum class Memory : std::uint8_t {
  device,
  staging,  ///< Host memory that the device copies to and from without blocking.
};

class Event {
 public:
  virtual ~Event() = default;
  /// Blocks until all that was queued before it is done. Any thread may call it.
  virtual void finish() const = 0;
  /// Both events are of one device, and finished.
  virtual double seconds_since(const Event& earlier) const = 0;
};

/// The event of a device that does its work at once.
class Moment : public Event {
 public:
  void finish() const override {}
  double seconds_since(const Event& earlier) const override {
    return time_ - static_cast<const Moment&>(earlier).time_;
  }

 private:
  double time_ = now();
};

/// A pass, ready to launch on the device that made it.
class Program {
 public:
  virtual ~Program() = default;
  /// Queues the launch on Queue::compute. Its host data may change as soon as this returns.
  virtual void launch(const Launch& launch) = 0;
};

/// A processor with its memory. Any thread may call it, but one at a time launches. Failures throw Error.
/// What it hands out keeps alive whatever it needs. A device may do queued work at once, on the calling thread.
class Device {
 public:
  virtual ~Device() = default;

  virtual const Hardware& hardware() const = 0;
  virtual std::int64_t available_bytes() const = 0;

  /// Why it cannot run a pass, with the remedy; empty if it can.
  virtual std::string refusal(const lower::Pass& pass) const = 0;
  /// The only schedule that it has code for, if it does not compile its own.
  virtual std::optional<lower::Schedule> given_schedule(const lower::Pass& /*pass*/) const { return {}; }
  virtual std::string source(const lower::Pass& pass, const lower::Schedule& schedule) const = 0;
  /// Blocks for as long as the compiler takes. With `cached_only` it returns null instead of starting one.
  virtual std::shared_ptr<Program> compile(std::shared_ptr<const lower::Pass> pass, const lower::Schedule& schedule,
                                           bool cached_only) = 0;
  /// A program of depth 1 that needs no compiler, or null if the device has none.
  virtual std::shared_ptr<Program> interpret(std::shared_ptr<const lower::Pass> pass) = 0;

  /// The content is undefined. It must not be released while queued work uses it.
  virtual std::shared_ptr<std::byte> allocate(std::int64_t bytes, Memory kind) = 0;
  /// With host_memory: the same memory, which its launches can reach for as long as the result lasts.
  virtual std::shared_ptr<std::byte> adopt(std::shared_ptr<std::byte> memory, std::int64_t /*bytes*/) { return memory; }
  /// Both sides must stay as they are until the queue has passed it. It may block, unless the host's side is pinned.
  virtual void copy(Queue queue, const Copy& copy) = 0;
  /// Makes host memory as good as Memory::staging for as long as the result lasts. Null if there is nothing to do.
  virtual std::shared_ptr<void> pin(std::byte* /*memory*/, std::int64_t /*bytes*/) { return nullptr; }
  /// By whomever.
  virtual bool is_pinned(const std::byte* /*memory*/, std::int64_t /*bytes*/) const { return false; }

  virtual std::shared_ptr<Event> record(Queue queue) = 0;
  /// Holds later work on the queue until an event of this device has passed. It does not block the caller.
  virtual void wait(Queue queue, const Event& event) = 0;

  /// Blocks until what other libraries have queued on the device's default stream is done.
  virtual void finish_default_stream() {}

  /// Why it gets no more work; empty while it does.
  std::string loss() const {
    const std::lock_guard lock(losing_);
    return loss_;
  }
  bool is_lost() const { return lost_; }
  /// Only the first cause is kept.
  void give_up(const std::string& cause) {
    const std::lock_guard lock(losing_);
    if (!lost_.exchange(true)) loss_ = cause;
  }

 private:
  mutable std::mutex losing_;
  std::atomic<bool> lost_{false};
  std::string loss_;
};

}  // namespace inspan::device
