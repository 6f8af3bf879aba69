// The part of Storage that knows which rank has which rows, and moves them.
#include <cstring>
#include <ranges>

#include "base/system.hpp"
#include "inspan/array.hpp"
#include "plan/partition.hpp"
#include "runtime/ranks/post.hpp"
#include "runtime/storage.hpp"

namespace inspan::runtime {
namespace {

constexpr std::int64_t gathered_piece_bytes = 32 << 20;

}  // namespace

void Storage::begin_spread(const Ranks& ranks, std::vector<Range> held) {
  if (!in_memory()) {
    host_ = system::allocate(bytes());
    if (const Range own = held[ranks.rank()]; !own.empty()) {
      source_(own.lo, std::span(host_.get() + own.lo * row_bytes_, own.size() * row_bytes_));
      arrivals_ = {own};
    }
    source_ = nullptr;
  }
  host_valid_ = rises_ = false;
  spread_ = {ranks, std::move(held)};
}

void Storage::end_spread() {
  spread_.reset();
  arrivals_.clear();
}

void Storage::abandon_spread() {
  if (!spread_) return;
  end_spread();
  slabs_.clear();
  host_valid_ = true;
}

void Storage::set_source(RowSource source) {
  leave_journal();
  end_spread();
  slabs_.clear();
  host_.reset();
  host_valid_ = true, rises_ = false;
  source_ = std::move(source);
}

void Storage::copy_held(Range rows, std::byte* to) const {
  const std::vector<Slab> all = sources();
  std::vector<Range> offered(all.size());
  std::ranges::transform(all, offered.begin(), [&](const Slab& slab) { return slab.valid & Range{0, this->rows()}; });
  for (const auto& [from, some, place] : plan::transfers(offered, rows, this->rows())) {
    const device::Copy copy = this->copy(device::Copy::Way::to_host, dense(to + (place - rows.lo) * row_bytes_),
                                         at(all[from], some.lo), some.size());
    const std::shared_ptr<Device>& device = all[from].device;
    device ? copy_now(*device, copy) : void(std::memcpy(copy.to, copy.from, some.size() * row_bytes_));
  }
}

/// The rows themselves if MPI can read them there, or else a copy. The caller's memory may not outlast a failure.
Letter Storage::letter_of(Range rows, int rank) const {
  const std::int64_t bytes = rows.size() * row_bytes_;
  for (const Slab& slab : sources()) {
    const bool on_host = !slab.device || slab.device->hardware().host_memory;
    if (on_host && !borrowed_ && slab.valid.contains(rows) && slab.line_bytes == dense(nullptr).line_bytes)
      return {rank, bytes, {slab.front, at(slab, rows.lo).first}};
  }
  Letter letter(rank, bytes);
  copy_held(rows, letter.data.get());
  return letter;
}

/// Each rank works out every rank's letters from what all know, so nobody has to ask.
void Storage::ship(const std::vector<Range>& wanted, Shipment& shipment, bool to_keep) const {
  const int me = spread_->ranks.rank();
  const std::vector<Range>& held = spread_->held;
  for (int rank = 0; rank < count(held); ++rank) {
    const Range some = wanted[rank];
    if (some.empty() || (rank != me && Range{0, rows()}.contains(some) && (some & held[me]).empty())) continue;
    for (const Range lacking : plan::missing(some, held[rank])) {
      for (const plan::Transfer& transfer : plan::transfers(held, lacking, rows())) {
        if (transfer.from == rank) continue;
        if (transfer.from == me) shipment.outgoing.push_back(letter_of(transfer.rows, rank));
        if (rank != me) continue;
        std::shared_ptr<std::byte> place;
        if (to_keep && !borrowed_) place = {host_, host_.get() + transfer.rows.lo * row_bytes_};
        shipment.incoming.emplace_back(transfer.from, transfer.rows.size() * row_bytes_, place);
        shipment.rows.push_back(transfer.rows);
      }
    }
  }
}

void Storage::order(const Ranks& ranks, const std::vector<Range>& wanted, Shipment& shipment) {
  // Rows that an earlier team left on its devices would go with their slabs.
  if (in_memory() && !is_spread_over(ranks)) bring_home();
  leave_journal();
  if (!in_memory()) {
    std::vector<Range> held = wanted;
    for (Range& some : held) some = some & Range{0, rows()};
    begin_spread(ranks, std::move(held));
  }
  if (spread_ && std::ranges::any_of(wanted, std::not_fn(&Range::empty))) ship(wanted, shipment, true);
}

void Storage::accept(const Shipment& shipment) {
  for (const auto& [rows, letter] : std::views::zip(shipment.rows, shipment.incoming)) {
    if (borrowed_) std::memcpy(host_.get() + rows.lo * row_bytes_, letter.data.get(), letter.bytes);
    arrivals_.push_back(rows);
  }
}

/// Or else a rank whose borders wander would come to take memory for the whole grid.
void Storage::discard_all_but(Range kept) const {
  if (borrowed_ || !pins_.empty() ||
      std::ranges::any_of(slabs_, [](const Slab& slab) { return slab.device->hardware().pools; }))
    return;
  const auto discard = [&](const Slab& slab, std::byte* buffer) {
    const auto offset = [&](std::int64_t row) { return at(slab, row).first - slab.front.get(); };
    for (const Range some : plan::missing(slab.stored, kept)) {
      if (!some.empty()) system::discard(buffer + offset(some.lo), offset(some.hi) - offset(some.lo));
    }
  };
  discard({nullptr, {0, rows()}, {}, dense(nullptr).line_bytes, host_}, host_.get());
  for (const Slab& slab : slabs_) {
    for (const auto& buffer : {slab.front, slab.back}) {
      if (buffer && slab.device->hardware().host_memory) discard(slab, buffer.get());
    }
  }
}

void Storage::placed(const Ranks& ranks, std::vector<Range> held, bool written) {
  if (!written && !spread_) return;
  for (Range& some : held) some = some & Range{0, rows()};
  if (held[ranks.rank()].empty()) slabs_.clear(), arrivals_.clear();
  if (written && spread_ && spread_->held != held) discard_all_but(held[ranks.rank()]);
  begin_spread(ranks, std::move(held));
}

void Storage::gather() {
  const std::int64_t piece = ceil_div(gathered_piece_bytes, row_bytes_);
  for (std::int64_t first = 0; first < rows(); first += piece) {
    Shipment shipment;
    ship(std::vector(spread_->held.size(), Range{first, first + piece} & Range{0, rows()}), shipment, true);
    spread_->ranks.post()->trade(shipment.outgoing, shipment.incoming);
    accept(shipment);
  }
  end_spread();
}

void Storage::collect(Range rows, std::byte* to) const {
  const Ranks& ranks = spread_->ranks;
  Shipment shipment;
  ship(ranks.gather(rows), shipment, false);
  ranks.post()->trade(shipment.outgoing, shipment.incoming);
  const auto place = [&](Range some) { return to + (some.lo - rows.lo) * row_bytes_; };
  if (const Range own = rows & spread_->held[ranks.rank()]; !own.empty()) copy_held(own, place(own));
  for (int i = 0; i < count(shipment.rows); ++i)
    std::memcpy(place(shipment.rows[i]), shipment.incoming[i].data.get(), shipment.incoming[i].bytes);
}

Range Storage::own_rows() const {
  Range own;
  for (int rank = 0; rank <= spread_->ranks.rank(); ++rank) own = {own.hi, std::max(own.hi, spread_->held[rank].hi)};
  return own;
}

std::int64_t Storage::bytes_to_send(int rank, Range wanted) const {
  if (in_memory() && !spread_) return 0;
  const bool known = spread_ && rank < count(spread_->held);
  return (wanted.size() - (known ? (wanted & spread_->held[rank]).size() : 0)) * row_bytes_;
}

}  // namespace inspan::runtime
