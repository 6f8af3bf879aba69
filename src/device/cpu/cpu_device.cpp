#include "device/cpu/cpu_device.hpp"

#include <fmt/format.h>

#include <cmath>

#include "device/cpu/handwritten_program.hpp"
#include "device/cpu/map/host_map.hpp"
#include "device/interpreter/interpreter.hpp"
#include "device/kernel_cache.hpp"
#include "emit/cpu_kernel.hpp"
#include "emit/handwritten.hpp"
#include "inspan/error.hpp"

namespace inspan::device {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> compiler_flags(Isa isa) {
  std::vector<std::string> flags{"-O2",
                                 "-std=gnu11",
                                 "-ffp-contract=off",
                                 "-fno-strict-aliasing",
                                 "-fno-stack-protector",
                                 "-fPIC",
                                 "-shared",
                                 "-nostdlib",
                                 "-pipe",
                                 "-w"};
  if (isa == Isa::avx2) flags.insert(flags.end(), {"-mavx2", "-mfma", "-mtune=haswell"});
  if (isa == Isa::avx512)
    flags.insert(flags.end(), {"-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma", "-mtune=skylake-avx512",
                               "-mprefer-vector-width=512"});
  return flags;
}

std::string build(const fs::path& compiler, std::vector<std::string> arguments, const std::string& source) {
  std::error_code no_folder;
  const fs::path parent = fs::temp_directory_path(no_folder);
  if (no_folder) throw Error("there is no folder for temporary files: " + no_folder.message());
  const auto folder = system::temporary_folder(parent);
  const fs::path input = *folder / "kernel.c";
  const fs::path output = *folder / "kernel.so";
  if (!system::write_file(input, source)) throw Error(fmt::format("cannot write {}", input.string()));
  arguments.insert(arguments.begin(), compiler);
  arguments.insert(arguments.end(), {input, "-o", output});
  const auto code = system::run_program(arguments, *folder / "log") ? system::read_file(output) : std::nullopt;
  if (!code) {
    throw Error(fmt::format("{} could not compile a kernel\n{}", compiler.string(),
                            system::read_file(*folder / "log").value_or("").substr(0, 2000)));
  }
  return *code;
}

/// The rates are nominal. They rank schedules, and the balancer replaces them with measured ones.
Hardware describe(std::string name, Isa isa, int threads) {
  static const std::string processor = system::processor_name();
  static const std::array<std::int64_t, 3> caches{system::cache_bytes(1), system::cache_bytes(2),
                                                  system::cache_bytes(3)};
  static const std::int64_t memory = system::total_memory();
  const CoreSpeed core = core_speed(isa);
  const int sharers = system::share_cores(threads) ? 2 : 1;
  const std::int64_t l2 = caches[1] > 0 ? caches[1] : 512 << 10;
  return {.name = std::move(name),
          .description = fmt::format("{}, {} core{}, {}", processor, threads, threads == 1 ? "" : "s",
                                     isa == Isa::none ? "interpreted" : name_of(isa)),
          .style = isa == Isa::none ? Style::interpreted : Style::vectors,
          .isa = isa,
          .units = threads,
          .memory_bytes = memory,
          .cache_bytes = {(caches[0] > 0 ? caches[0] : 32 << 10) / sharers, l2 / sharers, std::max(caches[2], l2)},
          .hertz = core.hertz,
          .issue = core.vectors_per_cycle / sharers,
          .float64_issue = core.vectors_per_cycle / sharers,
          .spill_cycles = core.spill_cycles,
          .memory_bytes_per_s = core.memory_bytes_per_s * std::pow(threads, core.sharing),
          .link_bytes_per_s = 8e9,
          .launch_seconds = 2e-6};
}

class CpuDevice : public Device {
 public:
  CpuDevice(std::string name, Isa isa, int threads, std::vector<int> cores)
      : workers_(std::make_shared<Workers>(threads, std::move(cores))) {
    std::string problem;
    try {
      if (isa != Isa::none) compiler_ = system::c_compiler();
    } catch (const Error& error) {
      problem = fmt::format("it interprets kernels, several times slower, because there is {}", error.what());
      isa = Isa::none;
    }
    hardware_ = describe(std::move(name), isa, threads);
    hardware_.problem = problem;
  }

  const Hardware& hardware() const override { return hardware_; }
  std::int64_t available_bytes() const override { return system::available_memory(); }

  std::string refusal(const lower::Pass& pass) const override {
    if (!pass.handwritten) return "";
    if (pass.handwritten->c.empty()) return "the hand-written kernel has no C source";
    return hardware_.style == Style::interpreted ? "a hand-written kernel needs a C compiler" : "";
  }

  std::string source(const lower::Pass& pass, const lower::Schedule& schedule) const override {
    if (pass.handwritten) return emit::handwritten_c_source(pass);
    if (pass.routine) return emit::cpu_map_source(pass, hardware_.isa);
    return emit::cpu_source(pass, lower::make_pipeline(pass, lower::Neighbours::behind, schedule.depth), schedule,
                            hardware_.isa);
  }

  std::shared_ptr<Program> compile(std::shared_ptr<const lower::Pass> pass, const lower::Schedule& schedule,
                                   bool cached_only) override {
    const std::string text = source(*pass, schedule);
    std::vector<std::string> flags = compiler_flags(hardware_.isa);
    if (pass->handwritten) flags.emplace_back("-O3");
    if (pass->routine) flags.insert(flags.end(), {"-fno-math-errno", "-fno-builtin"});
    // The compiler's file stands for its version, which would take a process to ask for.
    const fs::path real = fs::canonical(compiler_);
    const std::string key =
        fmt::format("{} {} {} {}\n{}", real.string(), fs::file_size(real),
                    fs::last_write_time(real).time_since_epoch().count(), fmt::join(flags, " "), text);
    const auto code = cache_.fetch(key, !cached_only, [&] { return build(compiler_, flags, text); });
    if (!code) return nullptr;
    const system::Library library = system::Library::from_bytes(*code);
    if (pass->routine) {
      void (*run)(const void*, emit::MapTask*) = nullptr;
      library.bind(run, "run");
      return make_host_map(
          workers_, std::move(pass), hardware_,
          {[library, run](const Launch&, const void* arguments, emit::MapTask& task) { run(arguments, &task); }});
    }
    return pass->handwritten ? load_handwritten(workers_, std::move(pass), library)
                             : make_sweeper(workers_, std::move(pass), schedule, hardware_, library);
  }

  std::shared_ptr<Program> interpret(std::shared_ptr<const lower::Pass> pass) override {
    if (pass->routine) return make_host_map(workers_, pass, hardware_, interpret_map(pass));
    return pass->handwritten ? nullptr : make_interpreter(workers_, std::move(pass));
  }

  std::shared_ptr<std::byte> allocate(std::int64_t bytes, Memory /*kind*/) override { return system::allocate(bytes); }
  void copy(Queue /*queue*/, const Copy& copy) override { workers_->copy(copy); }
  std::shared_ptr<Event> record(Queue /*queue*/) override { return std::make_shared<Moment>(); }
  void wait(Queue /*queue*/, const Event& /*event*/) override {}

 private:
  std::shared_ptr<Workers> workers_;
  Hardware hardware_;
  fs::path compiler_;
  KernelCache cache_;
};

}  // namespace

std::shared_ptr<Device> open_cpu(std::string name, Isa isa, std::vector<int> cores) {
  static const std::optional<int> quota = system::core_quota();
  const int allowed = count(cores.empty() ? system::allowed_cores() : cores);
  return std::make_shared<CpuDevice>(std::move(name), isa, std::clamp(quota.value_or(allowed), 1, allowed),
                                     std::move(cores));
}

}  // namespace inspan::device
