#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace inspan {

/// A file with no name, which goes with this object or with the process, however that ends. Any thread may use it.
/// Failures throw Error, with the folder and the system's reason.
class ScratchFile {
 public:
  /// Throws at once if the folder's disk has no room for so many bytes.
  ScratchFile(std::filesystem::path folder, std::int64_t bytes);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  void write(std::int64_t offset, std::span<const std::byte> bytes);
  /// They must have been written.
  void read(std::int64_t offset, std::span<std::byte> bytes) const;

 private:
  [[noreturn]] void fail(int code) const;

  std::filesystem::path folder_;
  std::int64_t bytes_;
  int descriptor_ = -1;
};

}  // namespace inspan
