#include "runtime/storage.hpp"

#include <fmt/core.h>

#include <cstring>

#include "base/clock.hpp"
#include "base/system.hpp"
#include "inspan/array.hpp"
#include "inspan/error.hpp"
#include "plan/partition.hpp"
#include "runtime/failure.hpp"

namespace inspan::runtime {
namespace {

using Way = device::Copy::Way;

std::shared_ptr<std::byte> allocate(Device& device, std::int64_t bytes) {
  return blaming<NoRoom>(device, [&] { return device.allocate(bytes, device::Memory::device); });
}

}  // namespace

void Storage::copy_now(Device& device, const device::Copy& copy) const {
  const double start = now();
  blaming(device, [&] {
    device.copy(device::Queue::copy, copy);
    device.record(device::Queue::copy)->finish();
  });
  if (watcher_) watcher_(device, copy, start);
}

Storage::Storage(Type type, Shape shape, RowSource source)
    : type_(type),
      shape_(std::move(shape)),
      extent_(internal_extent(shape_)),
      row_bytes_(cell_count({shape_.begin() + 1, shape_.end()}) * size_of(type)),
      source_(std::move(source)) {}

Storage::Storage(Type type, Shape shape, void* borrowed) : Storage(type, std::move(shape), RowSource()) {
  borrowed_ = host_touched_ = borrowed != nullptr;
  host_ = borrowed_ ? std::shared_ptr<std::byte>(static_cast<std::byte*>(borrowed), [](std::byte*) {})
                    : system::allocate(bytes());
}

/// A backup may outlast the memory of a view.
Storage::~Storage() {
  seat_.reset();
  if (frozen_) reclaim_host();
}

bool Storage::rises() {
  return rises_ =
             rises_ || std::ranges::is_sorted(std::span(reinterpret_cast<const std::int64_t*>(bring_home()), rows()));
}

bool Storage::overlaps(const Storage& other) const {
  if (!in_memory() || !other.in_memory()) return this == &other;
  const auto addresses = [](const Storage& array) {
    return Range{0, array.bytes()}.moved(reinterpret_cast<std::intptr_t>(array.host_.get()));
  };
  return !(addresses(*this) & addresses(other)).empty();
}

Rows Storage::at(const Slab& slab, std::int64_t row) const {
  const std::int64_t stride = shape_.size() == 1 ? size_of(type_) : slab.line_bytes * extent_[Y];
  return {slab.front.get() + (row - slab.stored.lo) * stride, slab.line_bytes};
}

Slab Storage::empty_slab(std::shared_ptr<Device> device, Range stored) const {
  const std::int64_t line_bytes = round_up(extent_[X], device->hardware().row_alignment) * size_of(type_);
  return {.device = std::move(device), .stored = stored, .line_bytes = line_bytes};
}

Range Storage::aligned(Range rows) const {
  return shape_.size() == 1 ? Range{round_down(rows.lo, line_alignment), round_up(rows.hi, line_alignment)} : rows;
}

std::int64_t Storage::bytes_of(const Slab& slab) const {
  return slab.stored.size() * (shape_.size() == 1 ? size_of(type_) : slab.line_bytes * extent_[Y]);
}

device::Copy Storage::copy(Way way, Rows to, Rows from, std::int64_t rows) const {
  if (shape_.size() == 1) return {way, to.first, from.first, rows * size_of(type_)};
  return {way, to.first, from.first, extent_[X] * size_of(type_), rows * extent_[Y], to.line_bytes, from.line_bytes};
}

device::View Storage::view(const Slab& slab, std::byte* buffer, Range held) const {
  const int axis = split_axis(count(shape_));
  device::View view{.base = buffer,
                    .stride = {slab.line_bytes * extent_[Y], slab.line_bytes, size_of(type_)},
                    .extent = extent_,
                    .held = whole(extent_)};
  view.first[axis] = slab.stored.lo;
  view.held[axis] = held;
  return view;
}

std::byte* Storage::bring_home() {
  if (!in_memory()) load();
  host_touched_ = true;
  if (spread_) gather();
  if (!host_valid_) heal();
  if (host_valid_) return host_.get();
  try {
    download();
  } catch (const DeviceFailure& failure) {
    if (!has_journal()) throw;
    failure.device()->give_up(failure.cause());
    restore();
  }
  return host_.get();
}

void Storage::download() {
  const Range all{0, rows()};
  reclaim_host();
  for (Slab& slab : slabs_) {
    if (!borrowed_ && pins_.empty() && slab.back == host_ && slab.valid == all) host_ = slab.front;
  }
  for (Slab& slab : slabs_) {
    const Range some = slab.valid & all;
    if (slab.front == host_ || some.empty()) continue;
    copy_now(*slab.device,
             copy(Way::to_host, dense(host_.get() + some.lo * row_bytes_), at(slab, some.lo), some.size()));
    if (slab.back == host_) std::swap(slab.front, slab.back);
  }
  host_valid_ = true;
}

void Storage::forget_copies() {
  leave_journal();
  rises_ = false;
  for (Slab& slab : slabs_) slab.valid = {};
}

void Storage::load() {
  require_memory(static_cast<double>(bytes()), "an array of " + to_string(shape_));
  const auto memory = system::allocate(bytes());
  source_(0, std::span(memory.get(), bytes()));
  host_ = memory;
  source_ = nullptr;
}

void Storage::leave_devices() {
  if (in_memory()) bring_home();
  leave_journal();
  slabs_.clear();
  last_used_by_host_ = false;
}

void Storage::pin(Device& device) {
  bring_home();
  if (pinned_ != host_) pins_.clear();
  pinned_ = host_;
  if (bytes() == 0) return;
  if (auto pin = device.pin(host_.get(), bytes())) pins_.push_back(std::move(pin));
}

void Storage::copy_from(const std::shared_ptr<Device>& device, const std::byte* cells) {
  if (bytes() == 0) return;
  Slab slab = empty_slab(device, aligned({0, rows()}));
  slab.front = allocate(*device, bytes_of(slab));
  slab.valid = {0, rows()};
  copy_now(*device, copy(Way::within, at(slab, 0), dense(const_cast<std::byte*>(cells)), rows()));
  slabs_ = {slab};
  host_valid_ = last_used_by_host_ = false;
}

std::shared_ptr<std::byte> Storage::dense_on(const std::shared_ptr<Device>& device, std::byte* cells) {
  if (bytes() == 0) return nullptr;
  if (!in_memory() || spread_) bring_home();
  std::vector<double> seconds(1);
  const Slab& slab = *place({{.device = device, .read = {0, rows()}}}, seconds).front();
  const Rows own = at(slab, 0);
  if (cells == nullptr && own.first == slab.front.get() &&
      (shape_.size() == 1 || own.line_bytes == dense(nullptr).line_bytes))
    return slab.front;
  const auto result = cells == nullptr ? allocate(*device, bytes()) : std::shared_ptr<std::byte>(slab.front, cells);
  copy_now(*device, copy(Way::within, dense(result.get()), own, rows()));
  return result;
}

void Storage::read_rows(std::int64_t first_row, std::span<std::byte> cells) {
  if (cells.empty()) return spread_ ? collect({}, nullptr) : void();
  if (row_bytes_ == 0 || std::ssize(cells) % row_bytes_ != 0 || first_row < 0 ||
      first_row > rows() - std::ssize(cells) / row_bytes_) {
    throw InputError(fmt::format("{} bytes from row {} are not whole rows of an array of {} {}", cells.size(),
                                 first_row, to_string(shape_), name_of(type_)));
  }
  if (!in_memory()) return source_(first_row, cells);
  if (spread_) return collect(Range{0, std::ssize(cells) / row_bytes_}.moved(first_row), cells.data());
  std::memcpy(cells.data(), bring_home() + first_row * row_bytes_, cells.size());
}

bool Storage::can_use_host(const Device& device) const {
  const int alignment = device.hardware().row_alignment;
  return device.hardware().host_memory &&
         (alignment == 1 || (extent_[X] % alignment == 0 && reinterpret_cast<std::intptr_t>(host_.get()) % 16 == 0));
}

void Storage::adopt(Slab& slab, Device& device) const {
  for (std::shared_ptr<std::byte>* buffer : {&slab.front, &slab.back}) {
    if (*buffer) *buffer = blaming<NoRoom>(device, [&] { return device.adopt(*buffer, bytes_of(slab)); });
  }
}

/// Passes the host's copy and its second buffer from a device that is leaving to one that is arriving, which would
/// otherwise allocate two more.
void Storage::hand_over_host(const std::vector<Need>& needs) {
  const auto holder = std::find_if(slabs_.begin(), slabs_.end(), [&](const Slab& slab) { return uses_host(slab); });
  if (holder == slabs_.end()) return;
  const auto stays = [&](const Need& need) { return need.device == holder->device; };
  const auto can_take = [&](const Need& need) {
    const auto is_its = [&](const Slab& slab) { return slab.device == need.device; };
    return can_use_host(*need.device) && holder->stored.contains(need.read | need.written) &&
           std::none_of(slabs_.begin(), slabs_.end(), is_its);
  };
  const auto heir = std::find_if(needs.begin(), needs.end(), can_take);
  if (heir != needs.end() && std::none_of(needs.begin(), needs.end(), stays)) holder->device = heir->device;
}

Slab Storage::new_slab(const Need& need, bool alone) const {
  const device::Hardware& hardware = need.device->hardware();
  const Range wanted = need.read | need.written;
  const Range all{0, rows()};
  Slab slab = empty_slab(need.device, all);
  const bool host_is_free =
      std::none_of(slabs_.begin(), slabs_.end(), [&](const Slab& other) { return uses_host(other); });
  const bool spares_backup = lent_.expired() || (host_valid_ && need.written.empty());
  if (can_use_host(*need.device) && host_is_free && spares_backup && all.contains(wanted)) {
    slab.front = host_;
    return slab;
  }
  // Spare rows let a border move without a new allocation. On the host they take no memory until they are used.
  const std::int64_t spare = alone && wanted.contains(all) ? 0
                             : hardware.host_memory
                                 ? 3 * wanted.size()
                                 : wanted.size() / (wanted.lo > 0 && wanted.hi < rows() ? 32 : 16) + 1;
  slab.stored = aligned(wanted.grown(spare, spare) & (all | wanted));
  slab.front = allocate(*need.device, bytes_of(slab));
  return slab;
}

void Storage::fill(Slab& slab, Range rows_wanted, const std::vector<Slab>& sources) const {
  // Only the first zeros cross a link. The device doubles them.
  if (is_blank() && !slab.device->hardware().host_memory) {
    for (std::int64_t done = 0, some = 0; done < rows_wanted.size(); done += some) {
      some = std::min({rows_wanted.size() - done, done > 0 ? done : ceil_div(1 << 20, row_bytes_), rows()});
      copy_now(*slab.device, copy(done > 0 ? Way::within : Way::to_device, at(slab, rows_wanted.lo + done),
                                  done > 0 ? at(slab, rows_wanted.lo) : dense(host_.get()), some));
    }
    return;
  }
  std::vector<Range> offered;
  offered.reserve(sources.size());
  for (const Slab& source : sources) offered.push_back(source.valid);
  for (const auto& [from, some, held_at] : plan::transfers(offered, rows_wanted, rows())) {
    const Slab& source = sources[from];
    const Rows to = at(slab, held_at);
    if (to.first == at(source, some.lo).first) continue;
    if (source.device == slab.device) {
      copy_now(*slab.device, copy(Way::within, to, at(source, some.lo), some.size()));
    } else if (!source.device || source.device->hardware().host_memory) {
      copy_now(*slab.device, copy(Way::to_device, to, at(source, some.lo), some.size()));
    } else if (slab.device->hardware().host_memory) {
      copy_now(*source.device, copy(Way::to_host, to, at(source, some.lo), some.size()));
    } else {
      const auto between = system::allocate(some.size() * row_bytes_);
      copy_now(*source.device, copy(Way::to_host, dense(between.get()), at(source, some.lo), some.size()));
      copy_now(*slab.device, copy(Way::to_device, to, dense(between.get()), some.size()));
    }
  }
}

/// The host's memory is slow when it is first written. For a member with a small share that would take longer than its
/// first rounds, and the balancer would misjudge it.
void Storage::touch(Slab& slab, Range wanted) const {
  if (!slab.device->hardware().host_memory || !slab.back || slab.back == host_ || 4 * wanted.size() > rows()) return;
  for (const Range some : plan::missing(wanted, slab.touched)) {
    if (some.empty()) continue;
    const Rows from = at(slab, some.lo);
    const Rows to{slab.back.get() + (from.first - slab.front.get()), from.line_bytes};
    copy_now(*slab.device, copy(Way::within, to, from, some.size()));
  }
  slab.touched = slab.touched | wanted;
}

std::vector<Slab> Storage::sources() const {
  std::vector<Slab> all;
  for (const Range valid : host_valid_ ? std::vector{Range{0, rows()}} : arrivals_)
    all.push_back({nullptr, {0, rows()}, valid, dense(nullptr).line_bytes, host_});
  all.append_range(slabs_);
  return all;
}

std::vector<Slab*> Storage::place(const std::vector<Need>& needs, std::vector<double>& seconds) {
  heal();
  // A backup needs a copy in any case, and with it out of the way the array itself can be worked in.
  if (needs.size() == 1 && !needs[0].written.empty() && can_use_host(*needs[0].device)) reclaim_host();
  if (!lent_.expired() && !needs[0].written.empty())
    std::erase_if(slabs_, [&](const Slab& slab) { return uses_host(slab); });
  hand_over_host(needs);
  last_used_by_host_ = false;
  // The old slabs stay as they are until the new ones are whole, so a failure here loses nothing.
  const std::size_t old = slabs_.size();
  for (Slab& slab : slabs_) {
    const auto suits = [&](const Need& need) {
      return need.device == slab.device && slab.stored.contains(need.read | need.written);
    };
    if (std::none_of(needs.begin(), needs.end(), suits) && slab.back != host_) slab.back.reset();
  }
  const std::vector<Slab> sources = this->sources();
  try {
    for (int i = 0; i < count(needs); ++i) {
      const double start = now();
      const Need& need = needs[i];
      const auto suits = [&](const Slab& slab) {
        return slab.device == need.device && slab.stored.contains(need.read | need.written);
      };
      const auto kept = std::find_if(slabs_.begin(), slabs_.end(), suits);
      Slab slab = kept != slabs_.end() ? *kept : new_slab(need, needs.size() == 1);
      if (slab.front == host_ && host_valid_) slab.valid = {0, rows()};
      for (const Range some : plan::missing(need.read, slab.valid)) fill(slab, some, sources);
      slab.valid = (slab.valid & need.read).empty() ? need.read : slab.valid | need.read;
      if (need.back && !slab.back) slab.back = allocate(*need.device, bytes_of(slab));
      if (need.device->hardware().pools) adopt(slab, *need.device);
      touch(slab, need.read);
      host_touched_ = host_touched_ || uses_host(slab);
      slabs_.push_back(std::move(slab));
      seconds[i] += now() - start;
    }
  } catch (...) {
    slabs_.resize(old);
    throw;
  }
  slabs_.erase(slabs_.begin(), slabs_.begin() + static_cast<std::ptrdiff_t>(old));
  arrivals_.clear();
  std::vector<Slab*> placed;
  placed.reserve(slabs_.size());
  for (Slab& slab : slabs_) placed.push_back(&slab);
  return placed;
}

void Storage::written(const std::vector<Range>& rows) {
  host_valid_ = rises_ = false;
  for (int i = 0; i < count(slabs_); ++i) slabs_[i].valid = rows[i];
}

void Storage::trade_front(Storage& other) {
  std::shared_ptr<std::byte>& mine = slabs_.front().front;
  std::shared_ptr<std::byte>& theirs = other.slabs_.front().back;
  if (host_ == mine) host_ = theirs;
  if (other.host_ == theirs) other.host_ = mine;
  std::swap(mine, theirs);
}

std::int64_t Storage::bytes_to_bring(const Device& device, Range wanted, bool first_on_host) const {
  if (host_valid_ && first_on_host) return 0;
  std::int64_t rows = wanted.size();
  for (const Slab& slab : slabs_) {
    const bool is_handed_over = first_on_host && slabs_.size() == 1 && uses_host(slab) && can_use_host(device);
    rows -= slab.device.get() == &device || is_handed_over ? (wanted & slab.valid).size() : 0;
  }
  return rows * row_bytes_;
}

std::int64_t Storage::bytes_on(const Device& device) const {
  std::int64_t bytes = device.hardware().host_memory && host_touched_ ? this->bytes() : 0;
  for (const Slab& slab : slabs_) {
    if (slab.device.get() != &device && !(device.hardware().host_memory && uses_host(slab))) continue;
    for (const auto& buffer : {slab.front, slab.back}) bytes += buffer && buffer != host_ ? bytes_of(slab) : 0;
  }
  return bytes;
}

}  // namespace inspan::runtime
