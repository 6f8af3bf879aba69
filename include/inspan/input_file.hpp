#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace inspan {

/// A regular file. Every failure is an InputError that names it.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  std::int64_t size() const { return size_; }
  std::int64_t position() const { return position_; }
  std::int64_t bytes_left() const { return size_ - position_; }

  /// Fills all of `bytes`.
  void read(std::span<std::byte> bytes);
  void skip(std::int64_t bytes);
  /// It leaves the position as it is, so any thread may call it.
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const;

  /// Both consume the bytes with which every file of a format begins.
  bool has_magic(std::string_view magic);
  void expect_magic(std::string_view magic, std::string_view format);

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, Closer> file_;
  std::int64_t size_ = 0;
  std::int64_t position_ = 0;
};

}  // namespace inspan
