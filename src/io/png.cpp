// PNG files, through libpng. Its callbacks throw, and the exceptions unwind through it.

#include <fmt/core.h>
#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <new>

#include "inspan/error.hpp"
#include "io/exif.hpp"
#include "io/info.hpp"
#include "io/payload.hpp"
#include "io/text.hpp"

namespace inspan::io {
namespace {

constexpr std::string_view signature = "\x89PNG\r\n\x1a\n";
constexpr std::string_view tag_format = "PNG";

// Chunks that stay true when the samples change or a palette is expanded. They are copied without being parsed.
constexpr std::array copied_chunks{"iCCP", "sRGB", "gAMA", "cHRM", "cICP", "pHYs", "oFFs",
                                   "sCAL", "sTER", "eXIf", "tEXt", "zTXt", "iTXt"};
constexpr const char* animation_chunk = "acTL";

constexpr double inches_per_metre = 1 / 0.0254;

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

/// Nothing if it is damaged, or over 16 MB.
std::string inflated(std::string_view packed) {
  std::string text(std::min<std::size_t>(1032 * packed.size(), 16 << 20), '\0');
  uLongf size = text.size();
  const int status = uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
                                reinterpret_cast<const Bytef*>(packed.data()), packed.size());
  return status == Z_OK ? text.substr(0, size) : "";
}

/// What follows so many bytes and then so many ended strings.
std::string_view after(std::string_view chunk, std::size_t bytes, int strings = 0) {
  chunk.remove_prefix(std::min(bytes, chunk.size()));
  while (strings-- > 0) chunk.remove_prefix(std::min(chunk.find('\0') + 1, chunk.size()));
  return chunk;
}

/// Takes what other formats have a place for.
void interpret(std::string_view name, std::string_view chunk, ImageInfo& info) {
  const std::string_view body = after(chunk, 0, 1), keyword = chunk.substr(0, chunk.find('\0'));
  if (name == "iCCP" && info.colour_profile.empty()) {
    const std::string profile = inflated(after(body, 1));
    info.colour_profile.assign(profile.begin(), profile.end());
  } else if (name == "pHYs" && chunk.size() == 9 && chunk[8] == PNG_RESOLUTION_METER) {
    const auto density = [&](int at) { return png_get_uint_32(chunk_name(&chunk[at])) / inches_per_metre; };
    if (density(0) * density(4) > 0) info.calibration.dots_per_inch = {0, density(4), density(0)};
  } else if (name == "eXIf") {
    read_exif(chunk, info);
  } else if ((keyword == "Description" || keyword == "Comment") && info.description.empty()) {
    if (name == "tEXt") info.description = recoded(body, "ISO-8859-1", "UTF-8");
    if (name == "zTXt") info.description = recoded(inflated(after(body, 1)), "ISO-8859-1", "UTF-8");
    if (name == "iTXt") info.description = body.starts_with('\1') ? inflated(after(body, 2, 2)) : after(body, 2, 2);
  }
}

class PngReader final : public Reader {
 public:
  explicit PngReader(InputFile file) : file_(std::move(file)), codec_(file_) {
    file_.expect_magic(signature, "PNG");
    png_set_sig_bytes(codec_.png, signature.size());
    for (const char* name : copied_chunks) keep(name);
    keep(animation_chunk);
    png_read_info(codec_.png, codec_.info);
    take_chunks();
    require_plausible();

    // Palettes become RGB, a transparent colour becomes alpha, and 1 to 4 bits are scaled to 8.
    png_set_expand(codec_.png);
    png_set_swap(codec_.png);
    passes_ = png_set_interlace_handling(codec_.png);
    png_read_update_info(codec_.png, codec_.info);

    const int channels = png_get_channels(codec_.png, codec_.info);
    info.sample = png_get_bit_depth(codec_.png, codec_.info) == 16 ? Sample::uint16 : Sample::uint8;
    info.shape = {height(), width()};
    if (channels > 1) info.shape.push_back(channels);
    info.axes = channels > 1 ? "yxc" : "yx";
    info.alpha = channels % 2 == 0;
    access = passes_ > 1 ? Access::whole : Access::in_order;
    remedy = "it is interlaced; save it without that";
  }

  void read(std::int64_t offset, std::span<std::byte> samples) override {
    const std::size_t row_bytes = png_get_rowbytes(codec_.png, codec_.info);
    for (int pass = 0; pass < passes_; ++pass) {
      for (std::size_t row = 0; row < samples.size(); row += row_bytes) {
        png_read_row(codec_.png, reinterpret_cast<png_bytep>(&samples[row]), nullptr);
      }
    }
    if (static_cast<double>(offset + std::ssize(samples)) < info.bytes()) return;
    png_read_end(codec_.png, codec_.info);
    take_chunks();
  }

 private:
  std::int64_t height() const { return png_get_image_height(codec_.png, codec_.info); }
  std::int64_t width() const { return png_get_image_width(codec_.png, codec_.info); }

  void keep(const char* name) const {
    png_set_keep_unknown_chunks(codec_.png, PNG_HANDLE_CHUNK_ALWAYS, chunk_name(name), 1);
  }

  void take_chunks() {
    png_unknown_chunkp chunks = nullptr;
    const int count = png_get_unknown_chunks(codec_.png, codec_.info, &chunks);
    for (; taken_ < count; ++taken_) {
      const std::string_view name = as_text(chunks[taken_].name, 4),
                             data = as_text(chunks[taken_].data, chunks[taken_].size);
      if (name != "eXIf") add_tag(info, tag_format, name, data);
      interpret(name, data, info);
    }
  }

  void require_plausible() const {
    const double bytes = static_cast<double>(png_get_rowbytes(codec_.png, codec_.info)) * static_cast<double>(height());
    if (bytes > best_ratio(Compression::gzip) * static_cast<double>(file_.bytes_left())) {
      file_.fail(fmt::format("the file is truncated: {} bytes cannot hold {}x{} pixels", file_.bytes_left(), height(),
                             width()));
    }
    if (find_tag(info, tag_format, animation_chunk) != nullptr)
      file_.fail("it is an animated PNG; save each frame as a file");
  }

  InputFile file_;
  Codec codec_;
  int passes_ = 1;
  int taken_ = 0;
};

std::string png_objection(const Path& /*path*/, const ImageInfo& info) {
  if (info.tones != Tones::light) return "PNG holds neither inks nor grey in which zero is white";
  if (std::max(info.extent('y'), info.extent('x')) > PNG_UINT_31_MAX) return "a side of a PNG is under 2^31 pixels";
  return picture_objection(info, "PNG", {Sample::uint8, Sample::uint16});
}

/// libpng writes the chunks. It would compress on one core, and take longer than denoising.
class PngWriter final : public Writer {
 public:
  PngWriter(const Path& path, const ImageInfo& info)
      : file_(path),
        codec_(file_),
        swap_(size_of(info.sample) - 1),
        above_(info.extent('x') * info.channels() * size_of(info.sample)) {
    const int colour_type = (info.colours() == 3 ? PNG_COLOR_MASK_COLOR : 0) | (info.alpha ? PNG_COLOR_MASK_ALPHA : 0);
    png_set_IHDR(codec_.png, codec_.info, info.extent('x'), info.extent('y'), 8 * size_of(info.sample), colour_type,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(codec_.png, codec_.info);
    write_metadata(info);
    deflater_.emplace(Deflater::Frame::zlib,
                      [this](std::span<const std::byte> bytes) { chunk("IDAT", as_text(bytes.data(), bytes.size())); });
  }

  void append(std::span<const std::byte> samples) override {
    const std::size_t row_bytes = above_.size(), most_rows = std::max<std::size_t>((8 << 20) / row_bytes, 1);
    const auto* row = reinterpret_cast<const std::uint8_t*>(samples.data());
    const std::uint8_t* above = above_.data();
    std::vector<std::uint8_t> filtered;
    for (std::size_t left = samples.size() / row_bytes, rows = 0; left > 0; left -= rows) {
      rows = std::min(left, most_rows);
      filtered.resize(rows * (row_bytes + 1));
      for (std::size_t y = 0; y < rows; ++y, above = row, row += row_bytes) {
        std::uint8_t* out = &filtered[y * (row_bytes + 1)];
        *out++ = PNG_FILTER_VALUE_UP;
        for (std::size_t i = 0; i < row_bytes; ++i) out[i] = row[i] - above[i];
        for (std::size_t i = 0; swap_ && i < row_bytes; i += 2) std::swap(out[i], out[i + 1]);
      }
      deflater_->append(std::as_bytes(std::span(filtered)));
    }
    above_.assign(above, above + row_bytes);
  }

  void commit() override {
    deflater_->finish();
    chunk("IEND", {});
    file_.commit();
  }

 private:
  void chunk(const char* name, std::string_view data) const {
    png_write_chunk(codec_.png, chunk_name(name), chunk_name(data.data()), data.size());
  }

  void write_metadata(const ImageInfo& info) const {
    using namespace std::string_literals;
    const Calibration& stated = info.calibration;
    ImageInfo copied;
    for (const Tag& tag : info.metadata) {
      if (tag.format != tag_format || tag.name.size() != 4) continue;
      if (tag.name == "pHYs" && stated.has_spacing()) continue;
      if (tag.name == "oFFs" && stated.first_cell != Calibration().first_cell) continue;
      chunk(tag.name.c_str(), text_of(tag));
      interpret(tag.name, text_of(tag), copied);
    }
    if (!info.colour_profile.empty() && find_tag(info, tag_format, "iCCP") == nullptr) {
      std::string profile = "ICC profile\0\0"s;
      Deflater deflater(Deflater::Frame::zlib, [&](auto bytes) { profile += as_text(bytes.data(), bytes.size()); });
      deflater.append(std::as_bytes(std::span(info.colour_profile)));
      deflater.finish();
      chunk("iCCP", profile);
    }
    const auto [unused, down, across] = printed_density(stated);
    if (copied.calibration.dots_per_inch[2] == 0 && std::min(down, across) * inches_per_metre >= 1 &&
        std::max(down, across) * inches_per_metre < PNG_UINT_31_MAX) {
      std::array<png_byte, 9> density{};
      png_save_uint_32(&density[0], std::lround(across * inches_per_metre));
      png_save_uint_32(&density[4], std::lround(down * inches_per_metre));
      density[8] = PNG_RESOLUTION_METER;
      chunk("pHYs", as_text(density.data(), density.size()));
    }
    if (const std::string exif = exif_of(info); !exif.empty()) chunk("eXIf", exif);
    if (!info.description.empty() && copied.description.empty())
      chunk("iTXt", "Description\0\0\0\0\0"s + info.description);
  }

  OutputFile file_;
  Codec codec_;
  bool swap_;
  std::vector<std::uint8_t> above_;
  std::optional<Deflater> deflater_;
};

}  // namespace

extern const Format png_format{
    {".png"}, opening<PngReader>, png_objection, creating<PngWriter>, {.description = true, .display = true}};

}  // namespace inspan::io
