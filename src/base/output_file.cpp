#include "inspan/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "base/hash.hpp"
#include "inspan/error.hpp"

namespace inspan {
namespace {

namespace fs = std::filesystem;

// A signal handler can take no lock, so the names that it must remove lie in a fixed table.
std::array<std::atomic<const char*>, 256> unfinished;

// Neither a write nor a flush can be interrupted, so these bound the delay of Ctrl-C.
constexpr std::size_t bytes_per_write = std::size_t{16} << 20;
constexpr std::int64_t bytes_per_flush = 64 << 20;

std::atomic<const char*>* register_unfinished(const char* name) {
  for (auto& slot : unfinished) {
    const char* vacant = nullptr;
    if (slot.compare_exchange_strong(vacant, name)) return &slot;
  }
  return nullptr;
}

std::string failure(const fs::path& path, int code = errno) {
  return fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(code));
}

bool is_stream(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(path, absent);
}

}  // namespace

OutputFile::OutputFile(fs::path path, Kind kind) : path_(std::move(path)), kind_(kind) {
  if (!is_stream(path_)) {
    open_temporary();
    return;
  }
  descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor_ < 0) throw InputError(failure(path_));
}

OutputFile::OutputFile(fs::path path, const fs::path& draft)
    : path_(std::move(path)), kind_(Kind::ordinary), descriptor_(::open(draft.c_str(), O_WRONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw InputError(failure(path_) + "; choose a folder that all ranks share");
}

OutputFile::~OutputFile() { release(); }

void OutputFile::open_temporary() {
  std::error_code error;
  target_ = fs::weakly_canonical(path_, error);
  if (error) throw InputError(failure(path_, error.value()));
  struct stat old{};
  const bool replaces = ::stat(target_.c_str(), &old) == 0;
  if (!replaces && errno != ENOENT) throw InputError(failure(path_));
  if (S_ISDIR(old.st_mode) || !target_.has_filename()) throw InputError(failure(path_, EISDIR));
  if (replaces && ::access(target_.c_str(), W_OK) != 0) throw InputError(failure(path_));

  const std::string mark = kind_ == Kind::checkpoint ? Hash().add(target_.filename().native()).text()
                                                     : fmt::format("{}-{:08x}", ::getpid(), std::random_device()());
  temporary_ = target_.parent_path() / fmt::format(".inspan-{}.part", mark);
  if (kind_ == Kind::checkpoint) ::unlink(temporary_.c_str());
  registration_ = register_unfinished(temporary_.c_str());
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
  descriptor_ = ::open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor_ < 0) {
    const int code = errno;
    if (registration_ != nullptr) *registration_ = nullptr;
    throw InputError(failure(path_, code));
  }
  // Undoes the umask. A file system without modes refuses, which does no harm.
  if (replaces) ::fchmod(descriptor_, mode);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), std::min(bytes.size(), bytes_per_write));
    if (count < 0 && errno != EINTR) throw Error(failure(path_));
    if (count > 0) bytes = bytes.subspan(count);
    unflushed_bytes_ += std::max<ssize_t>(count, 0);
    if (unflushed_bytes_ > bytes_per_flush) flush();
  }
}

void OutputFile::write_at(std::int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor_, bytes.data(), std::min(bytes.size(), bytes_per_write), offset);
    if (count < 0 && errno != EINTR) throw Error(failure(path_));
    if (count > 0) bytes = bytes.subspan(count), offset += count;
  }
}

std::int64_t OutputFile::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  const ssize_t count = ::pread(descriptor_, bytes.data(), bytes.size(), offset);
  if (count < 0) throw Error(failure(path_));
  return count;
}

void OutputFile::flush() {
  if (kind_ == Kind::checkpoint && !temporary_.empty() && ::fdatasync(descriptor_) != 0) throw Error(failure(path_));
  unflushed_bytes_ = 0;
}

void OutputFile::commit() {
  flush();
  if (::close(std::exchange(descriptor_, -1)) != 0) throw Error(failure(path_));
  if (!temporary_.empty() && ::rename(temporary_.c_str(), target_.c_str()) != 0) throw Error(failure(path_));
}

void OutputFile::release() noexcept {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  if (registration_ != nullptr) *registration_ = nullptr;
}

void OutputFile::require_creatable(const fs::path& path) {
  // Opening a pipe and closing it would end its reader.
  if (!is_stream(path)) const OutputFile trial(path);
}

void OutputFile::discard_all() noexcept {
  for (const auto& slot : unfinished) {
    if (const char* name = slot) ::unlink(name);
  }
}

}  // namespace inspan
