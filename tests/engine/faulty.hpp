#pragma once

#include <atomic>

#include "runtime/crew.hpp"
#include "support.hpp"

namespace engine {

/// A device that is lost after some number of operations: that one and all later ones throw. It poses as having
/// memory of its own, as a GPU has.
class FaultyDevice : public device::Device {
 public:
  FaultyDevice(std::shared_ptr<Device> inner, int operations, std::int64_t free_bytes = std::int64_t{1} << 30)
      : inner_(std::move(inner)), hardware_(inner_->hardware()), free_bytes_(free_bytes), left_(operations) {
    hardware_.name = "faulty";
    hardware_.host_memory = false;
    hardware_.pinned_bytes_per_s = hardware_.link_bytes_per_s;
  }

  bool has_failed() const { return left_ < 0; }

  const device::Hardware& hardware() const override { return hardware_; }
  std::int64_t available_bytes() const override { return free_bytes_; }
  std::string source(const lower::Pass& pass, const lower::Schedule& schedule) const override {
    return inner_->source(pass, schedule);
  }
  std::shared_ptr<device::Program> compile(std::shared_ptr<const lower::Pass> pass, const lower::Schedule& schedule,
                                           bool cached_only) override {
    return wrap(inner_->compile(std::move(pass), schedule, cached_only));
  }
  std::shared_ptr<device::Program> interpret(std::shared_ptr<const lower::Pass> pass) override {
    return wrap(inner_->interpret(std::move(pass)));
  }
  std::shared_ptr<std::byte> allocate(std::int64_t bytes, device::Memory kind) override {
    operate();
    if (kind == device::Memory::device && bytes > free_bytes_) throw Error("out of memory");
    return inner_->allocate(bytes, kind);
  }
  /// A copy that fails leaves rubbish.
  void copy(device::Queue queue, const device::Copy& copy) override {
    if (copy.rows > 0 && left_ == 0) std::memset(copy.to, 0x5b, copy.row_bytes);
    operate();
    inner_->copy(queue, copy);
  }
  std::shared_ptr<device::Event> record(device::Queue queue) override {
    operate();
    return inner_->record(queue);
  }
  void wait(device::Queue queue, const device::Event& event) override { inner_->wait(queue, event); }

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

  std::shared_ptr<device::Program> wrap(std::shared_ptr<device::Program> program) {
    return program ? std::make_shared<Program>(*this, std::move(program)) : nullptr;
  }
  void operate() {
    if (--left_ < 0) throw Error("the device is lost");
  }

  std::shared_ptr<Device> inner_;
  device::Hardware hardware_;
  std::int64_t free_bytes_;
  std::atomic<int> left_;
};

/// A team whose last member is a FaultyDevice.
struct FaultyTeam {
  template <class... Fault>
  explicit FaultyTeam(TeamOptions options, Fault... fault)
      : crew(std::move(options)), faulty(std::make_shared<FaultyDevice>(crew.members.back().device, fault...)) {
    crew.members.back().device = faulty;
  }

  Report run(const Kernel& kernel, const Steps& steps, const std::vector<Argument>& arguments) {
    return runtime::execute(crew, kernel, runtime::Job(*kernel.trace(), steps, arguments));
  }

  runtime::Crew crew;
  std::shared_ptr<FaultyDevice> faulty;
};

}  // namespace engine
