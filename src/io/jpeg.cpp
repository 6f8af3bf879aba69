// JPEG files, through libjpeg-turbo. Its callbacks throw, and the exceptions unwind through it.
#include <fmt/core.h>

#include <cstdio>
// It needs <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

#include <array>
#include <cmath>

#include "inspan/error.hpp"
#include "io/exif.hpp"
#include "io/format.hpp"
#include "io/info.hpp"
#include "io/text.hpp"

namespace inspan::io {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view tag_format = "JPEG", exif_mark = "Exif\0\0"sv;
constexpr int exif_and_xmp = JPEG_APP0 + 1, profile = JPEG_APP0 + 2, captions = JPEG_APP0 + 13;
constexpr std::size_t longest_marker = 65533;
constexpr int quality = 95;
/// Huffman codes take at least a bit for the 64 pixels of a block.
constexpr double most_pixels_per_byte = 512;

std::string message_of(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  codec->err->format_message(codec, text.data());
  return text.data();
}

/// Adobe's files, the only ones with inks, store 255 for none.
void invert(std::span<std::byte> samples) {
  for (std::byte& sample : samples) sample = ~sample;
}

template <class State>
struct Codec : State {
  jpeg_error_mgr errors{};

  Codec() : State{} { this->err = jpeg_std_error(&errors); }
  ~Codec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<State*>(this))); }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
};

class JpegReader final : public Reader {
 public:
  explicit JpegReader(InputFile file) : file_(std::move(file)), stored_(file_.size()) {
    file_.expect_magic("\xff\xd8\xff", "JPEG");
    file_.read_at(0, std::as_writable_bytes(std::span(stored_)));
    codec_.client_data = &file_;
    codec_.errors.error_exit = fail;
    // After most warnings the library makes up the rest of the picture.
    codec_.errors.emit_message = [](j_common_ptr codec, int level) {
      const int code = codec->err->msg_code;
      if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM &&
          code != JWRN_BOGUS_ICC && code != JWRN_NOT_SEQUENTIAL)
        fail(codec);
    };
    jpeg_create_decompress(&codec_);
    jpeg_mem_src(&codec_, stored_.data(), stored_.size());
    for (const int marker : {exif_and_xmp, profile, captions, JPEG_COM}) jpeg_save_markers(&codec_, marker, 0xffff);
    jpeg_read_header(&codec_, TRUE);
    if (1.0 * codec_.image_height * codec_.image_width > most_pixels_per_byte * static_cast<double>(file_.size())) {
      file_.fail(fmt::format("the file is truncated: {} bytes cannot hold {}x{} pixels", file_.size(),
                             codec_.image_height, codec_.image_width));
    }
    describe();
    access = Access::in_order;
  }

  void read(std::int64_t offset, std::span<std::byte> samples) override {
    if (offset == 0) jpeg_start_decompress(&codec_);
    for (std::size_t at = 0; at < samples.size(); at += std::size_t{codec_.output_width} * codec_.output_components) {
      auto* row = reinterpret_cast<JSAMPROW>(&samples[at]);
      jpeg_read_scanlines(&codec_, &row, 1);
    }
    if (info.tones == Tones::cmyk) invert(samples);
  }

 private:
  static void fail(j_common_ptr codec) {
    static_cast<InputFile*>(codec->client_data)->fail("the JPEG is damaged or of a rare kind: " + message_of(codec));
  }

  void describe() {
    info = {Sample::uint8, {codec_.image_height, codec_.image_width}, "yx"};
    if (codec_.num_components > 1) info.shape.push_back(codec_.num_components), info.axes += 'c';
    if (codec_.out_color_space == JCS_CMYK) info.tones = Tones::cmyk;
    const double scale = codec_.density_unit == 1 ? 1 : codec_.density_unit == 2 ? 2.54 : 0;
    if (codec_.X_density > 0 && codec_.Y_density > 0)
      info.calibration.dots_per_inch = {0, scale * codec_.Y_density, scale * codec_.X_density};
    JOCTET* bytes = nullptr;
    if (unsigned size = 0; jpeg_read_icc_profile(&codec_, &bytes, &size) != 0)
      info.colour_profile.assign(bytes, bytes + size);
    std::free(bytes);
    for (jpeg_saved_marker_ptr marker = codec_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data = as_text(marker->data, marker->data_length);
      if (marker->marker == JPEG_COM) {
        info.description += data;
      } else if (marker->marker == exif_and_xmp && data.starts_with(exif_mark)) {
        read_exif(data.substr(exif_mark.size()), info);
      } else if (marker->marker != profile) {
        add_tag(info, tag_format, std::to_string(marker->marker), data);
      }
    }
  }

  InputFile file_;
  std::vector<unsigned char> stored_;
  Codec<jpeg_decompress_struct> codec_;
};

class JpegWriter final : public Writer {
 public:
  JpegWriter(const Path& path, const ImageInfo& info) : file_(path), row_(info.extent('x') * info.channels()) {
    codec_.client_data = this;
    codec_.errors.error_exit = [](j_common_ptr codec) {
      const Path& name = static_cast<JpegWriter*>(codec->client_data)->file_.path();
      throw Error(fmt::format("cannot write {}: {}", name.string(), message_of(codec)));
    };
    jpeg_create_compress(&codec_);
    destination_.init_destination = [](j_compress_ptr codec) { flush(codec, 0); };
    destination_.empty_output_buffer = [](j_compress_ptr codec) { return flush(codec, buffer_bytes); };
    destination_.term_destination = [](j_compress_ptr codec) {
      flush(codec, buffer_bytes - codec->dest->free_in_buffer);
    };
    codec_.dest = &destination_;
    codec_.image_height = info.extent('y');
    codec_.image_width = info.extent('x');
    codec_.input_components = static_cast<int>(info.channels());
    codec_.in_color_space = info.tones == Tones::cmyk ? JCS_CMYK : info.channels() == 3 ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(&codec_);
    jpeg_set_quality(&codec_, quality, TRUE);
    // Colour at full resolution.
    codec_.comp_info[0].h_samp_factor = codec_.comp_info[0].v_samp_factor = 1;
    const auto [unused, down, across] = printed_density(info.calibration);
    if (std::min(down, across) >= 1 && std::max(down, across) < 0xffff) {
      codec_.density_unit = 1;
      codec_.X_density = std::lround(across);
      codec_.Y_density = std::lround(down);
    }
    jpeg_start_compress(&codec_, TRUE);
    write_metadata(info);
  }

  void append(std::span<const std::byte> samples) override {
    for (; !samples.empty(); samples = samples.subspan(row_.size())) {
      std::ranges::copy(samples.first(row_.size()), row_.begin());
      if (codec_.in_color_space == JCS_CMYK) invert(row_);
      auto* row = reinterpret_cast<JSAMPROW>(row_.data());
      jpeg_write_scanlines(&codec_, &row, 1);
    }
  }

  void commit() override {
    jpeg_finish_compress(&codec_);
    file_.commit();
  }

 private:
  static constexpr std::size_t buffer_bytes = 1 << 16;

  static boolean flush(j_compress_ptr codec, std::size_t bytes) {
    auto& self = *static_cast<JpegWriter*>(codec->client_data);
    self.file_.write(std::as_bytes(std::span(self.buffer_).first(bytes)));
    codec->dest->next_output_byte = self.buffer_.data();
    codec->dest->free_in_buffer = buffer_bytes;
    return TRUE;
  }

  void write_metadata(const ImageInfo& info) {
    const auto write = [&](int marker, std::string_view data) {
      jpeg_write_marker(&codec_, marker, reinterpret_cast<const JOCTET*>(data.data()), data.size());
    };
    if (const std::string exif = exif_of(info); !exif.empty()) write(exif_and_xmp, std::string(exif_mark) + exif);
    for (const Tag& tag : info.metadata) {
      if (const auto marker = number_in<int>(tag.name); marker && tag.format == tag_format)
        write(*marker, text_of(tag));
    }
    if (!info.colour_profile.empty())
      jpeg_write_icc_profile(&codec_, info.colour_profile.data(), info.colour_profile.size());
    for (std::size_t at = 0; at < info.description.size(); at += longest_marker)
      write(JPEG_COM, std::string_view(info.description).substr(at, longest_marker));
  }

  OutputFile file_;
  std::vector<std::byte> row_;
  std::array<JOCTET, buffer_bytes> buffer_{};
  jpeg_destination_mgr destination_{};
  Codec<jpeg_compress_struct> codec_;
};

std::string jpeg_objection(const Path& /*path*/, const ImageInfo& info) {
  if (info.alpha) return "JPEG holds no alpha";
  if (info.tones == Tones::inverted) return "JPEG holds no grey in which zero is white";
  if (std::max(info.extent('y'), info.extent('x')) > JPEG_MAX_DIMENSION)
    return "a side of a JPEG is at most 65500 pixels";
  return picture_objection(info, "JPEG", {Sample::uint8});
}

}  // namespace

extern const Format jpeg_format{{".jpg", ".jpeg"},
                                opening<JpegReader>,
                                jpeg_objection,
                                creating<JpegWriter>,
                                {.description = true, .display = true}};

}  // namespace inspan::io
