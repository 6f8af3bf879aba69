#include "device/cpu/handwritten_program.hpp"

#include "device/tiled_program.hpp"

namespace inspan::device {
namespace {

class HandwrittenProgram : public TiledProgram {
 public:
  HandwrittenProgram(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass, system::Library library)
      : TiledProgram(std::move(pass), {}, 1), workers_(std::move(workers)), library_(std::move(library)) {
    library_.bind(run_, "run");
  }

 private:
  std::shared_ptr<std::byte> send(std::span<const std::byte> bytes) override {
    auto memory = system::allocate(std::ssize(bytes));
    std::ranges::copy(bytes, memory.get());
    return memory;
  }

  void start(const Launch& launch, const Table& table, std::span<std::byte> arguments) override {
    constexpr double operations_for_a_cell = 10;
    const int threads =
        workers_->useful(launch, operations_for_a_cell * static_cast<double>(volume(launch.region.output)));
    workers_->run(*pass_, launch, table.blocks, threads, 0,
                  [&](std::int64_t tile, const Workers::Own& /*own*/) { run_(arguments.data(), tile); });
  }

  std::shared_ptr<Workers> workers_;
  system::Library library_;
  void (*run_)(const void* arguments, long long tile) = nullptr;
};

}  // namespace

std::shared_ptr<Program> load_handwritten(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass,
                                          const system::Library& library) {
  return std::make_shared<HandwrittenProgram>(std::move(workers), std::move(pass), library);
}

}  // namespace inspan::device
