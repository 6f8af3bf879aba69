#include "device/cuda/link.hpp"

namespace inspan::device::cuda {
namespace {

constexpr std::int64_t buffer_bytes = 16 << 20;
/// Less than this is not worth waking threads for.
constexpr std::int64_t least_relayed_bytes = 2 << 20;

CopySide side(const std::byte* address, bool on_host, std::int64_t stride) {
  return {.memory = on_host ? CopySide::host_memory : CopySide::device_memory,
          .host = on_host ? address : nullptr,
          .device = on_host ? nullptr : address,
          .pitch = static_cast<std::size_t>(stride)};
}

/// The halves of a copy that goes through a buffer.
Copy into(std::byte* buffer, Copy copy) {
  copy.to = buffer;
  copy.to_stride = copy.row_bytes;
  return copy;
}
Copy out_of(const std::byte* buffer, Copy copy) {
  copy.from = buffer;
  copy.from_stride = copy.row_bytes;
  return copy;
}

}  // namespace

void Link::copy(Queue queue, const Copy& copy) {
  const bool up = copy.way == Copy::Way::to_device;
  const std::int64_t bytes = copy.rows * copy.row_bytes;
  if (copy.way == Copy::Way::within || bytes < least_relayed_bytes ||
      context_->is_pinned(up ? copy.from : copy.to, bytes))
    return enqueue(queue, copy);
  const Slices slices(copy, std::clamp(bytes / 4, least_relayed_bytes, buffer_bytes));
  up ? upload(queue, slices) : download(queue, slices);
}

double Link::measure_bytes_per_s() {
  const std::lock_guard lock(up_.turn);
  const auto memory = context_->allocate(buffer_bytes, Memory::device);
  const Copy copy{Copy::Way::to_device, memory.get(), take(up_.buffers[0]), buffer_bytes};
  enqueue(Queue::copy, copy);
  const auto start = context_->record(Queue::copy);
  enqueue(Queue::copy, copy);
  const auto end = context_->record(Queue::copy);
  end->finish();
  return buffer_bytes / std::max(end->seconds_since(*start), 1e-6);
}

std::byte* Link::take(Buffer& buffer) const {
  if (!buffer.memory) buffer.memory = context_->allocate(buffer_bytes, Memory::staging);
  if (buffer.free_after) std::exchange(buffer.free_after, nullptr)->finish();
  return buffer.memory.get();
}

void Link::enqueue(Queue queue, const Copy& copy) const {
  constexpr std::int64_t widest_pitch = 1 << 30;
  const bool dense = copy.to_stride == copy.row_bytes && copy.from_stride == copy.row_bytes;
  if (dense || copy.rows == 1 || std::max(copy.to_stride, copy.from_stride) > widest_pitch) {
    for (std::int64_t row = 0; row < (dense ? 1 : copy.rows); ++row) {
      context_->call("a copy", &Driver::copy, copy.to + row * copy.to_stride, copy.from + row * copy.from_stride,
                     copy.row_bytes * (dense ? copy.rows : 1), context_->stream(queue));
    }
    return;
  }
  const Copy2D block{side(copy.from, copy.way == Copy::Way::to_device, copy.from_stride),
                     side(copy.to, copy.way == Copy::Way::to_host, copy.to_stride),
                     static_cast<std::size_t>(copy.row_bytes), static_cast<std::size_t>(copy.rows)};
  context_->call("a copy", &Driver::copy_2d, &block, context_->stream(queue));
}

void Link::upload(Queue queue, const Slices& slices) {
  const std::lock_guard lock(up_.turn);
  for (std::int64_t i = 0; i < slices.size(); ++i) {
    Buffer& buffer = up_.buffers[0];
    copy_on_host(copiers_, into(take(buffer), slices[i]));
    enqueue(queue, out_of(buffer.memory.get(), slices[i]));
    buffer.free_after = context_->record(queue);
    std::swap(up_.buffers[0], up_.buffers[1]);
  }
}

void Link::download(Queue queue, const Slices& slices) {
  const std::lock_guard lock(down_.turn);
  for (std::int64_t i = 0; i <= slices.size(); ++i) {
    auto& [next, previous] = down_.buffers;
    if (i < slices.size()) {
      enqueue(queue, into(take(next), slices[i]));
      next.free_after = context_->record(queue);
    }
    if (i > 0) copy_on_host(copiers_, out_of(take(previous), slices[i - 1]));
    std::swap(next, previous);
  }
}

}  // namespace inspan::device::cuda
