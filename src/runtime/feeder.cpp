#include "runtime/feeder.hpp"

namespace inspan::runtime {
namespace {

using device::Queue;
using Way = device::Copy::Way;

constexpr std::size_t timers_in_flight = 4;

template <class T>
std::int64_t bytes_of(const std::vector<T>& items) {
  return static_cast<std::int64_t>(items.size() * sizeof(T));
}

}  // namespace

Feeder::Feeder(const Job& job, const Epoch& epoch, Shift& shift, std::vector<Holding> fields, Meeting& meeting,
               Timeline& timeline)
    : job_(job),
      epoch_(epoch),
      shift_(shift),
      device_(*shift.device),
      fields_(std::move(fields)),
      meeting_(meeting),
      axis_(split_axis(count(job.shape))),
      size_(slab_size(job.shape, shift.rows)),
      meter_(timeline, shift.member, device_) {
  launch_.region.extent = internal_extent(job.shape);
  launch_.inputs.resize(fields_.size());
  launch_.outputs.resize(fields_.size());
  launch_.spare_cores = epoch.spare_cores;
}

void Feeder::run() {
  totals_ = epoch_.findings.totals;
  series_ = epoch_.findings.series;
  std::byte* memory = shift_.reserve->get(device_, bytes_of(totals_) + bytes_of(series_), device::Memory::device);
  launch_.accumulators = reinterpret_cast<ir::Accumulator*>(memory);
  device_series_ = reinterpret_cast<double*>(memory + bytes_of(totals_));
  move_results(Way::to_device);
  const bool alone = epoch_.has_lone_member();
  shift_.round_seconds.resize(alone ? 1 : ceil_div(epoch_.steps, epoch_.round_steps));
  if (alone) start_timer();
  for (std::int64_t done = 0; done < epoch_.steps; done += epoch_.round_steps, round_ += alone ? 0 : 1) {
    const std::int64_t steps = std::min(epoch_.round_steps, epoch_.steps - done);
    for (Code& code : shift_.code) {
      if (!alone) start_timer();
      const bool more = epoch_.keeps_halos || done + steps < epoch_.steps || &code != &shift_.code.back();
      round(code, done, steps, more && !alone && epoch_.keeper < 0);
      if (epoch_.keeper < 0) continue;
      stop_timer();
      meeting_.attend();
    }
    // Reading them as it goes keeps that work out of the pause between epochs.
    read_timers(timers_in_flight * shift_.code.size());
  }
  if (!timers_.back().second.end) stop_timer();
  move_results(Way::to_host);
  drain();
  read_timers(0);
  for (const Holding& field : fields_) {
    for (Mailbox* box : field.outgoing) shift_.halo_seconds += box->close_sending(meter_);
    for (Mailbox* box : field.incoming) shift_.halo_seconds += box->close_receiving(meter_);
  }
}

void Feeder::start_timer() { timers_.emplace_back(round_, Timer{device_.record(Queue::compute)}); }

std::shared_ptr<device::Event> Feeder::stop_timer() {
  return timers_.back().second.end = device_.record(Queue::compute);
}

void Feeder::read_timers(std::size_t left) {
  for (; timers_.size() > left; timers_.pop_front()) {
    const auto& [round, timer] = timers_.front();
    timer.end->finish();
    shift_.round_seconds[round] += meter_.read(Activity::compute, timer);
  }
}

void Feeder::drain() {
  for (const Queue queue : {Queue::compute, Queue::copy, Queue::download}) device_.record(queue)->finish();
}

void Feeder::report(Epoch& epoch, const Span& time) {
  meter_.close(time);
  for (int i = 0; i < count(totals_); ++i) epoch.findings.totals[i].merge(totals_[i]);
  for (std::size_t i = 0; i < series_.size(); ++i) {
    if (shift_.rows.contains(job_.sites[i % job_.sites.size()].cell[axis_])) epoch.findings.series[i] = series_[i];
  }
}

void Feeder::move_results(Way way) {
  const auto move = [&](void* host, void* on_device, std::int64_t bytes) {
    if (way == Way::to_host) std::swap(host, on_device);
    if (bytes > 0)
      device_.copy(Queue::compute, {way, static_cast<std::byte*>(on_device), static_cast<std::byte*>(host), bytes});
  };
  move(totals_.data(), launch_.accumulators, bytes_of(totals_));
  move(series_.data(), device_series_, bytes_of(series_));
}

/// How many launches share a round's steps.
std::int64_t Feeder::launches(Code& code, std::int64_t steps) const {
  const std::int64_t least = ceil_div(steps, code.depth(size_, shift_.compiled));
  // After an even number the result is in the caller's own memory.
  const bool borrowed =
      std::any_of(job_.fields.begin(), job_.fields.end(), [](const Storage* array) { return array->borrowed(); });
  return borrowed && epoch_.has_lone_member() && !code.has_fixed_depth() ? std::min(round_up(least, 2), steps) : least;
}

/// What a launch computes, if `left` steps of its round follow it: also the rows beyond the member's own that those
/// read.
Range Feeder::rows_before(Code& code, std::int64_t left) const {
  if (epoch_.has_lone_member() || left == 0) return shift_.rows;
  // A GPU takes longer to plan the tiles for a new range than to compute a few rows in vain.
  if (code.has_fixed_depth()) left = std::min(epoch_.round_steps, epoch_.steps) - code.depth(size_, true);
  return plan::rows_computed(code.pass(), shift_.rows, left, launch_.region.extent[axis_]);
}

void Feeder::round(Code& code, std::int64_t done, std::int64_t steps, bool exchange) {
  const lower::Pass& pass = code.pass();
  const std::int64_t total = launches(code, steps);
  for (std::int64_t i = 0, left = steps; i < total; ++i) {
    const int depth = static_cast<int>(code.has_fixed_depth() ? std::min<std::int64_t>(code.depth(size_, true), left)
                                                              : ceil_div(left, total - i));
    prepare(pass, done + steps - left, depth);
    left -= depth;
    launch_.last = left == 0 && done + steps == epoch_.steps;
    device::Program& program = code.program(size_, depth, shift_.compiled);
    if (left == 0 && exchange) {
      launch_and_exchange(program, pass);
    } else {
      const auto copies = spare_copies(code);
      launch(program, pass, rows_before(code, left));
      swap_buffers(pass);
      for (const auto& [copy, original] : copies) copy->trade_front(*original);
    }
  }
}

/// Where a step only moves a field to the previous time level, the two trade buffers instead. The last launch
/// writes every field, since only that one is sure to make its NaNs canonical.
std::vector<std::pair<Storage*, Storage*>> Feeder::spare_copies(Code& code) {
  std::vector<std::pair<Storage*, Storage*>> copies;
  if (launch_.last || !shift_.compiled || !epoch_.has_lone_member() || code.schedule(size_).depth > 1) return copies;
  for (const lower::Channel& channel : code.pass().channels) {
    const int field = channel.input.field;
    if (channel.copy_of < 0 || field >= 63 || code.pass().in_place(field)) continue;
    Storage* copy = job_.fields[field];
    Storage* original = job_.fields[channel.copy_of];
    const auto adds_to_it = [&](const lower::Site& site) { return site.adds && site.field == field; };
    const auto taken = [&](const auto& pair) { return pair.second == original; };
    const bool in_callers_memory = device_.hardware().host_memory && (copy->borrowed() || original->borrowed());
    if (in_callers_memory || fields_[field].slab->stored != fields_[channel.copy_of].slab->stored ||
        std::any_of(job_.sites.begin(), job_.sites.end(), adds_to_it) ||
        std::any_of(copies.begin(), copies.end(), taken))
      continue;
    copies.emplace_back(copy, original);
    launch_.unwritten |= std::int64_t{1} << field;
  }
  return copies;
}

/// The last launch of a round. The neighbours' rows come in beside it, and its own go out beside it or the next.
void Feeder::launch_and_exchange(device::Program& program, const lower::Pass& pass) {
  const Range inner = shift_.sends_last ? Range{} : inner_rows(pass);
  device_.wait(Queue::copy, *device_.record(Queue::compute));
  for (const Range border : plan::missing(shift_.rows, inner)) launch(program, pass, border);
  swap_buffers(pass);
  device_.wait(Queue::download, *stop_timer());
  each_mailbox(pass, &Holding::outgoing, [&](Mailbox& box) { box.send(meter_); });
  if (!inner.empty()) {
    start_timer();
    launch(program, pass, inner);
    stop_timer();
  }
  sent_ = device_.record(Queue::download);
  each_mailbox(pass, &Holding::incoming, [&](Mailbox& box) { box.receive(meter_); });
  device_.wait(Queue::compute, *device_.record(Queue::copy));
}

/// Those that no neighbour needs.
Range Feeder::inner_rows(const lower::Pass& pass) {
  Range inner = shift_.rows;
  each_mailbox(pass, &Holding::outgoing, [&](const Mailbox& box) {
    if (box.rows().lo == shift_.rows.lo) inner.lo = std::max(inner.lo, box.rows().hi);
    if (box.rows().lo != shift_.rows.lo) inner.hi = std::min(inner.hi, box.rows().lo);
  });
  return inner;
}

void Feeder::each_mailbox(const lower::Pass& pass, std::vector<Mailbox*> Holding::* boxes,
                          const std::function<void(Mailbox&)>& visit) {
  for (const lower::Channel& channel : pass.channels) {
    if (!channel.stored) continue;
    for (Mailbox* box : fields_[channel.input.field].*boxes) visit(*box);
  }
}

void Feeder::prepare(const lower::Pass& pass, std::int64_t done, int depth) {
  uniforms_ = uniforms(job_, pass, epoch_.first_step + done, depth);
  launch_.uniforms = uniforms_;
  launch_.sites = pass.points ? std::span(job_.sites) : std::span<const lower::Site>();
  launch_.series = device_series_ + done * count(job_.sites);
  launch_.region.depth = depth;
  launch_.unwritten = 0;
  launch_.region.readable = whole(launch_.region.extent);
  Range readable{-job_.shape[0] * 4, job_.shape[0] * 4};
  for (const lower::Channel& channel : pass.channels) {
    const int f = channel.input.field;
    if (channel.reduction) continue;
    const Slab& slab = *fields_[f].slab;
    launch_.inputs[f] = job_.fields[f]->view(slab, slab.front.get(), fields_[f].read);
    launch_.inputs[f].indices = job_.indices[f];
    launch_.outputs[f] = job_.fields[f]->view(slab, pass.in_place(f) ? slab.front.get() : slab.back.get(), slab.stored);
    if (channel.entry >= 0) readable = readable & fields_[f].read;
  }
  launch_.region.readable[axis_] = readable;
  shift_.fused_steps = std::max(shift_.fused_steps, depth);
}

/// The rows that are being sent lie in the front buffers, which the first launch after them only reads, unless it works
/// in place.
void Feeder::launch(device::Program& program, const lower::Pass& pass, Range rows) {
  if (rows.empty()) return;
  const auto await_sending = [&] {
    if (sent_) device_.wait(Queue::compute, *std::exchange(sent_, nullptr));
  };
  const auto in_place = [&](const lower::Channel& channel) {
    return channel.stored && pass.in_place(channel.input.field);
  };
  if (std::ranges::any_of(pass.channels, in_place)) await_sending();
  launch_.region.output = whole(launch_.region.extent);
  launch_.region.output[axis_] = rows;
  program.launch(launch_);
  await_sending();
}

void Feeder::swap_buffers(const lower::Pass& pass) {
  for (const lower::Channel& channel : pass.channels) {
    Slab* slab = channel.stored && !pass.in_place(channel.input.field) ? fields_[channel.input.field].slab : nullptr;
    if (slab != nullptr) std::swap(slab->front, slab->back);
  }
}

}  // namespace inspan::runtime
