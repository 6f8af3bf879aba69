#include "runtime/stream/originals.hpp"

#include "base/system.hpp"
#include "device/host_copy.hpp"
#include "plan/partition.hpp"

namespace inspan::runtime {

Originals::Originals(const Storage& array, std::int64_t margin, bool periodic, bool rereads, ThreadPool& copiers)
    : array_(array),
      cells_(array.at_home()),
      margin_(std::min(margin, array.rows())),
      periodic_(periodic),
      rereads_(rereads),
      copiers_(copiers),
      unsettled_{{0, array.rows()}} {}

std::shared_ptr<const std::vector<Originals::Piece>> Originals::read(Range wanted, Range own) {
  std::unique_lock lock(mutex_);
  auto pieces = std::make_unique<std::vector<Piece>>();
  std::vector<Range> in_place;
  for (std::int64_t next = wanted.lo; next < wanted.hi; next = pieces->back().rows.hi) {
    const std::int64_t row = floor_mod(next, array_.rows());
    Piece holder{{0, array_.rows()}, cells_};
    for (const Piece& piece : kept_) {
      if (piece.rows.contains(row)) holder = piece;
      if (piece.rows.lo > row) holder.rows.hi = std::min(holder.rows.hi, piece.rows.lo);
    }
    const Range rows{row, std::min(holder.rows.hi, row + wanted.hi - next)};
    if (!holder.owner) in_place.push_back(rows);
    pieces->push_back(
        {rows.moved(next - row), holder.cells + (row - holder.rows.lo) * array_.row_bytes(), holder.owner});
  }
  if (!rereads_) settle(own);
  const auto reading = readings_.insert(readings_.end(), std::move(in_place));
  lock.unlock();
  return {pieces.release(), [this, reading](const std::vector<Piece>* done) {
            const std::lock_guard again(mutex_);
            delete done;
            readings_.erase(reading);
            reading_ended_.notify_all();
          }};
}

void Originals::secure(Range rows) {
  const std::lock_guard lock(mutex_);
  settle(rows);
}

std::byte* Originals::release(Range rows) {
  std::unique_lock lock(mutex_);
  const auto reads_them = [&](const std::vector<Range>& reading) {
    return std::ranges::any_of(reading, [&](Range read) { return !(read & rows).empty(); });
  };
  reading_ended_.wait(lock, [&] { return std::ranges::none_of(readings_, reads_them); });
  settle(rows);
  std::erase_if(kept_, [&](const Piece& piece) {
    if (!wanted_of(piece.rows).empty()) return false;
    spare_.push_back(piece);
    return true;
  });
  for (const Range some : wanted_of(rows)) keep(some);
  spare_.erase(spare_.begin(), spare_.end() - std::min<std::ptrdiff_t>(std::ssize(spare_), 1));
  return cells_ + rows.lo * array_.row_bytes();
}

void Originals::settle(Range rows) {
  std::vector<Range> left;
  for (const Range before : unsettled_) {
    for (const Range after : plan::missing(before, rows)) {
      if (!after.empty()) left.push_back(after);
    }
  }
  unsettled_ = std::move(left);
}

std::vector<Range> Originals::wanted_of(Range rows) const {
  std::vector<Range> parts;
  for (const Range chunk : unsettled_) {
    for (int turn = periodic_ ? -1 : 0; turn <= (periodic_ ? 1 : 0); ++turn)
      parts.push_back(chunk.grown(margin_, margin_).moved(turn * array_.rows()) & rows);
  }
  std::ranges::sort(parts);
  std::vector<Range> joined;
  for (const Range some : parts) {
    if (some.empty()) continue;
    if (joined.empty() || joined.back().hi < some.lo) joined.emplace_back();
    joined.back() = joined.back() | some;
  }
  return joined;
}

void Originals::keep(Range rows) {
  const std::int64_t bytes = rows.size() * array_.row_bytes();
  const auto spare = std::ranges::find_if(
      spare_, [&](const Piece& piece) { return piece.rows.size() >= rows.size() && piece.owner.use_count() == 1; });
  const std::shared_ptr<std::byte> memory = spare != spare_.end() ? spare->owner : system::allocate(bytes);
  if (spare != spare_.end()) spare_.erase(spare);
  device::copy_on_host(copiers_,
                       {device::Copy::Way::within, memory.get(), cells_ + rows.lo * array_.row_bytes(), bytes});
  kept_.push_back({rows, memory.get(), memory});
}

}  // namespace inspan::runtime
