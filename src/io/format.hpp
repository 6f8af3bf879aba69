#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "inspan/image_store.hpp"
#include "inspan/input_file.hpp"
#include "inspan/output_file.hpp"

namespace inspan::io {

using Path = std::filesystem::path;

/// A file whose header has been read, and found plausible for the file's size.
/// Offsets count the bytes of its samples, in C order and the host's byte order.
class Reader {
 public:
  virtual ~Reader() = default;

  /// As `access` allows. With plain or coded access, any threads may call it at once.
  /// Reads in order take whole lines. The last of them may add to the metadata.
  virtual void read(std::int64_t offset, std::span<std::byte> samples) = 0;
  /// The first offset from this one on at which a read can end without leaving decoded samples unused.
  virtual std::int64_t boundary(std::int64_t offset) const { return offset; }

  ImageInfo info;  ///< The axes are empty if the file does not name them.
  Access access = Access::plain;
  std::vector<Path> companions;  ///< Other files that it reads.
  /// With whole access, how to save it so that it can be read in parts.
  std::string remedy;
  std::string remark;
  double buffer_bytes = 0;
};

/// Takes an image's samples in order, in whole lines.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual void append(std::span<const std::byte> samples) = 0;
  virtual void commit() = 0;
};

/// What a format has a place for, beside samples.
struct Holds {
  bool spacing = false;
  bool pose = false;
  bool scaling = false;
  bool description = false;
  bool display = false;  ///< A colour profile and an orientation.
};

/// A file format. To add one, define it in a file of its own and list it in formats.cpp.
struct Format {
  /// In lower case. The first is the one to suggest.
  std::vector<std::string_view> extensions;
  std::unique_ptr<Reader> (*open)(InputFile file);
  /// Why the format cannot hold such an image under this name, or nothing if it can.
  std::string (*objection)(const Path& path, const ImageInfo& info);
  std::unique_ptr<Writer> (*create)(const Path& path, const ImageInfo& info);
  Holds holds{};
  /// The file that gets the samples, if that is not the path itself.
  Path (*data_file)(const Path& path) = nullptr;
};

template <class Kind>
std::unique_ptr<Reader> opening(InputFile file) {
  return std::make_unique<Kind>(std::move(file));
}
template <class Kind>
std::unique_ptr<Writer> creating(const Path& path, const ImageInfo& info) {
  return std::make_unique<Kind>(path, info);
}

/// Whether the name ends so, in any letter case.
bool has_extension(const Path& path, std::string_view extension);
const Format* find_format(const Path& path);

/// A file, or a folder of slices.
std::unique_ptr<Reader> open_reader(const Path& path, const ReadOptions& options = {});

std::unique_ptr<Reader> open_raw(InputFile file, const ReadOptions& options);

std::string npy_header(const ImageInfo& info);

/// Calls `take(offset, samples)` for each stretch of a region that goes to a `target` image from `first` on.
void each_run(const Image& from, const Region& region, const ImageInfo& target, const Shape& first,
              const std::function<void(std::int64_t, std::span<const std::byte>)>& take);

/// `action()`, with the path put before the cause of any InputError that does not name a file yet.
void naming_the_file(const Path& path, const std::function<void()>& action);

}  // namespace inspan::io
