// Reads a TIFF's pages as one stack, on several threads at once.
#include <fmt/core.h>

#include <list>
#include <map>
#include <mutex>

#include "inspan/error.hpp"
#include "io/info.hpp"
#include "io/sample.hpp"
#include "io/tiff/descriptions.hpp"
#include "io/tiff/tiff.hpp"

namespace inspan::io::tiff {
namespace {

/// A file that is open for one thread.
struct Open {
  explicit Open(InputFile opened) : file(std::move(opened)), tiff(reading(file), "r") {}

  InputFile file;
  Handle tiff;
};

std::vector<Page> list_pages(Open& open) {
  std::vector<Page> pages;
  do {
    pages.emplace_back(open.tiff);
    open.tiff.has_complained();
  } while (TIFFLastDirectory(open.tiff) == 0 && (open.tiff.check(TIFFReadDirectory(open.tiff) != 0), true));
  return pages;
}

/// Pages that are stored alike count together.
void require_plausible(const InputFile& file, const std::vector<Page>& pages) {
  std::map<std::array<std::uint32_t, 5>, std::int64_t> counts;
  for (const Page& page : pages)
    page.require_plausible(file, ++counts[{page.height, page.width, page.samples, page.bits, page.compression}]);
}

class TiffReader final : public Reader {
 public:
  explicit TiffReader(InputFile file) : paths_{file.path()} {
    if (InputFile start(file.path()); !start.has_magic("II") && !InputFile(file.path()).has_magic("MM"))
      file.fail("it is not a TIFF file, though its name says so");
    Open& open = idle_.emplace_back(std::move(file));
    const std::string description = open.tiff.get<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
    Page first(open.tiff);
    first.tinted = tinted_ = is_imagej(description) || is_ome(description);
    info = picture_ = first.picture();
    first.require_plausible(open.file, 1);
    const Habits habits = read_tags(open.tiff, first, info);
    info.description = description;
    if (is_ome(description)) {
      gather_ome(open, description);
    } else {
      gather(open, description, habits);
    }
    require_alike();
    remember(info, habits, description);
  }

  void read(std::int64_t offset, std::span<std::byte> samples) override {
    for (std::int64_t size = 0; !samples.empty(); samples = samples.subspan(size), offset += size) {
      const std::int64_t number = offset / page_bytes_;
      const auto& [file, page] = planes_[packed_ ? 0 : number];
      const std::int64_t within = packed_ ? offset : offset % page_bytes_;
      size = packed_ ? std::ssize(samples) : std::min(std::ssize(samples), page_bytes_ - within);
      std::list<Open> taken = take(paths_[file]);
      naming_the_file(paths_[file],
                      [&, &stored = page] { read_page(taken.front(), stored, within, samples.first(size)); });
      const std::scoped_lock lock(mutex_);
      idle_.splice(idle_.end(), taken);
    }
  }

  std::int64_t boundary(std::int64_t offset) const override {
    if (access == Access::plain) return offset;
    const std::int64_t plane = page_bytes_ / (picture_.axes == "cyx" ? picture_.channels() : 1);
    const std::int64_t band = planes_[0].page.band_bytes(picture_);
    return offset / plane * plane + std::min((offset % plane + band - 1) / band * band, plane);
  }

 private:
  struct Plane {
    std::size_t file;
    Page page;
  };

  void gather(Open& open, const std::string& description, const Habits& habits) {
    const Page first(open.tiff);
    ImageInfo alone = info;
    const bool imagej = is_imagej(description);
    const std::int64_t claimed = imagej ? read_imagej(description, habits, 1, alone) : 1;
    std::vector<Page> pages;
    try {
      pages = list_pages(open);
    } catch (const InputError&) {
      // ImageJ reads only the first directory of a bare stack, so the others may be missing or wrong.
      if (claimed == 1 || first.bare_offset < 0) throw;
      pages = {first};
    }
    pages.erase(std::remove_if(pages.begin() + 1, pages.end(), std::mem_fn(&Page::reduced)), pages.end());
    for (const Page& page : pages) planes_.push_back({0, page});
    std::int64_t count = std::ssize(pages);
    if (!imagej) {
      read_shaped(description, count, info);
      if (cell_count(info.shape) == cell_count(picture_.shape)) stack_unnamed(info, count);
    } else if (count = read_imagej(description, habits, count, info); count > std::ssize(pages)) {
      packed_ = pages.size() == 1 && first.bare_offset >= 0 && first.bits % 8 == 0;
      if (!packed_)
        throw InputError(fmt::format("the file is truncated: it has {} of its {} pages", pages.size(), count));
    }
    packed_ ? first.require_plausible(open.file, count) : require_plausible(open.file, pages);
  }

  void gather_ome(Open& open, const std::string& description) {
    std::map<Path, std::pair<std::size_t, std::vector<Page>>> files{{paths_[0], {0, list_pages(open)}}};
    const std::vector<Page>& own = files.begin()->second.second;
    require_plausible(open.file, own);
    OmeLayout layout = read_ome(description, std::ssize(own), info);
    remark = layout.remark;
    if (layout.runs.empty()) layout.runs = {{.count = std::ssize(own)}};
    std::ranges::stable_sort(layout.runs, {}, &PlaneRun::first_plane);
    for (const PlaneRun& run : layout.runs) {
      if (run.first_plane != std::ssize(planes_)) continue;
      const Path path = run.file.empty() ? paths_[0] : paths_[0].parent_path() / Path(run.file).filename();
      if (!files.contains(path)) {
        Open other{InputFile(path)};
        naming_the_file(path, [&] { files[path] = {paths_.size(), list_pages(other)}; });
        require_plausible(other.file, files[path].second);
        paths_.push_back(path);
        companions.push_back(path);
      }
      const auto& [file, pages] = files[path];
      for (std::int64_t i = run.first_directory; i < std::min(run.first_directory + run.count, std::ssize(pages)); ++i)
        planes_.push_back({file, pages[i]});
    }
    const std::int64_t wanted = cell_count(info.shape) / cell_count(picture_.shape);
    if (std::ssize(planes_) != wanted)
      throw InputError(fmt::format("its OME-XML describes {} planes, but plane {} is missing", wanted, planes_.size()));
    if (!companions.empty()) remark += fmt::format("{}a set of {} files", remark.empty() ? "" : "; ", paths_.size());
  }

  /// Pages may be stored in different ways. If only some have over 8 bits, the others are widened.
  void require_alike() {
    const auto is_narrow = [](Sample sample) { return sample == Sample::uint8 || sample == Sample::uint16; };
    for (auto& [file, page] : planes_) {
      page.tinted = tinted_;
      const ImageInfo other = page.picture();
      if (other.sample != picture_.sample && is_narrow(other.sample) && is_narrow(picture_.sample)) {
        info.sample = picture_.sample = Sample::uint16;
      } else if (other.sample != picture_.sample) {
        refuse_page(other);
      }
      if (other.grid() != picture_.grid() || other.channels() != picture_.channels() || other.tones != picture_.tones)
        refuse_page(other);
    }
    page_bytes_ = static_cast<std::int64_t>(picture_.bytes());
    for (const auto& [file, page] : planes_) {
      if (is_bare(page)) continue;
      access = Access::coded;
      buffer_bytes = std::max(buffer_bytes, 4.0 * static_cast<double>(page.band_bytes(picture_)));
    }
  }

  [[noreturn]] void refuse_page(const ImageInfo& other) const {
    throw InputError(
        fmt::format("its pages differ in size or kind: the first is {}, and another {}; save each as a file",
                    to_string(picture_), to_string(other)));
  }

  bool is_bare(const Page& page) const { return page.bare_offset >= 0 && page.is_stored_as(picture_); }

  /// It takes the place of an idle one for another file, so that a large set does not use up the descriptors.
  std::list<Open> take(const Path& path) {
    std::list<Open> taken;
    {
      const std::scoped_lock lock(mutex_);
      const auto found = std::ranges::find(idle_, path, [](const Open& open) { return open.file.path(); });
      if (found != idle_.end()) taken.splice(taken.end(), idle_, found);
      if (taken.empty() && !idle_.empty()) idle_.pop_front();
    }
    if (taken.empty()) taken.emplace_back(InputFile(path));
    return taken;
  }

  void read_page(Open& open, const Page& page, std::int64_t offset, std::span<std::byte> samples) const {
    if (is_bare(page)) {
      open.file.read_at(page.bare_offset + offset, samples);
      if (TIFFIsByteSwapped(open.tiff) != 0) swap_bytes(picture_.sample, samples);
      return;
    }
    if (TIFFCurrentDirOffset(open.tiff) != page.directory || TIFFCurrentDirectory(open.tiff) == static_cast<tdir_t>(-1))
      open.tiff.check(TIFFSetSubDirectory(open.tiff, page.directory) != 0);
    page.decode(open.tiff, picture_, offset, samples);
  }

  std::vector<Path> paths_;
  std::vector<Plane> planes_;
  ImageInfo picture_;
  std::int64_t page_bytes_ = 0;
  bool tinted_ = false;
  /// All pages follow the first one's samples, with no directories. ImageJ saves stacks of over 4 GB so.
  bool packed_ = false;
  std::mutex mutex_;
  std::list<Open> idle_;
};

}  // namespace

std::unique_ptr<Reader> open(InputFile file) { return std::make_unique<TiffReader>(std::move(file)); }

}  // namespace inspan::io::tiff
