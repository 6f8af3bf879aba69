#include "runtime/stream/tour.hpp"

#include "device/host_copy.hpp"
#include "inspan/error.hpp"

namespace inspan::runtime {
namespace {

void spent(std::int64_t /*first_row*/, std::span<std::byte> /*cells*/) {
  throw InputError("the array has no cells any more: it was not in memory, and a run gave its result to a sink");
}

}  // namespace

Tour::Tour(const Job& job, const Itinerary& itinerary, Findings blank, const std::string& scratch_folder,
           ThreadPool& copiers)
    : job(job),
      itinerary(itinerary),
      passes(plan::Passes(itinerary.step.passes).subspan(itinerary.passes.lo, itinerary.passes.size())),
      reach(job.trace, passes),
      blank(std::move(blank)),
      copiers(copiers),
      queue_(job.shape[0]),
      findings_(this->blank) {
  for (int f = 0; f < count(job.fields); ++f) {
    const Storage& array = *job.fields[f];
    Home& home = homes_.emplace_back();
    home.written = std::ranges::any_of(passes, [&](const auto& pass) { return pass->stored_channel(f) >= 0; });
    const auto sink = std::ranges::find(job.run.sinks, f, &Sink::field);
    if (array.in_memory()) {
      home.originals = std::make_unique<Originals>(array, reach.margin(itinerary.steps), reach.periodic,
                                                   itinerary.rereads && home.written, copiers);
    } else if (home.written && itinerary.feeds_sinks && sink != job.run.sinks.end()) {
      home.sink = &sink->rows;
      ordered_ = true;
    } else if (home.written) {
      home.scratch = std::make_shared<ScratchFile>(scratch_folder, array.rows() * array.row_bytes());
    }
  }
}

bool Tour::writes_in_place() const {
  return std::ranges::any_of(homes_, [](const Home& home) { return home.written && home.originals; });
}

template <class Action>
void Tour::or_halt(Action action) {
  computed(0);
  try {
    action();
  } catch (...) {
    halt(std::current_exception());
    throw Halted{};
  }
}

std::optional<plan::Chunk> Tour::take(int member) {
  const std::lock_guard lock(mutex_);
  return halted_ ? std::nullopt : queue_.take(member, now());
}

void Tour::read(int field, Range rows, std::byte* cells) {
  Storage& array = *job.fields[field];
  const std::lock_guard lock(reading_);
  or_halt([&] { array.read_rows(rows.lo, std::span(cells, rows.size() * array.row_bytes())); });
}

void Tour::write(int field, Range rows, std::byte* cells) {
  const Home& home = homes_[field];
  const std::int64_t row_bytes = job.fields[field]->row_bytes();
  const std::span bytes(cells, rows.size() * row_bytes);
  or_halt([&] {
    if (home.originals)
      return device::copy_on_host(copiers,
                                  {device::Copy::Way::within, home.originals->release(rows), cells, std::ssize(bytes)});
    if (home.scratch) return home.scratch->write(rows.lo * row_bytes, bytes);
    (*home.sink)(rows.lo, bytes);
  });
}

void Tour::await_turn(Range rows) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !ordered_ || finished_rows_ == rows.lo || halted_; });
  if (ordered_ && finished_rows_ != rows.lo) throw Halted{};
}

void Tour::add_findings(plan::Chunk& chunk, const Findings& found) {
  const std::lock_guard lock(mutex_);
  for (int i = 0; !chunk.counted && i < count(found.totals); ++i) findings_.totals[i].merge(found.totals[i]);
  chunk.counted = true;
  for (std::size_t column = 0; column < job.sites.size(); ++column) {
    if (!chunk.rows.contains(job.sites[column].cell[split_axis(count(job.shape))])) continue;
    for (std::size_t i = column; i < found.series.size(); i += job.sites.size()) findings_.series[i] = found.series[i];
  }
}

void Tour::finish(int member, plan::Chunk& chunk, std::int64_t rows) {
  const std::lock_guard lock(mutex_);
  queue_.finish(member, rows);
  chunk.rows.lo += rows;
  finished_rows_ += rows;
  if (ordered_ && chunk.rows.empty()) changed_.notify_all();
}

void Tour::give_back(int member, const plan::Chunk& chunk) {
  const std::lock_guard lock(mutex_);
  queue_.give_back(member, chunk);
}

void Tour::computed(double rows_times_steps) {
  const std::lock_guard lock(mutex_);
  if (cause_) throw Halted{};
  computed_ += rows_times_steps;
}

void Tour::halt(std::exception_ptr cause) {
  const std::lock_guard lock(mutex_);
  halted_ = true;
  if (!cause_) cause_ = std::move(cause);
  changed_.notify_all();
}

void Tour::lane_ended() {
  const std::lock_guard lock(mutex_);
  if (--lanes_ == 0) changed_.notify_all();
}

void Tour::open(const plan::StreamPlan& plan, int lanes) {
  queue_.open(plan, now());
  lanes_ = lanes;
  halted_ = false;
}

bool Tour::await_lanes(double seconds) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return lanes_ == 0; });
}

double Tour::fraction_done() const {
  const std::lock_guard lock(mutex_);
  const double all = static_cast<double>(job.shape[0]) * static_cast<double>(itinerary.steps * count(passes));
  return std::min(computed_ / all, 1.0);
}

bool Tour::is_complete() const {
  if (cause_) std::rethrow_exception(cause_);
  return finished_rows_ == job.shape[0];
}

Findings Tour::close() {
  for (int f = 0; f < count(homes_); ++f) {
    Storage& array = *job.fields[f];
    if (homes_[f].sink != nullptr) array.set_source(spent);
    if (!homes_[f].scratch) continue;
    array.set_source([file = homes_[f].scratch, row_bytes = array.row_bytes()](
                         std::int64_t first, std::span<std::byte> cells) { file->read(first * row_bytes, cells); });
  }
  return std::move(findings_);
}

}  // namespace inspan::runtime
