// Files, child processes, loaded libraries and the environment.
#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "base/system.hpp"
#include "inspan/error.hpp"

namespace inspan::system {
namespace {

namespace fs = std::filesystem;

std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

std::optional<fs::path> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return access(name.c_str(), X_OK) == 0 ? std::optional(name) : std::nullopt;
  std::istringstream path(environment("PATH"));
  for (std::string folder; std::getline(path, folder, ':');) {
    if (folder.starts_with('/') && access((fs::path(folder) / name).c_str(), X_OK) == 0) return fs::path(folder) / name;
  }
  return {};
}

}  // namespace

fs::path cache_folder() {
  if (const auto own = environment("INSPAN_CACHE_DIR"); !own.empty()) return own;
  if (const auto shared = environment("XDG_CACHE_HOME"); !shared.empty()) return fs::path(shared) / "inspan";
  if (const auto home = environment("HOME"); !home.empty()) return fs::path(home) / ".cache/inspan";
  return {};
}

fs::path opencl_vendors_folder() {
  const std::string given = environment("OCL_ICD_VENDORS");
  return given.empty() ? "/etc/OpenCL/vendors" : given;
}

bool make_private_folder(const fs::path& folder) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0) {
    std::error_code ignored;
    const fs::path named = folder.has_filename() ? folder : folder.parent_path();
    fs::create_directories(named.parent_path(), ignored);
    mkdir(folder.c_str(), S_IRWXU);
    if (stat(folder.c_str(), &status) != 0) return false;
  }
  return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::shared_ptr<const fs::path> temporary_folder(const fs::path& parent) {
  std::string name = parent / "inspan-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw Error(fmt::format("cannot write in {}: {}", parent.string(), std::strerror(errno)));
  return {new fs::path(name), [](const fs::path* folder) {
            std::error_code ignored;
            fs::remove_all(*folder, ignored);
            delete folder;
          }};
}

std::optional<std::string> read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return {};
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

bool write_file(const fs::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  return file.good();
}

fs::path c_compiler() {
  if (const std::string named = environment("INSPAN_CC"); !named.empty()) {
    if (const auto found = find_program(named)) return *found;
    throw Error(fmt::format("no C compiler: INSPAN_CC names {}, which cannot be run", named));
  }
  for (const char* name : {"cc", "gcc", "clang"}) {
    if (const auto found = find_program(name)) return *found;
  }
  throw Error("no C compiler on the PATH; install gcc or clang, or name one in INSPAN_CC");
}

bool run_program(const std::vector<std::string>& arguments, const fs::path& log) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error(fmt::format("cannot run {}: {}", arguments[0], std::strerror(error)));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

Library Library::open(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Error(dlerror());
  return Library({handle, [](void*) {}});
}

Library Library::from_bytes(std::string_view bytes) {
  // The loader knows a library by its path, so the descriptor stays open for as long as the library is loaded.
  const int file = memfd_create("inspan-kernel", MFD_CLOEXEC);
  const bool written = file >= 0 && write(file, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size());
  void* handle = written ? dlopen(fmt::format("/proc/self/fd/{}", file).c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (handle == nullptr) {
    const std::string cause = written ? dlerror() : std::strerror(errno);
    close(file);
    throw Error("cannot load a compiled kernel: " + cause);
  }
  return Library({handle, [file](void* loaded) {
                    dlclose(loaded);
                    close(file);
                  }});
}

void* Library::symbol(const char* name) const {
  void* address = dlsym(handle_.get(), name);
  if (address == nullptr) throw Error(dlerror());
  return address;
}

}  // namespace inspan::system
