#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace inspan::io {

/// A regular file, read from front to back. Every failure is an InputError that names it.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  std::int64_t bytes_left() const { return bytes_left_; }

  /// Fills all of `bytes`.
  void read(std::span<std::byte> bytes);

  /// Consumes the bytes with which every file of a format begins.
  void expect_magic(std::string_view magic, std::string_view format);

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, Closer> file_;
  std::int64_t bytes_left_ = 0;
};

}  // namespace inspan::io
