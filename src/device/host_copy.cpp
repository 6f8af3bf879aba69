#include "device/host_copy.hpp"

#include <cstring>

#include "base/system.hpp"

namespace inspan::device {

Slices::Slices(const Copy& copy, std::int64_t most_bytes) : copy_(copy) {
  if (copy.to_stride == copy.row_bytes && copy.from_stride == copy.row_bytes)
    copy_ = {copy.way, copy.to, copy.from, copy.rows * copy.row_bytes};
  across_ = ceil_div(copy_.row_bytes, most_bytes);
  down_ = across_ == 1 ? ceil_div(copy_.rows, most_bytes / copy_.row_bytes) : copy_.rows;
}

Copy Slices::operator[](std::int64_t i) const {
  const Range bytes = part({0, copy_.row_bytes}, i % across_, across_);
  const Range rows = part({0, copy_.rows}, i / across_, down_);
  Copy slice = copy_;
  slice.to += rows.lo * slice.to_stride + bytes.lo;
  slice.from += rows.lo * slice.from_stride + bytes.lo;
  slice.row_bytes = bytes.size();
  slice.rows = rows.size();
  return slice;
}

void copy_on_host(ThreadPool& pool, const Copy& copy) {
  constexpr std::int64_t slice_bytes = 512 << 10;
  const Slices slices(copy, slice_bytes);
  const auto copy_slice = [&](std::int64_t i, int /*worker*/) {
    const Copy slice = slices[i];
    for (std::int64_t row = 0; row < slice.rows; ++row)
      std::memcpy(slice.to + row * slice.to_stride, slice.from + row * slice.from_stride, slice.row_bytes);
  };
  if (slices.size() > 3) return pool.run(slices.size(), pool.size(), copy_slice);
  for (std::int64_t i = 0; i < slices.size(); ++i) copy_slice(i, 0);
}

int copying_threads() {
  constexpr int most = 8;
  static const int threads = std::min({count(system::allowed_cores()), system::core_quota().value_or(most), most});
  return threads;
}

double host_copy_bytes_per_s() {
  constexpr double of_a_core = 5e9;
  return of_a_core * copying_threads();
}

}  // namespace inspan::device
