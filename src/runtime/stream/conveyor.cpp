#include "runtime/stream/conveyor.hpp"

#include <fmt/core.h>

#include "runtime/failure.hpp"

namespace inspan::runtime {
namespace {

using device::Queue;
using CopyWay = device::Copy::Way;

/// Hands out parts of a block. With no block it only adds up their sizes.
struct Carver {
  std::byte* block = nullptr;
  std::int64_t used = 0;

  std::byte* take(std::int64_t bytes) {
    constexpr std::int64_t alignment = 512;
    const std::int64_t at = std::exchange(used, used + round_up(bytes, alignment));
    return block != nullptr ? block + at : nullptr;
  }
  /// It does not own the memory.
  std::shared_ptr<std::byte> buffer(std::int64_t bytes) { return {std::shared_ptr<void>(), take(bytes)}; }
};

/// The most rows of a field's array that stand for so many of the grid.
std::int64_t rows_of_field(Scale scale, std::int64_t rows) {
  return scale == Scale::same ? rows : (scale == Scale::fine ? 2 * rows : rows / 2) + 2;
}

}  // namespace

Conveyor::Conveyor(Tour& tour, Crew& crew, int member, const plan::Portion& portion, int spare_cores)
    : tour_(tour),
      job_(tour.job),
      member_(member),
      device_(*crew.members[member].device),
      portion_(portion),
      on_host_(device_.hardware().host_memory && !device_.hardware().pools),
      stores_directly_(!on_host_),
      timeline_(crew.timeline),
      lanes_(portion.lanes) {
  blaming(device_, [&] {
    for (int f = 0; f < count(job_.fields); ++f) {
      if (!tour.home(f).written) continue;
      written_.push_back(f);
      stores_directly_ = stores_directly_ && job_.fields[f]->is_pinned_for(device_);
    }
    outboxes_.resize(on_host_ || stores_directly_ ? 0 : outboxes_wanted(crew.options));
    blaming<NoRoom>(device_, [&] { allocate(crew.members[member]); });
    if (timeline_.on()) clock_.emplace(device_);
  });
  const Range passes = tour.itinerary.passes;
  stepper_.emplace(tour, device_, std::span(tour.itinerary.step.members[member].code).subspan(passes.lo, passes.size()),
                   std::move(backs_), spare_cores);
}

/// One fills while another empties. With more, results wait until no chunk could need the old values again, which
/// spares the copy of those.
int Conveyor::outboxes_wanted(const TeamOptions& options) const {
  constexpr std::int64_t most_waiting = 16;
  const std::int64_t piece = portion_.chunk_rows / ceil_div(portion_.chunk_rows, portion_.piece_rows);
  const std::int64_t waiting = ceil_div(tour_.reach.margin(tour_.itinerary.steps), piece);
  const bool pays = tour_.itinerary.rereads && tour_.writes_in_place() && waiting <= most_waiting;
  return static_cast<int>(2 + (pays && options.memory_bytes == 0 ? waiting : 0));
}

void Conveyor::allocate(Member& member) {
  const std::int64_t margin = tour_.reach.margin(tour_.itinerary.steps);
  const auto lay_out = [&](Carver memory, Carver staging) {
    for (Cargo& lane : lanes_) lane = {.findings = memory.take(Stepper::findings_bytes(tour_.blank))};
    capacity_ = {}, backs_ = {}, carried_ = {};
    for (Outbox& outbox : outboxes_) outbox = {};
    std::int64_t inbox_bytes = 0;
    for (int f = 0; f < count(job_.fields); ++f) {
      const Storage& array = *job_.fields[f];
      const Scale scale = job_.trace.fields[f].scale;
      const auto slab_for = [&](std::int64_t grid_rows) {
        const std::int64_t ends = count(job_.shape) == 1 ? 2 * Storage::line_alignment : 0;
        Slab slab = array.empty_slab(member.device, {0, rows_of_field(scale, grid_rows) + ends});
        slab.front = memory.buffer(array.bytes_of(slab));
        return slab;
      };
      const std::int64_t rows = portion_.buffer_rows;
      const auto needs_back = [&](const auto& pass) { return pass->stored_channel(f) >= 0 && !pass->in_place(f); };
      for (Cargo& lane : lanes_) lane.slabs.push_back(slab_for(rows));
      capacity_.push_back(lanes_[0].slabs[f].stored.size());
      backs_.push_back(std::ranges::any_of(tour_.passes, needs_back) ? slab_for(rows).front : nullptr);
      if (portion_.carries) carried_.push_back(slab_for(2 * margin));
      if (on_host_) continue;
      const std::int64_t piece_bytes = portion_.piece_rows * array.row_bytes();
      if (!array.in_memory()) inbox_bytes = std::max(inbox_bytes, piece_bytes);
      for (Outbox& outbox : outboxes_) outbox.cells.push_back(staging.take(tour_.home(f).written ? piece_bytes : 0));
    }
    inbox_ = staging.take(inbox_bytes);
    return std::pair(memory.used, staging.used);
  };
  const auto [bytes, staging_bytes] = lay_out({}, {});
  lay_out({member.chunks.get(device_, bytes, device::Memory::device)},
          {member.pieces.get(device_, staging_bytes, device::Memory::staging)});
}

void Conveyor::run_lane(int lane) {
  for (;;) {
    Lock loading(loading_);
    std::optional<plan::Chunk> chunk = tour_.take(member_);
    if (!chunk) break;
    try {
      blaming(device_, [&] { convey(lanes_[lane], *chunk, loading); });
    } catch (...) {
      fail(*chunk);
    }
  }
  try {
    const Lock storing(storing_);
    for (Outbox& outbox : outboxes_) empty(outbox);
  } catch (const Halted&) {  // NOLINT(*-empty-catch): the tour has the cause
  }
  tour_.lane_ended();
}

void Conveyor::convey(Cargo& cargo, plan::Chunk& chunk, Lock& loading) {
  cargo.own = chunk.rows;
  load(cargo, loading);
  compute(cargo, chunk);
  tour_.await_turn(chunk.rows);
  store(cargo, chunk);
}

/// Handles the current exception.
void Conveyor::fail(const plan::Chunk& chunk) {
  try {
    throw;
  } catch (const Halted&) {  // NOLINT(*-empty-catch): the tour has the cause
  } catch (const DeviceFailure&) {
    const std::lock_guard lock(books_);
    if (!failure_) failure_ = std::current_exception();
    tour_.halt();
  } catch (...) {
    tour_.halt(std::current_exception());
  }
  // No memory may be freed while the device still works.
  for (const Queue queue : {Queue::copy, Queue::compute, Queue::download}) {
    try {
      device_.record(queue)->finish();
    } catch (const std::exception&) {  // NOLINT(*-empty-catch): the first failure is the one to tell
    }
  }
  tour_.give_back(member_, chunk);
}

void Conveyor::load(Cargo& cargo, Lock& loading) {
  const plan::Cone cone = tour_.cone(cargo.own);
  const Mark start = device_.record(Queue::copy);
  std::vector<std::shared_ptr<const std::vector<Originals::Piece>>> readings;
  std::int64_t bytes = 0;
  for (int f = 0; f < count(job_.fields); ++f) {
    const Storage& array = *job_.fields[f];
    Slab& slab = cargo.slabs[f];
    slab.valid = cone.read(f, array.rows());
    slab.stored = array.aligned(slab.valid | (tour_.home(f).written ? cone.computed(0, 0) : Range{}));
    if (slab.stored.size() > capacity_[f]) throw std::logic_error("a chunk is larger than its buffer");
    const Range fresh = take_carried(f, slab);
    bytes += fresh.size() * array.row_bytes();
    if (Originals* originals = tour_.home(f).originals.get()) {
      for (const Originals::Piece& piece : *readings.emplace_back(originals->read(fresh, cargo.own)))
        upload(f, piece.cells, slab, piece.rows);
    } else {
      load_from_source(f, slab, fresh);
    }
    carry(f, slab);
  }
  const Mark end = device_.record(Queue::copy);
  loading.unlock();
  account(Activity::copy_in, *start, *end, bytes);
}

/// Returns the rows that are still to load.
Range Conveyor::take_carried(int field, const Slab& slab) {
  if (!portion_.carries || slab.valid.empty() || !carried_[field].valid.contains(slab.valid.lo)) return slab.valid;
  const Storage& array = *job_.fields[field];
  const Range rows = carried_[field].valid & slab.valid;
  device_.copy(Queue::copy,
               array.copy(CopyWay::within, array.at(slab, rows.lo), array.at(carried_[field], rows.lo), rows.size()));
  return {rows.hi, slab.valid.hi};
}

void Conveyor::carry(int field, const Slab& slab) {
  if (!portion_.carries || slab.valid.empty()) return;
  const Storage& array = *job_.fields[field];
  Slab& carried = carried_[field];
  carried.stored = carried.stored.moved(slab.valid.hi - carried.stored.hi);
  const Range rows = carried.valid = carried.stored & slab.valid;
  device_.copy(Queue::copy,
               array.copy(CopyWay::within, array.at(carried, rows.lo), array.at(slab, rows.lo), rows.size()));
}

void Conveyor::load_from_source(int field, const Slab& slab, Range rows) {
  const Storage& array = *job_.fields[field];
  for (std::int64_t next = rows.lo; next < rows.hi;) {
    const std::int64_t first = floor_mod(next, array.rows());
    const std::int64_t size = std::min({portion_.piece_rows, rows.hi - next, array.rows() - first});
    tour_.read(field, {first, first + size}, on_host_ ? array.at(slab, next).first : inbox_);
    if (!on_host_) upload(field, inbox_, slab, {next, next + size});
    device_.record(Queue::copy)->finish();
    next += size;
  }
}

void Conveyor::upload(int field, std::byte* from, const Slab& slab, Range rows) {
  const Storage& array = *job_.fields[field];
  device_.copy(Queue::copy, array.copy(CopyWay::to_device, array.at(slab, rows.lo), array.dense(from), rows.size()));
}

void Conveyor::compute(Cargo& cargo, plan::Chunk& chunk) {
  Lock computing(computing_);
  const Mark start = device_.record(Queue::compute);
  stepper_->take_steps(cargo);
  const Mark end = device_.record(Queue::compute);
  computing.unlock();
  account(Activity::compute, *start, *end);
  tour_.add_findings(chunk, cargo.found);
}

void Conveyor::store(const Cargo& cargo, plan::Chunk& chunk) {
  std::int64_t bytes = 0;
  for (const int f : written_) bytes += chunk.rows.size() * job_.fields[f]->row_bytes();
  Lock storing(storing_);
  const Mark start = device_.record(Queue::download);
  const auto finish = [&] {
    const Mark end = device_.record(Queue::download);
    storing.unlock();
    account(Activity::copy_out, *start, *end, bytes);
  };
  if (!stores_directly_) {
    on_host_ ? store_from_host(cargo, chunk) : store_through_buffers(cargo, chunk);
    return finish();
  }
  try {
    store_into_pinned(cargo, chunk.rows);
    finish();
  } catch (const Error& error) {
    if (written_.empty()) throw;
    tour_.halt(std::make_exception_ptr(DeviceFailure(
        device_,
        fmt::format("{}; it was writing into a pinned array, so no other device can take over", error.what()))));
    throw Halted{};
  }
  stored(chunk, chunk.rows.size());
}

void Conveyor::store_from_host(const Cargo& cargo, plan::Chunk& chunk) {
  // In place, each piece would cost a copy of the margin that the next one reads.
  const std::int64_t most = tour_.writes_in_place() ? chunk.rows.size() : portion_.piece_rows;
  while (!chunk.rows.empty()) {
    const Range rows = chunk.rows & Range{chunk.rows.lo, chunk.rows.lo + most};
    for (const int f : written_) tour_.write(f, rows, job_.fields[f]->at(cargo.slabs[f], rows.lo).first);
    stored(chunk, rows.size());
  }
}

void Conveyor::store_into_pinned(const Cargo& cargo, Range rows) {
  for (const int f : written_) download(f, cargo, rows, tour_.home(f).originals->release(rows));
}

/// A piece is stored only when all its fields have arrived whole, so a failure leaves the rest to be done again.
void Conveyor::store_through_buffers(const Cargo& cargo, plan::Chunk& chunk) {
  const Range all = chunk.rows;
  const std::int64_t pieces = ceil_div(all.size(), portion_.piece_rows);
  const auto fetch = [&](std::int64_t i) {
    Outbox& outbox = outboxes_[next_outbox_++ % outboxes_.size()];
    empty(outbox);
    for (const int f : written_) download(f, cargo, part(all, i, pieces), outbox.cells[f]);
    return std::pair(&outbox, device_.record(Queue::download));
  };
  auto next = fetch(0);
  for (std::int64_t i = 0; i < pieces; ++i) {
    const auto [outbox, arrival] = std::exchange(next, i + 1 < pieces ? fetch(i + 1) : next);
    arrival->finish();
    outbox->waiting = part(all, i, pieces);
    for (const int f : written_) {
      Originals* originals = tour_.home(f).originals.get();
      originals != nullptr ? originals->secure(outbox->waiting) : tour_.write(f, outbox->waiting, outbox->cells[f]);
    }
    stored(chunk, outbox->waiting.size());
  }
}

void Conveyor::empty(Outbox& outbox) {
  const Range rows = std::exchange(outbox.waiting, {});
  for (const int f : written_) {
    if (!rows.empty() && tour_.home(f).originals) tour_.write(f, rows, outbox.cells[f]);
  }
}

void Conveyor::download(int field, const Cargo& cargo, Range rows, std::byte* to) {
  const Storage& array = *job_.fields[field];
  device_.copy(Queue::download,
               array.copy(CopyWay::to_host, array.dense(to), array.at(cargo.slabs[field], rows.lo), rows.size()));
}

void Conveyor::stored(plan::Chunk& chunk, std::int64_t rows) {
  tour_.finish(member_, chunk, rows);
  const std::lock_guard lock(books_);
  work_.share += static_cast<double>(rows) / static_cast<double>(job_.shape[0]);
}

void Conveyor::account(Activity activity, const device::Event& start, const device::Event& end, std::int64_t bytes) {
  end.finish();
  if (clock_) timeline_.add(member_, activity, clock_->between(start, end, bytes));
  const double seconds = end.seconds_since(start);
  const std::lock_guard lock(books_);
  (activity == Activity::compute ? work_.compute_seconds : work_.copy_seconds) += seconds;
}

Work Conveyor::work() const {
  Work work = work_;
  work.fused_steps = stepper_->fused_steps();
  return work;
}

}  // namespace inspan::runtime
