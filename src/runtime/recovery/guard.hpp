#pragma once

#include "runtime/failure.hpp"
#include "runtime/ledger.hpp"
#include "runtime/recovery/journal.hpp"

namespace inspan::runtime {

/// Lets the others finish a resident run when a member fails. An epoch goes into the team's journal if an
/// accelerator works in it, if another could take over, and if the host has room for the backups.
class Guard {
 public:
  Guard(Crew& crew, const Job& job, Ledger& ledger);

  /// Before an epoch, in which members that share the host's memory may take `host_bytes` of it. False if one of its
  /// members was lost meanwhile.
  bool cover(const Step& step, const Epoch& epoch, double host_bytes, double seconds_ahead);
  void record(const Epoch& epoch, double seconds);

  /// Gives the device up, and brings the arrays back to the ledger's step. False if the run cannot go on.
  bool recover(const DeviceFailure& failure);

 private:
  bool is_seated(const Storage& array) const;
  bool has_room(double host_bytes);
  std::set<const Device*> unfit(const Step& step) const;
  void seat(Storage& array);

  Crew& crew_;
  const Job& job_;
  Ledger& ledger_;
  std::vector<Storage*> updated_;
  std::shared_ptr<Journal> journal_;  ///< During an epoch that goes into it.
  std::weak_ptr<Journal> last_;       ///< Whose last entry is this run's.
  std::vector<Device*> at_work_;
  bool cramped_ = false;
};

}  // namespace inspan::runtime
