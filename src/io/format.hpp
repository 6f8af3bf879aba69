#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "inspan/image.hpp"
#include "inspan/input_file.hpp"
#include "inspan/output_file.hpp"

namespace inspan::io {

/// A file whose header has been read, and found plausible for the file's size.
class Reader {
 public:
  virtual ~Reader() = default;

  /// The axes are empty if the file does not name them. read() may add to the metadata.
  virtual ImageInfo info() const = 0;

  /// Reads every sample, in C order and the host's byte order. Called at most once.
  virtual void read(std::span<std::byte> samples) = 0;

  /// Why the samples can only be read all at once, or nothing if read_part() works.
  virtual std::string why_only_whole() const { return "its format is read whole; save it as .npy"; }
  /// Reads the samples from a C-order index on. Any thread may call it.
  virtual void read_part(std::int64_t /*first*/, std::span<std::byte> /*samples*/) const {}
};

/// A file format. To add one, define it in a file of its own and list it in files.cpp.
struct Format {
  std::string_view extension;  ///< In lower case.
  /// The file outlives the reader.
  std::unique_ptr<Reader> (*open)(InputFile& file);
  /// Why the format cannot hold such an image, or nothing if it can.
  std::string (*objection)(const ImageInfo& info);
  void (*write)(OutputFile& file, const ImageInfo& info, std::span<const std::byte> samples);
  /// If the samples simply follow a header, this writes that.
  void (*write_header)(OutputFile& file, const ImageInfo& info) = nullptr;
};

}  // namespace inspan::io
