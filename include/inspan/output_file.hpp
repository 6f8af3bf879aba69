#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace inspan {

/// A file that appears whole or not at all: it is written under a temporary name, which commit() replaces.
/// A symbolic link is followed, and a device or a pipe is written in place.
class OutputFile {
 public:
  enum class Kind : bool {
    ordinary,
    /// It is on the disk before it takes its name. All its drafts have one name, so killed writers leave one at most.
    checkpoint,
  };

  /// Throws InputError if the file cannot be created.
  explicit OutputFile(std::filesystem::path path, Kind kind = Kind::ordinary);
  /// Joins in writing another process's draft() of this path. Its commit() only closes it.
  OutputFile(std::filesystem::path path, const std::filesystem::path& draft);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Removes what was not committed.
  ~OutputFile();

  const std::filesystem::path& path() const { return path_; }
  /// Its temporary name. A device or a pipe has none.
  const std::filesystem::path& draft() const { return temporary_; }

  /// These throw Error, with the system's reason.
  void write(std::span<const std::byte> bytes);
  /// These leave the place of write() as it is, and fail on a pipe.
  void write_at(std::int64_t offset, std::span<const std::byte> bytes);
  /// Returns how many bytes there were.
  std::int64_t read_at(std::int64_t offset, std::span<std::byte> bytes) const;
  void commit();

  /// Throws what the constructor would, and leaves nothing behind.
  static void require_creatable(const std::filesystem::path& path);

  /// Removes every temporary file of this process. For the handler of a signal that ends it.
  static void discard_all() noexcept;

 private:
  void open_temporary();
  void flush();
  void release() noexcept;

  std::filesystem::path path_;
  Kind kind_;
  std::int64_t unflushed_bytes_ = 0;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  std::atomic<const char*>* registration_ = nullptr;
  int descriptor_ = -1;
};

}  // namespace inspan
