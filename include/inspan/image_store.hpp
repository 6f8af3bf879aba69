#pragma once

#include "inspan/image.hpp"

// Images that need not fit in memory.
namespace inspan {

namespace io {
class Reader;
class Writer;
}  // namespace io

/// A box of an image's samples, with an entry for each of its axes.
struct Region {
  Shape first{};
  Shape shape{};

  static Region all_of(const Shape& shape) { return {Shape(shape.size()), shape}; }
  bool operator==(const Region&) const = default;
};

/// How a store's samples can be reached.
enum class Access : std::uint8_t {
  memory,
  plain,     ///< Anywhere, at the disk's speed.
  coded,     ///< Anywhere, but each read decodes.
  in_order,  ///< Once, from first to last, as in a gzip stream.
  whole,     ///< Once, and all at once.
};

/// An image's samples, wherever they are. It is a handle: copies refer to the same samples.
/// Threads may read at once, and write to different regions.
class ImageStore {
 public:
  explicit ImageStore(Image image);
  /// The caller's own image, which must outlive the store.
  static ImageStore borrow(Image& image);
  /// Reads the header of a file, or of each file in a folder. The store is only for reading.
  static ImageStore open(const std::filesystem::path& path, const ReadOptions& options = {});
  /// In a file with no name, in this folder. Samples must be written before they are read.
  static ImageStore scratch(const ImageInfo& info, const std::filesystem::path& folder);

  /// Metadata that follows a file's samples appears once they have been loaded or spooled.
  const ImageInfo& info() const;
  Access access() const;
  /// The files that hold it.
  std::vector<std::filesystem::path> files() const;
  /// What a user should know of how it was read, or nothing.
  std::string remark() const;
  /// What each thread that reads holds for decoding.
  double buffer_bytes() const;

  /// Brings all samples into memory, for good, and returns them.
  Image& load();
  /// Copies all samples to a scratch file, which then serves every read and can be written.
  void spool(const std::filesystem::path& folder);

  /// Fills an image with the samples from `first` on, on up to `threads` threads, or one for each core.
  /// Throws InputError if the region lies outside the store, or needs load() or spool() first.
  void read(const Shape& first, Image& into, int threads = 0) const;
  /// The same, into a new image with the store's axes.
  Image read(const Region& region) const;
  /// Copies a region of an image to the samples from `first` on.
  void write(const Shape& first, const Image& from, const Region& region);
  /// Shows all samples in order, some whole lines at a time.
  void visit(const std::function<void(std::span<const std::byte>)>& look) const;

 private:
  struct State;
  explicit ImageStore(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Writes a file, or a folder of slices, a part at a time. It compresses on all cores.
class ImageWriter {
 public:
  /// Throws what require_writable() does.
  ImageWriter(const std::filesystem::path& path, const ImageInfo& info);
  ImageWriter(const ImageWriter&) = delete;
  ImageWriter& operator=(const ImageWriter&) = delete;
  /// Removes what was not committed.
  ~ImageWriter();

  /// The next samples in C order. Their number is a multiple of those in a line: the axis x and all after it.
  void append(std::span<const std::byte> samples);
  /// Throws InputError unless all samples have come.
  void commit();

 private:
  std::filesystem::path path_;
  std::unique_ptr<io::Writer> writer_;
  std::int64_t bytes_left_;
};

/// The axes and type of a region, with no metadata. It has alpha only if it takes in that channel and another.
ImageInfo region_info(const ImageInfo& info, const Region& region);

}  // namespace inspan
