#include "device/opencl/opencl_device.hpp"

#include <fmt/format.h>

#include <sstream>

#include "device/cpu/cpu_device.hpp"
#include "device/kernel_cache.hpp"
#include "emit/pipeline_kernel.hpp"
#include "inspan/error.hpp"
#include "inspan/input_file.hpp"

namespace inspan::device::opencl {
namespace {

using Shuffles = emit::OpenCl::Shuffles;

/// One that shares the host's memory does its work at once and leaves copies to the CPU, as a CPU does.
class OpenClDevice : public Device {
 public:
  OpenClDevice(std::string name, int ordinal, Traits traits, Tiles tiles, const std::filesystem::path& binary)
      : context_(std::make_shared<Context>(all_devices().at(ordinal))), traits_(std::move(traits)) {
    traits_.unified_memory = traits_.unified_memory && traits_.kind != Traits::Kind::fpga && context_->is_coherent();
    hardware_ = traits_.hardware(host_->hardware());
    hardware_.name = std::move(name);
    hardware_.tiles = tiles;
    if (!binary.empty()) load_binary(binary);
  }

  const Hardware& hardware() const override { return hardware_; }

  /// OpenCL does not tell what other programs have taken.
  std::int64_t available_bytes() const override {
    const std::int64_t left = std::max<std::int64_t>(hardware_.memory_bytes * 15 / 16 - context_->allocated_bytes(), 0);
    return hardware_.host_memory ? std::min(left, host_->available_bytes()) : left;
  }

  std::string refusal(const lower::Pass& pass) const override {
    if (std::string why = traits_.refusal(pass); !why.empty()) return why;
    if (!binary_)
      return traits_.compiles ? "" : "it has no compiler; build the source from inspan emit, and give the binary";
    if (given_schedule(pass)) return "";
    return fmt::format(
        "{} has no kernel for this job; it was built for another solver, boundary, precision or number of axes",
        binary_name_);
  }

  std::optional<lower::Schedule> given_schedule(const lower::Pass& pass) const override {
    std::istringstream names(kernel_names_);
    for (std::string name; !pass.handwritten && !pass.routine && std::getline(names, name, ';');) {
      if (const auto schedule = emit::pipeline_named(name, pass)) return schedule;
    }
    return {};
  }

  std::string source(const lower::Pass& pass, const lower::Schedule& schedule) const override {
    return emit::opencl_source(pass, schedule, traits_.dialect());
  }

  std::shared_ptr<Program> compile(std::shared_ptr<const lower::Pass> pass, const lower::Schedule& schedule,
                                   bool cached_only) override {
    // Not every driver can build two programs at once.
    std::unique_lock turn(building_, std::defer_lock);
    if (cached_only && !turn.try_lock()) return nullptr;
    if (!cached_only) turn.lock();
    emit::OpenCl dialect = traits_.dialect();
    Owned<cl_kernel> kernel = build(*pass, schedule, dialect, cached_only);
    if (kernel && dialect.shuffles == Shuffles::sub_groups && !has_whole_sub_groups(kernel.get(), schedule.threads())) {
      dialect.shuffles = Shuffles::local_memory;
      kernel = build(*pass, schedule, dialect, cached_only);
    }
    return kernel ? load_program(context_, std::move(pass), schedule, dialect, kernel, hardware_.units,
                                 hardware_.host_memory)
                  : nullptr;
  }

  std::shared_ptr<Program> interpret(std::shared_ptr<const lower::Pass> /*pass*/) override { return nullptr; }

  std::shared_ptr<std::byte> allocate(std::int64_t bytes, Memory kind) override {
    if (kind == Memory::staging) return hardware_.host_memory ? host_->allocate(bytes, kind) : context_->staging(bytes);
    return hardware_.host_memory ? adopt(host_->allocate(bytes, kind), bytes) : context_->allocate(bytes);
  }
  std::shared_ptr<std::byte> adopt(std::shared_ptr<std::byte> memory, std::int64_t bytes) override {
    return context_->wrap(std::move(memory), bytes);
  }

  void copy(Queue queue, const Copy& copy) override {
    hardware_.host_memory ? host_->copy(queue, copy) : context_->copy(copy);
  }
  std::shared_ptr<Event> record(Queue queue) override {
    return hardware_.host_memory ? host_->record(queue) : context_->record();
  }
  void wait(Queue /*queue*/, const Event& /*event*/) override {}

 private:
  void load_binary(const std::filesystem::path& path) {
    InputFile file(path);
    std::string bytes(file.size(), '\0');
    file.read(std::as_writable_bytes(std::span(bytes)));
    try {
      binary_ = context_->load(bytes, "");
    } catch (const Error& error) {
      file.fail(error.what());
    }
    binary_name_ = path;
    kernel_names_ = text_of(cl().GetProgramInfo, binary_.get(), CL_PROGRAM_KERNEL_NAMES);
  }

  Owned<cl_kernel> build(const lower::Pass& pass, const lower::Schedule& schedule, const emit::OpenCl& dialect,
                         bool cached_only) const {
    const Owned<cl_program> program = binary_ ? binary_
                                              : program_of(emit::opencl_source(pass, schedule, dialect),
                                                           traits_.options(pass, schedule), cached_only);
    if (!program) return nullptr;
    return create("loading a kernel", cl().ReleaseKernel, cl().CreateKernel, program.get(),
                  emit::opencl_kernel_name(pass, schedule, dialect).c_str());
  }

  Owned<cl_program> program_of(const std::string& text, const std::string& options, bool cached_only) const {
    const std::string key =
        fmt::format("{} {} {} {}\n{}", traits_.platform, traits_.name, traits_.driver_version, options, text);
    try {
      if (const auto binary = cache_.load(key)) return context_->load(*binary, options);
    } catch (const Error&) {  // NOLINT(*-empty-catch): a driver's settings can make it refuse its own binary
    }
    if (cached_only) return nullptr;
    Owned<cl_program> program = context_->compile(text, options);
    cache_.store(key, binary_of(program.get()));
    return program;
  }

  bool has_whole_sub_groups(cl_kernel kernel, std::size_t threads) const {
    std::size_t lanes = 0;
    cl().sub_group_info(kernel, context_->device(), CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, sizeof threads, &threads,
                        sizeof lanes, &lanes, nullptr);
    return std::cmp_equal(lanes, hardware_.threads.lanes);
  }

  std::shared_ptr<Device> host_ = open_cpu("cpu", best_isa(), {});
  std::shared_ptr<Context> context_;
  Traits traits_;
  Hardware hardware_;
  KernelCache cache_;
  std::mutex building_;
  Owned<cl_program> binary_;
  std::string binary_name_;
  std::string kernel_names_;
};

}  // namespace

std::shared_ptr<Device> open(std::string name, int ordinal, Traits traits, Tiles tiles,
                             const std::filesystem::path& binary) {
  return std::make_shared<OpenClDevice>(std::move(name), ordinal, std::move(traits), tiles, binary);
}

}  // namespace inspan::device::opencl
