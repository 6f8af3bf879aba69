#include "lower/window.hpp"

namespace inspan::lower {
namespace {

constexpr int cells_in_a_line = 16;

struct Cover {
  std::int64_t window;
  std::int64_t strips;
  std::int64_t swept;
};

/// Windows of about `wanted` cells, in whole blocks, over `cells`. Each shares `overlap` with the next.
Cover cover(std::int64_t cells, std::int64_t wanted, std::int64_t overlap, std::int64_t block, int seam) {
  const std::int64_t most = std::max(round_down(wanted, block), round_up(overlap + overlap / 2 + seam, block));
  // A window stretches by a quarter to save a strip.
  if (4 * cells <= 5 * most) return {round_up(cells, block), 1, round_up(cells, block)};
  const std::int64_t reach = cells + seam - 1 - overlap;
  const std::int64_t strips = ceil_div(reach, most - overlap);
  const std::int64_t window = std::min(round_up(round_up(ceil_div(reach, strips), seam) + overlap, block), most);
  return {window, strips, round_up(cells + (strips - 1) * overlap, block)};
}

}  // namespace

Window::Window(const Pass& pass, const Schedule& schedule, const Region& region, int lanes, bool aligned)
    : shape(schedule) {
  shape.depth = region.depth;
  // Where a field is written over itself, a cell must have one owner in all of them.
  const bool moves = !aligned && pass.reach != Sides{};
  seam = moves ? 1 : cells_in_a_line * 4 / pass.widest;
  slack = moves ? cells_in_a_line - 1 : 0;
  const auto fit = [&](int axis, std::int64_t wanted, std::int64_t block, int granule, int more) {
    const std::int64_t overlap = region.depth * (pass.reach[axis][0] + pass.reach[axis][1]) + more;
    const Cover found = cover(pass.needed(axis, region.output[axis], region.depth, region.extent[axis]).size(), wanted,
                              round_up(overlap, granule), block, granule);
    strips[axis] = found.strips;
    swept[axis] = found.swept;
    return static_cast<int>(found.window);
  };
  const std::int64_t row = std::int64_t{schedule.width} * schedule.depth / region.depth;
  shape.width = fit(X, row, std::int64_t{schedule.cells} * lanes, seam, slack);
  shape.height = fit(Y, row * schedule.height / shape.width, 1, 1, 0);
}

}  // namespace inspan::lower
