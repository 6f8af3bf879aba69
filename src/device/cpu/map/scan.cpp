#include <bit>
#include <cmath>

#include "device/cpu/map/host_map.hpp"

namespace inspan::device {
namespace {

using ir::ScanTree;
using How = Reduction::Kind;

template <How how, class T>
T join(T a, T b) {
  if constexpr (how == How::min) return b < a ? b : a;
  if constexpr (how == How::max) return a < b ? b : a;
  if constexpr (std::integral<T>) return static_cast<T>(std::make_unsigned_t<T>(a) + std::make_unsigned_t<T>(b));
  return a + b;
}

template <How how, class T>
struct TileScan {
  static constexpr int run = ScanTree::run(type_of<T>), size = ScanTree::tile(type_of<T>);

  static T none() {
    const ir::Bits bits = ScanTree::identity(how, type_of<T>);
    return std::bit_cast<std::array<T, sizeof bits / sizeof(T)>>(bits)[0];
  }

  /// Leaves what comes before each value in its place, and returns all.
  static T fold_before(T* values) {
    T all = none();
    for (int i = 0; i < ScanTree::group; ++i) all = join<how>(all, std::exchange(values[i], all));
    return all;
  }

  /// Scans each run by itself, and finds what comes before it in the tile.
  static void gather(TileScan& tile, T* values) {
    // Eight chains at a time hide one another's waits.
    for (int first = 0; first < ScanTree::runs; first += 8, values += 8 * run) {
      std::array<T, 8> all;  // NOLINT(*-member-init)
      all.fill(none());
      for (int i = 0; i < run; ++i) {
#pragma GCC unroll 8
        for (int r = 0; r < 8; ++r) values[r * run + i] = all[r] = join<how>(all[r], values[r * run + i]);
      }
      std::ranges::copy(all, &tile.before[first]);
    }
    std::array<T, ScanTree::group> groups{};
    for (int g = 0; g < ScanTree::group; ++g) groups[g] = fold_before(&tile.before[g * ScanTree::group]);
    tile.total = fold_before(groups.data());
    for (int r = 0; r < ScanTree::runs; ++r) tile.before[r] = join<how>(groups[r / ScanTree::group], tile.before[r]);
  }

  static void finish(const TileScan& tile, T* __restrict values) {
    for (int r = 0; r < ScanTree::runs; ++r, values += run) {
      const T before = join<how>(tile.carry, tile.before[r]);
#pragma omp simd
      for (int i = 0; i < run; ++i) {
        const T result = join<how>(before, values[i]);
        values[i] = std::isnan(result) ? std::numeric_limits<T>::quiet_NaN() : result;
      }
    }
  }

  std::array<T, ScanTree::runs> before;
  T total, carry;
};

template <How how, class T>
void scan_typed(T* values, std::int64_t count, T* out, bool streams,
                const std::function<void(const std::function<void(ir::Bits&)>&)>& pass_on) {
  using Tile = TileScan<how, T>;
  using Carry = std::conditional_t<std::integral<T>, std::int64_t, double>;
  std::vector<Tile> tiles(ceil_div(count, Tile::size));
  std::fill(values + count, values + tiles.size() * Tile::size, Tile::none());
  for (std::size_t t = 0; t < tiles.size(); ++t) Tile::gather(tiles[t], values + t * Tile::size);
  pass_on([&](ir::Bits& bits) {
    auto carry = std::bit_cast<Carry>(bits);
    for (Tile& tile : tiles) tile.carry = static_cast<T>(std::exchange(carry, join<how, Carry>(carry, tile.total)));
    bits = std::bit_cast<ir::Bits>(carry);
  });
  for (std::int64_t first = 0; first < count; first += Tile::size) {
    Vectorised<Tile::finish>::best()(tiles[first / Tile::size], values + first);
    const std::int64_t cells = std::min<std::int64_t>(count - first, Tile::size);
    streams&& cells == Tile::size ? stream_out(out + first, values + first, cells * sizeof(T))
                                  : void(std::copy_n(values + first, cells, out + first));
  }
}

}  // namespace

void scan_tiles(How how, Type type, void* values, std::int64_t count, void* out, bool streams,
                const std::function<void(const std::function<void(ir::Bits&)>&)>& pass_on) {
  const auto as = [&]<class T>(T) {
    (how == How::sum ? scan_typed<How::sum, T>
     : how == How::min
         ? scan_typed<How::min, T>
         : scan_typed<How::max, T>)(static_cast<T*>(values), count, static_cast<T*>(out), streams, pass_on);
  };
  type == Type::float32   ? as(0.0F)
  : type == Type::float64 ? as(0.0)
  : type == Type::int32   ? as(0)
                          : as(std::int64_t{0});
}

}  // namespace inspan::device
