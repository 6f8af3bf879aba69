#include "device/cuda/cuda_device.hpp"
#include "device/tiled_program.hpp"

namespace inspan::device::cuda {
namespace {

class CudaProgram : public TiledProgram {
 public:
  CudaProgram(std::shared_ptr<const Context> context, std::shared_ptr<const lower::Pass> pass,
              const lower::Schedule& schedule, const std::string& cubin)
      : TiledProgram(std::move(pass), schedule, context->attribute(multiprocessors)),
        context_(std::move(context)),
        shared_bytes_(emit::gpu_shared_bytes(*pass_, schedule)),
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

 private:
  /// The driver has taken pageable bytes when the copy returns, and freeing waits for the kernels that may read them.
  std::shared_ptr<std::byte> send(std::span<const std::byte> bytes) override {
    auto memory = context_->allocate(std::ssize(bytes), Memory::device);
    context_->call("sending a launch's tiles", &Driver::copy, memory.get(), bytes.data(), bytes.size(),
                   context_->stream(Queue::compute));
    return memory;
  }

  void start(const Launch& /*launch*/, const Table& table, std::span<std::byte> arguments) override {
    const EarlyStart early;
    LaunchConfig config{.blocks = {static_cast<unsigned>(table.blocks), 1, 1},
                        .shared_bytes = static_cast<unsigned>(shared_bytes_),
                        .stream = context_->stream(Queue::compute),
                        .attributes = &early,
                        .attribute_count = starts_early_ ? 1U : 0U};
    std::ranges::reverse_copy(table.threads, config.threads.begin());
    void* argument = arguments.data();
    context_->call("launching a kernel", &Driver::launch, &config, function_, &argument, nullptr);
  }

  std::shared_ptr<const Context> context_;
  int shared_bytes_;
  bool starts_early_;
  std::shared_ptr<void> module_;
  Handle function_ = nullptr;
};

}  // namespace

std::shared_ptr<Program> load_program(std::shared_ptr<const Context> context, std::shared_ptr<const lower::Pass> pass,
                                      const lower::Schedule& schedule, const std::string& cubin) {
  return std::make_shared<CudaProgram>(std::move(context), std::move(pass), schedule, cubin);
}

}  // namespace inspan::device::cuda
