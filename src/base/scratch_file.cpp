#include "inspan/scratch_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "inspan/error.hpp"

namespace inspan {
namespace {

/// Repeats pread or pwrite until all is done. Returns the error's code, or 0.
template <class Byte, class Call>
int transfer(int descriptor, std::int64_t offset, std::span<Byte> bytes, Call call) {
  while (!bytes.empty()) {
    const ssize_t done = call(descriptor, bytes.data(), bytes.size(), offset);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) return done == 0 ? EIO : errno;
    bytes = bytes.subspan(done);
    offset += done;
  }
  return 0;
}

}  // namespace

ScratchFile::ScratchFile(std::filesystem::path folder, std::int64_t bytes) : folder_(std::move(folder)), bytes_(bytes) {
  std::error_code unknown;
  if (std::filesystem::space(folder_ / ".", unknown).available < static_cast<std::uintmax_t>(bytes)) fail(ENOSPC);
  std::string name = folder_ / ".inspan-scratch-XXXXXX";
  descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail(errno);
  ::unlink(name.c_str());
}

ScratchFile::~ScratchFile() { ::close(descriptor_); }

void ScratchFile::write(std::int64_t offset, std::span<const std::byte> bytes) {
  if (const int code = transfer(descriptor_, offset, bytes, ::pwrite)) fail(code);
}

void ScratchFile::read(std::int64_t offset, std::span<std::byte> bytes) const {
  if (const int code = transfer(descriptor_, offset, bytes, ::pread)) fail(code);
}

void ScratchFile::fail(int code) const {
  throw Error(fmt::format("cannot keep a scratch file of {:.3g} GB in {}: {}", 1e-9 * static_cast<double>(bytes_),
                          folder_.empty() ? "." : folder_.string(), std::generic_category().message(code)));
}

}  // namespace inspan
