#include "device/cuda/cuda_device.hpp"

#include <fmt/format.h>

#include "device/kernel_cache.hpp"
#include "emit/gpu_kernel.hpp"
#include "inspan/error.hpp"

namespace inspan::device::cuda {
namespace {

constexpr int oldest_capability = 70;

class CudaEvent : public Event {
 public:
  CudaEvent(std::shared_ptr<const Context> context, Queue queue) : context_(std::move(context)) {
    Handle event = nullptr;
    context_->call("creating an event", &Driver::create_event, &event, 0U);
    event_ = context_->own(event, &Driver::destroy_event);
    context_->call("recording an event", &Driver::record_event, event, context_->stream(queue));
  }

  void finish() const override { context_->call("running a kernel or a copy", &Driver::finish_event, handle(*this)); }

  double seconds_since(const Event& earlier) const override {
    float ms = 0;
    context_->call("reading a timer", &Driver::elapsed_ms, &ms, handle(earlier), handle(*this));
    return 1e-3 * ms;
  }

  static Handle handle(const Event& event) { return static_cast<const CudaEvent&>(event).event_.get(); }

 private:
  std::shared_ptr<const Context> context_;
  std::shared_ptr<void> event_;
};

CopySide side(const std::byte* address, bool on_host, std::int64_t stride) {
  return {.memory = on_host ? CopySide::host_memory : CopySide::device_memory,
          .host = on_host ? address : nullptr,
          .device = on_host ? nullptr : address,
          .pitch = static_cast<std::size_t>(stride)};
}

class CudaDevice : public Device {
 public:
  explicit CudaDevice(int ordinal) : nvrtc_(Driver::get().version), context_(std::make_shared<Context>(ordinal)) {
    const auto attribute = [&](Attribute which) { return context_->attribute(which); };
    capability_ = 10 * attribute(capability_major) + attribute(capability_minor);
    if (capability_ < oldest_capability) {
      throw Error(fmt::format("{} has compute capability {:.1f}; 7.0 or later is needed", context_->name(),
                              capability_ / 10.0));
    }
    const double issue = capability_ <= 80 ? 2 : 4;
    hardware_ = {.name = fmt::format("cuda:{}", ordinal),
                 .description = fmt::format("{}, {} multiprocessors", context_->name(), attribute(multiprocessors)),
                 .style = Style::warps,
                 .host_memory = false,
                 .row_alignment = 4,
                 .units = attribute(multiprocessors),
                 .memory_bytes = memory().second,
                 .cache_bytes = {4L * attribute(registers_per_multiprocessor), attribute(most_shared_bytes_per_block),
                                 attribute(l2_bytes)},
                 .hertz = 1e3 * attribute(clock_khz),
                 .issue = issue,
                 .float64_issue = issue / attribute(float32_to_float64_ratio),
                 .memory_bytes_per_s = 0.88 * 2e3 * attribute(memory_clock_khz) * attribute(memory_bus_bits) / 8,
                 .link_bytes_per_s = 10e9,
                 .launch_seconds = 4e-6};
  }

  const Hardware& hardware() const override { return hardware_; }
  std::int64_t available_bytes() const override { return memory().first; }

  std::string source(const lower::Pass& pass, const lower::Schedule& schedule) const override {
    return emit::cuda_source(pass, lower::make_pipeline(pass, lower::Neighbours::all, schedule.depth), schedule);
  }

  std::shared_ptr<Program> compile(std::shared_ptr<const lower::Pass> pass, const lower::Schedule& schedule,
                                   bool cached_only) override {
    const std::string text = source(*pass, schedule);
    const std::vector<std::string> options = compiler_options(capability_, pass->fast_math);
    const std::string key = fmt::format("NVRTC {} {}\n{}", nvrtc_.version(), fmt::join(options, " "), text);
    const auto cubin = cache_.fetch(key, !cached_only, [&] { return nvrtc_.compile(text, options); });
    return cubin ? load_program(context_, std::move(pass), schedule, *cubin) : nullptr;
  }

  std::shared_ptr<Program> interpret(std::shared_ptr<const lower::Pass> /*pass*/) override { return nullptr; }

  std::shared_ptr<std::byte> allocate(std::int64_t bytes, Memory kind) override {
    return context_->allocate(bytes, kind);
  }

  void copy(Queue queue, const Copy& copy) override {
    constexpr std::int64_t widest_pitch = 1 << 30;
    const bool dense = copy.to_stride == copy.row_bytes && copy.from_stride == copy.row_bytes;
    if (dense || copy.rows == 1 || std::max(copy.to_stride, copy.from_stride) > widest_pitch) {
      for (std::int64_t row = 0; row < (dense ? 1 : copy.rows); ++row) {
        context_->call("a copy", &Driver::copy, copy.to + row * copy.to_stride, copy.from + row * copy.from_stride,
                       copy.row_bytes * (dense ? copy.rows : 1), context_->stream(queue));
      }
      return;
    }
    const Copy2D block{side(copy.from, copy.way == Copy::Way::to_device, copy.from_stride),
                       side(copy.to, copy.way == Copy::Way::to_host, copy.to_stride),
                       static_cast<std::size_t>(copy.row_bytes), static_cast<std::size_t>(copy.rows)};
    context_->call("a copy", &Driver::copy_2d, &block, context_->stream(queue));
  }

  std::shared_ptr<Event> record(Queue queue) override { return std::make_shared<CudaEvent>(context_, queue); }

  void wait(Queue queue, const Event& event) override {
    context_->call("ordering two streams", &Driver::stream_wait, context_->stream(queue), CudaEvent::handle(event), 0U);
  }

 private:
  /// Free and total.
  std::pair<std::int64_t, std::int64_t> memory() const {
    std::size_t free = 0;
    std::size_t total = 0;
    context_->call("asking for the free memory", &Driver::memory_info, &free, &total);
    return {free, total};
  }

  Nvrtc nvrtc_;
  std::shared_ptr<Context> context_;
  int capability_ = 0;
  Hardware hardware_;
  KernelCache cache_;
};

}  // namespace

int device_count() {
  const Driver& driver = Driver::get();
  int devices = 0;
  driver.check(driver.device_count(&devices), "counting the GPUs");
  return devices;
}

std::shared_ptr<Device> open(int ordinal) {
  const int devices = device_count();
  if (ordinal >= devices)
    throw Error(fmt::format("the NVIDIA driver sees {} GPU{}, numbered from 0", devices, devices == 1 ? "" : "s"));
  return std::make_shared<CudaDevice>(ordinal);
}

std::vector<std::string> compiler_options(int capability, bool fast_math) {
  const auto flag = [](std::string_view name, bool on) { return fmt::format("--{}={}", name, on); };
  return {fmt::format("--gpu-architecture=sm_{}", capability),
          "--std=c++17",
          "--disable-warnings",
          flag("fmad", fast_math),
          flag("ftz", fast_math),
          flag("prec-div", !fast_math),
          flag("prec-sqrt", !fast_math)};
}

// The primary context is never released: starting it again would cost the next team a quarter of a second.
Context::Context(int ordinal) {
  constexpr unsigned non_blocking = 1;
  driver_.check(driver_.device(&device_, ordinal), "finding the GPU");
  driver_.check(driver_.retain_context(&context_, device_), "opening the GPU");
  for (Handle& stream : streams_) call("creating a stream", &Driver::create_stream, &stream, non_blocking);
}

Context::~Context() {
  driver_.set_context(context_);
  for (Handle stream : streams_) driver_.destroy_stream(stream);
}

std::shared_ptr<void> Context::own(Handle handle, Status (*Driver::*release)(Handle)) const {
  return {handle, [self = shared_from_this(), release](Handle owned) {
            self->driver_.set_context(self->context_);
            (self->driver_.*release)(owned);
          }};
}

std::shared_ptr<std::byte> Context::allocate(std::int64_t bytes, Memory kind) const {
  constexpr unsigned for_all_contexts = 1;
  const std::string operation = fmt::format("allocating {} bytes", bytes);
  void* memory = nullptr;
  if (kind == Memory::device) call(operation.c_str(), &Driver::allocate, &memory, bytes);
  if (kind == Memory::staging) call(operation.c_str(), &Driver::allocate_pinned, &memory, bytes, for_all_contexts);
  return std::static_pointer_cast<std::byte>(
      own(memory, kind == Memory::device ? &Driver::free : &Driver::free_pinned));
}

int Context::attribute(Attribute which) const {
  int value = 0;
  driver_.check(driver_.device_attribute(&value, which, device_), "describing the GPU");
  return value;
}

std::string Context::name() const {
  std::array<char, 256> text{};
  driver_.check(driver_.device_name(text.data(), text.size() - 1, device_), "naming the GPU");
  return text.data();
}

}  // namespace inspan::device::cuda
