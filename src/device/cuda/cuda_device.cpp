#include "device/cuda/cuda_device.hpp"

#include <fmt/format.h>

#include "device/cuda/link.hpp"
#include "device/kernel_cache.hpp"
#include "emit/gpu_kernel.hpp"
#include "inspan/error.hpp"

namespace inspan::device::cuda {
namespace {

constexpr int oldest_capability = 70;
constexpr unsigned for_all_contexts = 1;
constexpr std::int64_t driver_bytes = 400 << 20;
constexpr std::int64_t most_spare_bytes = 256 << 20;
constexpr std::size_t most_spares = 32;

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

class CudaDevice : public Device {
 public:
  CudaDevice(std::string name, int ordinal, Tiles tiles)
      : nvrtc_(Driver::get().version), context_(std::make_shared<Context>(ordinal)) {
    const auto attribute = [&](Attribute which) { return context_->attribute(which); };
    capability_ = 10 * attribute(capability_major) + attribute(capability_minor);
    if (capability_ < oldest_capability) {
      throw Error(fmt::format("{} has compute capability {:.1f}; 7.0 or later is needed", context_->name(),
                              capability_ / 10.0));
    }
    const double issue = capability_ <= 80 ? 2 : 4;
    const double pinned_bytes_per_s = link_.measure_bytes_per_s();
    hardware_ = {.name = std::move(name),
                 .description = fmt::format("{}, {} multiprocessors", context_->name(), attribute(multiprocessors)),
                 .style = Style::warps,
                 .tiles = tiles,
                 .host_memory = false,
                 .overlaps_copies = true,
                 .row_alignment = 4,
                 .units = attribute(multiprocessors),
                 .memory_bytes = memory().second,
                 .cache_bytes = {4L * attribute(registers_per_multiprocessor), attribute(most_shared_bytes_per_block),
                                 attribute(l2_bytes)},
                 .hertz = 1e3 * attribute(clock_khz),
                 .issue = issue,
                 .float64_issue = issue / attribute(float32_to_float64_ratio),
                 .memory_bytes_per_s = 0.88 * 2e3 * attribute(memory_clock_khz) * attribute(memory_bus_bits) / 8,
                 .link_bytes_per_s = Link::relayed_bytes_per_s(pinned_bytes_per_s),
                 .launch_seconds = 4e-6,
                 .pinned_bytes_per_s = pinned_bytes_per_s,
                 .driver_bytes = driver_bytes,
                 .threads = {.shared_bytes = attribute(most_shared_bytes_per_block)}};
  }

  const Hardware& hardware() const override { return hardware_; }
  std::int64_t available_bytes() const override { return memory().first; }

  std::string refusal(const lower::Pass& pass) const override {
    return pass.handwritten && pass.handwritten->cuda.empty() ? "the hand-written kernel has no CUDA source" : "";
  }

  std::string source(const lower::Pass& pass, const lower::Schedule& schedule) const override {
    return emit::cuda_source(pass, schedule);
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

  void copy(Queue queue, const Copy& copy) override { link_.copy(queue, copy); }

  std::shared_ptr<void> pin(std::byte* memory, std::int64_t bytes) override {
    return is_pinned(memory, bytes) ? nullptr : context_->pin(memory, bytes);
  }
  bool is_pinned(const std::byte* memory, std::int64_t bytes) const override {
    return context_->is_pinned(memory, bytes);
  }

  std::shared_ptr<Event> record(Queue queue) override { return context_->record(queue); }

  void wait(Queue queue, const Event& event) override {
    context_->call("ordering two streams", &Driver::stream_wait, context_->stream(queue), CudaEvent::handle(event), 0U);
  }

  void finish_default_stream() override {
    context_->call("waiting for the default stream", &Driver::finish_stream, nullptr);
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
  Link link_{context_};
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

std::shared_ptr<Device> open(std::string name, int ordinal, Tiles tiles) {
  const int devices = device_count();
  if (ordinal >= devices)
    throw Error(fmt::format("the NVIDIA driver sees {} GPU{}, numbered from 0", devices, devices == 1 ? "" : "s"));
  return std::make_shared<CudaDevice>(std::move(name), ordinal, tiles);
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
  free_spares(0);
  for (Handle stream : streams_) driver_.destroy_stream(stream);
}

std::shared_ptr<void> Context::own(Handle handle, Status (*Driver::*release)(Handle)) const {
  return {handle, [self = shared_from_this(), release](Handle owned) {
            self->driver_.set_context(self->context_);
            (self->driver_.*release)(owned);
          }};
}

void* Context::take_spare(std::int64_t bytes) const {
  const std::scoped_lock lock(sparing_);
  const auto found = std::ranges::find(spares_, bytes, &std::pair<void*, std::int64_t>::second);
  if (found == spares_.end()) return nullptr;
  void* memory = found->first;
  spares_.erase(found), spare_bytes_ -= bytes;
  return memory;
}

/// Another library may have had the block, so like the driver it waits for all work.
void Context::keep_spare(void* memory, std::int64_t bytes) const {
  driver_.set_context(context_);
  if (bytes > most_spare_bytes / 2 || driver_.finish_context() != 0) return void(driver_.free(memory));
  {
    const std::scoped_lock lock(sparing_);
    spares_.emplace_back(memory, bytes), spare_bytes_ += bytes;
  }
  free_spares(most_spare_bytes);
}

void Context::free_spares(std::int64_t kept_bytes) const {
  const std::scoped_lock lock(sparing_);
  for (; spare_bytes_ > kept_bytes || spares_.size() > most_spares; spares_.pop_front())
    driver_.free(spares_.front().first), spare_bytes_ -= spares_.front().second;
}

std::shared_ptr<std::byte> Context::allocate(std::int64_t bytes, Memory kind) const {
  void* memory = kind == Memory::device ? take_spare(bytes) : nullptr;
  if (memory == nullptr) {
    const std::string operation = fmt::format("allocating {} bytes", bytes);
    if (kind == Memory::staging) {
      call(operation.c_str(), &Driver::allocate_pinned, &memory, bytes, for_all_contexts);
      return std::static_pointer_cast<std::byte>(own(memory, &Driver::free_pinned));
    }
    driver_.set_context(context_);
    if (driver_.allocate(&memory, bytes) != 0)
      free_spares(0), call(operation.c_str(), &Driver::allocate, &memory, bytes);
  }
  return {static_cast<std::byte*>(memory),
          [self = shared_from_this(), bytes](std::byte* owned) { self->keep_spare(owned, bytes); }};
}

std::shared_ptr<void> Context::pin(std::byte* memory, std::int64_t bytes) const {
  call(fmt::format("pinning {} bytes", bytes).c_str(), &Driver::pin, memory, bytes, for_all_contexts);
  return own(memory, &Driver::unpin);
}

bool Context::is_pinned(const std::byte* memory, std::int64_t bytes) const {
  driver_.set_context(context_);
  int type = 0;
  return driver_.pointer_attribute(&type, memory_type, memory) == 0 &&
         driver_.pointer_attribute(&type, memory_type, memory + bytes - 1) == 0 && type == CopySide::host_memory;
}

std::shared_ptr<Event> Context::record(Queue queue) const {
  return std::make_shared<CudaEvent>(shared_from_this(), queue);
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
