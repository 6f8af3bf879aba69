#include "solvers/denoise/tiling.hpp"

#include <random>

#include "solvers/denoise/job.hpp"
#include "solvers/denoise/tour.hpp"
#include "solvers/support.hpp"

namespace inspan::testing {
namespace {

using namespace solvers;

Image numbered(const ImageInfo& info) {
  Image image(info);
  auto* samples = reinterpret_cast<std::int32_t*>(image.bytes().data());
  std::iota(samples, samples + cell_count(info.shape), 0);
  return image;
}

void expect_margins(const ImageInfo& info, const Tile& tile, const Shape& reach) {
  const Region outer = in_space(info, tile.outer), inner = in_space(info, tile.inner);
  for (std::size_t a = 0; a < reach.size(); ++a) {
    EXPECT_LE(outer.first[a], std::max<std::int64_t>(inner.first[a] - reach[a], 0));
    EXPECT_GE(outer.first[a] + outer.shape[a], std::min(inner.first[a] + inner.shape[a] + reach[a], info.grid()[a]));
  }
}

TEST(Tiling, TilesFitHaveTheirMarginsAndJoinToTheWantedRegion) {
  std::mt19937 random(1);
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  const std::vector<std::string> orders{"x", "yx", "yxc", "cyx", "zyx", "tzcyx", "ctzyx", "ytx", "tzyxc"};
  int cut = 0;
  for (int trial = 0; trial < 600; ++trial) {
    ImageInfo info{Sample::int32, {}, orders[trial % orders.size()]};
    TileNeeds needs{.colours_together = below(2) == 0, .bytes_per_cell = 8, .copies = 4};
    for (const char axis : info.axes) {
      const std::int64_t extent = info.shape.emplace_back(1 + below(is_space(axis) ? 24 : 4));
      const std::int64_t first = needs.wanted.first.emplace_back(axis != 'c' && below(4) == 0 ? below(extent) : 0);
      needs.wanted.shape.push_back(axis != 'c' && below(4) == 0 ? 1 + below(extent - first) : extent - first);
      if (is_space(axis)) needs.reach.push_back(below(3));
    }
    needs.memory_bytes = 8 * info.bytes() / static_cast<double>(1 + below(20));
    const auto tiling = Tiling::choose(info, needs);
    if (!tiling) continue;
    SCOPED_TRACE(to_string(info) + ", trial " + std::to_string(trial));
    EXPECT_LE(tiling->bytes(), needs.memory_bytes);
    cut += tiling->tiles_in_a_band() > 1 ? 1 : 0;
    const ImageStore store(numbered(info));
    std::vector<std::byte> joined;
    tour(
        store, *tiling, 1, [&](const ImageStore&, const Tile& tile) { expect_margins(info, tile, needs.reach); },
        joining(
            *tiling, [&](std::span<const std::byte> bytes) { joined.append_range(bytes); },
            trial % 2 == 0 ? "" : std::filesystem::temp_directory_path()));
    ASSERT_TRUE(std::ranges::equal(joined, store.read(needs.wanted).bytes()));
  }
  EXPECT_GT(cut, 30);
}

}  // namespace
}  // namespace inspan::testing
