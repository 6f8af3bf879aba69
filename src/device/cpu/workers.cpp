#include "device/cpu/workers.hpp"

#include <cstring>

#include "device/host_copy.hpp"

namespace inspan::device {
namespace {

/// Untouched memory after each thread's scratch. A core's stride prefetcher runs on past the last level, and if it
/// reached another thread's delay lines, both would run at half speed.
constexpr std::int64_t scratch_gap = 192 << 10;

/// A position in an array, or else the constant that stands there.
struct Place {
  std::int64_t at = 0;
  const Rule* constant = nullptr;
};

Place locate(const lower::Input& input, const View& view, int axis, std::int64_t position) {
  std::int64_t p = lower::scaled_position(input, axis, position);
  if (const std::span indices = view.indices[axis]; !indices.empty())
    p = p >= 0 && p < std::ssize(indices) ? indices[p] : -1;
  const Range held = view.held[axis];
  if (held.contains(p)) return {p};
  const std::int64_t source = lower::source_position(input.boundary, axis, p, view.extent[axis]);
  if (source < 0) return {0, &input.boundary.rule(axis, p < 0 ? 0 : 1)};
  return {std::clamp(source, held.lo, held.hi - 1)};  // nothing uses a cell that is not held
}

template <class Word>
void gather_cells(const lower::Channel& channel, const View& view, const Place& z, const Place& y, Range columns,
                  std::byte* to) {
  for (std::int64_t column = columns.lo; column < columns.hi; ++column, to += sizeof(Word)) {
    const Place x = locate(channel.input, view, X, column);
    const Rule* constant = x.constant != nullptr ? x.constant : y.constant != nullptr ? y.constant : z.constant;
    const ir::Bits bits = constant != nullptr ? ir::to_bits(constant->value, channel.type) : 0;
    std::memcpy(to, constant != nullptr ? static_cast<const void*>(&bits) : view.cell({z.at, y.at, x.at}),
                sizeof(Word));
  }
}

template <class Word>
void repeat_first(std::byte* cells, std::int64_t count) {
  Word word = 0;
  std::memcpy(&word, cells, sizeof word);
  for (std::int64_t i = 1; i < count; ++i) std::memcpy(cells + i * sizeof word, &word, sizeof word);
}

/// With `cells` at the row's index 0.
template <class Word>
void gather_indexed(std::span<const std::int32_t> indices, Range held, std::intptr_t cells, std::byte* to) {
  for (const std::int32_t index : indices) {
    Word word = 0;
    // NOLINTNEXTLINE(*-int-to-ptr)
    if (held.contains(index))
      std::memcpy(&word, reinterpret_cast<void*>(cells + index * std::intptr_t{sizeof word}), sizeof word);
    std::memcpy(to, &word, sizeof word);
    to += sizeof word;
  }
}

template <class T>
void apply_typed(bool adds, std::byte* cell, double& sample) {
  T value{};
  std::memcpy(&value, cell, sizeof value);
  if (!adds) {
    sample = static_cast<double>(value);
    return;
  }
  value += static_cast<T>(sample);
  std::memcpy(cell, &value, sizeof value);
}

}  // namespace

void gather(const lower::Channel& channel, const View& view, std::int64_t z, std::int64_t y, Range columns,
            std::byte* to) {
  const lower::Input& input = channel.input;
  const int size = size_of(channel.type);
  const Place plane = locate(input, view, Z, z);
  const Place row = locate(input, view, Y, y);
  if (input.scale == Scale::indexed) {
    std::memset(to, 0, columns.size() * size);
    const Range listed = columns.moved(input.offset[X]) & Range{0, std::ssize(view.indices[X])};
    if (plane.constant != nullptr || row.constant != nullptr || listed.empty()) return;
    return (size == 4 ? gather_indexed<std::uint32_t>
                      : gather_indexed<std::uint64_t>)(view.indices[X].subspan(listed.lo, listed.size()), view.held[X],
                                                       view.address({plane.at, row.at, 0}),
                                                       to + (listed.lo - input.offset[X] - columns.lo) * size);
  }
  const auto by_cell = [&](Range some) {
    (size == 4 ? gather_cells<std::uint32_t> : gather_cells<std::uint64_t>)(channel, view, plane, row, some,
                                                                            to + (some.lo - columns.lo) * size);
  };
  if (input.scale != Scale::same) return input.extended ? by_cell(columns) : void();
  // For cells that all have the first one's value.
  const auto alike = [&](Range some) {
    if (some.empty()) return;
    by_cell({some.lo, some.lo + 1});
    (size == 4 ? repeat_first<std::uint32_t> : repeat_first<std::uint64_t>)(to + (some.lo - columns.lo) * size,
                                                                            some.size());
  };
  const bool is_constant = plane.constant != nullptr || row.constant != nullptr;
  const Range run = columns & view.held[X].moved(-input.offset[X]);
  if (run.empty()) return input.extended ? by_cell(columns) : void();
  if (!is_constant) {
    std::memcpy(to + (run.lo - columns.lo) * size, view.cell({plane.at, row.at, run.lo + input.offset[X]}),
                run.size() * size);
  }
  if (!input.extended) return;
  if (is_constant) alike(run);
  for (const auto& [side, turn] : {std::pair(Range{columns.lo, run.lo}, 1), {Range{run.hi, columns.hi}, -1}}) {
    const Rule::Kind rule = input.boundary.rule(X, turn > 0 ? 0 : 1).kind;
    const Range read = side.moved(input.offset[X]), image = read.moved(turn * view.extent[X]);
    if (rule == Rule::Kind::periodic && !is_constant && !side.empty() && view.held[X].contains(image)) {
      std::memcpy(to + (side.lo - columns.lo) * size, view.cell({plane.at, row.at, image.lo}), side.size() * size);
    } else {
      const bool repeats =
          rule != Rule::Kind::periodic && rule != Rule::Kind::mirror && (read.hi <= 0 || read.lo >= view.extent[X]);
      repeats ? alike(side) : by_cell(side);
    }
  }
}

void apply_site(Type type, bool adds, std::byte* cell, double& sample) {
  (type == Type::float32 ? apply_typed<float> : apply_typed<double>)(adds, cell, sample);
}

int Workers::useful(const Launch& launch, double operations) const {
  constexpr double least_for_a_thread = 3e5;
  const int most = std::max(pool_.size() > 2 ? pool_.size() - launch.spare_cores : pool_.size(), 1);
  return static_cast<int>(std::clamp<double>(operations / least_for_a_thread, 1, most));
}

void Workers::run(const lower::Pass& pass, const Launch& launch, std::int64_t items, int threads,
                  std::int64_t scratch_bytes, const std::function<void(std::int64_t, const Own&)>& work) {
  if (scratch_bytes > scratch_bytes_) {
    scratch_bytes_ = std::max(scratch_bytes, 2 * scratch_bytes_);
    for (auto& scratch : scratch_) scratch = system::allocate(scratch_bytes_ + scratch_gap);
  }
  const int slots = pass.reductions();
  std::vector<ir::Accumulator> totals(scratch_.size() * slots);
  pool_.run(items, threads, [&](std::int64_t item, int worker) {
    const FloatMode mode(pass.fast_math);
    work(item, {worker, scratch_[worker].get(), totals.data() + std::ptrdiff_t{worker} * slots});
  });
  for (int i = 0; i < count(totals); ++i) launch.accumulators[i % slots].merge(totals[i]);
}

void Workers::copy(const Copy& copy) { copy_on_host(pool_, copy); }

}  // namespace inspan::device
