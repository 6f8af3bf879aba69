#include "io/payload.hpp"

#include <fmt/core.h>

#include <bit>

#include "io/sample.hpp"
#include "io/text.hpp"

namespace inspan::io {
namespace {

static_assert(std::endian::native == std::endian::little);

class PayloadReader final : public Reader {
 public:
  PayloadReader(InputFile file, ImageInfo stated, Coding coding, std::int64_t skipped)
      : file_(std::move(file)), big_endian_(coding.big_endian), skipped_(skipped) {
    info = std::move(stated);
    if (coding.compression == Compression::none) file_.skip(skipped);
    require_plausible(file_, info, best_ratio(coding.compression));
    if (coding.compression == Compression::none) return;
    access = Access::in_order;
    stream_ = decompress(file_, coding.compression);
  }

  void read(std::int64_t offset, std::span<std::byte> samples) override {
    if (stream_) {
      if (offset == 0) stream_->skip(skipped_);
      stream_->read(samples);
      if (static_cast<double>(offset + std::ssize(samples)) == info.bytes()) stream_->finish();
    } else {
      file_.read_at(file_.position() + offset, samples);
    }
    if (big_endian_) swap_bytes(info.sample, samples);
  }

 private:
  InputFile file_;
  bool big_endian_;
  std::int64_t skipped_;
  std::unique_ptr<Decompressor> stream_;
};

}  // namespace

void require_plausible(const InputFile& file, const ImageInfo& info, double best_ratio) {
  double bytes = size_of(info.sample);
  for (const std::int64_t extent : info.shape) bytes *= static_cast<double>(extent);
  if (bytes <= best_ratio * static_cast<double>(file.bytes_left())) return;
  file.fail(fmt::format("the file is truncated: {} {} takes {} bytes, but {} {}follow the header",
                        to_string(info.shape), name_of(info.sample), bytes, file.bytes_left(),
                        best_ratio > 1 ? "compressed ones " : ""));
}

std::unique_ptr<Reader> read_payload(InputFile file, ImageInfo info, Coding coding, std::int64_t skipped) {
  return std::make_unique<PayloadReader>(std::move(file), std::move(info), coding, skipped);
}

PayloadWriter::PayloadWriter(const Path& path, const Path& data_path, std::string_view header, Sample sample,
                             Coding coding)
    : file_(data_path) {
  if (path != data_path) header_file_.emplace(path);
  (header_file_ ? *header_file_ : file_).write(bytes_of(header));
  if (coding.big_endian) swapped_ = sample;
  if (coding.compression != Compression::none)
    deflater_.emplace(Deflater::Frame::gzip, std::bind_front(&OutputFile::write, &file_));
}

void PayloadWriter::append_bytes(std::span<const std::byte> bytes) {
  deflater_ ? deflater_->append(bytes) : file_.write(bytes);
}

void PayloadWriter::append(std::span<const std::byte> samples) {
  if (!swapped_) return append_bytes(samples);
  constexpr std::size_t piece_bytes = 8 << 20;
  for (std::vector<std::byte> piece; !samples.empty(); samples = samples.subspan(piece.size())) {
    piece.assign(samples.begin(), samples.begin() + static_cast<std::ptrdiff_t>(std::min(samples.size(), piece_bytes)));
    swap_bytes(*swapped_, piece);
    append_bytes(piece);
  }
}

void PayloadWriter::commit() {
  if (deflater_) deflater_->finish();
  file_.commit();
  if (header_file_) header_file_->commit();
}

}  // namespace inspan::io
