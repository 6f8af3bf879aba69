#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// The engine's calls to the operating system, and all that it reads from the environment.
namespace inspan::system {

/// Zeros, aligned to a cache line. Large blocks take memory only where they are written.
std::shared_ptr<std::byte> allocate(std::int64_t bytes);
/// A part of such a block holds nothing of use, and need take no memory until it is written again.
void discard(std::byte* first, std::int64_t bytes);

/// Asking the system whether so few are free would take longer than using them.
inline constexpr double trivial_bytes = 16e6;
/// The machine's memory, or a cgroup's limit if that is lower.
std::int64_t total_memory();
/// What this process could still take without swapping or passing a cgroup's limit.
std::int64_t available_memory();

/// The cores that the calling thread may run on.
std::vector<int> allowed_cores();
/// How many cores' worth of time a cgroup grants, if it sets a limit.
std::optional<int> core_quota();
std::vector<int> parents_cores();
void run_on(const std::vector<int>& cores);
int current_core();
int process_id();

/// How this process was started.
struct Launch {
  int ranks = 1;
  bool by_open_mpi = false;
  /// Unless told otherwise, Open MPI keeps each of one or two ranks to a single core.
  bool has_a_default_core = false;
};
Launch launch();
std::string machine_name();
/// The same text for processes that see the same NVIDIA GPUs.
std::string visible_gpus();

std::string processor_name();
/// Of one core's data cache at level 1, 2 or 3; 0 if unknown.
std::int64_t cache_bytes(int level);
/// Whether so many threads must share cores, as two hardware threads of each.
bool share_cores(int threads);

/// INSPAN_CACHE_DIR, or `inspan` in the user's cache folder. Empty if the user has none.
std::filesystem::path cache_folder();
/// Where the OpenCL loader looks for drivers.
std::filesystem::path opencl_vendors_folder();
/// Creates the folder if need be. False if it is missing, or if anyone else could put a file in it.
bool make_private_folder(const std::filesystem::path& folder);
/// A new folder with a unique name inside `parent`, which is removed with its content when the result is.
std::shared_ptr<const std::filesystem::path> temporary_folder(const std::filesystem::path& parent);

std::optional<std::string> read_file(const std::filesystem::path& path);
bool write_file(const std::filesystem::path& path, std::string_view content);

/// INSPAN_CC, or else the first of cc, gcc and clang on the PATH. Throws Error if there is none.
std::filesystem::path c_compiler();
/// Runs a program, without a shell, with its output going to `log`. True if it succeeds.
bool run_program(const std::vector<std::string>& arguments, const std::filesystem::path& log);

class Library {
 public:
  /// Loads a system library for good. Throws Error with the loader's own words.
  static Library open(const std::string& name);
  /// Loads a library from memory, until the last copy of the result is gone.
  static Library from_bytes(std::string_view bytes);

  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }

 private:
  explicit Library(std::shared_ptr<void> handle) : handle_(std::move(handle)) {}
  void* symbol(const char* name) const;

  std::shared_ptr<void> handle_;
};

}  // namespace inspan::system
