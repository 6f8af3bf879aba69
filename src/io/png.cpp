// PNG files, through libpng. Its callbacks throw, and the exceptions unwind through it.

#include <fmt/core.h>
#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>

#include "inspan/error.hpp"
#include "io/format.hpp"

namespace inspan::io {
namespace {

constexpr std::string_view signature = "\x89PNG\r\n\x1a\n";
constexpr std::string_view tag_format = "PNG";

// Chunks that stay true when the samples change or a palette is expanded. They are copied without being parsed.
constexpr std::array copied_chunks{"iCCP", "sRGB", "gAMA", "cHRM", "cICP", "pHYs", "oFFs",
                                   "sCAL", "sTER", "eXIf", "tEXt", "zTXt", "iTXt"};
constexpr const char* animation_chunk = "acTL";

// Deflate cannot do better than this.
constexpr double best_compression = 1032;

png_const_bytep chunk_name(const char* name) { return reinterpret_cast<png_const_bytep>(name); }

void ignore_warning(png_structp /*png*/, png_const_charp /*message*/) {}

/// libpng's state for one file.
class Codec {
 public:
  explicit Codec(InputFile& file)
      : png(png_create_read_struct(PNG_LIBPNG_VER_STRING, &file, fail_to_read, ignore_warning)), writes_(false) {
    start();
    png_set_read_fn(png, &file, [](png_structp self, png_bytep bytes, std::size_t count) {
      static_cast<InputFile*>(png_get_io_ptr(self))->read(std::as_writable_bytes(std::span(bytes, count)));
    });
  }

  explicit Codec(OutputFile& file)
      : png(png_create_write_struct(PNG_LIBPNG_VER_STRING, &file, fail_to_write, ignore_warning)), writes_(true) {
    start();
    const auto write = [](png_structp self, png_bytep bytes, std::size_t count) {
      static_cast<OutputFile*>(png_get_io_ptr(self))->write(std::as_bytes(std::span(bytes, count)));
    };
    png_set_write_fn(png, &file, write, [](png_structp) {});
  }

  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() { destroy(); }

  png_structp png;
  png_infop info = nullptr;

 private:
  static void fail_to_read(png_structp self, png_const_charp message) {
    static_cast<InputFile*>(png_get_error_ptr(self))->fail(fmt::format("the PNG is damaged: {}", message));
  }

  static void fail_to_write(png_structp self, png_const_charp message) {
    const auto* file = static_cast<OutputFile*>(png_get_error_ptr(self));
    throw Error(fmt::format("cannot write {}: {}", file->path().string(), message));
  }

  void start() {
    info = png_create_info_struct(png);
    if (info == nullptr) {
      destroy();
      throw std::bad_alloc();
    }
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }

  void destroy() { writes_ ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr); }

  bool writes_;
};

class PngReader final : public Reader {
 public:
  explicit PngReader(InputFile& file) : codec_(file) {
    file.expect_magic(signature, "PNG");
    png_set_sig_bytes(codec_.png, signature.size());
    for (const char* name : copied_chunks) keep(name);
    keep(animation_chunk);
    png_read_info(codec_.png, codec_.info);
    require_plausible(file);

    // Palettes become RGB, a transparent colour becomes alpha, and 1 to 4 bits are scaled to 8.
    png_set_expand(codec_.png);
    png_set_swap(codec_.png);
    passes_ = png_set_interlace_handling(codec_.png);
    png_read_update_info(codec_.png, codec_.info);
  }

  ImageInfo info() const override {
    const int channels = png_get_channels(codec_.png, codec_.info);
    ImageInfo info{.sample = png_get_bit_depth(codec_.png, codec_.info) == 16 ? Sample::uint16 : Sample::uint8,
                   .shape = {height(), width()},
                   .axes = channels > 1 ? "yxc" : "yx",
                   .alpha = channels % 2 == 0,
                   .metadata = tags()};
    if (channels > 1) info.shape.push_back(channels);
    return info;
  }

  void read(std::span<std::byte> samples) override {
    const std::size_t row_bytes = samples.size() / height();
    for (int pass = 0; pass < passes_; ++pass) {
      for (std::size_t row = 0; row < samples.size(); row += row_bytes) {
        png_read_row(codec_.png, reinterpret_cast<png_bytep>(&samples[row]), nullptr);
      }
    }
    png_read_end(codec_.png, codec_.info);
  }

 private:
  std::int64_t height() const { return png_get_image_height(codec_.png, codec_.info); }
  std::int64_t width() const { return png_get_image_width(codec_.png, codec_.info); }

  void keep(const char* name) const {
    png_set_keep_unknown_chunks(codec_.png, PNG_HANDLE_CHUNK_ALWAYS, chunk_name(name), 1);
  }

  std::vector<Tag> tags() const {
    png_unknown_chunkp chunks = nullptr;
    const int count = png_get_unknown_chunks(codec_.png, codec_.info, &chunks);
    std::vector<Tag> tags;
    for (const png_unknown_chunk& chunk : std::span(chunks, count)) {
      tags.push_back({std::string(tag_format), {chunk.name, chunk.name + 4}, {chunk.data, chunk.data + chunk.size}});
    }
    return tags;
  }

  void require_plausible(const InputFile& file) const {
    const double bytes = static_cast<double>(png_get_rowbytes(codec_.png, codec_.info)) * static_cast<double>(height());
    if (bytes > best_compression * static_cast<double>(file.bytes_left())) {
      file.fail(fmt::format("the file is truncated: {} bytes cannot hold {}x{} pixels", file.bytes_left(), height(),
                            width()));
    }
    if (std::ranges::any_of(tags(), [](const Tag& tag) { return tag.name == animation_chunk; })) {
      file.fail("it is an animated PNG; save each frame as a file");
    }
  }

  Codec codec_;
  int passes_ = 1;
};

std::string png_objection(const ImageInfo& info) {
  if (info.sample != Sample::uint8 && info.sample != Sample::uint16) {
    return fmt::format("PNG holds uint8 or uint16, not {}", name_of(info.sample));
  }
  if ((info.axes != "yx" && info.axes != "yxc") || (info.colours() != 1 && info.colours() != 3)) {
    return fmt::format("PNG holds one grey or RGB picture, not {}", to_string(info));
  }
  if (std::max(info.shape[0], info.shape[1]) > PNG_UINT_31_MAX) return "a side of a PNG is under 2^31 pixels";
  return {};
}

void write_png(OutputFile& file, const ImageInfo& info, std::span<const std::byte> samples) {
  const Codec codec(file);
  const int colour_type = (info.colours() == 3 ? PNG_COLOR_MASK_COLOR : 0) | (info.alpha ? PNG_COLOR_MASK_ALPHA : 0);
  png_set_IHDR(codec.png, codec.info, info.shape[1], info.shape[0], 8 * size_of(info.sample), colour_type,
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  // With libpng's defaults, compressing would take longer than denoising.
  png_set_filter(codec.png, PNG_FILTER_TYPE_BASE, PNG_FILTER_UP);
  png_set_compression_strategy(codec.png, Z_RLE);
  png_set_compression_buffer_size(codec.png, 1 << 17);

  png_write_info(codec.png, codec.info);
  for (const Tag& tag : info.metadata) {
    if (tag.format != tag_format || tag.name.size() != 4) continue;
    png_write_chunk(codec.png, chunk_name(tag.name.c_str()), tag.bytes.data(), tag.bytes.size());
  }
  png_set_swap(codec.png);
  const std::size_t row_bytes = samples.size() / info.shape[0];
  for (std::size_t row = 0; row < samples.size(); row += row_bytes) {
    png_write_row(codec.png, reinterpret_cast<png_const_bytep>(&samples[row]));
  }
  png_write_end(codec.png, nullptr);
}

}  // namespace

extern const Format png_format{
    .extension = ".png",
    .open = [](InputFile& file) -> std::unique_ptr<Reader> { return std::make_unique<PngReader>(file); },
    .objection = png_objection,
    .write = write_png,
};

}  // namespace inspan::io
