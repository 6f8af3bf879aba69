#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "inspan/array.hpp"
#include "inspan/calibration.hpp"

namespace inspan {

/// How a file stores one value. The names are NumPy's.
enum class Sample : std::uint8_t {
  boolean,
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  float32,
  float64,
};

constexpr bool is_float(Sample sample) { return sample >= Sample::float16; }
int size_of(Sample sample);
std::string_view name_of(Sample sample);
/// The narrower floating type that holds every such sample exactly, or as nearly as any does.
inline Type precision_for(Sample sample) {
  return sample == Sample::float32 || size_of(sample) < 4 ? Type::float32 : Type::float64;
}

/// A piece of a file's metadata, which is written back if the output has the same format.
struct Tag {
  std::string format;  ///< "PNG"
  std::string name;    ///< "iCCP"
  std::vector<unsigned char> bytes;
};

/// What the channels are.
enum class Tones : std::uint8_t {
  light,     ///< Grey, RGB, or anything else of which more is brighter.
  inverted,  ///< Grey in which zero is white.
  cmyk,
};

/// Everything about an image but its samples.
///
/// An image is a set of grids, one for each frame and channel. Nothing may be smoothed from one grid into another.
struct ImageInfo {
  Sample sample = Sample::uint8;
  Shape shape{};
  /// A letter for each axis, each at most once: z, y and x for space, c for channels and t for frames.
  /// A colour picture is "yxc".
  std::string axes{};
  bool alpha = false;  ///< The last channel is opacity.
  std::vector<Tag> metadata{};
  Calibration calibration{};
  std::string description{};
  std::vector<unsigned char> colour_profile{};  ///< In ICC's format.
  Tones tones = Tones::light;
  /// Nothing said whether the pages are depth, time or channels, so they are kept apart as frames.
  bool pages_unnamed = false;

  /// The extents of the 1 to 3 axes of space.
  Shape grid() const;
  std::int64_t frames() const;
  /// With alpha.
  std::int64_t channels() const;
  /// Without alpha.
  std::int64_t colours() const { return channels() - (alpha ? 1 : 0); }
  double bytes() const;
  /// 1 for an axis that it lacks.
  std::int64_t extent(char axis) const;
  /// On each axis of space. One that is not known is the least of the others, and all are 1 if none is.
  std::vector<double> spacing() const;

  /// Throws InputError unless the axes fit the shape and there is at least one sample.
  void validate() const;
};

/// "512x768 uint8, 3 channels (axes yxc)"
std::string to_string(const ImageInfo& info);

/// "2 x 0.5 x 0.5 µm, 1.5 s between frames", or nothing.
std::string calibration_of(const ImageInfo& info);

constexpr bool is_space(char axis) { return axis == 'z' || axis == 'y' || axis == 'x'; }

/// Names one of an image's grids.
struct Layer {
  std::int64_t frame = 0;
  std::int64_t channel = 0;
};

/// Samples in a file's own type, in C order and the host's byte order. A copy has samples of its own.
class Image {
 public:
  /// Zeros. Throws InputError if the info is not valid or the image cannot fit in memory.
  explicit Image(ImageInfo info);

  Image(const Image& other);
  Image(Image&&) noexcept = default;
  Image& operator=(const Image& other) { return *this = Image(other); }
  Image& operator=(Image&&) noexcept = default;
  ~Image() = default;

  const ImageInfo& info() const { return info_; }
  std::vector<Tag>& metadata() { return info_.metadata; }
  /// Throws InputError unless the new info is valid, and has the same type and number of samples.
  void set_info(ImageInfo info);
  std::span<const std::byte> bytes() const { return {samples_.get(), size_}; }
  std::span<std::byte> bytes() { return {samples_.get(), size_}; }

  /// Copies one grid into `cells`, which has the grid's size.
  /// Throws InputError, with its position, at a sample that is NaN or infinite, or too large for the cells' type.
  void widen(Layer layer, std::span<float> cells) const;
  void widen(Layer layer, std::span<double> cells) const;

  /// Stores one grid, rounded to the nearest sample (ties to even) and saturated.
  void narrow(Layer layer, std::span<const float> cells);
  void narrow(Layer layer, std::span<const double> cells);

  /// The same for a grid's cells from a C-order index on, as float or double, with no check of their values.
  /// Threads may work on different cells at once.
  template <std::floating_point T>
  void widen_part(Layer layer, std::int64_t first, std::span<T> cells) const;
  template <std::floating_point T>
  void narrow_part(Layer layer, std::int64_t first, std::span<const T> cells);

  /// Throws what widen() would for this cell, in an image that starts at `origin` in a larger one.
  [[noreturn]] void refuse_cell(Layer layer, std::int64_t cell, const Shape& origin = {}) const;

 private:
  ImageInfo info_;
  std::size_t size_ = 0;
  std::shared_ptr<std::byte> samples_;
};

/// What a file does not say, or says wrongly.
struct ReadOptions {
  /// A letter for each axis, in either case. The letter a stands for channels of which the last is alpha.
  std::string axes{};
  /// On each axis of space, or one for all.
  std::vector<double> spacing{};
  std::string unit{};
  /// With a shape, the file holds bare samples, whatever its name.
  Shape shape{};
  /// Of bare samples: a name such as "uint16", with "be" at its end if they are big-endian.
  std::string dtype{};
  /// The bytes before them.
  std::int64_t offset = 0;
};

// The extension of a path, in any letter case, chooses the format, and a folder is a stack of the files in it.
// A file that is missing, damaged or of another format is an InputError. A file that is written appears whole or not
// at all. image_store.hpp serves images that need not fit in memory.

/// Reads only the header. `axes` is ReadOptions::axes.
ImageInfo read_info(const std::filesystem::path& path, std::string_view axes = {});
Image read_image(const std::filesystem::path& path, std::string_view axes = {});
void write_image(const std::filesystem::path& path, const Image& image);

/// Reads a file of one grid as float32 or float64 cells: straight into the array if the file has that type.
/// Throws InputError, with its position, at a value that is not finite. With Home::rows it keeps the file open, and
/// reads and checks rows only when they are needed.
AnyArray read_array(const std::filesystem::path& path, Type type, Home home = Home::memory);
/// Writes straight from the array's memory, or a few rows at a time if it is not in memory.
/// Several ranks call it together, and each writes the rows that it has.
void write_array(const std::filesystem::path& path, const AnyArray& array, const Ranks& ranks = {});
/// Writes the grid that `produce` gives to the sink.
void write_rows(const std::filesystem::path& path, Type type, const Shape& shape,
                const std::function<void(const RowSink&)>& produce);

/// The header that read_array sees, in which every axis that the file does not name is one of space.
ImageInfo read_grid_info(const std::filesystem::path& path);
/// The info of a single grid.
ImageInfo grid_info(Type type, const Shape& shape);
/// The info of an array whose axes are named or guessed as read_info does it.
ImageInfo array_info(Sample sample, const Shape& shape, std::string_view axes = {});

/// Gives an image the options' axes, spacing and unit. Throws InputError if they do not fit it.
ImageInfo amended(ImageInfo info, const ReadOptions& options);

/// Throws InputError if the path's format cannot hold such an image, or the path cannot be written.
void require_writable(const std::filesystem::path& path, const ImageInfo& info);
/// What the image has that the path's format has no place for, such as "spacing".
std::vector<std::string> not_kept(const std::filesystem::path& path, const ImageInfo& info);
/// The path, and the files that are written beside it or in it.
std::vector<std::filesystem::path> files_written(const std::filesystem::path& path, const ImageInfo& info);

}  // namespace inspan
