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

/// The link is slow to start a row, so short ones cross it together, with their padding.
bool has_short_rows(const Copy& copy) {
  const std::int64_t stride = copy.way == Copy::Way::to_device ? copy.to_stride : copy.from_stride;
  return copy.rows > 64 && stride > copy.row_bytes && stride < copy.row_bytes + 32 &&
         stride <= std::min<std::int64_t>(4 * copy.row_bytes, 1024);
}

/// The two halves of a copy that goes through a buffer.
std::pair<Copy, Copy> halves(const Copy& copy, std::byte* buffer) {
  const bool up = copy.way == Copy::Way::to_device, padded = has_short_rows(copy);
  Copy in = copy, out = copy;
  in.to = buffer, out.from = buffer;
  in.to_stride = out.from_stride = !padded ? copy.row_bytes : up ? copy.to_stride : copy.from_stride;
  Copy& crossing = up ? out : in;
  if (padded) crossing = {copy.way, crossing.to, crossing.from, (copy.rows - 1) * in.to_stride + copy.row_bytes};
  return {in, out};
}

}  // namespace

void Link::copy(Queue queue, const Copy& copy) {
  const bool up = copy.way == Copy::Way::to_device;
  const std::int64_t bytes = copy.rows * copy.row_bytes;
  const bool padded = copy.way != Copy::Way::within && has_short_rows(copy);
  if (!padded && (copy.way == Copy::Way::within || bytes < least_relayed_bytes ||
                  context_->is_pinned(up ? copy.from : copy.to, bytes)))
    return enqueue(queue, copy);
  // With its padding a row is at most four times as long.
  const Slices slices(copy, std::clamp(bytes / 4, least_relayed_bytes, buffer_bytes / (padded ? 4 : 1)));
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
    const auto [in, out] = halves(slices[i], take(buffer));
    copy_on_host(copiers_, in);
    enqueue(queue, out);
    buffer.free_after = context_->record(queue);
    std::swap(up_.buffers[0], up_.buffers[1]);
  }
}

void Link::download(Queue queue, const Slices& slices) {
  const std::lock_guard lock(down_.turn);
  for (std::int64_t i = 0; i <= slices.size(); ++i) {
    auto& [next, previous] = down_.buffers;
    if (i < slices.size()) {
      enqueue(queue, halves(slices[i], take(next)).first);
      next.free_after = context_->record(queue);
    }
    if (i > 0) copy_on_host(copiers_, halves(slices[i - 1], take(previous)).second);
    std::swap(next, previous);
  }
}

}  // namespace inspan::device::cuda
