#pragma once

#include "device/device.hpp"
#include "inspan/ranks.hpp"
#include "inspan/rows.hpp"
#include "runtime/ranks/post.hpp"
#include "runtime/recovery/backup.hpp"

namespace inspan::runtime {

using device::Device;
struct Seat;

/// Consecutive rows in some memory.
struct Rows {
  std::byte* first = nullptr;
  std::int64_t line_bytes = 0;  ///< From one line along X to the next.
};

/// One device's part of an array. Its rows may run past a periodic end.
struct Slab {
  std::shared_ptr<Device> device;
  Range stored;
  Range valid;  ///< The rows of `front` that have the array's current values.
  std::int64_t line_bytes = 0;
  std::shared_ptr<std::byte> front{};
  std::shared_ptr<std::byte> back{};  ///< What a pass writes to, before the two change places.
  Range touched{};                    ///< In both buffers.
};

/// What one device wants of an array for the next stretch of a run.
struct Need {
  std::shared_ptr<Device> device;
  Range read;
  Range written;
  bool back = false;
};

/// Rows that travel to and from other ranks.
struct Shipment {
  std::vector<Letter> outgoing, incoming;
  std::vector<Range> rows;  ///< Of each that comes in.
};

/// An array's cells, and which rows are valid where. Each row is valid on the host or in at least one slab.
/// A device that shares the host's memory uses the host's copy as one of its two buffers, where it can.
/// Or else the array is not in memory: it has no host's copy and no slabs, and a source gives its rows.
/// Or it is spread: this rank has some rows, in slabs or among the host's, and other ranks have the rest.
class Storage {
 public:
  /// A 1D slab starts at a multiple of this, so that a cell's alignment does not depend on the split.
  static constexpr std::int64_t line_alignment = 64;

  /// `borrowed` is the caller's memory, or null for zeros.
  Storage(Type type, Shape shape, void* borrowed);
  Storage(Type type, Shape shape, RowSource source);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  Type type() const { return type_; }
  const Shape& shape() const { return shape_; }
  const Index3& extent() const { return extent_; }
  std::int64_t rows() const { return shape_[0]; }
  std::int64_t row_bytes() const { return row_bytes_; }
  std::int64_t bytes() const { return rows() * row_bytes_; }
  /// Whether each run must read the caller's memory anew, and leave its result there.
  bool borrowed() const { return borrowed_ && !frozen_; }
  void freeze() { frozen_ = true; }
  bool frozen() const { return frozen_; }
  /// Whether its int64 cells never fall. It looks only if they have changed.
  bool rises();
  bool in_memory() const { return !source_; }
  /// The host's copy, if it is valid.
  std::byte* at_home() const { return host_valid_ ? host_.get() : nullptr; }
  /// Whether no run has used it since the caller made, read or wrote it.
  bool last_used_by_host() const { return borrowed() || last_used_by_host_; }
  /// Whether it still has the zeros that it was made with.
  bool is_blank() const { return in_memory() && host_valid_ && !host_touched_ && !spread_; }
  void set_last_used_by_host(bool used) { last_used_by_host_ = used; }
  bool overlaps(const Storage& other) const;

  /// Makes the host's copy valid, and returns it. This loads an array that is not in memory. If a device fails to give
  /// its rows, they are computed again from the array's journal.
  std::byte* bring_home();
  /// The host's copy is valid, and may now change behind the devices' backs.
  void forget_copies();
  /// Brings an array that is in memory home, and frees its slabs.
  void leave_devices();
  /// Keeps the host's copy pinned for as long as the array lasts.
  void pin(Device& device);
  bool is_pinned_for(const Device& device) const { return in_memory() && device.is_pinned(host_.get(), bytes()); }

  // To and from C order in a device's own memory.
  /// For a new array.
  void copy_from(const std::shared_ptr<Device>& device, const std::byte* cells);
  /// Without `cells`, the slab itself if it is dense.
  std::shared_ptr<std::byte> dense_on(const std::shared_ptr<Device>& device, std::byte* cells);

  // For recovery.
  const std::shared_ptr<Seat>& seat() const { return seat_; }
  void set_seat(std::shared_ptr<Seat> seat) { seat_ = std::move(seat); }
  /// Leaves any journal, and gives its values. Nothing writes the host's copy until the backup has its own.
  std::shared_ptr<Backup> lend_host();
  /// It is about to be updated, in a run of about `seconds` that its journal records.
  void rely_on_journal(BackupMemory& memory, double seconds);
  /// It is about to change in a way that no journal records.
  void leave_journal();
  /// An epoch has failed, and its slabs hold nothing of use.
  void spoil();
  /// Makes up for spoilt slabs, and for those on lost devices.
  void heal();

  // For ranks. All of them make the same calls, with an entry for each.
  bool is_spread() const { return spread_.has_value(); }
  bool is_spread_over(const Ranks& ranks) const { return spread_ && spread_->ranks.post() == ranks.post(); }
  /// From now on the ranks hold only these rows. One that is not in memory loads them.
  void begin_spread(const Ranks& ranks, std::vector<Range> held);
  /// Prepares the letters that bring each rank the rows that it wants. Those that come go to accept().
  void order(const Ranks& ranks, const std::vector<Range>& wanted, Shipment& shipment);
  void accept(const Shipment& shipment);
  /// Each rank's team has placed these rows, and let go of the rest.
  void placed(const Ranks& ranks, std::vector<Range> held, bool written);
  /// After a failure: it belongs to this rank alone, and holds nothing of use.
  void abandon_spread();
  // These concern one rank.
  /// Its part of those that it holds, such that the parts do not overlap.
  Range own_rows() const;
  void copy_held(Range rows, std::byte* to) const;
  std::int64_t bytes_to_send(int rank, Range wanted) const;

  /// Throws InputError unless these are whole rows of the array.
  void read_rows(std::int64_t first_row, std::span<std::byte> cells);
  const RowSource& source() const { return source_; }
  /// Gives it new values, and it is then not in memory. Its cells must be its own.
  void set_source(RowSource source);

  /// Gives each device a slab, in the same order, with valid rows to read and room for the rest, and frees all other
  /// slabs. Together the needs read all rows, or else none and write all. Adds each device's time to `seconds`.
  std::vector<Slab*> place(const std::vector<Need>& needs, std::vector<double>& seconds);
  /// Lets a device that shares the host's memory reach a slab's buffers.
  void adopt(Slab& slab, Device& device) const;
  /// A pass has written the array. Only these rows of the slabs from place() are valid.
  void written(const std::vector<Range>& rows);

  /// Gives the front buffer of this array's only slab for the back buffer of another's. Both have been written,
  /// store the same rows, and are not borrowed.
  void trade_front(Storage& other);

  /// What place() would copy so that a device can read some rows.
  std::int64_t bytes_to_bring(const Device& device, Range wanted, bool first_on_host) const;
  /// What the array has already taken of a device's memory.
  std::int64_t bytes_on(const Device& device) const;

  /// One with no buffers yet.
  Slab empty_slab(std::shared_ptr<Device> device, Range stored) const;
  /// What a slab must store to hold these rows.
  Range aligned(Range rows) const;
  std::int64_t bytes_of(const Slab& slab) const;
  /// Hears of each copy that brings rows to a device or home, with the time at which it started.
  using Watcher = std::function<void(const Device&, const device::Copy&, double)>;
  void watch_copies(Watcher watcher) { watcher_ = std::move(watcher); }

  device::View view(const Slab& slab, std::byte* buffer, Range held) const;
  Rows at(const Slab& slab, std::int64_t row) const;
  Rows dense(std::byte* first) const { return {first, extent_[X] * size_of(type_)}; }
  device::Copy copy(device::Copy::Way way, Rows to, Rows from, std::int64_t rows) const;

 private:
  void copy_now(Device& device, const device::Copy& copy) const;
  struct Spread {
    Ranks ranks;
    std::vector<Range> held;  ///< By rank.
  };

  Letter letter_of(Range rows, int rank) const;
  /// Rows `to_keep` arrive in the host's copy, unless that is borrowed.
  void ship(const std::vector<Range>& wanted, Shipment& shipment, bool to_keep) const;
  void gather();
  void collect(Range rows, std::byte* to) const;
  void end_spread();
  void discard_all_but(Range kept) const;
  /// All that has valid rows. The host's have no device.
  std::vector<Slab> sources() const;
  void load();
  void download();
  void restore();
  bool has_journal() const;
  void reclaim_host();
  bool can_use_host(const Device& device) const;
  void hand_over_host(const std::vector<Need>& needs);
  Slab new_slab(const Need& need, bool alone) const;
  bool uses_host(const Slab& slab) const { return slab.front == host_ || slab.back == host_; }
  void touch(Slab& slab, Range wanted) const;
  void fill(Slab& slab, Range rows_wanted, const std::vector<Slab>& sources) const;

  Type type_;
  Shape shape_;
  Index3 extent_;
  std::int64_t row_bytes_;
  bool borrowed_ = false;
  bool frozen_ = false;
  bool rises_ = false;
  RowSource source_;
  std::shared_ptr<std::byte> host_;
  bool host_valid_ = true;
  bool host_touched_ = false;
  bool last_used_by_host_ = true;
  std::vector<Slab> slabs_;
  std::optional<Spread> spread_;
  std::vector<Range> arrivals_;  ///< Rows of a spread array that are valid in `host_`, until the next place().
  std::shared_ptr<Seat> seat_;
  std::weak_ptr<Backup> lent_;  ///< That still refers to `host_`.
  Watcher watcher_;
  std::shared_ptr<std::byte> pinned_;
  std::vector<std::shared_ptr<void>> pins_;  ///< Of `pinned_`, which must outlive them.
};

}  // namespace inspan::runtime
