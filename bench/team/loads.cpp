#include "loads.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <thread>
#include <utility>

#include "base/system.hpp"
#include "inspan/error.hpp"

namespace bench {
namespace {

/// Of the child process.
std::atomic<int> current_level{0};

void announce(int level) {
  current_level = level;
  current_level.notify_all();
}

/// Calls `work` again and again, while the level is above `rank`.
void work_above(int rank, const std::function<void()>& work) {
  for (;;) {
    const int level = current_level;
    level > rank ? work() : current_level.wait(level);
  }
}

constexpr auto spinning_kernel = R"(.version 6.0
.target sm_70
.address_size 64
.visible .entry spin() {
  .reg .u64 %now, %end;
  .reg .pred %early;
  mov.u64 %end, %globaltimer;
  add.u64 %end, %end, 100000000;
AGAIN:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %end;
  @%early bra AGAIN;
  ret;
})";

template <class... Argument>
void call(const char* name, Argument... arguments) {
  static const auto driver = inspan::system::Library::open("libcuda.so.1");
  int (*function)(Argument...) = nullptr;
  driver.bind(function, name);
  if (const int status = function(arguments...); status != 0)
    throw inspan::Error(std::string(name) + " failed with status " + std::to_string(status));
}

/// Its thread sleeps while the kernel runs, and so takes no core.
void add_gpu_context(int rank) {
  constexpr unsigned blocking_sync = 4;
  void* context = nullptr;
  void* module = nullptr;
  void* kernel = nullptr;
  call("cuInit", 0U);
  call("cuCtxCreate_v2", &context, blocking_sync, 0);
  call("cuModuleLoadData", &module, spinning_kernel);
  call("cuModuleGetFunction", &kernel, module, "spin");
  std::thread([=] {
    call("cuCtxSetCurrent", context);
    work_above(rank, [=] {
      for (int i = 0; i < 2; ++i)
        call("cuLaunchKernel", kernel, 1U, 1U, 1U, 32U, 1U, 1U, 0U, nullptr, nullptr, nullptr);
      call("cuCtxSynchronize");
    });
  }).detach();
}

}  // namespace

Load Load::on_core(int core) {
  return Load([core, started = false](int level) mutable {
    if (!std::exchange(started, true)) {
      std::thread([core] {
        inspan::system::run_on({core});
        work_above(0, [] {});
      }).detach();
    }
    announce(level);
  });
}

Load Load::on_gpu() {
  return Load([contexts = 0](int level) mutable {
    for (; contexts < level; ++contexts) add_gpu_context(contexts);
    announce(level);
  });
}

Load::Load(const std::function<void(int)>& apply) {
  std::array<int, 2> ends{};
  std::fflush(stdout);
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0 || (child_ = fork()) < 0)
    throw inspan::Error("cannot start a competing process");
  socket_ = ends[child_ == 0 ? 1 : 0];
  close(ends[child_ == 0 ? 0 : 1]);
  if (child_ != 0) return;
  // It ends when its parent's end closes, however that comes about.
  try {
    for (int level = 0; recv(socket_, &level, sizeof level, MSG_WAITALL) == sizeof level;
         send(socket_, &level, sizeof level, MSG_NOSIGNAL))
      apply(level);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "the competing process: %s\n", error.what());
  }
  _exit(0);
}

Load::~Load() {
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
  waitpid(child_, nullptr, 0);
}

void Load::set(int level) const {
  if (send(socket_, &level, sizeof level, MSG_NOSIGNAL) != sizeof level ||
      recv(socket_, &level, sizeof level, MSG_WAITALL) != sizeof level)
    throw inspan::Error("the competing process has ended");
}

}  // namespace bench
