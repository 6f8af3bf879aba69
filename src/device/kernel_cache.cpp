#include "device/kernel_cache.hpp"

#include <algorithm>
#include <tuple>

#include "base/hash.hpp"
#include "inspan/error.hpp"

namespace inspan::device {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".kernel";
constexpr std::size_t digest_size = Hash::digits;

std::string digest(std::string_view bytes) { return Hash().add(bytes).text(); }

std::string file_name(std::string_view key) { return digest(key).append(extension); }

/// It covers the name too, so that an entry is good under no other key.
std::string checksum(const std::string& name, std::string_view content) { return digest(name + digest(content)); }

}  // namespace

std::optional<std::string> KernelCache::load(std::string_view key) const {
  if (!system::make_private_folder(folder_)) return {};
  const std::string name = file_name(key);
  const auto entry = system::read_file(folder_ / name);
  if (!entry || entry->size() < digest_size) return {};
  std::string content = entry->substr(digest_size);
  if (!entry->starts_with(checksum(name, content))) return {};
  std::error_code ignored;
  fs::last_write_time(folder_ / name, fs::file_time_type::clock::now(), ignored);
  return content;
}

void KernelCache::store(std::string_view key, std::string_view content) const {
  if (!system::make_private_folder(folder_)) return;
  const std::string name = file_name(key);
  try {
    const auto draft = system::temporary_folder(folder_);
    if (!system::write_file(*draft / name, checksum(name, content).append(content))) return;
    fs::permissions(*draft / name, fs::perms::owner_read | fs::perms::owner_write);
    fs::rename(*draft / name, folder_ / name);
    trim();
  } catch (const std::runtime_error&) {  // NOLINT(*-empty-catch): read-only, full, or trimmed by another process
  }
}

std::optional<std::string> KernelCache::fetch(std::string_view key, bool may_build,
                                              const std::function<std::string()>& build) const {
  auto content = load(key);
  if (content || !may_build) return content;
  content = build();
  store(key, *content);
  return content;
}

void KernelCache::trim() const {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const fs::path& path = entry.path();
    if (path.extension() != extension || path.stem().native().size() != digest_size) continue;
    entries.emplace_back(entry.last_write_time(), entry.file_size(), path);
  }
  std::sort(entries.rbegin(), entries.rend());
  std::uintmax_t total = 0;
  for (const auto& [used, bytes, path] : entries) {
    total += bytes;
    if (total > most_bytes_) fs::remove(path);
  }
}

}  // namespace inspan::device
