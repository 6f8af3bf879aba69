// Writes a stack as a TIFF's pages, in strips that are compressed on all cores.
#include <fmt/core.h>

#include <utility>

#include "inspan/error.hpp"
#include "inspan/parallel.hpp"
#include "io/info.hpp"
#include "io/sample.hpp"
#include "io/tiff/descriptions.hpp"
#include "io/tiff/tiff.hpp"

namespace inspan::io {
namespace tiff {
namespace {

constexpr std::int64_t strip_bytes = 256 << 10, strips_at_once = 32;

/// How an image is cut into pages and strips.
struct Paging {
  explicit Paging(const ImageInfo& info) : habits(habits_of(info)) {
    const std::string axes = essential_axes(info);
    planar = habits.planar && axes.ends_with("cyx") && info.channels() == habits.samples;
    page_axes = axes.substr(0, axes.find('y') - (planar ? 1 : 0));
    samples = planar || axes.ends_with('c') ? info.channels() : 1;
    for (const char axis : page_axes) pages *= info.extent(axis);
    line_bytes = info.extent('x') * (planar ? 1 : samples) * size_of(info.sample);
    strip_rows = std::clamp<std::int64_t>(strip_bytes / line_bytes, 1, info.extent('y'));
  }

  Habits habits;
  std::string page_axes;
  std::int64_t pages = 1, samples, line_bytes, strip_rows;
  bool planar;
};

/// ImageJ knows one order of the axes.
bool needs_ome(const Path& path, const ImageInfo& info, const Paging& paging) {
  const bool was_ome = is_ome(description_read(info)) && !ome_type(info.sample).empty();
  const bool named_ome = has_extension(path, ".ome.tif") || has_extension(path, ".ome.tiff");
  return was_ome || named_ome || !axes_follow(info, paging.samples > 1 && !paging.planar ? "tzyxc" : "tzcyx");
}

/// Nothing is compressed with loss.
std::uint16_t compression_for(const Habits& habits) {
  constexpr std::array<std::uint16_t, 5> kept{COMPRESSION_NONE, COMPRESSION_LZW, COMPRESSION_PACKBITS, COMPRESSION_ZSTD,
                                              COMPRESSION_LZMA};
  return std::ranges::count(kept, habits.compression) > 0 ? habits.compression : COMPRESSION_ADOBE_DEFLATE;
}

class TiffWriter final : public Writer {
 public:
  TiffWriter(const Path& path, const ImageInfo& info)
      : info_(info), paging_(info), compression_(compression_for(paging_.habits)), file_(path) {
    const Habits& habits = paging_.habits;
    const bool ome = needs_ome(path, info, paging_);
    const bool plain = (paging_.pages == 1 || info.pages_unnamed) && !info.calibration.has_spacing() &&
                       !info.calibration.has_scaling();
    // Text that would pass for a stack's description goes where it cannot.
    const bool misleading =
        is_imagej(info.description) || is_ome(info.description) || info.description.starts_with('{');
    as_read_ = is_as_read(info);
    description_ = ome        ? write_ome(info, paging_.page_axes, paging_.pages, habits.big_endian)
                   : as_read_ ? std::string(description_read(info))
                   : plain && !misleading && !is_imagej(description_read(info))
                       ? info.description
                       : write_imagej(info_, paging_.page_axes, paging_.pages, habits.big_endian);
    const bool big = worst_size() >= 0x1p32;
    samples_end_ = big ? 16 : 8;
    // ImageJ takes it that a bare stack's pages follow one another, so all directories come after them.
    if (compression_ == COMPRESSION_NONE) end_ = samples_end_ + static_cast<std::int64_t>(info.bytes());
    tiff_.emplace(medium(), (std::string(habits.big_endian ? "wb" : "wl") + (big ? "8" : "")).c_str());
  }

  void append(std::span<const std::byte> samples) override {
    std::vector<std::span<const std::byte>> strips;
    std::int64_t next = strip_;
    if (!begun_.empty()) {
      const auto rest = samples.first(std::min(samples.size(), bytes_in(next) - begun_.size()));
      begun_.insert(begun_.end(), rest.begin(), rest.end());
      samples = samples.subspan(rest.size());
      if (begun_.size() < bytes_in(next)) return;
      strips.emplace_back(begun_), ++next;
    }
    for (; samples.size() >= bytes_in(next); samples = samples.subspan(bytes_in(next++))) {
      if (std::ssize(strips) == strips_at_once) write_strips(std::exchange(strips, {}));
      strips.push_back(samples.first(bytes_in(next)));
    }
    write_strips(strips);
    begun_.assign(samples.begin(), samples.end());
  }

  void commit() override {
    tiff_.reset();
    file_.commit();
  }

 private:
  /// LZW can make noise half as large again.
  double worst_size() const {
    const double growth = compression_ == COMPRESSION_NONE ? 1 : compression_ == COMPRESSION_LZW ? 1.51 : 1.02;
    double tags = static_cast<double>(description_.size() + info_.colour_profile.size()) + 1e4;
    for (const Tag& tag : info_.metadata) tags += static_cast<double>(tag.bytes.size());
    return growth * info_.bytes() + static_cast<double>(paging_.pages * (2048 + 100 * strips_in_a_page())) + tags;
  }

  Medium medium() {
    const auto write = [this](std::int64_t offset, std::span<const std::byte> bytes) {
      file_.write_at(offset, bytes);
      std::int64_t& end = in_samples_ ? samples_end_ : end_;
      end = std::max(end, offset + std::ssize(bytes));
    };
    return {std::bind_front(&OutputFile::read_at, &file_), write, [this] { return in_samples_ ? samples_end_ : end_; },
            [this](const std::string& cause) {
              throw Error(fmt::format("cannot write {}: {}", file_.path().string(), cause));
            }};
  }

  std::int64_t strips_in_a_plane() const { return (info_.extent('y') + paging_.strip_rows - 1) / paging_.strip_rows; }
  std::int64_t strips_in_a_page() const { return strips_in_a_plane() * (paging_.planar ? paging_.samples : 1); }
  std::size_t bytes_in(std::int64_t strip) const {
    return paging_.line_bytes *
           std::min(paging_.strip_rows, info_.extent('y') - strip % strips_in_a_plane() * paging_.strip_rows);
  }

  /// What a codec needs to know.
  void set_form(Handle& tiff, std::int64_t rows, std::int64_t samples) const {
    const bool is_signed = name_of(info_.sample).starts_with("int");
    tiff.set(TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(rows));
    tiff.set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(info_.extent('x')));
    tiff.set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(samples));
    tiff.set(TIFFTAG_BITSPERSAMPLE, 8 * size_of(info_.sample));
    tiff.set(TIFFTAG_SAMPLEFORMAT, is_float(info_.sample) ? SAMPLEFORMAT_IEEEFP
                                   : is_signed            ? SAMPLEFORMAT_INT
                                                          : SAMPLEFORMAT_UINT);
    tiff.set(TIFFTAG_PLANARCONFIG, paging_.planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    tiff.set(TIFFTAG_ROWSPERSTRIP, static_cast<std::uint32_t>(paging_.strip_rows));
    tiff.set(TIFFTAG_COMPRESSION, compression_);
    // libtiff gets the predictor for floats wrong in a big-endian file.
    const int predictor = !is_float(info_.sample)     ? PREDICTOR_HORIZONTAL
                          : paging_.habits.big_endian ? PREDICTOR_NONE
                                                      : PREDICTOR_FLOATINGPOINT;
    if (paging_.habits.predictor > PREDICTOR_NONE && compression_ != COMPRESSION_NONE &&
        compression_ != COMPRESSION_PACKBITS)
      tiff.set(TIFFTAG_PREDICTOR, predictor);
  }

  /// libtiff compresses only as it writes, so each strip is first a small file of its own in memory.
  std::vector<std::byte> encoded(std::span<const std::byte> strip) const {
    std::vector<std::byte> samples(strip.begin(), strip.end()), stored;
    if (compression_ == COMPRESSION_NONE) return swap_bytes(info_.sample, samples), samples;
    const auto write = [&](std::int64_t offset, std::span<const std::byte> bytes) {
      stored.resize(std::max(stored.size(), offset + bytes.size()));
      std::ranges::copy(bytes, stored.begin() + offset);
    };
    Handle tiff({[](std::int64_t, std::span<std::byte>) { return 0; }, write, [&] { return std::ssize(stored); },
                 [](const std::string& cause) { throw Error("cannot compress: " + cause); }},
                paging_.habits.big_endian ? "wb" : "wl");
    set_form(tiff, std::ssize(strip) / paging_.line_bytes, paging_.planar ? 1 : paging_.samples);
    // Higher levels gain little on pictures, and would take longer than denoising.
    if (compression_ == COMPRESSION_ADOBE_DEFLATE) tiff.set(TIFFTAG_ZIPQUALITY, 1);
    if (compression_ == COMPRESSION_ZSTD) tiff.set(TIFFTAG_ZSTD_LEVEL, 1);
    if (compression_ == COMPRESSION_LZMA) tiff.set(TIFFTAG_LZMAPRESET, 0);
    tiff.check(TIFFWriteEncodedStrip(tiff, 0, samples.data(), std::ssize(samples)) >= 0);
    const auto start = stored.begin() + static_cast<std::ptrdiff_t>(TIFFGetStrileOffset(tiff, 0));
    return {start, start + static_cast<std::ptrdiff_t>(TIFFGetStrileByteCount(tiff, 0))};
  }

  void write_strips(std::vector<std::span<const std::byte>> strips) {
    std::vector<std::vector<std::byte>> stored(
        compression_ != COMPRESSION_NONE || paging_.habits.big_endian ? strips.size() : 0);
    in_parallel(std::ssize(stored), [&](std::int64_t i) { strips[i] = stored[i] = encoded(strips[i]); });
    for (const std::span<const std::byte> strip : strips) {
      if (strip_ % strips_in_a_page() == 0) start_page();
      in_samples_ = compression_ == COMPRESSION_NONE;
      tiff_->check(TIFFWriteRawStrip(*tiff_, strip_ % strips_in_a_page(), const_cast<std::byte*>(strip.data()),
                                     std::ssize(strip)) >= 0);
      in_samples_ = false;
      if (++strip_ % strips_in_a_page() == 0) tiff_->check(TIFFWriteDirectory(*tiff_) != 0);
    }
  }

  void start_page() {
    Handle& tiff = *tiff_;
    set_form(tiff, info_.extent('y'), paging_.samples);
    set_colours(tiff);
    set_resolution(tiff);
    if (info_.calibration.orientation != 1) tiff.set(TIFFTAG_ORIENTATION, info_.calibration.orientation);
    if (strip_ > 0) return;
    if (!description_.empty()) tiff.set(TIFFTAG_IMAGEDESCRIPTION, description_.c_str());
    write_tags(tiff, info_);
  }

  void set_colours(Handle& tiff) const {
    const Habits& habits = paging_.habits;
    const bool was_grey = habits.samples == paging_.samples && habits.photometric == PHOTOMETRIC_MINISBLACK;
    const bool was_rgb = habits.samples == paging_.samples && habits.photometric == PHOTOMETRIC_RGB;
    const bool rgb = paging_.samples >= 3 && (was_rgb || (info_.colours() == 3 && !was_grey));
    const bool cmyk = paging_.samples >= 4 && info_.tones == Tones::cmyk;
    const Tag* palette = find_tag(info_, "TIFF", "palette");
    const bool tinted =
        palette != nullptr && info_.sample == Sample::uint8 && paging_.samples == 1 && palette->bytes.size() == 3 * 512;
    tiff.set(TIFFTAG_PHOTOMETRIC, cmyk                             ? PHOTOMETRIC_SEPARATED
                                  : rgb                            ? PHOTOMETRIC_RGB
                                  : tinted                         ? PHOTOMETRIC_PALETTE
                                  : info_.tones == Tones::inverted ? PHOTOMETRIC_MINISWHITE
                                                                   : PHOTOMETRIC_MINISBLACK);
    if (tinted) tiff.set(TIFFTAG_COLORMAP, &palette->bytes[0], &palette->bytes[512], &palette->bytes[1024]);
    std::vector<std::uint16_t> extras(paging_.samples - (cmyk ? 4 : rgb ? 3 : 1), EXTRASAMPLE_UNSPECIFIED);
    if (extras.empty()) return;
    if (info_.alpha) extras.back() = habits.alpha_kind;
    tiff.set(TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
  }

  void set_resolution(Handle& tiff) const {
    const Calibration& stated = info_.calibration;
    std::array resolution = paging_.habits.resolution;
    int unit = paging_.habits.resolution_unit;
    if (!as_read_ && is_imagej(description_) && stated.has_spacing()) {
      const auto [z, y, x] = placed(info_).spacing;
      resolution = {1 / y, 1 / x};
      unit = stated.unit == "cm" ? RESUNIT_CENTIMETER : RESUNIT_NONE;
    } else if (const auto [unused, down, across] = printed_density(stated); !as_read_ && down > 0) {
      const double scale = stated.has_spacing() ? 1 / 2.54 : 1;
      resolution = {scale * down, scale * across};
      unit = stated.has_spacing() ? RESUNIT_CENTIMETER : RESUNIT_INCH;
    }
    if (std::ranges::min(resolution) <= 0) return;
    tiff.set(TIFFTAG_YRESOLUTION, resolution[0]);
    tiff.set(TIFFTAG_XRESOLUTION, resolution[1]);
    tiff.set(TIFFTAG_RESOLUTIONUNIT, unit);
  }

  ImageInfo info_;
  Paging paging_;
  std::uint16_t compression_;
  bool as_read_;
  std::string description_;
  OutputFile file_;
  std::int64_t end_ = 0, samples_end_ = 0;
  bool in_samples_ = false;
  std::optional<Handle> tiff_;
  std::int64_t strip_ = 0;  ///< Among those of all pages.
  std::vector<std::byte> begun_;
};

std::string objection(const Path& path, const ImageInfo& info) {
  if (info.sample == Sample::boolean) return "it is a picture of 1 bit, and TIFF is written with 8 or more";
  const std::string axes = essential_axes(info);
  if (!axes.ends_with("yx") && !axes.ends_with("yxc"))
    return fmt::format("TIFF holds pages of yx or yxc, not {}", to_string(info));
  const Paging paging(info);
  if (std::max(info.extent('y'), info.extent('x')) > UINT32_MAX || paging.samples > UINT16_MAX)
    return "a TIFF's page has under 2^32 pixels a side, and 2^16 channels";
  if (!needs_ome(path, info, paging)) return {};
  if (ome_type(info.sample).empty())
    return fmt::format("OME-TIFF, which the name or the axes call for, holds no {}", name_of(info.sample));
  return info.calibration.has_scaling()
             ? "OME-TIFF, which the name or the axes call for, has no place for the scaling of the samples"
             : "";
}

}  // namespace
}  // namespace tiff

extern const Format tiff_format{{".tif", ".tiff", ".btf", ".tf8"},
                                tiff::open,
                                tiff::objection,
                                creating<tiff::TiffWriter>,
                                {.spacing = true, .scaling = true, .description = true, .display = true}};

}  // namespace inspan::io
