#include "runtime/feeder.hpp"

namespace inspan::runtime {
namespace {

using device::Queue;
using Way = device::Copy::Way;

template <class T>
std::int64_t bytes_of(const std::vector<T>& items) {
  return static_cast<std::int64_t>(items.size() * sizeof(T));
}

}  // namespace

Feeder::Feeder(const Job& job, const Epoch& epoch, Shift& shift, std::vector<Holding> fields, int spare_cores)
    : job_(job),
      epoch_(epoch),
      shift_(shift),
      device_(*shift.device),
      fields_(std::move(fields)),
      axis_(split_axis(count(job.shape))) {
  launch_.region.extent = internal_extent(job.shape);
  launch_.inputs.resize(fields_.size());
  launch_.outputs.resize(fields_.size());
  launch_.spare_cores = spare_cores;
}

void Feeder::run() {
  totals_ = epoch_.findings.totals;
  series_ = epoch_.findings.series;
  std::byte* memory = shift_.reserve->get(device_, bytes_of(totals_) + bytes_of(series_), device::Memory::device);
  launch_.accumulators = reinterpret_cast<ir::Accumulator*>(memory);
  device_series_ = reinterpret_cast<double*>(memory + bytes_of(totals_));
  move_results(Way::to_device);
  for (std::int64_t done = 0; done < epoch_.steps; done += epoch_.round_steps) {
    const std::int64_t steps = std::min(epoch_.round_steps, epoch_.steps - done);
    for (Code& code : shift_.code)
      round(code, done, steps, done + steps < epoch_.steps || &code != &shift_.code.back());
  }
  move_results(Way::to_host);
  drain();
  for (const auto& [start, end] : timers_) shift_.compute_seconds += end->seconds_since(*start);
}

void Feeder::drain() {
  for (const Queue queue : {Queue::compute, Queue::copy}) device_.record(queue)->finish();
}

void Feeder::report(Epoch& epoch) const {
  for (int i = 0; i < count(totals_); ++i) epoch.findings.totals[i].merge(totals_[i]);
  for (std::size_t i = 0; i < series_.size(); ++i) {
    if (shift_.rows.contains(job_.sites[i % job_.sites.size()].cell[axis_])) epoch.findings.series[i] = series_[i];
  }
  for (const Holding& field : fields_) {
    for (const Mailbox* box : field.outgoing) shift_.copy_seconds += box->sending_seconds();
    for (const Mailbox* box : field.incoming) shift_.copy_seconds += box->receiving_seconds();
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
  Index3 size = launch_.region.extent;
  size[axis_] = shift_.rows.size();
  const std::int64_t least = ceil_div(steps, code.depth(size, shift_.compiled));
  // After an even number the result is in the caller's own memory.
  const bool borrowed =
      std::any_of(job_.fields.begin(), job_.fields.end(), [](const Storage* array) { return array->borrowed(); });
  return borrowed && epoch_.shifts.size() == 1 && !code.has_fixed_depth() ? std::min(round_up(least, 2), steps) : least;
}

/// Each launch but the last also computes the rows beyond the member's own that the later ones read.
void Feeder::round(Code& code, std::int64_t done, std::int64_t steps, bool exchange) {
  const lower::Pass& pass = code.pass();
  const std::int64_t total = launches(code, steps);
  const auto start = device_.record(Queue::compute);
  for (std::int64_t i = 0, left = steps; i < total; ++i) {
    const int depth = static_cast<int>(code.has_fixed_depth() ? std::min<std::int64_t>(code.schedule().depth, left)
                                                              : ceil_div(left, total - i));
    prepare(pass, done + steps - left, depth);
    left -= depth;
    launch_.last = left == 0 && done + steps == epoch_.steps;
    device::Program& program = code.program(depth, shift_.compiled);
    if (left == 0 && exchange && epoch_.shifts.size() > 1) {
      launch_borders_first(program, pass);
    } else {
      const auto copies = spare_copies(code);
      launch(program, epoch_.shifts.size() == 1
                          ? shift_.rows
                          : plan::rows_computed(pass, shift_.rows, left, launch_.region.extent[axis_]));
      swap_buffers(pass);
      for (const auto& [copy, original] : copies) copy->trade_front(*original);
    }
  }
  timers_.emplace_back(start, device_.record(Queue::compute));
  if (!exchange || epoch_.shifts.size() == 1) return;
  each_mailbox(pass, &Holding::incoming, [](Mailbox& box) { box.receive(); });
  device_.wait(Queue::compute, *device_.record(Queue::copy));
}

/// Where a step only moves a field to the previous time level, the two trade buffers instead. The last launch
/// writes every field, since only that one is sure to make its NaNs canonical.
std::vector<std::pair<Storage*, Storage*>> Feeder::spare_copies(Code& code) {
  std::vector<std::pair<Storage*, Storage*>> copies;
  if (launch_.last || !shift_.compiled || epoch_.shifts.size() > 1 || code.schedule().depth > 1) return copies;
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

void Feeder::launch_borders_first(device::Program& program, const lower::Pass& pass) {
  Range inner = shift_.rows;
  each_mailbox(pass, &Holding::outgoing, [&](const Mailbox& box) {
    if (box.rows().lo == shift_.rows.lo) inner.lo = std::max(inner.lo, box.rows().hi);
    if (box.rows().lo != shift_.rows.lo) inner.hi = std::min(inner.hi, box.rows().lo);
  });
  for (const Range border : plan::missing(shift_.rows, inner)) launch(program, border);
  swap_buffers(pass);
  device_.wait(Queue::copy, *device_.record(Queue::compute));
  each_mailbox(pass, &Holding::outgoing, [](Mailbox& box) { box.send(); });
  launch(program, inner);
}

void Feeder::each_mailbox(const lower::Pass& pass, std::vector<Mailbox*> Holding::*boxes,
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
    launch_.outputs[f] = job_.fields[f]->view(slab, pass.in_place(f) ? slab.front.get() : slab.back.get(), slab.stored);
    if (channel.entry >= 0) readable = readable & fields_[f].read;
  }
  launch_.region.readable[axis_] = readable;
  shift_.fused_steps = std::max(shift_.fused_steps, depth);
}

void Feeder::launch(device::Program& program, Range rows) {
  launch_.region.output = whole(launch_.region.extent);
  launch_.region.output[axis_] = rows;
  if (!rows.empty()) program.launch(launch_);
}

void Feeder::swap_buffers(const lower::Pass& pass) {
  for (const lower::Channel& channel : pass.channels) {
    Slab* slab = channel.stored && !pass.in_place(channel.input.field) ? fields_[channel.input.field].slab : nullptr;
    if (slab != nullptr) std::swap(slab->front, slab->back);
  }
}

}  // namespace inspan::runtime
