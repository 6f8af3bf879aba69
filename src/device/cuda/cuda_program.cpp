#include <fmt/format.h>

#include <cstring>

#include "device/cuda/cuda_device.hpp"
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

class CudaProgram : public Program {
 public:
  CudaProgram(std::shared_ptr<const Context> context, std::shared_ptr<const lower::Pass> pass,
              const lower::Schedule& schedule, const std::string& cubin)
      : context_(std::move(context)),
        pass_(std::move(pass)),
        schedule_(schedule),
        pipeline_(lower::make_pipeline(*pass_, lower::Neighbours::all, schedule.depth)),
        slots_(*pass_),
        tiler_(*pass_, pipeline_, schedule, emit::gpu_granule(*pass_), 2 * emit::gpu_granule(*pass_)),
        tick_cost_(emit::gpu_tick_costs(*pass_, pipeline_, schedule)),
        shared_bytes_(emit::gpu_shared_bytes(*pass_, pipeline_, schedule)),
        units_(context_->attribute(multiprocessors)) {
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
    const emit::GpuLaunch head{tiles,
                               reinterpret_cast<const lower::Mark*>(tiles + table.tiles),
                               launch.series,
                               reinterpret_cast<unsigned long long*>(launch.accumulators),
                               {extent[Z], extent[Y], extent[X]},
                               launch.region.depth,
                               count(launch.sites),
                               launch.unwritten};
    std::vector<emit::GpuArray> arrays;
    for (const int field : slots_.read) arrays.push_back(to_gpu(launch.inputs[field]));
    for (const int field : slots_.written) arrays.push_back(to_gpu(launch.outputs[field]));
    if (arrays.empty()) arrays.emplace_back();

    std::vector<std::byte> bytes;
    append(bytes, std::span(&head, 1));
    append<emit::GpuArray>(bytes, arrays);
    append(bytes, launch.uniforms);
    bytes.resize(emit::gpu_argument_bytes(*pass_, schedule_.depth));
    void* argument = bytes.data();
    context_->call("launching a kernel", &Driver::launch, function_, table.tiles, 1U, 1U,
                   schedule_.width / schedule_.cells, schedule_.height / schedule_.rows, 1U, shared_bytes_,
                   context_->stream(Queue::compute), &argument, nullptr);
  }

 private:
  /// Tiles, then marks. Freeing device memory waits for the kernels that may still read it.
  struct Table {
    std::shared_ptr<std::byte> memory;
    int tiles;
  };

  Table upload(const Launch& launch) const {
    const lower::Tiling tiling =
        tiler_.for_waves(launch.region, launch.sites, units_, std::max(resident_, 1), tick_cost_);
    std::vector<std::byte> bytes;
    append<lower::Tile>(bytes, tiling.tiles);
    append<lower::Mark>(bytes, tiling.marks);
    Table table{context_->allocate(static_cast<std::int64_t>(bytes.size()), Memory::device), count(tiling.tiles)};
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
  lower::Tiler tiler_;
  std::array<double, 8> tick_cost_;
  int shared_bytes_;
  int units_;
  int resident_ = 1;
  std::shared_ptr<void> module_;
  Handle function_ = nullptr;
  lower::TilingCache<Table> tables_;
};

}  // namespace

std::shared_ptr<Program> load_program(std::shared_ptr<const Context> context, std::shared_ptr<const lower::Pass> pass,
                                      const lower::Schedule& schedule, const std::string& cubin) {
  return std::make_shared<CudaProgram>(std::move(context), std::move(pass), schedule, cubin);
}

}  // namespace inspan::device::cuda
