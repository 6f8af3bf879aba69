#pragma once

#include "solvers/denoise/tiling.hpp"

namespace inspan::solvers {

using TileWork = std::function<void(const ImageStore& samples, const Tile& tile)>;

/// Gives each tile to `work` on this thread, in memory, and then to `finish` on another, in order.
/// Meanwhile the next tile is read on up to `threads` more.
void tour(const ImageStore& input, const Tiling& tiling, int threads, const TileWork& work,
          const TileWork& finish = {});

using Append = std::function<void(std::span<const std::byte>)>;

/// A `finish` that puts the tiles' inner regions together, and passes their samples on in order.
/// With a scratch folder, a band of several tiles waits there.
TileWork joining(const Tiling& tiling, Append append, const std::filesystem::path& scratch_folder);

}  // namespace inspan::solvers
