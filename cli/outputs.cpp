#include "outputs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "inspan/error.hpp"

namespace inspan::cli {
namespace {

namespace fs = std::filesystem;

/// The same for every name of one file, whether or not it exists yet.
std::string identity(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) return fmt::format("{}:{}", status.st_dev, status.st_ino);
  std::error_code error;
  const Path resolved = fs::weakly_canonical(fs::absolute(path), error);
  return (error ? path : resolved).string();
}

[[noreturn]] void refuse(const Path& path, std::string_view cause) {
  throw InputError(fmt::format("cannot write {}: {}", path.string(), cause));
}

}  // namespace

void require_distinct_paths(const std::vector<Item>& items, const JobFlags& flags) {
  const auto with = [](const Path& path, std::vector<Path> others) {
    if (!path.empty()) others.insert(others.begin(), path);
    return others;
  };
  // A file that several items read, and the mask, belong to none.
  std::map<std::string, const Item*> inputs;
  for (const Item& item : items) {
    for (const Path& path : with(item.input, item.also_read)) {
      if (const auto [entry, added] = inputs.emplace(identity(path), &item); entry->second != &item)
        entry->second = nullptr;
    }
  }
  if (!flags.mask.empty()) {
    for (const Path& path : ImageStore::open(flags.mask).files()) inputs[identity(path)] = nullptr;
  }
  std::map<std::string, Path> input_of_output;
  for (const Item& item : items) {
    for (const Path& path : with(item.output, item.also_written)) {
      const std::string output = identity(path);
      if (const auto [first, added] = input_of_output.emplace(output, item.input); !added) {
        refuse(path, fmt::format("both {} and {} would go there; rename one, or run them apart", first->second.string(),
                                 item.input.string()));
      }
      if (!inputs.contains(output)) continue;
      if (inputs[output] != &item) refuse(path, "it is another of the inputs; choose another folder");
      if (!flags.overwrite) refuse(path, "it is the input; choose another path, or add --overwrite");
    }
  }
  for (const auto& [path, name] : {std::pair(flags.report, "report"),
                                   {flags.trace, "trace"},
                                   {flags.checkpoint.path, "checkpoint"},
                                   {flags.compare, "comparison"}}) {
    if (path.empty()) continue;
    const std::string file = identity(path);
    if (inputs.contains(file)) refuse(path, fmt::format("the {} would replace an input; choose another path", name));
    if (!input_of_output.emplace(file, Path()).second)
      refuse(path, fmt::format("the {} would replace an output; choose another path", name));
  }
}

OutputFolder::OutputFolder(const Path& path) {
  if (path.empty()) return;
  std::error_code error;
  for (Path part = path; part.has_relative_path(); part = part.parent_path()) {
    if (fs::symlink_status(part, error).type() == fs::file_type::not_found) created_.push_back(part);
  }
  fs::create_directories(path, error);
  if (error) throw InputError(fmt::format("cannot create the folder {}: {}", path.string(), error.message()));
}

OutputFolder::~OutputFolder() {
  for (const Path& folder : created_) ::rmdir(folder.c_str());
}

}  // namespace inspan::cli
