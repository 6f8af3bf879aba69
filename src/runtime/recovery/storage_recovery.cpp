// The part of Storage that keeps its backup whole, and gets its values back.
#include "runtime/recovery/journal.hpp"

namespace inspan::runtime {

bool Storage::has_journal() const { return seat_ && seat_->keeper; }

std::shared_ptr<Backup> Storage::lend_host() {
  if (has_journal()) leave_journal();
  if (auto backup = lent_.lock()) return backup;
  if (is_blank()) return std::make_shared<Backup>(nullptr, bytes());
  bring_home();
  auto backup = std::make_shared<Backup>(host_, bytes());
  lent_ = backup;
  return backup;
}

void Storage::reclaim_host() {
  if (const auto backup = lent_.lock()) backup->detach();
  lent_.reset();
}

void Storage::rely_on_journal(BackupMemory& memory, double seconds) {
  seat_->keeper = seat_->journal.lock();
  if (const auto backup = lent_.lock()) backup->prepare(memory, seconds);
}

void Storage::leave_journal() {
  if (has_journal()) bring_home();
  // If this ends the journal, its backup needs no copy.
  seat_.reset();
  reclaim_host();
}

void Storage::spoil() {
  if (!host_valid_) slabs_.clear();
}

void Storage::heal() {
  const auto is_lost = [](const Slab& slab) { return slab.device->is_lost(); };
  if (host_valid_) {
    std::erase_if(slabs_, is_lost);
  } else if (has_journal() && (slabs_.empty() || std::ranges::any_of(slabs_, is_lost))) {
    restore();
  }
}

void Storage::restore() {
  slabs_.clear();
  seat_->keeper->replay();
  reclaim_host();
  seat_->keeper->restore(seat_->slot, std::span(host_.get(), bytes()));
  host_valid_ = host_touched_ = true;
  seat_.reset();
}

}  // namespace inspan::runtime
