#include "io/tiff/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "inspan/error.hpp"

namespace inspan::io::tiff {
namespace {

constexpr double largest_band_bytes = 0x1p32;

bool has_palette(const Page& page) { return page.photometric == PHOTOMETRIC_PALETTE && !page.tinted; }
bool is_logarithmic(const Page& page) {
  return page.photometric == PHOTOMETRIC_LOGL || page.photometric == PHOTOMETRIC_LOGLUV;
}
/// Only libtiff's RGBA reader undoes its subsampling.
bool needs_rgba(const Page& page) {
  return page.photometric == PHOTOMETRIC_YCBCR && page.compression != COMPRESSION_JPEG;
}
bool is_planar(const ImageInfo& picture) { return picture.axes == "cyx"; }

std::int64_t line_bytes(const ImageInfo& picture) {
  return picture.extent('x') * (is_planar(picture) ? 1 : picture.channels()) * size_of(picture.sample);
}

std::optional<Sample> sample_of(const Page& page) {
  if (has_palette(page)) return page.bits <= 16 && page.samples == 1 ? std::optional(Sample::uint8) : std::nullopt;
  if (page.format == SAMPLEFORMAT_UINT || page.format == SAMPLEFORMAT_VOID) {
    if (page.bits <= 16) return page.bits == 1 ? Sample::boolean : page.bits <= 8 ? Sample::uint8 : Sample::uint16;
  }
  const auto among = [&](std::initializer_list<Sample> samples) {
    const auto* found = std::ranges::find(samples, page.bits, [](Sample sample) { return 8 * size_of(sample); });
    return found == samples.end() ? std::nullopt : std::optional(*found);
  };
  if (page.format == SAMPLEFORMAT_IEEEFP) return among({Sample::float16, Sample::float32, Sample::float64});
  if (page.format == SAMPLEFORMAT_INT) return among({Sample::int8, Sample::int16, Sample::int32, Sample::int64});
  return page.format == SAMPLEFORMAT_UINT ? among({Sample::uint32, Sample::uint64}) : std::nullopt;
}

std::int64_t bare_offset_of(const Page& page, const Handle& tiff) {
  if (page.compression != COMPRESSION_NONE || page.tiled ||
      tiff.get<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB)
    return -1;
  const std::uint64_t first = TIFFGetStrileOffset(tiff, 0), strips = TIFFNumberOfStrips(tiff);
  const std::uint64_t in_a_plane = std::max<std::uint64_t>(strips / (page.planar ? page.samples : 1), 1);
  const std::uint64_t line = TIFFScanlineSize64(tiff);
  for (std::uint32_t strip = 1; strip < strips; ++strip) {
    const std::uint64_t lines = strip / in_a_plane * page.height + strip % in_a_plane * page.unit_height;
    if (TIFFGetStrileOffset(tiff, strip) != first + lines * line) return -1;
  }
  return first > 0 && first < 1ULL << 62 ? static_cast<std::int64_t>(first) : -1;
}

/// One band of one of the target's planes.
class Band {
 public:
  Band(const Page& page, Handle& tiff, const ImageInfo& target) : page_(page), tiff_(tiff), target_(target) {
    if (page.compression == COMPRESSION_JPEG) tiff.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    if (is_logarithmic(page)) tiff.set(TIFFTAG_SGILOGDATAFMT, SGILOGDATAFMT_FLOAT);
    if (!has_palette(page)) return;
    tiff.check(TIFFGetField(tiff, TIFFTAG_COLORMAP, &palette_[0], &palette_[1], &palette_[2]) != 0);
    // Old programs wrote entries of 8 bits.
    for (const std::uint16_t* colour : palette_) {
      if (*std::max_element(colour, colour + (1 << page.bits)) > 255) palette_shift_ = 8;
    }
  }

  void decode(int plane, std::uint32_t top, std::uint32_t rows, std::byte* lines) {
    plane_ = plane;
    if (needs_rgba(page_)) return decode_rgba(top, rows, lines);
    const bool alike = page_.is_stored_as(target_);
    if (alike && !page_.tiled)
      return read_unit(plane, top, 0, {lines, rows * static_cast<std::size_t>(line_bytes(target_))});
    const int in_a_unit = page_.planar ? 1 : page_.samples;
    const std::size_t unit_line = (std::size_t{page_.unit_width} * in_a_unit * page_.bits + 7) / 8;
    unit_.resize(unit_line * (page_.tiled ? page_.unit_height : rows));
    for (int first = 0; first < page_.samples; first += in_a_unit) {
      if (page_.planar && is_planar(target_) && first != plane) continue;
      for (std::uint64_t left = 0; left < page_.width; left += page_.unit_width) {
        read_unit(first, top, left, unit_);
        const std::int64_t pixels = std::min<std::int64_t>(page_.unit_width, page_.width - left);
        const std::int64_t pixel_bytes = line_bytes(target_) / page_.width;
        for (std::uint32_t row = 0; row < rows; ++row) {
          std::byte* to = lines + row * line_bytes(target_) + left * pixel_bytes;
          if (alike) {
            std::memcpy(to, &unit_[row * unit_line], pixels * pixel_bytes);
          } else {
            convert(&unit_[row * unit_line], pixels, first, in_a_unit, to);
          }
        }
      }
    }
  }

 private:
  void read_unit(int plane, std::uint32_t top, std::uint32_t left, std::span<std::byte> bytes) {
    const tmsize_t size = std::ssize(bytes);
    tiff_.check(size ==
                (page_.tiled
                     ? TIFFReadEncodedTile(tiff_, TIFFComputeTile(tiff_, left, top, 0, plane), bytes.data(), size)
                     : TIFFReadEncodedStrip(tiff_, TIFFComputeStrip(tiff_, top, plane), bytes.data(), size)));
  }

  /// The bits of a line's sample. Those that fill no whole bytes start from the highest.
  std::uint64_t stored(const std::byte* line, std::int64_t index) const {
    std::uint64_t value = 0;
    if (page_.bits % 8 == 0) return std::memcpy(&value, line + index * page_.bits / 8, page_.bits / 8), value;
    const std::int64_t first = index * page_.bits, end = first + page_.bits;
    for (std::int64_t byte = first / 8; 8 * byte < end; ++byte)
      value = value << 8 | std::to_integer<unsigned>(line[byte]);
    return value >> (-end & 7) & ((1U << page_.bits) - 1);
  }

  void put(std::uint64_t value, std::int64_t pixel, int channel, std::byte* line) const {
    if (planar_ && channel != plane_) return;
    std::memcpy(line + (planar_ ? pixel : pixel * channels_ + channel) * sample_bytes_, &value, sample_bytes_);
  }

  void convert(const std::byte* from, std::int64_t pixels, int first, int count, std::byte* to) const {
    const bool scaled = page_.bits > 1 && page_.bits < 8 && !page_.tinted;
    for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
      for (int i = 0; i < count; ++i) {
        const std::uint64_t value = stored(from, pixel * count + i);
        if (has_palette(page_)) {
          for (int colour = 0; colour < 3; ++colour) put(palette_[colour][value] >> palette_shift_, pixel, colour, to);
        } else {
          put(scaled ? value * 255 / ((1U << page_.bits) - 1) : value, pixel, first + i, to);
        }
      }
    }
  }

  void decode_rgba(std::uint32_t top, std::uint32_t rows, std::byte* lines) {
    std::vector<std::uint32_t> pixels(std::size_t{rows} * page_.width);
    std::array<char, 1024> cause{};
    TIFFRGBAImage reader;
    if (TIFFRGBAImageBegin(&reader, tiff_, 1, cause.data()) == 0) throw InputError(cause.data());
    reader.req_orientation = reader.orientation;
    reader.row_offset = static_cast<int>(top);
    const int succeeded = TIFFRGBAImageGet(&reader, pixels.data(), page_.width, rows);
    TIFFRGBAImageEnd(&reader);
    tiff_.check(succeeded != 0);
    for (std::int64_t i = 0; i < std::ssize(pixels); ++i) {
      for (int colour = 0; colour < 3; ++colour) put(pixels[i] >> 8 * colour & 255, i, colour, lines);
    }
  }

  const Page& page_;
  Handle& tiff_;
  const ImageInfo& target_;
  bool planar_ = is_planar(target_);
  std::int64_t channels_ = target_.channels();
  int sample_bytes_ = size_of(target_.sample);
  int plane_ = 0;
  std::array<std::uint16_t*, 3> palette_{};
  int palette_shift_ = 0;
  std::vector<std::byte> unit_;
};

}  // namespace

Page::Page(const Handle& tiff)
    : directory(TIFFCurrentDirOffset(tiff)),
      height(tiff.get<std::uint32_t>(TIFFTAG_IMAGELENGTH)),
      width(tiff.get<std::uint32_t>(TIFFTAG_IMAGEWIDTH)),
      samples(tiff.get<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
      bits(tiff.get<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)),
      format(tiff.get<std::uint16_t>(TIFFTAG_SAMPLEFORMAT)),
      photometric(tiff.get<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)),
      compression(tiff.get<std::uint16_t>(TIFFTAG_COMPRESSION)),
      planar(samples > 1 && tiff.get<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE),
      tiled(TIFFIsTiled(tiff) != 0),
      reduced((tiff.get<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0) {
  unit_height = tiled ? tiff.get<std::uint32_t>(TIFFTAG_TILELENGTH)
                      : std::min(tiff.get<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), height);
  unit_width = tiled ? tiff.get<std::uint32_t>(TIFFTAG_TILEWIDTH) : width;
  if (is_logarithmic(*this)) bits = 32, format = SAMPLEFORMAT_IEEEFP;
  std::uint16_t extras = 0, *kinds = nullptr;
  TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  alpha = samples > 1 && extras > 0 &&
          (kinds[extras - 1] != EXTRASAMPLE_UNSPECIFIED || (photometric == PHOTOMETRIC_RGB && samples == 4));
  if (tiff.get<std::uint32_t>(TIFFTAG_IMAGEDEPTH, 1) > 1)
    throw InputError("its pages have depth; save it with a page for each slice");
  bare_offset = bare_offset_of(*this, tiff);
}

ImageInfo Page::picture() const {
  if (std::min({height, width, unit_height, unit_width}) == 0 || samples == 0 || bits == 0)
    throw InputError("a page has no pixels");
  if (TIFFIsCODECConfigured(compression) == 0)
    throw InputError(
        fmt::format("libtiff cannot decode its compression, number {}; save it with deflate or LZW", compression));
  const std::optional<Sample> sample = sample_of(*this);
  if (!sample || (photometric == PHOTOMETRIC_YCBCR && (samples != 3 || bits != 8)))
    throw InputError(
        fmt::format("its samples, of {} bits in format {}, are of a rare kind; save it with integers or real numbers",
                    bits, format));
  if (photometric > PHOTOMETRIC_YCBCR && !is_logarithmic(*this))
    throw InputError("its colours are Lab or a sensor's mosaic; save it as RGB");
  const std::int64_t channels = has_palette(*this) ? 3 : samples;
  ImageInfo info{*sample, {height, width}, channels == 1 ? "yx" : planar ? "cyx" : "yxc", alpha};
  if (channels > 1) info.shape.insert(planar ? info.shape.begin() : info.shape.end(), channels);
  if (photometric == PHOTOMETRIC_MINISWHITE) info.tones = Tones::inverted;
  if (photometric == PHOTOMETRIC_SEPARATED && info.colours() == 4) info.tones = Tones::cmyk;
  return info;
}

void Page::require_plausible(const InputFile& file, std::int64_t pages) const {
  const double best_ratio =
      compression == COMPRESSION_NONE       ? (photometric == PHOTOMETRIC_YCBCR ? 3 : 1)
      : compression == COMPRESSION_PACKBITS ? 64
      : compression == COMPRESSION_LZW || compression == COMPRESSION_DEFLATE || compression == COMPRESSION_ADOBE_DEFLATE
          ? 4096
          : 0x1p18;
  const double pixel_bytes = samples * (bits / 8.0), most = best_ratio * static_cast<double>(file.size());
  const double band = pixel_bytes * unit_height * std::max(width, unit_width);
  if (std::max(band, pixel_bytes * height * width * static_cast<double>(pages)) > most) {
    file.fail(fmt::format("the file is truncated: {} bytes cannot hold {} page{} of {}x{} pixels", file.size(), pages,
                          pages == 1 ? "" : "s", height, width));
  }
  if (bare_offset < 0 && band > largest_band_bytes)
    file.fail("a strip or a row of tiles holds over 4 GiB; save it with smaller ones");
}

bool Page::is_stored_as(const ImageInfo& target) const {
  return bits == 8 * size_of(target.sample) && planar == is_planar(target) && !has_palette(*this) && !needs_rgba(*this);
}

std::int64_t Page::band_bytes(const ImageInfo& target) const {
  return std::min(unit_height, height) * line_bytes(target);
}

void Page::decode(Handle& tiff, const ImageInfo& target, std::int64_t offset, std::span<std::byte> samples_out) const {
  Band band(*this, tiff, target);
  const std::int64_t line = line_bytes(target);
  std::vector<std::byte> whole;
  for (std::int64_t size = 0; !samples_out.empty(); samples_out = samples_out.subspan(size), offset += size) {
    const std::int64_t plane = offset / line / height, top = offset / line % height / unit_height * unit_height;
    const std::int64_t rows = std::min<std::int64_t>(unit_height, height - top),
                       skipped = offset - (plane * height + top) * line;
    size = std::min(rows * line - skipped, std::ssize(samples_out));
    const bool in_part = size < rows * line;
    if (in_part) whole.resize(rows * line);
    band.decode(static_cast<int>(plane), top, rows, in_part ? whole.data() : samples_out.data());
    if (in_part) std::copy_n(&whole[skipped], size, samples_out.begin());
  }
}

}  // namespace inspan::io::tiff
