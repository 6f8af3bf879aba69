#include "io/input_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <system_error>

#include "inspan/error.hpp"

namespace inspan::io {

InputFile::InputFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  if (std::filesystem::is_other(path_, error)) fail("it is a pipe or a device; save it as a file first");
  bytes_left_ = static_cast<std::int64_t>(std::filesystem::file_size(path_, error));
  if (error) fail(error.message());
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!file_) fail(std::generic_category().message(errno));
  if (bytes_left_ == 0) fail("the file is empty");
}

void InputFile::read(std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  if (std::fread(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
    fail(std::ferror(file_.get()) != 0 ? std::generic_category().message(errno) : "the file is truncated");
  }
  bytes_left_ -= std::ssize(bytes);
}

void InputFile::expect_magic(std::string_view magic, std::string_view format) {
  std::string start(std::min(magic.size(), static_cast<std::size_t>(bytes_left_)), '\0');
  read(std::as_writable_bytes(std::span(start)));
  if (!magic.starts_with(start)) fail(fmt::format("it is not a {} file, though its name says so", format));
}

void InputFile::fail(std::string_view cause) const {
  throw InputError(fmt::format("cannot read {}: {}", path_.string(), cause));
}

}  // namespace inspan::io
