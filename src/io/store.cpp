// Regions of an image, to and from wherever its samples are.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "inspan/error.hpp"
#include "inspan/parallel.hpp"
#include "inspan/scratch_file.hpp"
#include "io/format.hpp"

namespace inspan {
namespace {

/// What one thread reads at a time, and what visit() shows.
constexpr std::int64_t piece_bytes = 1 << 20, visit_bytes = 8 << 20;

void require_within(const ImageInfo& info, const Shape& first, const Shape& shape, Sample sample) {
  bool fits = sample == info.sample && first.size() == info.shape.size() && shape.size() == info.shape.size();
  for (std::size_t a = 0; fits && a < shape.size(); ++a) fits = first[a] >= 0 && first[a] + shape[a] <= info.shape[a];
  if (!fits)
    throw InputError(fmt::format("{} {} at {} is no part of {}", to_string(shape), name_of(sample), to_string(first),
                                 to_string(info)));
}

/// The stretches of bytes that make up a box which two images share.
class Runs {
 public:
  Runs(const ImageInfo& source, const Shape& from, const ImageInfo& target, const Shape& to, const Shape& shape) {
    require_within(source, from, shape, target.sample);
    require_within(target, to, shape, source.sample);
    bytes = size_of(source.sample);
    std::int64_t source_stride = bytes, target_stride = bytes;
    for (std::size_t a = shape.size(); a-- > 0; source_stride *= source.shape[a], target_stride *= target.shape[a]) {
      start_.source += from[a] * source_stride;
      start_.target += to[a] * target_stride;
      if (bytes == source_stride && bytes == target_stride) {
        bytes *= shape[a];
      } else {
        axes_.push_back({shape[a], {source_stride, target_stride}});
        count *= shape[a];
      }
    }
  }

  struct Offsets {
    std::int64_t source = 0;
    std::int64_t target = 0;
  };

  /// Of a byte of the box, in C order.
  Offsets at(std::int64_t byte) const {
    Offsets offsets{start_.source + byte % bytes, start_.target + byte % bytes};
    std::int64_t run = byte / bytes;
    for (const auto& [extent, stride] : axes_) {
      offsets = {offsets.source + run % extent * stride.source, offsets.target + run % extent * stride.target};
      run /= extent;
    }
    return offsets;
  }

  /// Calls `action(offsets, bytes)` for the stretches between two bytes of the box.
  template <class Action>
  void for_each(std::int64_t first, std::int64_t end, Action action) const {
    for (std::int64_t size = 0; first < end; first += size) {
      size = std::min(end - first, bytes - first % bytes);
      action(at(first), static_cast<std::size_t>(size));
    }
  }

  /// Cuts the box where the source's offset passes `next(offset of the last cut)`. The result starts with 0.
  template <class Next>
  std::vector<std::int64_t> cuts(Next next) const {
    std::vector<std::int64_t> cuts{0};
    for (std::int64_t byte = 0; byte < count * bytes; cuts.push_back(byte)) {
      const std::int64_t limit = next(at(byte).source);
      for (std::int64_t room = 0; byte < count * bytes && (room = limit - at(byte).source) > 0;)
        byte += std::min(room, bytes - byte % bytes);
    }
    return cuts;
  }

  std::int64_t bytes = 0;  ///< Of each.
  std::int64_t count = 1;

 private:
  Offsets start_;
  std::vector<std::pair<std::int64_t, Offsets>> axes_;
};

void copy_runs(const Runs& runs, const std::byte* source, std::byte* target, int threads) {
  const std::int64_t total = runs.count * runs.bytes;
  const auto copy = [&](std::int64_t piece) {
    runs.for_each(
        piece * piece_bytes, std::min(total, (piece + 1) * piece_bytes),
        [&](Runs::Offsets at, std::size_t size) { std::memcpy(target + at.target, source + at.source, size); });
  };
  in_parallel((total + piece_bytes - 1) / piece_bytes, copy, threads);
}

class ScratchReader final : public io::Reader {
 public:
  ScratchReader(const ImageInfo& like, const io::Path& folder)
      : file(folder, static_cast<std::int64_t>(like.bytes())) {}
  void read(std::int64_t offset, std::span<std::byte> samples) override { file.read(offset, samples); }

  ScratchFile file;
};

}  // namespace

struct ImageStore::State {
  ImageInfo info;
  std::vector<io::Path> files{};
  std::string remark{};
  std::unique_ptr<io::Reader> reader{};
  ScratchFile* scratch = nullptr;  ///< The reader's.
  std::shared_ptr<Image> image{};

  /// `offset` and the end are whole lines.
  void read_bytes(std::int64_t offset, std::span<std::byte> samples) const {
    if (reader->access > Access::coded) return reader->read(offset, samples);
    std::vector<std::int64_t> cuts{0};
    while (cuts.back() < std::ssize(samples))
      cuts.push_back(std::min(reader->boundary(offset + cuts.back() + piece_bytes) - offset, std::ssize(samples)));
    in_parallel(std::ssize(cuts) - 1, [&](std::int64_t i) {
      reader->read(offset + cuts[i], samples.subspan(cuts[i], cuts[i + 1] - cuts[i]));
    });
  }

  void take_late_metadata() {
    if (reader->access <= Access::coded) return;
    info.metadata = reader->info.metadata;
    info.description = reader->info.description;
    info.calibration.orientation = reader->info.calibration.orientation;
  }
};

ImageStore::ImageStore(Image image) : state_(std::make_shared<State>()) {
  state_->image = std::make_shared<Image>(std::move(image));
}

ImageStore ImageStore::borrow(Image& image) {
  return ImageStore(std::make_shared<State>(State{.image = {std::shared_ptr<void>(), &image}}));
}

ImageStore ImageStore::open(const io::Path& path, const ReadOptions& options) {
  State state{.files = {path}, .reader = io::open_reader(path, options)};
  io::naming_the_file(path, [&] { state.info = amended(state.reader->info, options); });
  state.files.insert(state.files.end(), state.reader->companions.begin(), state.reader->companions.end());
  state.remark = state.reader->remark;
  return ImageStore(std::make_shared<State>(std::move(state)));
}

ImageStore ImageStore::scratch(const ImageInfo& info, const io::Path& folder) {
  auto reader = std::make_unique<ScratchReader>(info, folder);
  ScratchFile* file = &reader->file;
  return ImageStore(std::make_shared<State>(State{.info = info, .reader = std::move(reader), .scratch = file}));
}

const ImageInfo& ImageStore::info() const { return state_->image ? state_->image->info() : state_->info; }
Access ImageStore::access() const { return state_->image ? Access::memory : state_->reader->access; }
std::vector<io::Path> ImageStore::files() const { return state_->files; }
std::string ImageStore::remark() const { return state_->remark; }
double ImageStore::buffer_bytes() const { return state_->image ? 0 : piece_bytes + state_->reader->buffer_bytes; }

Image& ImageStore::load() {
  if (state_->image) return *state_->image;
  std::shared_ptr<Image> image;
  io::naming_the_file(state_->files.empty() ? "a scratch file" : state_->files[0],
                      [&] { image = std::make_shared<Image>(state_->info); });
  state_->read_bytes(0, image->bytes());
  state_->take_late_metadata();
  image->set_info(state_->info);
  *state_ = {.files = state_->files, .remark = state_->remark, .image = image};
  return *image;
}

void ImageStore::spool(const io::Path& folder) {
  if (state_->scratch != nullptr) return;
  const ImageStore copy = scratch(info(), folder);
  std::int64_t offset = 0;
  visit([&](std::span<const std::byte> samples) {
    copy.state_->scratch->write(offset, samples);
    offset += std::ssize(samples);
  });
  if (state_->reader) state_->take_late_metadata();
  *state_ = {info(), state_->files, state_->remark, std::move(copy.state_->reader), copy.state_->scratch};
}

void ImageStore::visit(const std::function<void(std::span<const std::byte>)>& look) const {
  if (state_->image) return look(state_->image->bytes());
  if (access() == Access::whole) {
    throw InputError(fmt::format("cannot read {}: it does not fit in the memory that is allowed, and {}",
                                 state_->files[0].string(), state_->reader->remedy));
  }
  const Shape& shape = info().shape;
  const auto x = static_cast<std::ptrdiff_t>(std::min(info().axes.find('x'), shape.size() - 1));
  const std::int64_t line = (x == 0 ? 1 : cell_count({shape.begin() + x, shape.end()})) * size_of(info().sample);
  const auto total = static_cast<std::int64_t>(info().bytes());
  std::vector<std::byte> buffer;
  for (std::int64_t offset = 0; offset < total; offset += std::ssize(buffer)) {
    const std::int64_t end = state_->reader->boundary(offset + visit_bytes);
    buffer.resize(std::min(total, (end + line - 1) / line * line) - offset);
    state_->read_bytes(offset, buffer);
    look(buffer);
  }
}

void ImageStore::read(const Shape& first, Image& into, int threads) const {
  const Shape& shape = into.info().shape;
  const Runs runs(info(), first, into.info(), Shape(shape.size()), shape);
  std::byte* target = into.bytes().data();
  if (state_->image) return copy_runs(runs, state_->image->bytes().data(), target, threads);
  if (access() > Access::coded)
    throw InputError(fmt::format("{} can only be read in order; load or spool it first", state_->files[0].string()));
  io::Reader& reader = *state_->reader;
  const auto cuts = runs.cuts([&](std::int64_t offset) { return reader.boundary(offset + piece_bytes); });
  const auto read_piece = [&](std::int64_t i) {
    const Runs::Offsets start = runs.at(cuts[i]);
    const std::int64_t size = runs.at(cuts[i + 1] - 1).source + 1 - start.source;
    if (size == cuts[i + 1] - cuts[i]) return reader.read(start.source, into.bytes().subspan(start.target, size));
    // One read serves all the runs that lie close together.
    std::vector<std::byte> buffer(size);
    reader.read(start.source, buffer);
    runs.for_each(cuts[i], cuts[i + 1], [&](Runs::Offsets at, std::size_t bytes) {
      std::memcpy(target + at.target, &buffer[at.source - start.source], bytes);
    });
  };
  in_parallel(std::ssize(cuts) - 1, read_piece, threads);
}

Image ImageStore::read(const Region& region) const {
  Image image(region_info(info(), region));
  read(region.first, image);
  return image;
}

void ImageStore::write(const Shape& first, const Image& from, const Region& region) {
  if (state_->image)
    return copy_runs({from.info(), region.first, info(), first, region.shape}, from.bytes().data(),
                     state_->image->bytes().data(), 0);
  if (state_->scratch == nullptr)
    throw InputError("a file that is being read cannot be changed; load or spool it first");
  io::each_run(from, region, info(), first, std::bind_front(&ScratchFile::write, state_->scratch));
}

void io::each_run(const Image& from, const Region& region, const ImageInfo& target, const Shape& first,
                  const std::function<void(std::int64_t, std::span<const std::byte>)>& take) {
  const Runs runs(from.info(), region.first, target, first, region.shape);
  runs.for_each(0, runs.count * runs.bytes,
                [&](Runs::Offsets at, std::size_t size) { take(at.target, from.bytes().subspan(at.source, size)); });
}

ImageInfo region_info(const ImageInfo& info, const Region& region) {
  require_within(info, region.first, region.shape, info.sample);
  ImageInfo part{info.sample, region.shape, info.axes};
  part.alpha =
      info.alpha && part.channels() > 1 && region.first[info.axes.find('c')] + part.channels() == info.channels();
  return part;
}

}  // namespace inspan
