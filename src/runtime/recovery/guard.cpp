#include "runtime/recovery/guard.hpp"

#include "base/system.hpp"
#include "runtime/stream/choice.hpp"

namespace inspan::runtime {

Guard::Guard(Crew& crew, const Job& job, Ledger& ledger) : crew_(crew), job_(job), ledger_(ledger) {
  for (int f = 0; f < count(job.fields); ++f) {
    if (job.trace.fields[f].updated) updated_.push_back(job.fields[f]);
  }
}

bool Guard::is_seated(const Storage& array) const { return array.seat() && array.seat()->journal.lock() == journal_; }

bool Guard::has_room(double host_bytes) {
  constexpr double trivial_bytes = 32e6;
  double backups = 0;
  double arrays = 0;
  for (const Storage* array : updated_) backups += static_cast<double>(array->bytes());
  for (const Storage* array : job_.fields) arrays += static_cast<double>(array->bytes());
  cramped_ = arrays + backups + host_bytes > host_allowance(crew_) ||
             (backups > trivial_bytes && backups + host_bytes > 0.8 * static_cast<double>(system::available_memory()));
  return !cramped_;
}

void Guard::seat(Storage& array) {
  if (is_seated(array)) return;
  const auto seat = std::make_shared<Seat>(Seat{journal_});
  journal_->admit(array, seat);
  array.set_seat(seat);
}

/// The team that replays is given no binary.
std::set<const Device*> Guard::unfit(const Step& step) const {
  std::set<const Device*> devices;
  for (int m = 0; m < count(step.members); ++m) {
    const Device& device = *crew_.members[m].device;
    if (step.members[m].refused() || device.given_schedule(*step.passes.front())) devices.insert(&device);
  }
  return devices;
}

bool Guard::cover(const Step& step, const Epoch& epoch, double host_bytes, double seconds_ahead) {
  at_work_.clear();
  journal_ = crew_.journal.lock();
  const auto may_fail = [](const Shift& shift) {
    return !shift.device->hardware().host_memory || shift.device->hardware().pools;
  };
  const bool wanted =
      !updated_.empty() && !cramped_ && crew_.living() > 1 && std::ranges::any_of(epoch.shifts, may_fail);
  if (!wanted || (journal_ && journal_->is_due(crew_.backup_seconds))) journal_.reset();
  if (wanted && !journal_) crew_.journal = journal_ = std::make_shared<Journal>(crew_.options.fast_math);

  bool all_seated = true;
  for (Storage* array : updated_) {
    if (wanted && is_seated(*array)) continue;
    array->leave_journal();
    all_seated = false;
  }
  if (wanted && (all_seated || has_room(host_bytes))) {
    journal_->set_devices(crew_.devices(), unfit(step));
    for (Storage* array : job_.fields) seat(*array);
    for (Storage* array : updated_) array->rely_on_journal(crew_.backup_memory, seconds_ahead);
  } else {
    journal_.reset();
    for (Storage* array : updated_) array->leave_journal();
  }
  for (const Shift& shift : epoch.shifts) at_work_.push_back(shift.device.get());
  return std::ranges::none_of(at_work_, &Device::is_lost);
}

void Guard::record(const Epoch& epoch, double seconds) {
  at_work_.clear();
  if (journal_)
    journal_->record(job_, {epoch.first_step, epoch.first_step + epoch.steps}, seconds, last_.lock() == journal_);
  last_ = std::exchange(journal_, nullptr);
}

bool Guard::recover(const DeviceFailure& failure) {
  const bool spoilt = !updated_.empty() && std::ranges::count(std::exchange(at_work_, {}), failure.device()) > 0;
  const std::shared_ptr<Journal> journal = std::exchange(journal_, nullptr);
  last_.reset();
  if (!crew_.give_up(failure) || (spoilt && !journal)) return false;
  if (spoilt) {
    for (Storage* array : updated_) array->spoil();
    journal->replay([&] { ledger_.poll(); });
  }
  for (Storage* array : job_.fields) array->heal();
  return true;
}

}  // namespace inspan::runtime
