#include "device/opencl/context.hpp"

#include <fmt/format.h>

#include "base/system.hpp"
#include "inspan/error.hpp"

namespace inspan::device::opencl {
namespace {

/// Drivers wrap memory without a copy only from the start of a page.
constexpr std::int64_t page = 4096;

class Marker : public Event {
 public:
  explicit Marker(cl_command_queue queue) {
    cl_event event = nullptr;
    check(cl().EnqueueMarkerWithWaitList(queue, 0, nullptr, &event), "recording an event");
    event_ = {event, cl().ReleaseEvent};
    check(cl().Flush(queue), "starting the queue");
  }

  void finish() const override {
    cl_event event = event_.get();
    check(cl().WaitForEvents(1, &event), "running a kernel or a copy");
  }
  double seconds_since(const Event& earlier) const override {
    return 1e-9 * static_cast<double>(
                      std::max<std::int64_t>(nanoseconds() - static_cast<const Marker&>(earlier).nanoseconds(), 0));
  }

 private:
  std::int64_t nanoseconds() const {
    finish();
    std::int64_t time = 0;
    check(cl().GetEventProfilingInfo(event_.get(), CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr),
          "reading a timer");
    return time;
  }

  Owned<cl_event> event_;
};

}  // namespace

/// The buffer goes before the memory that it wraps.
struct Context::Release {
  std::shared_ptr<Context> context;
  std::list<Entry>::iterator entry;
  std::shared_ptr<std::byte> wrapped;

  void operator()(std::byte* /*address*/) {
    {
      const std::lock_guard lock(context->mutex_);
      context->entries_.erase(entry);
    }
    wrapped.reset();
  }
};

Context::Context(cl_device_id device) : device_(device) {
  const auto platform = list_of<cl_context_properties>(cl().GetDeviceInfo, device, CL_DEVICE_PLATFORM);
  const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM, platform.at(0), 0};
  context_ = create("opening the device", cl().ReleaseContext, cl().CreateContext, properties.data(), 1, &device,
                    nullptr, nullptr);
  queue_ = create("creating a queue", cl().ReleaseCommandQueue, cl().CreateCommandQueue, context_.get(), device,
                  CL_QUEUE_PROFILING_ENABLE);
}

Owned<cl_mem> Context::buffer(cl_mem_flags flags, std::int64_t bytes, const void* host) const {
  return create(fmt::format("allocating {} bytes", bytes), cl().ReleaseMemObject, cl().CreateBuffer, context_.get(),
                flags, bytes, const_cast<void*>(host));
}

std::shared_ptr<std::byte> Context::enter(Entry entry, std::shared_ptr<std::byte> wrapped) {
  auto* address = reinterpret_cast<std::byte*>(entry.addresses.lo);  // NOLINT(*-int-to-ptr)
  const std::lock_guard lock(mutex_);
  return {address,
          Release{shared_from_this(), entries_.insert(entries_.begin(), std::move(entry)), std::move(wrapped)}};
}

std::shared_ptr<std::byte> Context::enter(Owned<cl_mem> buffer, std::int64_t bytes) {
  static std::atomic<std::int64_t> next{std::int64_t{1} << 60};
  return enter({Range{0, bytes}.moved(next.fetch_add(round_up(bytes + 1, page))), 0, std::move(buffer)}, nullptr);
}

/// Drivers find the room for a buffer when it is first used.
std::shared_ptr<std::byte> Context::allocate(std::int64_t bytes) {
  Owned<cl_mem> made = buffer(CL_MEM_READ_WRITE, bytes, nullptr);
  const char zero = 0;
  check(cl().EnqueueWriteBuffer(queue(), made.get(), CL_TRUE, 0, 1, &zero, 0, nullptr, nullptr),
        fmt::format("allocating {} bytes", bytes));
  return enter(std::move(made), bytes);
}

std::shared_ptr<std::byte> Context::hold(std::span<const std::byte> content) {
  return enter(buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, std::ssize(content), content.data()),
               std::ssize(content));
}

std::shared_ptr<std::byte> Context::wrap(std::shared_ptr<std::byte> memory, std::int64_t bytes) {
  for (auto* release = std::get_deleter<Release>(memory); release != nullptr;
       release = std::get_deleter<Release>(release->wrapped)) {
    if (release->context.get() == this) return memory;
  }
  const Range addresses = Range{0, bytes}.moved(reinterpret_cast<std::intptr_t>(memory.get()));
  const std::int64_t before = addresses.lo % page;
  Owned<cl_mem> made =
      buffer(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, round_up(before + bytes, 64), memory.get() - before);
  return enter({addresses, before, std::move(made)}, std::move(memory));
}

std::shared_ptr<std::byte> Context::staging(std::int64_t bytes) {
  const Owned<cl_mem> pinned = buffer(CL_MEM_ALLOC_HOST_PTR, bytes, nullptr);
  cl_int status = CL_SUCCESS;
  void* memory = cl().EnqueueMapBuffer(queue(), pinned.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr,
                                       nullptr, &status);
  check(status, fmt::format("pinning {} bytes", bytes));
  return {static_cast<std::byte*>(memory), [self = shared_from_this(), pinned](std::byte* mapped) {
            cl().EnqueueUnmapMemObject(self->queue(), pinned.get(), mapped, 0, nullptr, nullptr);
            cl().Finish(self->queue());
          }};
}

std::int64_t Context::allocated_bytes() const {
  const std::lock_guard lock(mutex_);
  std::int64_t bytes = 0;
  for (const Entry& entry : entries_) bytes += entry.addresses.size();
  return bytes;
}

/// Two arrays may borrow overlapping memory. The buffer that reaches farthest serves both.
Context::Place Context::find(const void* address) const {
  if (address == nullptr) return {};
  const auto at = reinterpret_cast<std::intptr_t>(address);
  const std::lock_guard lock(mutex_);
  const Entry* best = nullptr;
  for (const Entry& entry : entries_) {
    if (entry.addresses.contains(at) && (best == nullptr || entry.addresses.hi > best->addresses.hi)) best = &entry;
  }
  if (best == nullptr) throw std::logic_error("an address lies in no buffer of the OpenCL device");
  return {best->buffer.get(), static_cast<std::size_t>(best->offset + at - best->addresses.lo)};
}

bool Context::is_coherent() {
  const std::shared_ptr<std::byte> memory = wrap(system::allocate(2 * page), 2 * page);
  const std::span<std::byte> bytes(memory.get(), 2 * page);
  return std::ranges::all_of(std::array{std::byte{1}, std::byte{2}}, [&](std::byte value) {
    bytes[0] = value;
    copy({Copy::Way::within, &bytes[page], bytes.data(), page});
    finish();
    return bytes[page] == value;
  });
}

void Context::copy(const Copy& copy) const {
  if (copy.rows == 0 || copy.row_bytes == 0) return;
  const bool up = copy.way == Copy::Way::to_device;
  const Place place = find(up ? copy.to : copy.from);
  cl_mem buffer = place.buffer;
  const std::size_t offset = place.offset;
  const std::size_t pitch = up ? copy.to_stride : copy.from_stride;
  const std::size_t host_pitch = up ? copy.from_stride : copy.to_stride;
  const std::size_t span = (copy.rows - 1) * pitch + copy.row_bytes;
  // The rows of one array lie equally far apart in all its buffers on a device, so their padding can go with them.
  if (copy.way == Copy::Way::within) {
    const Place to = find(copy.to);
    return check(cl().EnqueueCopyBuffer(queue(), buffer, to.buffer, offset, to.offset, span, 0, nullptr, nullptr),
                 "a copy");
  }
  if (copy.rows == 1 || (copy.to_stride == copy.row_bytes && copy.from_stride == copy.row_bytes)) {
    return check(up ? cl().EnqueueWriteBuffer(queue(), buffer, CL_FALSE, offset, span, copy.from, 0, nullptr, nullptr)
                    : cl().EnqueueReadBuffer(queue(), buffer, CL_FALSE, offset, span, copy.to, 0, nullptr, nullptr),
                 "a copy");
  }
  const std::array<std::size_t, 3> origin{offset % pitch, offset / pitch, 0};
  const std::array<std::size_t, 3> zero{};
  const std::array<std::size_t, 3> size{static_cast<std::size_t>(copy.row_bytes), static_cast<std::size_t>(copy.rows),
                                        1};
  const auto rectangle = [&](auto enqueue, auto* host) {
    return enqueue(queue(), buffer, CL_FALSE, origin.data(), zero.data(), size.data(), pitch, 0, host_pitch, 0, host, 0,
                   nullptr, nullptr);
  };
  check(up ? rectangle(cl().EnqueueWriteBufferRect, copy.from) : rectangle(cl().EnqueueReadBufferRect, copy.to),
        "a copy");
}

std::shared_ptr<Event> Context::record() const { return std::make_shared<Marker>(queue()); }

Owned<cl_program> Context::build(Owned<cl_program> program, const std::string& options) const {
  const cl_int status = cl().BuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    throw Error(fmt::format("the OpenCL driver could not compile a kernel\n{:.2000}",
                            text_of(cl().GetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG)));
  }
  check(status, "building a kernel");
  return program;
}

Owned<cl_program> Context::compile(const std::string& source, const std::string& options) const {
  const char* text = source.c_str();
  return build(
      create("reading a kernel", cl().ReleaseProgram, cl().CreateProgramWithSource, context_.get(), 1, &text, nullptr),
      options);
}

Owned<cl_program> Context::load(std::string_view binary, const std::string& options) const {
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  return build(create("loading a binary", cl().ReleaseProgram, cl().CreateProgramWithBinary, context_.get(), 1,
                      &device_, &size, &bytes, nullptr),
               options);
}

std::string binary_of(cl_program program) {
  std::string binary(list_of<std::size_t>(cl().GetProgramInfo, program, CL_PROGRAM_BINARY_SIZES).at(0), '\0');
  char* to = binary.data();
  check(cl().GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof to, &to, nullptr), "saving a binary");
  return binary;
}

}  // namespace inspan::device::opencl
