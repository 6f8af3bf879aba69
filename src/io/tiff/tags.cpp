#include "io/tiff/tags.hpp"

#include <fmt/format.h>

#include <cstring>

#include "io/info.hpp"
#include "io/text.hpp"

namespace inspan::io::tiff {
namespace {

constexpr std::string_view tag_format = "TIFF";

// Any text is kept. Other tags may point into the file, so only these are: XMP, Photoshop's, ImageJ's and GeoTIFF's.
constexpr std::array<std::uint32_t, 9> kept_tags{
    TIFFTAG_XMLPACKET, TIFFTAG_PHOTOSHOP, imagej_lengths_tag, imagej_blocks_tag, 33550, 33922, 34264, 34735, 34736};
constexpr std::array<std::uint32_t, 2> position_tags{33922, 34264};

/// Nothing unless it is a text or a list.
std::string_view value_of(const Handle& tiff, const TIFFField* field) {
  const std::uint32_t tag = TIFFFieldTag(field);
  const char* bytes = nullptr;
  if (TIFFFieldPassCount(field) == 0) {
    const bool is_text =
        TIFFFieldDataType(field) == TIFF_ASCII && TIFFGetField(tiff, tag, &bytes) != 0 && bytes != nullptr;
    return is_text ? std::string_view(bytes, std::strlen(bytes) + 1) : "";
  }
  std::uint32_t count = 0;
  if (TIFFFieldSetGetCountSize(field) != 4 || TIFFGetField(tiff, tag, &count, &bytes) == 0 || bytes == nullptr)
    return {};
  return {bytes, std::size_t{count} * TIFFDataWidth(TIFFFieldDataType(field))};
}

std::string fingerprint(const ImageInfo& info) {
  const Calibration& c = info.calibration;
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {}", to_string(info.shape), info.axes, info.pages_unnamed,
                     name_of(info.sample), fmt::join(c.spacing, ","), c.unit, c.frame_seconds, c.slope, c.intercept,
                     fmt::join(c.dots_per_inch, ","), fmt::join(c.first_cell, ","), info.description);
}

}  // namespace

Habits read_tags(const Handle& tiff, const Page& page, ImageInfo& info) {
  Habits habits{page.compression, PREDICTOR_NONE, page.photometric, page.samples};
  if (const TIFFField* field = TIFFFindField(tiff, TIFFTAG_PREDICTOR, TIFF_SHORT);
      field != nullptr && TIFFFieldIsAnonymous(field) == 0)
    TIFFGetField(tiff, TIFFTAG_PREDICTOR, &habits.predictor);
  std::uint16_t extras = 0, *kinds = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds) != 0 && extras > 0)
    habits.alpha_kind = kinds[extras - 1];
  habits.planar = page.planar;
  habits.big_endian = TIFFIsBigEndian(tiff) != 0;
  habits.resolution_unit = tiff.get<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  habits.resolution = {known(tiff.get<float>(TIFFTAG_YRESOLUTION)), known(tiff.get<float>(TIFFTAG_XRESOLUTION))};

  Calibration& calibration = info.calibration;
  if (const auto [down, across] = habits.resolution; down > 0 && across > 0) {
    if (habits.resolution_unit == RESUNIT_INCH) calibration.dots_per_inch = {0, down, across};
    if (habits.resolution_unit == RESUNIT_CENTIMETER)
      calibration.spacing = {0, 1 / down, 1 / across}, calibration.unit = "cm";
  }
  calibration.orientation = tiff.get<std::uint16_t>(TIFFTAG_ORIENTATION, 1);
  for (int i = 0; i < TIFFGetTagListCount(tiff); ++i) {
    const std::uint32_t tag = TIFFGetTagListEntry(tiff, i);
    const TIFFField* field = TIFFFindField(tiff, tag, TIFF_ANY);
    if (field == nullptr || tag == TIFFTAG_IMAGEDESCRIPTION) continue;
    const TIFFDataType type = TIFFFieldDataType(field);
    if (type != TIFF_ASCII && tag != TIFFTAG_ICCPROFILE && std::ranges::count(kept_tags, tag) == 0) continue;
    if (type == TIFF_RATIONAL || type == TIFF_SRATIONAL) continue;
    const std::string_view value = value_of(tiff, field);
    if (tag == TIFFTAG_ICCPROFILE) {
      info.colour_profile.assign(value.begin(), value.end());
    } else if (!value.empty()) {
      keep_tag(info, tag, type, value);
    }
  }
  if (std::array<std::uint16_t*, 3> colours{};
      page.tinted && TIFFGetField(tiff, TIFFTAG_COLORMAP, &colours[0], &colours[1], &colours[2]) != 0) {
    std::string palette;
    for (const std::uint16_t* colour : colours) palette += as_text(colour, 2 << page.bits);
    add_tag(info, tag_format, "palette", palette);
  }
  return habits;
}

void remember(ImageInfo& info, const Habits& habits, std::string_view description) {
  add_tag(info, tag_format, "habits", as_text(&habits, sizeof habits));
  add_tag(info, tag_format, "description", description);
  add_tag(info, tag_format, "described", fingerprint(info));
}

Habits habits_of(const ImageInfo& info) {
  Habits habits;
  const Tag* tag = find_tag(info, tag_format, "habits");
  if (tag != nullptr && tag->bytes.size() == sizeof habits) std::memcpy(&habits, tag->bytes.data(), sizeof habits);
  return habits;
}

std::string_view description_read(const ImageInfo& info) {
  const Tag* tag = find_tag(info, tag_format, "description");
  return tag != nullptr ? text_of(*tag) : "";
}

bool is_as_read(const ImageInfo& info) {
  const Tag* tag = find_tag(info, tag_format, "described");
  return tag != nullptr && text_of(*tag) == fingerprint(info);
}

// A kept tag's first byte is its type.

std::string_view kept_tag(const ImageInfo& info, std::uint32_t tag) {
  const Tag* found = find_tag(info, tag_format, std::to_string(tag));
  return found != nullptr ? text_of(*found).substr(1) : "";
}

void keep_tag(ImageInfo& info, std::uint32_t tag, TIFFDataType type, std::string_view bytes) {
  std::erase_if(info.metadata,
                [&](const Tag& old) { return old.format == tag_format && old.name == std::to_string(tag); });
  add_tag(info, tag_format, std::to_string(tag), static_cast<char>(type) + std::string(bytes));
}

void write_tags(Handle& tiff, const ImageInfo& info) {
  const bool cropped = info.calibration.first_cell != Calibration().first_cell;
  for (const Tag& kept : info.metadata) {
    const auto tag = kept.format == tag_format ? number_in<std::uint32_t>(kept.name) : std::nullopt;
    if (!tag || (cropped && std::ranges::count(position_tags, *tag) > 0)) continue;
    const auto type = static_cast<TIFFDataType>(kept.bytes.at(0));
    const std::string value(text_of(kept).substr(1));
    if (TIFFFindField(tiff, *tag, TIFF_ANY) == nullptr) {
      const TIFFFieldInfo field{*tag, TIFF_VARIABLE2,           TIFF_VARIABLE2, type, FIELD_CUSTOM, 1,
                                1,    const_cast<char*>("kept")};
      tiff.check(TIFFMergeFieldInfo(tiff, &field, 1) == 0);
    }
    const TIFFField* field = TIFFFindField(tiff, *tag, TIFF_ANY);
    if (TIFFDataWidth(TIFFFieldDataType(field)) != TIFFDataWidth(type)) continue;
    if (TIFFFieldPassCount(field) != 0) {
      tiff.set(*tag, static_cast<std::uint32_t>(value.size() / TIFFDataWidth(type)), value.data());
    } else if (TIFFFieldDataType(field) == TIFF_ASCII) {
      tiff.set(*tag, value.c_str());
    }
  }
  if (!info.colour_profile.empty())
    tiff.set(TIFFTAG_ICCPROFILE, static_cast<std::uint32_t>(info.colour_profile.size()), info.colour_profile.data());
}

}  // namespace inspan::io::tiff
