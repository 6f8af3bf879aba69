#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "inspan/input_file.hpp"

namespace inspan::io {

enum class Compression : std::uint8_t { none, gzip, bzip2 };

/// The most bytes that one stored byte can stand for.
constexpr double best_ratio(Compression compression) {
  return compression == Compression::none ? 1 : compression == Compression::gzip ? 1032 : 1.5e6;
}

/// The content of the streams that follow one another in a file. Damage is an InputError.
class Decompressor {
 public:
  virtual ~Decompressor() = default;

  virtual void read(std::span<std::byte> bytes) = 0;
  /// Checks the present stream's checksum, if it ends here.
  virtual void finish() = 0;
  void skip(std::int64_t bytes);
};

/// From the file's position on, which stays as it is. The file outlives the result.
std::unique_ptr<Decompressor> decompress(const InputFile& file, Compression compression);

/// Makes one deflate stream on all cores, from blocks that do not refer to one another. It favours speed.
class Deflater {
 public:
  /// A zlib frame is for bytes that have been filtered, in which only runs are worth a search.
  enum class Frame : bool { gzip, zlib };

  Deflater(Frame frame, std::function<void(std::span<const std::byte>)> output);
  void append(std::span<const std::byte> bytes);
  void finish();

 private:
  void compress(std::span<const std::byte> bytes);

  Frame frame_;
  std::function<void(std::span<const std::byte>)> output_;
  std::uint32_t checksum_;
  std::uint32_t length_ = 0;
};

}  // namespace inspan::io
