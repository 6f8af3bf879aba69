#include "io/folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "inspan/error.hpp"
#include "inspan/parallel.hpp"
#include "io/info.hpp"
#include "io/text.hpp"

namespace inspan::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view tag_format = "folder";

/// Sorts s2 before s10, in any letter case: each number gets as many digits as a name can have.
std::string sorting_key(const Path& path) {
  constexpr std::size_t digits = 255;
  const std::string name = lower_case(path.filename().native());
  std::string key;
  for (std::size_t at = 0, end = 0; at < name.size(); at = std::max(end, at + 1)) {
    end = std::min(name.find_first_not_of("0123456789", at), name.size());
    key += end == at ? name.substr(at, 1)
                     : std::string(digits - std::min(end - at, digits), '0') + name.substr(at, end - at);
  }
  return key + '\0' + path.filename().native();
}

/// Hidden files and those of no known format are no slices, nor are the data files of headers.
std::vector<Path> list_slices(const Path& folder, bool bare) {
  std::set<std::pair<std::string, Path>> sorted;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const Path& path = entry.path();
    const bool is_bare = has_extension(path, ".raw") || has_extension(path, ".bin");
    if (path.filename().native().starts_with('.') || entry.is_directory(error)) continue;
    if (find_format(path) != nullptr && is_bare == bare) sorted.emplace(sorting_key(path), path);
  }
  if (sorted.empty()) throw InputError(error ? error.message() : "the folder holds no images");
  std::vector<Path> paths;
  for (const auto& [key, path] : sorted) paths.push_back(path);
  return paths;
}

class FolderReader final : public Reader {
 public:
  FolderReader(const Path& folder, const ReadOptions& options)
      : options_{.shape = options.shape, .dtype = options.dtype, .offset = options.offset},
        slices_(list_slices(folder, !options.shape.empty())) {
    const ImageStore first = ImageStore::open(slices_[0], options_);
    slice_ = first.info();
    slice_bytes_ = static_cast<std::int64_t>(slice_.bytes());
    std::vector<std::vector<Path>> files(slices_.size());
    in_parallel(std::ssize(slices_), [&](std::int64_t i) { files[i] = open(i).files(); });
    for (const std::vector<Path>& some : files) companions.insert(companions.end(), some.begin(), some.end());
    if (slice_.axes.find('t') != std::string::npos && options.axes.empty()) {
      throw InputError(fmt::format("its files are stacks of {}; name the axes, as in 'tzyx', or denoise {} one by one",
                                   to_string(slice_), (folder / "*").string()));
    }
    info = slice_;
    // What one slice's header says of its layout does not hold for the stack.
    info.metadata.clear();
    info.axes.insert(0, "t");
    info.shape.insert(info.shape.begin(), std::ssize(slices_));
    info.pages_unnamed = true;
    for (const Path& path : slices_) add_tag(info, tag_format, "slice", fs::absolute(path).native());
    if (!options.shape.empty())
      info.metadata.insert(info.metadata.end(), slice_.metadata.begin(), slice_.metadata.end());
    access = first.access() == Access::plain ? Access::plain : Access::coded;
    if (access == Access::coded) buffer_bytes = 2 * slice_.bytes();
    remark = fmt::format("{} files, from {} to {}", slices_.size(), slices_.front().filename().string(),
                         slices_.back().filename().string());
  }

  void read(std::int64_t offset, std::span<std::byte> samples) override {
    for (std::int64_t size = 0; !samples.empty(); samples = samples.subspan(size), offset += size) {
      const std::int64_t within = offset % slice_bytes_;
      size = std::min(std::ssize(samples), slice_bytes_ - within);
      const Path& path = slices_[offset / slice_bytes_];
      const std::unique_ptr<Reader> reader = open_reader(path, options_);
      require_alike(path, reader->info);
      if (reader->access <= Access::coded || size == slice_bytes_) {
        reader->read(within, samples.first(size));
      } else {
        std::vector<std::byte> all(slice_bytes_);
        reader->read(0, all);
        std::copy_n(&all[within], size, samples.begin());
      }
    }
  }

  std::int64_t boundary(std::int64_t offset) const override {
    return access == Access::plain ? offset : (offset + slice_bytes_ - 1) / slice_bytes_ * slice_bytes_;
  }

 private:
  ImageStore open(std::int64_t slice) const {
    ImageStore store = ImageStore::open(slices_[slice], options_);
    require_alike(slices_[slice], store.info());
    return store;
  }

  void require_alike(const Path& path, const ImageInfo& other) const {
    const Calibration &one = slice_.calibration, &another = other.calibration;
    const bool same_form = other.shape == slice_.shape && other.sample == slice_.sample;
    if (same_form && other.tones == slice_.tones && one.slope == another.slope && one.intercept == another.intercept)
      return;
    throw InputError(fmt::format("{} holds {}, but {} {}; denoise {} one by one, or move one of them",
                                 slices_[0].filename().string(), to_string(slice_), path.filename().string(),
                                 same_form ? "scales its samples in another way" : "holds " + to_string(other),
                                 (path.parent_path() / "*").string()));
  }

  ReadOptions options_;
  std::vector<Path> slices_;
  ImageInfo slice_;
  std::int64_t slice_bytes_ = 0;
};

/// A crop may start at a later one.
std::vector<Path> sources_of(const ImageInfo& info) {
  std::vector<Path> paths;
  for (const Tag& tag : info.metadata) {
    if (tag.format == tag_format) paths.emplace_back(text_of(tag));
  }
  if (paths.empty()) return paths;
  const std::int64_t first = info.axes[0] == 't'   ? info.calibration.first_frame
                             : info.axes[0] == 'z' ? info.calibration.first_cell[0]
                                                   : 0;
  if (first + info.shape[0] > std::ssize(paths)) return {};
  return {paths.begin() + first, paths.begin() + first + info.shape[0]};
}

/// With the metadata of the file that it came from.
ImageInfo slice_info(const ImageInfo& info, const Path& source) {
  const bool bare = has_extension(source, ".raw") || has_extension(source, ".bin");
  ImageInfo slice = info;
  if (!bare) {
    ImageStore store = ImageStore::open(source);
    if (has_extension(source, ".png")) store.load();
    slice = store.info();
  }
  slice.shape.assign(info.shape.begin() + 1, info.shape.end());
  slice.axes = info.axes.substr(1);
  slice.pages_unnamed = false;
  for (int axis = info.axes[0] == 'z' ? 1 : 0; axis < 3; ++axis)
    slice.calibration.first_cell[axis] = info.calibration.first_cell[axis];
  if (info.calibration.has_spacing()) {
    slice.calibration.spacing = info.calibration.spacing;
    slice.calibration.unit = info.calibration.unit;
  }
  return slice;
}

/// Each file appears whole, as soon as its samples have come.
class FolderWriter final : public Writer {
 public:
  FolderWriter(const Path& folder, const ImageInfo& info)
      : info_(info),
        sources_(sources_of(info)),
        paths_(slice_paths(folder, info)),
        slice_bytes_(static_cast<std::int64_t>(info.bytes()) / info.shape[0]) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) throw InputError(fmt::format("cannot create the folder {}: {}", folder.string(), error.message()));
    std::erase_if(info_.metadata, [](const Tag& tag) { return tag.format == tag_format; });
  }

  void append(std::span<const std::byte> samples) override {
    for (std::int64_t size = 0; !samples.empty(); samples = samples.subspan(size), done_ += size) {
      const std::int64_t slice = done_ / slice_bytes_;
      if (!writer_) writer_.emplace(paths_[slice], slice_info(info_, sources_[slice]));
      size = std::min(std::ssize(samples), slice_bytes_ - done_ % slice_bytes_);
      writer_->append(samples.first(size));
      if ((done_ + size) % slice_bytes_ != 0) continue;
      writer_->commit();
      writer_.reset();
    }
  }

  void commit() override {}

 private:
  ImageInfo info_;
  std::vector<Path> sources_, paths_;
  std::int64_t slice_bytes_;
  std::int64_t done_ = 0;
  std::optional<ImageWriter> writer_;
};

}  // namespace

std::unique_ptr<Reader> open_folder(const Path& folder, const ReadOptions& options) {
  return std::make_unique<FolderReader>(folder, options);
}

bool is_folder_output(const Path& path, const ImageInfo& info) {
  std::error_code absent;
  return (!path.has_extension() || fs::is_directory(path, absent)) && !sources_of(info).empty();
}

std::vector<Path> slice_paths(const Path& folder, const ImageInfo& info) {
  std::vector<Path> paths = sources_of(info);
  for (Path& path : paths) path = folder / path.filename();
  return paths;
}

void require_slices(const Path& folder, const ImageInfo& info) {
  std::error_code absent;
  const Path first = sources_of(info).front();
  // A job that failed half way would leave a mixture that nobody could sort out.
  if (fs::equivalent(folder, first.parent_path(), absent))
    throw InputError(
        fmt::format("cannot write {}: slices cannot replace their own folder; choose another", folder.string()));
  if (fs::exists(folder, absent)) require_writable(folder / first.filename(), slice_info(info, first));
}

std::unique_ptr<Writer> create_folder(const Path& folder, const ImageInfo& info) {
  require_slices(folder, info);
  return std::make_unique<FolderWriter>(folder, info);
}

}  // namespace inspan::io
