#pragma once

#include <deque>
#include <set>

#include "runtime/job.hpp"

namespace inspan::runtime {

class Journal;

/// An array's place in a journal.
struct Seat {
  std::weak_ptr<Journal> journal;
  int slot = 0;
  /// Set once a run has updated the array. A journal lasts only as long as some array could need it.
  std::shared_ptr<Journal> keeper{};
};

/// Backups of some arrays, and the runs that they have been through since. With equal bits on every device, that is
/// enough to compute again what a lost device held. Any thread may call it.
class Journal {
 public:
  explicit Journal(bool fast_math) : fast_math_(fast_math) {}

  /// Takes an array's present values, from its host's copy.
  void admit(Storage& array, const std::shared_ptr<Seat>& seat);
  /// Those that may have to compute it again. The `unfit` cannot run some of its kernels.
  void set_devices(std::vector<std::shared_ptr<Device>> devices, const std::set<const Device*>& unfit);

  /// Enters steps that a job has taken. All its arrays have seats here. With `goes_on`, so did the last entry.
  void record(const Job& job, Range steps, double seconds, bool goes_on);

  /// Whether to start afresh: once it has grown large, or covers so much work that new backups cost little beside it.
  bool is_due(double least_seconds) const;

  /// Repeats all runs on the devices that are left, unless that has been done. It calls `poll` several times a second,
  /// which may throw. Throws Error if no device is left.
  void replay(const std::function<void()>& poll = {});
  /// Gives a slot's values after the last run, once.
  void restore(int slot, std::span<std::byte> cells);

 private:
  struct Slot {
    std::weak_ptr<Seat> seat;
    Type type;
    Shape shape;
    std::int64_t bytes;
    std::shared_ptr<Backup> backup;
    bool updated = false;
    std::optional<AnyArray> result{};
  };

  /// Its tables and sources have the values of its own steps only.
  struct Entry {
    Kernel kernel;
    Range steps;
    std::vector<std::variant<std::pair<int, Indices>, Argument::Value>> arguments{};  ///< Slots and params.
    std::vector<Source> sources{};
  };

  Entry entry_for(const Job& job, std::int64_t first_step);
  std::string survivors() const;
  static void repeat(Team& team, const Entry& entry, const std::vector<AnyArray>& arrays);

  mutable std::mutex mutex_;
  bool fast_math_;
  std::vector<std::shared_ptr<Device>> devices_;
  std::set<const Device*> excused_;
  std::deque<Slot> slots_;
  std::deque<Entry> entries_;
  bool replayed_ = false;
  bool overgrown_ = false;
  double seconds_ = 0;
  double updated_bytes_ = 0;
  std::size_t entry_bytes_ = 0;
};

}  // namespace inspan::runtime
