#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "inspan/image.hpp"
#include "inspan/output_file.hpp"
#include "io/input_file.hpp"

namespace inspan::io {

/// A file whose header has been read, and found plausible for the file's size.
class Reader {
 public:
  virtual ~Reader() = default;

  /// The axes are empty if the file does not name them. read() may add to the metadata.
  virtual ImageInfo info() const = 0;

  /// Reads every sample, in C order and the host's byte order. Called at most once.
  virtual void read(std::span<std::byte> samples) = 0;
};

/// A file format. To add one, define it in a file of its own and list it in files.cpp.
struct Format {
  std::string_view extension;  ///< In lower case.
  /// The file outlives the reader.
  std::unique_ptr<Reader> (*open)(InputFile& file);
  /// Why the format cannot hold such an image, or nothing if it can.
  std::string (*objection)(const ImageInfo& info);
  void (*write)(OutputFile& file, const ImageInfo& info, std::span<const std::byte> samples);
};

}  // namespace inspan::io
