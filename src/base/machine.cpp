// Memory, cores and caches, as Linux reports them.
#include <fmt/format.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <charconv>
#include <cstring>
#include <fstream>
#include <sstream>

#include "base/geometry.hpp"
#include "base/system.hpp"
#include "inspan/error.hpp"

namespace inspan::system {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t huge_page = 2 << 20;
constexpr int most_cores = 8192;

/// The number after `label` in a file, or at its start.
std::optional<std::int64_t> number_in(const fs::path& path, std::string_view label = "") {
  const std::string text = read_file(path).value_or("");
  const std::size_t at = text.find(label);
  std::int64_t number = 0;
  if (at == std::string::npos || !(std::istringstream(text.substr(at + label.size())) >> number)) return {};
  return number;
}

/// This process's cgroups for a controller and all their parents, in the layouts of versions 2 and 1.
std::vector<fs::path> cgroups(const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream list("/proc/self/cgroup");
  for (std::string line; std::getline(list, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    const std::string names = line.substr(first + 1, second - first - 1);
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos) continue;
    folders.push_back(fs::path("/sys/fs/cgroup") / names);
    for (const fs::path& name : fs::path(line.substr(second + 1)).relative_path())
      folders.push_back(folders.back() / name);
  }
  return folders;
}

std::optional<std::int64_t> memory_limit(const fs::path& cgroup) {
  const auto limit = number_in(cgroup / "memory.max");
  return limit ? limit : number_in(cgroup / "memory.limit_in_bytes");
}

std::vector<int> cores_of(pid_t process) {
  std::vector<cpu_set_t> set(most_cores / CPU_SETSIZE);
  const std::size_t bytes = set.size() * sizeof(cpu_set_t);
  sched_getaffinity(process, bytes, set.data());
  std::vector<int> cores;
  for (int core = 0, total = CPU_COUNT_S(bytes, set.data()); count(cores) < total; ++core) {
    if (CPU_ISSET_S(core, bytes, set.data())) cores.push_back(core);
  }
  return cores;
}

}  // namespace

std::shared_ptr<std::byte> allocate(std::int64_t bytes) {
  if (bytes < huge_page / 2) {
    // The allocator's own aligned blocks are several times slower to get and to free.
    const auto block = std::make_shared<std::byte[]>(round_up(bytes + 1, 64) + 64);
    const auto address = reinterpret_cast<std::intptr_t>(block.get());
    return {block, block.get() + (round_up(address, 64) - address)};
  }
  const auto size = static_cast<std::size_t>(round_up(bytes, huge_page) + huge_page);
  void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (block == MAP_FAILED) throw Error(fmt::format("cannot allocate {} bytes: {}", bytes, std::strerror(errno)));
  madvise(block, size, MADV_HUGEPAGE);
  const auto address = reinterpret_cast<std::intptr_t>(block);
  return {static_cast<std::byte*>(block) + (round_up(address, huge_page) - address),
          [=](std::byte*) { munmap(block, size); }};
}

void discard(std::byte* first, std::int64_t bytes) {
  const auto address = reinterpret_cast<std::intptr_t>(first);
  const std::int64_t begin = round_up(address, huge_page), end = round_down(address + bytes, huge_page);
  if (begin < end) madvise(first + (begin - address), end - begin, MADV_DONTNEED);
}

std::int64_t total_memory() {
  std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const fs::path& cgroup : cgroups("memory")) bytes = std::min(bytes, memory_limit(cgroup).value_or(bytes));
  return bytes;
}

std::int64_t available_memory() {
  const auto kilobytes = number_in("/proc/meminfo", "MemAvailable:");
  std::int64_t bytes = kilobytes ? *kilobytes * 1024 : total_memory();
  for (const fs::path& cgroup : cgroups("memory")) {
    const auto limit = memory_limit(cgroup);
    if (!limit) continue;
    // Cached files count against the limit too, but give way.
    const auto taken = number_in(cgroup / "memory.stat", "anon ");
    const auto taken_v1 = number_in(cgroup / "memory.stat", "total_rss ");
    bytes = std::min(bytes, *limit - taken_v1.value_or(taken.value_or(0)));
  }
  return bytes;
}

std::vector<int> allowed_cores() { return cores_of(0); }
std::vector<int> parents_cores() { return cores_of(getppid()); }

void run_on(const std::vector<int>& cores) {
  std::vector<cpu_set_t> set(most_cores / CPU_SETSIZE);
  const std::size_t bytes = set.size() * sizeof(cpu_set_t);
  for (const int core : cores) CPU_SET_S(core, bytes, set.data());
  sched_setaffinity(0, bytes, set.data());
}

int current_core() { return sched_getcpu(); }
int process_id() { return getpid(); }

std::optional<int> core_quota() {
  std::optional<int> cores;
  for (const fs::path& cgroup : cgroups("cpu")) {
    const bool v2 = fs::exists(cgroup / "cpu.max");
    const auto quota = number_in(cgroup / (v2 ? "cpu.max" : "cpu.cfs_quota_us"));
    const auto period = v2 ? number_in(cgroup / "cpu.max", " ") : number_in(cgroup / "cpu.cfs_period_us");
    if (!quota || !period || *quota <= 0) continue;
    cores = std::min(cores.value_or(most_cores), static_cast<int>(ceil_div(*quota, *period)));
  }
  return cores;
}

Launch launch() {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  const bool by_open_mpi = is_set("OMPI_COMM_WORLD_SIZE");
  const char* ranks = std::getenv(by_open_mpi ? "OMPI_COMM_WORLD_SIZE" : "PMI_SIZE");
  Launch found{.by_open_mpi = by_open_mpi};
  if (ranks != nullptr) std::from_chars(ranks, ranks + std::strlen(ranks), found.ranks);
  const std::array choices{"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_rmaps_base_mapping_policy",
                           "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_orte_rankfile"};
  found.has_a_default_core =
      found.ranks <= 2 && is_set("OMPI_MCA_orte_bound_at_launch") && std::ranges::none_of(choices, is_set);
  return found;
}

std::string machine_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string visible_gpus() {
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  return list != nullptr ? list : "all";
}

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "CPU";
}

bool share_cores(int threads) {
  return number_in("/sys/devices/system/cpu/smt/active") == 1 && threads > sysconf(_SC_NPROCESSORS_ONLN) / 2;
}

std::int64_t cache_bytes(int level) {
  // Index 1 is the instruction cache.
  return number_in(fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/size", level == 1 ? 0 : level)).value_or(0) *
         1024;
}

}  // namespace inspan::system
