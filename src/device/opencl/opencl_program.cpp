#include "device/opencl/opencl_device.hpp"
#include "device/tiled_program.hpp"

namespace inspan::device::opencl {
namespace {

class OpenClProgram : public TiledProgram {
 public:
  OpenClProgram(std::shared_ptr<Context> context, std::shared_ptr<const lower::Pass> pass,
                const lower::Schedule& schedule, const emit::OpenCl& dialect, Owned<cl_kernel> kernel, int units,
                bool at_once)
      : TiledProgram(std::move(pass), schedule, units),
        context_(std::move(context)),
        kernel_(std::move(kernel)),
        by_value_(dialect.passes_by_value(*pass_, schedule)),
        single_item_(dialect.kind == emit::OpenCl::Kind::fpga),
        at_once_(at_once) {}

 private:
  std::shared_ptr<std::byte> send(std::span<const std::byte> bytes) override { return context_->hold(bytes); }

  std::intptr_t locate(const void* address) override {
    const Context::Place place = context_->find(address);
    buffers_.push_back(place.buffer);
    return static_cast<std::intptr_t>(place.offset);
  }

  void start(const Launch& /*launch*/, const Table& table, std::span<std::byte> arguments) override {
    const std::vector<cl_mem> buffers = std::exchange(buffers_, {});
    cl_uint next = 0;
    const auto pass = [&](std::span<const std::byte> value) {
      check(cl().SetKernelArg(kernel_.get(), next++, value.size(), value.data()), "giving a kernel its arguments");
    };
    const auto pass_item = [&](const auto& item) { pass(std::as_bytes(std::span(&item, 1))); };
    const std::shared_ptr<std::byte> held = by_value_ ? nullptr : context_->hold(arguments);
    by_value_ ? pass(arguments) : pass_item(context_->find(held.get()).buffer);
    for (const int number : {table.threads[X], table.threads[Y], table.tiles}) pass_item(number);
    for (cl_mem buffer : buffers) pass_item(buffer);

    const std::size_t group = schedule_.threads();
    const std::size_t all = single_item_ ? 1 : group * table.blocks;
    check(cl().EnqueueNDRangeKernel(context_->queue(), kernel_.get(), 1, nullptr, &all, &group, 0, nullptr, nullptr),
          "launching a kernel");
    at_once_ ? context_->finish() : check(cl().Flush(context_->queue()), "launching a kernel");
  }

  std::shared_ptr<Context> context_;
  Owned<cl_kernel> kernel_;
  bool by_value_;
  bool single_item_;
  bool at_once_;
  std::vector<cl_mem> buffers_;  ///< Of the launch that is being made.
};

}  // namespace

std::shared_ptr<Program> load_program(std::shared_ptr<Context> context, std::shared_ptr<const lower::Pass> pass,
                                      const lower::Schedule& schedule, const emit::OpenCl& dialect,
                                      Owned<cl_kernel> kernel, int units, bool at_once) {
  return std::make_shared<OpenClProgram>(std::move(context), std::move(pass), schedule, dialect, std::move(kernel),
                                         units, at_once);
}

}  // namespace inspan::device::opencl
