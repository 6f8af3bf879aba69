#include <fmt/format.h>

#include <cstring>

#include "device/cuda/cuda_device.hpp"
#include "emit/gpu_brick.hpp"
#include "emit/gpu_kernel.hpp"
#include "inspan/error.hpp"

namespace inspan::device::cuda {
namespace {

emit::GpuArray to_gpu(const View& view) {
  emit::GpuArray array{.origin = reinterpret_cast<char*>(view.cell({0, 0, 0})),
                       .stride = {view.stride[Z], view.stride[Y]}};
  for (int axis = 0; axis < 3; ++axis) {
    array.extent[axis] = view.extent[axis];
    array.held[axis][0] = view.held[axis].lo;
    array.held[axis][1] = view.held[axis].hi;
  }
  return array;
}

template <class T>
void append(std::vector<std::byte>& bytes, std::span<const T> items) {
  bytes.insert(bytes.end(), std::as_bytes(items).begin(), std::as_bytes(items).end());
}

/// A launch's tiles, and the threads of each block.
struct Blocks {
  lower::Tiling tiling;
  std::array<int, 3> threads;
};

class CudaProgram : public Program {
 public:
  CudaProgram(std::shared_ptr<const Context> context, std::shared_ptr<const lower::Pass> pass,
              const lower::Schedule& schedule, const std::string& cubin)
      : context_(std::move(context)),
        pass_(std::move(pass)),
        schedule_(schedule),
        pipeline_(lower::make_pipeline(*pass_, lower::Neighbours::all, schedule.depth)),
        slots_(*pass_),
        shared_bytes_(schedule.bricks() ? emit::Shelves(*pass_, schedule).bytes()
                                        : emit::gpu_shared_bytes(*pass_, pipeline_, schedule)),
        units_(context_->attribute(multiprocessors)),
        starts_early_(schedule.bricks() && context_->attribute(capability_major) >= 9) {
    Handle module = nullptr;
    context_->call("loading a kernel", &Driver::load_module, &module, cubin.data());
    module_ = context_->own(module, &Driver::unload_module);
    context_->call("loading a kernel", &Driver::module_function, &function_, module, "walk");
    context_->call("reserving shared memory", &Driver::set_function_attribute, function_, most_dynamic_shared_bytes,
                   shared_bytes_);
    context_->call("fitting a kernel", &Driver::resident_blocks, &resident_, function_, schedule.threads(),
                   shared_bytes_);
  }

  void launch(const Launch& launch) override {
    const Index3& extent = launch.region.extent;
    if (pass_->rank > 1 && std::max(extent[X], extent[Y]) > emit::gpu_longest_row) {
      throw Error(fmt::format("a GPU takes at most {} cells on any axis but the first", emit::gpu_longest_row));
    }
    const Table& table = tables_.find(launch.region, launch.sites, 0, [&] { return upload(launch); });
    const auto* tiles = reinterpret_cast<const lower::Tile*>(table.memory.get());
    backwards_ = !backwards_;
    const emit::GpuLaunch head{tiles,
                               reinterpret_cast<const lower::Mark*>(tiles + table.tiles),
                               launch.series,
                               reinterpret_cast<unsigned long long*>(launch.accumulators),
                               {extent[Z], extent[Y], extent[X]},
                               launch.region.depth,
                               count(launch.sites),
                               launch.unwritten,
                               backwards_ ? 1 : 0};
    argument_.clear();
    append(argument_, std::span(&head, 1));
    for (const int field : slots_.read) append_array(launch.inputs[field]);
    for (const int field : slots_.written) append_array(launch.outputs[field]);
    if (slots_.read.empty() && slots_.written.empty()) append_array({});
    append(argument_, launch.uniforms);
    argument_.resize(argument_bytes_);

    const EarlyStart early;
    const LaunchConfig config{{table.tiles, 1, 1},
                              table.threads,
                              static_cast<unsigned>(shared_bytes_),
                              context_->stream(Queue::compute),
                              &early,
                              starts_early_ ? 1U : 0U};
    void* argument = argument_.data();
    context_->call("launching a kernel", &Driver::launch, &config, function_, &argument, nullptr);
  }

 private:
  /// Tiles, then marks. Freeing device memory waits for the kernels that may still read it.
  struct Table {
    std::shared_ptr<std::byte> memory;
    unsigned tiles;
    std::array<unsigned, 3> threads;
  };

  void append_array(const View& view) { append<emit::GpuArray>(argument_, std::array{to_gpu(view)}); }

  Blocks cut(const Launch& launch) const {
    const int granule = emit::gpu_granule(*pass_);
    if (schedule_.bricks()) {
      const lower::Bricklayer layer(*pass_, schedule_, granule);
      const lower::Brickwork work = layer.plan(launch.region, units_);
      return {layer.lay(launch.region, launch.sites, work), work.threads};
    }
    const lower::Tiler tiler(*pass_, pipeline_, schedule_,
                             {.granule = granule, .seam_granule = 2 * granule, .patches = true});
    return {tiler.for_waves(launch.region, launch.sites, units_, std::max(resident_, 1),
                            emit::gpu_tick_costs(*pass_, pipeline_, schedule_)),
            {1, schedule_.height / schedule_.rows, schedule_.width / schedule_.cells}};
  }

  Table upload(const Launch& launch) const {
    const auto [tiling, threads] = cut(launch);
    std::vector<std::byte> bytes;
    append<lower::Tile>(bytes, tiling.tiles);
    append<lower::Mark>(bytes, tiling.marks);
    Table table{context_->allocate(static_cast<std::int64_t>(bytes.size()), Memory::device),
                static_cast<unsigned>(tiling.tiles.size())};
    std::reverse_copy(threads.begin(), threads.end(), table.threads.begin());
    // From pageable memory, the driver has taken the bytes when this returns.
    context_->call("sending a launch's tiles", &Driver::copy, table.memory.get(), bytes.data(), bytes.size(),
                   context_->stream(Queue::compute));
    return table;
  }

  std::shared_ptr<const Context> context_;
  std::shared_ptr<const lower::Pass> pass_;
  lower::Schedule schedule_;
  lower::Pipeline pipeline_;
  emit::ArraySlots slots_;
  std::size_t argument_bytes_ = emit::gpu_argument_bytes(*pass_, schedule_.depth);
  int shared_bytes_;
  int units_;
  bool starts_early_;
  int resident_ = 1;
  std::shared_ptr<void> module_;
  Handle function_ = nullptr;
  lower::TilingCache<Table> tables_;
  std::vector<std::byte> argument_;
  /// Each launch of bricks starts where the last one ended, whose cells are still in the cache.
  bool backwards_ = false;
};

}  // namespace

std::shared_ptr<Program> load_program(std::shared_ptr<const Context> context, std::shared_ptr<const lower::Pass> pass,
                                      const lower::Schedule& schedule, const std::string& cubin) {
  return std::make_shared<CudaProgram>(std::move(context), std::move(pass), schedule, cubin);
}

}  // namespace inspan::device::cuda
