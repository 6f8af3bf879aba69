#pragma once

#include <atomic>

#include "runtime/crew.hpp"
#include "support.hpp"

namespace engine {

struct Fault {
  static constexpr int never = 1 << 30;
  int operations = never;                           ///< That succeed first.
  bool lasting = true;                              ///< All later ones fail too.
  std::int64_t free_bytes = std::int64_t{1} << 30;  ///< What it says.
  std::int64_t largest_bytes = free_bytes;          ///< What it gives.
  bool compiles = true;
};

/// A device that fails at some operation. It poses as having memory of its own and no interpreter, as a GPU has.
class FaultyDevice : public device::Device {
 public:
  FaultyDevice(std::shared_ptr<Device> inner, const Fault& fault)
      : inner_(std::move(inner)), hardware_(inner_->hardware()), fault_(fault), left_(fault.operations) {
    hardware_.host_memory = hardware_.pools;
    hardware_.overlaps_copies = !hardware_.pools;
    hardware_.pinned_bytes_per_s = hardware_.link_bytes_per_s;
  }

  bool has_failed() const { return left_ < 0; }
  void fail_after(int operations) { left_ = operations; }
  std::int64_t downloaded_bytes() const { return downloaded_; }

  const device::Hardware& hardware() const override { return hardware_; }
  std::int64_t available_bytes() const override {
    operate();
    return fault_.free_bytes;
  }
  std::string refusal(const lower::Pass& pass) const override { return inner_->refusal(pass); }
  std::string source(const lower::Pass& pass, const lower::Schedule& schedule) const override {
    return inner_->source(pass, schedule);
  }
  std::shared_ptr<device::Program> compile(std::shared_ptr<const lower::Pass> pass, const lower::Schedule& schedule,
                                           bool cached_only) override {
    if (!fault_.compiles) throw Error("the compiler crashed\nits log");
    return wrap(inner_->compile(std::move(pass), schedule, cached_only));
  }
  std::shared_ptr<device::Program> interpret(std::shared_ptr<const lower::Pass> pass) override {
    return hardware_.style == device::Style::interpreted ? wrap(inner_->interpret(std::move(pass))) : nullptr;
  }
  std::shared_ptr<std::byte> allocate(std::int64_t bytes, device::Memory kind) override {
    operate();
    if (kind == device::Memory::device && bytes > fault_.largest_bytes) throw Error("out of memory");
    return inner_->allocate(bytes, kind);
  }
  std::shared_ptr<std::byte> adopt(std::shared_ptr<std::byte> memory, std::int64_t bytes) override {
    if (hardware_.pools) operate();
    return inner_->adopt(std::move(memory), bytes);
  }
  /// A copy that fails leaves rubbish.
  void copy(device::Queue queue, const device::Copy& copy) override {
    const bool spoils = copy.way == device::Copy::Way::to_host || inner_->hardware().host_memory;
    if (copy.rows > 0 && left_ == 0 && spoils) std::memset(copy.to, 0x5b, copy.row_bytes);
    operate();
    if (copy.way == device::Copy::Way::to_host) downloaded_ += copy.rows * copy.row_bytes;
    inner_->copy(queue, copy);
  }
  std::shared_ptr<device::Event> record(device::Queue queue) override {
    std::shared_ptr<device::Event> event = inner_->record(queue);
    // A real device that is lost has stopped.
    if (left_ <= 0) event->finish();
    operate();
    return std::make_shared<Event>(*this, std::move(event));
  }
  void wait(device::Queue queue, const device::Event& event) override {
    operate();
    inner_->wait(queue, Event::inner_of(event));
  }

 private:
  struct Program : device::Program {
    Program(FaultyDevice& owner, std::shared_ptr<device::Program> inner) : owner(owner), inner(std::move(inner)) {}
    void launch(const device::Launch& launch) override {
      owner.operate();
      inner->launch(launch);
    }
    FaultyDevice& owner;
    std::shared_ptr<device::Program> inner;
  };

  struct Event : device::Event {
    Event(FaultyDevice& owner, std::shared_ptr<device::Event> inner) : owner(owner), inner(std::move(inner)) {}
    static const device::Event& inner_of(const device::Event& event) { return *static_cast<const Event&>(event).inner; }
    void finish() const override {
      inner->finish();
      owner.operate();
    }
    double seconds_since(const device::Event& earlier) const override {
      owner.operate();
      return inner->seconds_since(inner_of(earlier));
    }
    FaultyDevice& owner;
    std::shared_ptr<device::Event> inner;
  };

  std::shared_ptr<device::Program> wrap(std::shared_ptr<device::Program> program) {
    return program ? std::make_shared<Program>(*this, std::move(program)) : nullptr;
  }
  void operate() const {
    const int left = --left_;
    if (left == -1 || (left < 0 && fault_.lasting)) throw Error("the device is lost");
  }

  std::shared_ptr<Device> inner_;
  device::Hardware hardware_;
  Fault fault_;
  mutable std::atomic<int> left_;
  std::atomic<std::int64_t> downloaded_{0};
};

/// A team whose last member is a FaultyDevice.
struct FaultyTeam {
  FaultyTeam(TeamOptions options, const Fault& fault)
      : crew(std::move(options)), faulty(infect(count(crew.members) - 1, fault)) {}

  std::shared_ptr<FaultyDevice> infect(int member, const Fault& fault) {
    auto device = std::make_shared<FaultyDevice>(crew.members[member].device, fault);
    crew.members[member].device = device;
    return device;
  }

  Report run(const Kernel& kernel, const Steps& steps, const std::vector<Argument>& arguments) {
    return runtime::execute(crew, runtime::Job(kernel, steps, arguments));
  }

  runtime::Crew crew;
  std::shared_ptr<FaultyDevice> faulty;
};

}  // namespace engine
