#include "inspan/input_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <system_error>

#include "inspan/error.hpp"

namespace inspan {
namespace {

constexpr std::string_view truncated = "the file is truncated";
// One read cannot be interrupted, so this bounds the delay of Ctrl-C.
constexpr std::size_t bytes_per_read = std::size_t{16} << 20;

}  // namespace

InputFile::InputFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  if (std::filesystem::is_other(path_, error)) fail("it is a pipe or a device; save it as a file first");
  size_ = static_cast<std::int64_t>(std::filesystem::file_size(path_, error));
  if (error) fail(error.message());
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!file_) fail(std::generic_category().message(errno));
  if (size_ == 0) fail("the file is empty");
}

void InputFile::read(std::span<std::byte> bytes) {
  read_at(position_, bytes);
  position_ += std::ssize(bytes);
}

void InputFile::skip(std::int64_t bytes) {
  if (bytes > bytes_left()) fail(truncated);
  position_ += bytes;
}

void InputFile::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pread(::fileno(file_.get()), bytes.data(), std::min(bytes.size(), bytes_per_read), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail(count == 0 ? std::string(truncated) : std::generic_category().message(errno));
    bytes = bytes.subspan(count);
    offset += count;
  }
}

bool InputFile::has_magic(std::string_view magic) {
  std::string start(std::min(magic.size(), static_cast<std::size_t>(bytes_left())), '\0');
  read(std::as_writable_bytes(std::span(start)));
  return magic.starts_with(start);
}

void InputFile::expect_magic(std::string_view magic, std::string_view format) {
  if (!has_magic(magic)) fail(fmt::format("it is not a {} file, though its name says so", format));
}

void InputFile::fail(std::string_view cause) const {
  throw InputError(fmt::format("cannot read {}: {}", path_.string(), cause));
}

}  // namespace inspan
