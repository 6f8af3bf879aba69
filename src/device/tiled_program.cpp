#include "device/tiled_program.hpp"

#include <fmt/format.h>

#include "emit/handwritten.hpp"
#include "inspan/error.hpp"
#include "lower/bricks.hpp"

namespace inspan::device {
namespace {

template <class T>
void append_items(std::vector<std::byte>& bytes, std::span<const T> items) {
  bytes.insert(bytes.end(), std::as_bytes(items).begin(), std::as_bytes(items).end());
}

template <class T>
T* pointer(std::intptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(*-int-to-ptr)
}

}  // namespace

TiledProgram::TiledProgram(std::shared_ptr<const lower::Pass> pass, const lower::Schedule& schedule, int units)
    : pass_(std::move(pass)),
      schedule_(schedule),
      resident_(schedule.resident),
      pipeline_(lower::make_pipeline(*pass_, schedule.pipelined ? lower::Neighbours::behind : lower::Neighbours::all,
                                     schedule.depth)),
      slots_(*pass_),
      units_(units),
      argument_bytes_(emit::gpu_argument_bytes(*pass_, schedule.depth)) {}

void TiledProgram::launch(const Launch& launch) {
  const Index3& extent = launch.region.extent;
  if (pass_->rank > 1 && std::max(extent[X], extent[Y]) > emit::gpu_longest_row)
    throw Error(fmt::format("an accelerator takes at most {} cells on any axis but the first", emit::gpu_longest_row));
  std::vector<ir::Bits> settings;
  const Table dealt = pass_->routine ? deal(launch, settings) : Table();
  const Table& table =
      pass_->routine ? dealt : tables_.find(launch.region, launch.sites, 0, [&] { return cut(launch); });
  std::vector<Index3> extents;
  for (const View& view : launch.inputs) extents.push_back(view.extent);
  const std::intptr_t tiles = locate(sends_each_time() ? send_with_tiles(launch, table, extents) : table.memory.get());
  backwards_ = !backwards_;
  const emit::GpuLaunch head{
      pointer<const lower::Tile>(tiles),
      pointer<const lower::Mark>(tiles + table.tiles * std::intptr_t{sizeof(lower::Tile)}),
      pointer<double>(locate(launch.sites.empty() && !pass_->routine ? nullptr : launch.series)),
      pointer<unsigned long long>(locate(pass_->reductions() == 0 && !pass_->routine ? nullptr : launch.accumulators)),
      {extent[Z], extent[Y], extent[X]},
      launch.region.depth,
      count(launch.sites),
      launch.unwritten,
      backwards_ ? 1 : 0};
  arguments_.clear();
  append_items(arguments_, std::span(&head, 1));
  for (const int field : slots_.read) append(launch.inputs[field], extents[field]);
  for (const int field : slots_.written) append(launch.outputs[field], launch.outputs[field].extent);
  if (slots_.size() == 0) arguments_.resize(sizeof head + sizeof(emit::GpuArray));
  if (pass_->looped == 0) append_items<ir::Bits>(arguments_, pass_->routine ? settings : launch.uniforms);
  arguments_.resize(argument_bytes_);
  start(launch, table, arguments_);
}

const std::byte* TiledProgram::send_with_tiles(const Launch& launch, const Table& table, std::vector<Index3>& extents) {
  const std::size_t tiles = pass_->looped > 0 ? schedule_.depth * pass_->uniforms.size() * sizeof(ir::Bits) : 0;
  std::vector<std::byte> bytes(std::from_range, std::as_bytes(launch.uniforms));
  bytes.resize(tiles);
  bytes.append_range(table.unsent);
  static constexpr std::array<std::int32_t, 2> ends{-1, 0};
  for (const int field : slots_.read) {
    const auto& indices = launch.inputs[field].indices;
    for (int axis = 0; axis < 3 && !indices[X].empty(); ++axis) {
      append_items(bytes, std::span(ends).first(1));
      extents[field][axis] = static_cast<std::int64_t>((bytes.size() - tiles) / sizeof ends[0]);
      append_items(bytes, indices[axis].empty() ? std::span(ends).last(1) : indices[axis]);
      append_items(bytes, std::span(ends).first(1));
    }
  }
  sent_ = send(bytes);
  return sent_.get() + tiles;
}

void TiledProgram::append(const View& view, const Index3& extent) {
  emit::GpuArray array{.origin = pointer<char>(locate(view.base) + view.address({0, 0, 0}) - view.address(view.first)),
                       .stride = {view.stride[Z], view.stride[Y]}};
  for (int axis = 0; axis < 3; ++axis) {
    array.extent[axis] = extent[axis];
    array.held[axis][0] = view.held[axis].lo;
    array.held[axis][1] = view.held[axis].hi;
  }
  append_items<emit::GpuArray>(arguments_, std::span(&array, 1));
}

TiledProgram::Table TiledProgram::deal(const Launch& launch, std::vector<ir::Bits>& uniforms) {
  using lower::MapUniforms;
  const Range items = launch.region.output[X];
  if (!map_shape_) map_shape_.emplace(*pass_, schedule_);
  const auto [blocks, chunk] =
      map_shape_->grid(*pass_, schedule_.threads(), items.size(),
                       static_cast<std::int64_t>(launch.uniforms[MapUniforms::columns]), units_, resident_);
  uniforms.assign_range(launch.uniforms);
  uniforms[MapUniforms::first] = items.lo, uniforms[MapUniforms::end] = items.hi, uniforms[MapUniforms::chunk] = chunk;
  return {.blocks = blocks, .threads = {1, 1, schedule_.threads()}};
}

TiledProgram::Table TiledProgram::cut(const Launch& launch) {
  const lower::Region& region = launch.region;
  const int granule = schedule_.pipelined ? schedule_.cells : emit::gpu_granule(*pass_);
  Table table;
  lower::Tiling tiling;
  if (pass_->handwritten) {
    const Box& box = region.output;
    tiling.tiles = {{.at = {box[Z].lo, box[Y].lo, box[X].lo}}, {.at = {box[Z].hi, box[Y].hi, box[X].hi}}};
    table.threads[X] = schedule_.threads();
  } else if (schedule_.pipelined) {
    tiling = lower::Tiler(*pass_, pipeline_, schedule_, {granule, granule}).for_cores(region, launch.sites, units_);
  } else if (schedule_.bricks()) {
    const lower::Bricklayer layer(*pass_, schedule_, granule);
    const lower::Brickwork work = layer.plan(region, units_);
    tiling = layer.lay(region, launch.sites, work);
    table.threads = work.threads;
  } else {
    const lower::Tiler tiler(*pass_, pipeline_, schedule_,
                             {.granule = granule, .seam_granule = 2 * granule, .patches = true});
    tiling = tiler.for_waves(region, launch.sites, units_, std::max(resident_, 1),
                             emit::gpu_tick_costs(*pass_, pipeline_, schedule_));
    table.threads = {1, schedule_.height / schedule_.rows, schedule_.width / schedule_.cells};
  }
  table.tiles = count(tiling.tiles);
  table.blocks = pass_->handwritten ? emit::handwritten_tiles(*pass_, region.output) : table.tiles;
  if (table.blocks > std::numeric_limits<int>::max())
    throw Error(fmt::format("a launch would have {} tiles; make them larger", table.blocks));
  std::vector<std::byte> bytes;
  append_items<lower::Tile>(bytes, tiling.tiles);
  append_items<lower::Mark>(bytes, tiling.marks);
  sends_each_time() ? void(table.unsent = std::move(bytes)) : void(table.memory = send(bytes));
  return table;
}

}  // namespace inspan::device
