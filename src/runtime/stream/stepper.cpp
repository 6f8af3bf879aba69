#include "runtime/stream/stepper.hpp"

#include "runtime/dispatch.hpp"

namespace inspan::runtime {
namespace {

using device::Queue;
using CopyWay = device::Copy::Way;

/// Whether a pass does the same anywhere in the interior of an axis.
bool is_movable(const lower::Pass& pass, int axis) {
  for (ir::Id id = 0; id < pass.graph.size(); ++id) {
    if (pass.graph[id].op == ir::Op::index && pass.graph[id].slot == axis) return false;
  }
  return pass.fusable && !pass.points;
}

device::View moved(device::View view, int axis, std::int64_t rows) {
  view.first[axis] += rows;
  view.held[axis] = view.held[axis].moved(rows);
  return view;
}

}  // namespace

Stepper::Stepper(Tour& tour, Device& device, std::span<Code> code, std::vector<std::shared_ptr<std::byte>> backs,
                 int spare_cores)
    : tour_(tour),
      job_(tour.job),
      device_(device),
      code_(code),
      backs_(std::move(backs)),
      axis_(split_axis(count(job_.shape))),
      movable_(is_movable(code.front().pass(), axis_)) {
  launch_.region.extent = internal_extent(job_.shape);
  launch_.inputs.resize(job_.fields.size());
  launch_.outputs.resize(job_.fields.size());
  launch_.spare_cores = spare_cores;
}

// The totals, totals for the margins that nobody reads, and the series.
std::int64_t Stepper::findings_bytes(const Findings& blank) {
  return static_cast<std::int64_t>(2 * std::span(blank.totals).size_bytes() + std::span(blank.series).size_bytes());
}

void Stepper::move_findings(CopyWay way, Cargo& cargo) {
  const auto move = [&](std::span<std::byte> host, std::size_t at) {
    std::byte* on_device = cargo.findings + at;
    const bool up = way == CopyWay::to_device;
    if (!host.empty())
      device_.copy(Queue::compute, {way, up ? on_device : host.data(), up ? host.data() : on_device, std::ssize(host)});
  };
  const std::span<std::byte> totals = std::as_writable_bytes(std::span(cargo.found.totals));
  move(totals, 0);
  if (way == CopyWay::to_device) move(totals, totals.size());
  move(std::as_writable_bytes(std::span(cargo.found.series)), 2 * totals.size());
}

void Stepper::take_steps(Cargo& cargo) {
  const plan::Cone cone = tour_.cone(cargo.own);
  const std::int64_t steps = tour_.itinerary.steps;
  const Index3 size = slab_size(job_.shape, cone.computed(steps / 2, 0));
  auto* totals = reinterpret_cast<ir::Accumulator*>(cargo.findings);
  displacement_ = displacement(cargo);
  cargo.found = tour_.blank;
  move_findings(CopyWay::to_device, cargo);
  int depth = 1;
  for (std::int64_t done = 0; done < steps; done += depth) {
    for (int p = 0; p < count(code_); ++p) {
      Code& code = code_[p];
      const std::int64_t left = steps - done;
      const bool compiled = !code.can_interpret() || code.compiled(left);
      const std::int64_t most = std::min<std::int64_t>(code.depth(size, compiled), left);
      depth = static_cast<int>(code.has_fixed_depth() ? most : ceil_div(left, ceil_div(left, most)));
      aim(code.pass(), cargo, done, depth);
      device::Program& program = code.program(size, depth, compiled);
      const Range rows = cone.computed(done + depth - 1, p);
      const Range counted = cargo.found.totals.empty() ? rows : cargo.own;
      launch(program, counted, totals);
      for (const Range margin : plan::missing(rows, counted))
        launch(program, margin, totals + cargo.found.totals.size());
      for (int f = 0; f < count(backs_); ++f) {
        if (code.pass().stored_channel(f) >= 0 && !code.pass().in_place(f)) std::swap(cargo.slabs[f].front, backs_[f]);
      }
      tour_.computed(static_cast<double>(cargo.own.size()) * depth);
      keep_pace();
    }
  }
  move_findings(CopyWay::to_host, cargo);
}

/// A device has to make tiles for each new place that it works in. So chunks in the interior pose as the lowest one.
std::int64_t Stepper::displacement(const Cargo& cargo) const {
  Range held = cargo.own;
  for (const Slab& slab : cargo.slabs) held = held | slab.stored;
  const Range interior = code_.front().pass().interior(axis_, job_.shape[0]) & Range{0, job_.shape[0]};
  if (!movable_ || !interior.contains(held.grown(1, 1))) return 0;
  return -round_down(held.lo - 1 - interior.lo, axis_ == X ? Storage::line_alignment : 1);
}

void Stepper::aim(const lower::Pass& pass, const Cargo& cargo, std::int64_t done, int depth) {
  uniforms_ = uniforms(job_, pass, tour_.itinerary.first_step + done, depth);
  launch_.uniforms = uniforms_;
  launch_.sites = pass.points ? std::span(job_.sites) : std::span<const lower::Site>();
  launch_.series = reinterpret_cast<double*>(cargo.findings + 2 * std::span(tour_.blank.totals).size_bytes()) +
                   done * count(job_.sites);
  launch_.last = done + depth == tour_.itinerary.steps;
  launch_.region.depth = depth;
  launch_.region.readable = whole(launch_.region.extent);
  Range readable{-job_.shape[0] * 4, job_.shape[0] * 4};
  for (const lower::Channel& channel : pass.channels) {
    if (channel.reduction) continue;
    const int f = channel.input.field;
    const Slab& slab = cargo.slabs[f];
    const auto view = [&](const std::shared_ptr<std::byte>& buffer, Range held) {
      return moved(job_.fields[f]->view(slab, buffer.get(), held), axis_, displacement_);
    };
    launch_.inputs[f] = view(slab.front, slab.valid);
    launch_.outputs[f] = view(pass.in_place(f) ? slab.front : backs_[f], slab.stored);
    if (channel.entry >= 0) readable = readable & slab.valid.moved(displacement_);
  }
  launch_.region.readable[axis_] = readable;
  fused_steps_ = std::max(fused_steps_, depth);
}

void Stepper::launch(device::Program& program, Range rows, ir::Accumulator* totals) {
  launch_.accumulators = totals;
  launch_.region.output = whole(launch_.region.extent);
  launch_.region.output[axis_] = rows.moved(displacement_);
  if (!rows.empty()) program.launch(launch_);
}

/// Stays a few launches ahead of the device, so that the progress is true and a halt is prompt.
void Stepper::keep_pace() {
  constexpr int launches_ahead = 16;
  if (++launches_ % launches_ahead != 0) return;
  if (const auto earlier = std::exchange(milestone_, device_.record(Queue::compute))) earlier->finish();
}

}  // namespace inspan::runtime
