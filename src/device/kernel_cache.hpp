#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "base/system.hpp"

namespace inspan::device {

/// Compiled code and tuned schedules on disk, shared by a user's processes.
///
/// It holds executable code, so a folder that others can write to is not used. Entries are written atomically and
/// checksummed; a damaged one counts as absent. A cache that cannot be used costs time and is never an error.
class KernelCache {
 public:
  explicit KernelCache(std::filesystem::path folder = system::cache_folder(), std::uintmax_t most_bytes = 256 << 20)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  /// The key is all that the content depends on.
  std::optional<std::string> load(std::string_view key) const;
  /// Drops the entries that were used longest ago, if the cache has grown too large.
  void store(std::string_view key, std::string_view content) const;

  /// The stored content, or else what `build` makes, if `may_build`.
  std::optional<std::string> fetch(std::string_view key, bool may_build,
                                   const std::function<std::string()>& build) const;

 private:
  void trim() const;

  std::filesystem::path folder_;
  std::uintmax_t most_bytes_;
};

}  // namespace inspan::device
