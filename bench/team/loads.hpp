#pragma once

#include <sys/types.h>

#include <functional>

namespace bench {

/// Another process that competes for a device. Make it before this process starts any thread or opens a GPU.
class Load {
 public:
  /// At level 1 it spins on that core.
  static Load on_core(int core);
  /// At level n, n contexts keep a kernel running on the first GPU, which gives each of them equal turns with ours.
  static Load on_gpu();

  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  ~Load();

  /// Returns once the process works at this level. It starts at 0.
  void set(int level) const;

 private:
  /// The process calls `apply` with each new level.
  explicit Load(const std::function<void(int)>& apply);

  int socket_ = -1;
  pid_t child_ = 0;
};

}  // namespace bench
