#pragma once

#include <optional>

#include "io/compression.hpp"
#include "io/format.hpp"

// For formats whose samples simply follow a header, bare or as one compressed stream.
namespace inspan::io {

struct Coding {
  bool big_endian = false;
  Compression compression = Compression::none;
};

/// Throws InputError unless what is left of the file could hold the image.
void require_plausible(const InputFile& file, const ImageInfo& info, double best_ratio = 1);

/// The samples, or their stream, start at the file's position. `skipped` bytes of the stream come before them.
std::unique_ptr<Reader> read_payload(InputFile file, ImageInfo info, Coding coding = {}, std::int64_t skipped = 0);

class PayloadWriter final : public Writer {
 public:
  /// The header goes to `path` as it is, and the samples to `data_path`, which may be the same.
  PayloadWriter(const Path& path, const Path& data_path, std::string_view header, Sample sample, Coding coding = {});

  /// Bytes that are no samples, but belong in their stream.
  void append_bytes(std::span<const std::byte> bytes);
  void append(std::span<const std::byte> samples) override;
  void commit() override;

 private:
  OutputFile file_;
  std::optional<OutputFile> header_file_;
  std::optional<Sample> swapped_;
  std::optional<Deflater> deflater_;
};

}  // namespace inspan::io
