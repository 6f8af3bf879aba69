// Which format a path names, and whether it can hold an image.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "inspan/error.hpp"
#include "io/folder.hpp"
#include "io/info.hpp"
#include "io/text.hpp"

namespace inspan {
namespace io {

extern const Format tiff_format, nrrd_format, nifti_format, npy_format, png_format, jpeg_format, pnm_format, raw_format;

namespace {

constexpr std::array formats{&tiff_format, &nrrd_format, &nifti_format, &npy_format,
                             &png_format,  &jpeg_format, &pnm_format,   &raw_format};

std::string objection_of(const Format& format, const Path& path, const ImageInfo& info) {
  const Calibration& stated = info.calibration;
  // Without it the samples would stand for other values.
  if (stated.has_scaling() && !format.holds.scaling)
    return fmt::format("it has no place for the scaling of the samples, {} * s {:+}", stated.slope, stated.intercept);
  return format.objection(path, info);
}

/// ".tif, .nrrd or .npy": of the formats that can hold the image, if one is given.
std::string extensions(const ImageInfo* info = nullptr) {
  std::vector<std::string_view> names;
  for (const Format* format : formats) {
    const std::string_view name = format->extensions.front();
    if (info == nullptr || (format != &raw_format && objection_of(*format, name, *info).empty())) names.push_back(name);
  }
  if (names.size() < 2) return std::string(names.empty() ? "the input's own format" : names[0]);
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

const Format& format_to_write(const Path& path, const ImageInfo& info) {
  const Format* format = find_format(path);
  const std::string objection =
      format != nullptr ? objection_of(*format, path, info) : "the name gives no known format";
  if (format == nullptr || !objection.empty()) {
    throw InputError(fmt::format("cannot write {}: {}; use {}", path.string(), objection, extensions(&info)));
  }
  return *format;
}

}  // namespace

bool has_extension(const Path& path, std::string_view extension) {
  return lower_case(path.filename().native()).ends_with(extension);
}

const Format* find_format(const Path& path) {
  const auto* found = std::ranges::find_if(formats, [&](const Format* format) {
    return std::ranges::any_of(format->extensions, std::bind_front(has_extension, path));
  });
  return found == formats.end() ? nullptr : *found;
}

std::unique_ptr<Reader> open_reader(const Path& path, const ReadOptions& options) {
  std::unique_ptr<Reader> reader;
  naming_the_file(path, [&] {
    if (std::error_code absent; std::filesystem::is_directory(path, absent)) {
      reader = open_folder(path, options);
    } else if (InputFile file(path); !options.shape.empty() || !options.dtype.empty() || options.offset != 0) {
      reader = open_raw(std::move(file), options);
    } else if (const Format* format = find_format(path)) {
      reader = format->open(std::move(file));
    } else {
      file.fail(fmt::format("the name gives no known format; use {}", extensions()));
    }
  });
  return reader;
}

void naming_the_file(const Path& path, const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    if (std::string_view(error.what()).starts_with("cannot read ")) throw;
    throw InputError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

}  // namespace io

using io::Path;

void require_writable(const Path& path, const ImageInfo& info) {
  if (io::is_folder_output(path, info)) return io::require_slices(path, info);
  io::format_to_write(path, info);
  for (const Path& file : files_written(path, info)) OutputFile::require_creatable(file);
}

std::vector<Path> files_written(const Path& path, const ImageInfo& info) {
  if (io::is_folder_output(path, info)) return io::slice_paths(path, info);
  const io::Format* format = io::find_format(path);
  if (format == nullptr || format->data_file == nullptr || format->data_file(path) == path) return {path};
  return {path, format->data_file(path)};
}

std::vector<std::string> not_kept(const Path& path, const ImageInfo& info) {
  const io::Format* format = io::find_format(files_written(path, info).back());
  const io::Holds holds = (io::is_folder_output(path, info) ? *format : io::format_to_write(path, info)).holds;
  const Calibration& stated = info.calibration;
  const bool as_density = holds.display && metres_in(stated.unit) > 0;
  std::vector<std::string> lost;
  if (stated.has_spacing() && !holds.spacing && !as_density) lost.emplace_back("spacing");
  if ((stated.pose && !holds.pose) || (stated.orientation != 1 && !holds.display)) lost.emplace_back("orientation");
  if (!info.colour_profile.empty() && !holds.display) lost.emplace_back("colour profile");
  if (!info.description.empty() && !holds.description) lost.emplace_back("description");
  return lost;
}

ImageInfo read_info(const Path& path, std::string_view axes) {
  return ImageStore::open(path, {.axes = std::string(axes)}).info();
}

Image read_image(const Path& path, std::string_view axes) {
  return std::move(ImageStore::open(path, {.axes = std::string(axes)}).load());
}

void write_image(const Path& path, const Image& image) {
  ImageWriter writer(path, image.info());
  writer.append(image.bytes());
  writer.commit();
}

ImageWriter::ImageWriter(const Path& path, const ImageInfo& info)
    : path_(path), bytes_left_(cell_count(info.shape) * size_of(info.sample)) {
  info.validate();
  writer_ = io::is_folder_output(path, info) ? io::create_folder(path, info)
                                             : io::format_to_write(path, info).create(path, info);
}

ImageWriter::~ImageWriter() = default;

void ImageWriter::append(std::span<const std::byte> samples) {
  bytes_left_ -= std::ssize(samples);
  if (bytes_left_ < 0)
    throw InputError(fmt::format("cannot write {}: {} bytes too many came", path_.string(), -bytes_left_));
  if (!samples.empty()) writer_->append(samples);
}

void ImageWriter::commit() {
  if (bytes_left_ != 0)
    throw InputError(fmt::format("cannot write {}: {} bytes are missing", path_.string(), bytes_left_));
  writer_->commit();
}

}  // namespace inspan
