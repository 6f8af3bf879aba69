#pragma once

#include "device/device.hpp"
#include "emit/map/map.hpp"

namespace inspan::device {

/// A kernel that takes a table of tiles and emit::GpuLaunch's arguments. Back ends say how to send the one and start
/// the other.
class TiledProgram : public Program {
 public:
  void launch(const Launch& launch) final;

 protected:
  TiledProgram(std::shared_ptr<const lower::Pass> pass, const lower::Schedule& schedule, int units);

  /// Tiles, then marks.
  struct Table {
    std::shared_ptr<std::byte> memory;
    std::vector<std::byte> unsent;  ///< In place of that, if each launch sends them with its uniforms or indices.
    int tiles = 0;
    std::int64_t blocks = 0;
    std::array<int, 3> threads{1, 1, 1};  ///< Along Z, Y and X.
  };

  /// A copy that later launches can read. Releasing it must not disturb those that are under way.
  virtual std::shared_ptr<std::byte> send(std::span<const std::byte> bytes) = 0;
  /// What the kernel takes for an address. Each launch asks for the table's, the series', the accumulators' and then
  /// the arrays', in that order. Those that it does not use are null.
  virtual std::intptr_t locate(const void* address) { return reinterpret_cast<std::intptr_t>(address); }
  virtual void start(const Launch& launch, const Table& table, std::span<std::byte> arguments) = 0;

  std::shared_ptr<const lower::Pass> pass_;
  lower::Schedule schedule_;
  int resident_;  ///< Blocks on each unit.

 private:
  Table cut(const Launch& launch);
  /// For a map, which has no tiles. It also gives the uniforms with their last settings.
  Table deal(const Launch& launch, std::vector<ir::Bits>& uniforms);
  bool sends_each_time() const { return pass_->looped > 0 || pass_->has_indices(); }
  /// Returns where the tiles are. `extents` gets GpuArray::extent for each input that has indices.
  const std::byte* send_with_tiles(const Launch& launch, const Table& table, std::vector<Index3>& extents);
  void append(const View& view, const Index3& extent);

  lower::Pipeline pipeline_;
  emit::ArraySlots slots_;
  int units_;
  std::optional<emit::GpuMapShape> map_shape_;
  lower::TilingCache<Table> tables_;
  std::shared_ptr<std::byte> sent_;
  std::vector<std::byte> arguments_;
  std::size_t argument_bytes_;
  /// Each launch of bricks starts where the last one ended, whose cells are still in the cache.
  bool backwards_ = false;
};

}  // namespace inspan::device
