// NIfTI-1 and NIfTI-2, with nifti_clib's headers and geometry. A header that was read is written back, changed only
// where the image differs from it.
#include <fmt/core.h>
#include <nifti2_io.h>

#include <cmath>
#include <cstring>

#include "inspan/error.hpp"
#include "io/info.hpp"
#include "io/payload.hpp"
#include "io/text.hpp"

namespace inspan::io {
namespace {

constexpr std::string_view tag_format = "NIfTI";
/// By NIfTI's numbers, from 1.
constexpr std::string_view dimensions = "xyztc";
constexpr std::int64_t longest_header = 256 << 20;
// In the order of Sample.
constexpr std::array<int, 12> datatypes{0,        DT_UINT8,  DT_INT8,  DT_UINT16, DT_INT16,   DT_UINT32,
                                        DT_INT32, DT_UINT64, DT_INT64, 0,         DT_FLOAT32, DT_FLOAT64};
// In the order of their codes, from 0.
constexpr std::array<std::string_view, 4> space_units{"", "m", "mm", "µm"};
constexpr std::array<double, 8> time_units{0, 1, 1e-3, 1e-6};

template <class Header>
constexpr int version = std::same_as<Header, nifti_1_header> ? 1 : 2;

/// NIfTI-1 has room for its first four bytes.
template <class Header>
std::string magic_of(bool pair) {
  return {'n', pair ? 'i' : '+', '0' + version<Header>, '\0', '\r', '\n', '\x1a', '\n'};
}

template <class Header>
bool is_swapped(std::string_view bytes) {
  return bytes[0] != static_cast<char>(sizeof(Header));
}

template <class Header>
Header header_in(std::string_view bytes) {
  Header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  if (is_swapped<Header>(bytes)) swap_nifti_header(&header, version<Header>);
  return header;
}

template <class Header>
nifti_dmat44 qform_of(const Header& h) {
  return nifti_quatern_to_dmat44(h.quatern_b, h.quatern_c, h.quatern_d, h.qoffset_x, h.qoffset_y, h.qoffset_z,
                                 h.pixdim[1], h.pixdim[2], h.pixdim[3], h.pixdim[0] < 0 ? -1 : 1);
}

template <class Header>
std::optional<Pose> pose_of(const Header& h) {
  if (h.sform_code <= 0 && h.qform_code <= 0) return {};
  const nifti_dmat44 qform = qform_of(h);
  const auto entry = [&](int row, int column) {
    return h.sform_code > 0 ? std::array{h.srow_x, h.srow_y, h.srow_z}[row][column] : qform.m[row][column];
  };
  Pose pose;
  for (int i = 0; i < 3; ++i) {
    const double length = known(std::hypot(entry(0, i), entry(1, i), entry(2, i)));
    if (length == 0 || !std::isfinite(entry(i, 3))) return {};
    pose.origin[i] = entry(i, 3);
    pose.directions[2 - i] = {entry(0, i) / length, entry(1, i) / length, entry(2, i) / length};
  }
  return pose;
}

template <class Header>
ImageInfo describe(const Header& h) {
  if (h.dim[0] < 1 || h.dim[0] > 7)
    throw InputError(fmt::format("its header is damaged: it has {} axes", h.dim[0] + 0));
  ImageInfo info;
  for (int i = 1; i <= h.dim[0]; ++i) {
    const std::int64_t extent = h.dim[i];
    if (extent < 1) throw InputError(fmt::format("its header is damaged: an axis has {} cells", extent));
    if (i > 5 && extent > 1) throw InputError("it has a sixth axis; save it with at most space, time and channels");
    if (i > 5) continue;
    info.axes.insert(0, 1, dimensions[i - 1]);
    info.shape.insert(info.shape.begin(), extent);
    if (i <= 3) info.calibration.spacing[3 - i] = known(std::abs(h.pixdim[i]));
  }
  const auto* type = std::ranges::find(datatypes, h.datatype + 0);
  const bool colour = (h.datatype == DT_RGB24 || h.datatype == DT_RGBA32) && h.dim[0] < 5;
  if (colour) {
    info.alpha = h.datatype == DT_RGBA32;
    info.axes += 'c';
    info.shape.push_back(info.alpha ? 4 : 3);
  } else if (type == datatypes.end() || h.datatype == 0) {
    throw InputError(
        fmt::format("its samples are {}; save them as integers or real numbers", nifti_datatype_string(h.datatype)));
  } else {
    info.sample = static_cast<Sample>(type - datatypes.begin());
  }
  Calibration& calibration = info.calibration;
  calibration.unit = space_units[XYZT_TO_SPACE(h.xyzt_units) < 4 ? XYZT_TO_SPACE(h.xyzt_units) : 0];
  if (h.dim[0] >= 4) calibration.frame_seconds = known(h.pixdim[4] * time_units[XYZT_TO_TIME(h.xyzt_units) / 8]);
  calibration.pose = pose_of(h);
  if (!colour && known(std::abs(h.scl_slope)) > 0) {
    calibration.slope = h.scl_slope;
    calibration.intercept = std::isfinite(h.scl_inter) ? h.scl_inter : 0;
  }
  info.description.assign(h.descrip, strnlen(h.descrip, sizeof h.descrip));
  return info;
}

Path data_file(const Path& path) {
  if (!has_extension(path, ".hdr")) return path;
  return Path(path).replace_extension(path.extension() == ".HDR" ? ".IMG" : ".img");
}

template <class Header>
std::unique_ptr<Reader> open_as(InputFile file, std::string bytes, Compression compression,
                                const std::function<void(std::string&, std::int64_t)>& read_up_to) {
  read_up_to(bytes, sizeof(Header));
  const auto header = header_in<Header>(bytes);
  const std::string_view magic(header.magic, 4);
  const bool pair = magic_of<Header>(true).starts_with(magic);
  if (!pair && !magic_of<Header>(false).starts_with(magic))
    file.fail("it is not a NIfTI file, though its name says so");
  if (pair && data_file(file.path()) == file.path())
    file.fail("it is the header of a pair; name it .hdr, beside its .img");
  const auto stated_offset = static_cast<double>(header.vox_offset);
  if (!(stated_offset >= 0 && stated_offset <= longest_header))
    file.fail(fmt::format("its header is damaged: the samples start at byte {}", stated_offset));
  const auto offset = static_cast<std::int64_t>(std::max<double>(stated_offset, pair ? 0 : sizeof(Header) + 4));
  ImageInfo info = describe(header);
  read_up_to(bytes, pair ? std::min(file.size(), longest_header) : offset);
  add_tag(info, tag_format, std::to_string(version<Header>), bytes);
  const Coding coding{is_swapped<Header>(bytes), compression};
  if (!pair) return read_payload(std::move(file), std::move(info), coding, offset);
  auto reader = read_payload(InputFile(data_file(file.path())), std::move(info), coding, offset);
  reader->companions = {data_file(file.path())};
  return reader;
}

std::unique_ptr<Reader> open_nifti(InputFile file) {
  std::string bytes(2, '\0');
  file.read_at(0, std::as_writable_bytes(std::span(bytes)));
  const Compression compression = bytes == "\x1f\x8b" ? Compression::gzip : Compression::none;
  const auto read_up_to = [&](std::string& text, std::int64_t size) {
    if (static_cast<double>(size) > best_ratio(compression) * static_cast<double>(file.size()))
      file.fail("the file is truncated");
    text.resize(std::max<std::size_t>(size, text.size()));
    const auto target = std::as_writable_bytes(std::span(text));
    compression == Compression::none ? file.read_at(0, target) : decompress(file, compression)->read(target);
  };
  read_up_to(bytes, 4);
  using namespace std::string_view_literals;
  const auto open = bytes == "\x1c\x02\0\0"sv || bytes == "\0\0\x02\x1c"sv   ? open_as<nifti_2_header>
                    : bytes == "\x5c\x01\0\0"sv || bytes == "\0\0\x01\x5c"sv ? open_as<nifti_1_header>
                                                                             : nullptr;
  if (open == nullptr) file.fail("it is not a NIfTI file, though its name says so");
  return open(InputFile(file.path()), bytes, compression, read_up_to);
}

bool is_colour(const ImageInfo& info) { return info.axes.back() == 'c' && info.channels() > 1; }

/// Whether a header that was read has an axis for each of the image's, whatever those are called now.
template <class Header>
bool fits(const Header& header, const ImageInfo& info) {
  const ImageInfo stored = describe(header);
  return stored.sample == info.sample && stored.shape.size() == info.shape.size() &&
         is_colour(stored) == is_colour(info);
}

template <class Header>
void set_shape(Header& h, const ImageInfo& info, bool by_position) {
  const std::size_t rank = info.shape.size() - (is_colour(info) ? 1 : 0);
  if (by_position) {
    for (std::size_t i = 1; i <= rank; ++i) h.dim[i] = info.shape[rank - i];
    return;
  }
  for (int i = 1; i <= 7; ++i) {
    const char axis = i <= 5 && (i < 5 || !is_colour(info)) ? dimensions[i - 1] : '?';
    h.dim[i] = info.extent(axis);
    if (h.dim[i] > 1 || (is_space(axis) && info.axes.find(axis) != std::string::npos)) h.dim[0] = i;
  }
  h.datatype = !is_colour(info) ? datatypes[static_cast<int>(info.sample)] : info.alpha ? DT_RGBA32 : DT_RGB24;
  h.bitpix = 8 * size_of(info.sample) * (is_colour(info) ? info.channels() : 1);
  if (h.dim[5] > 1) h.intent_code = NIFTI_INTENT_VECTOR;
}

/// A new header gets the pose with cells of length 1, which set_geometry() stretches.
template <class Header>
void set_pose(Header& h, const Pose& pose, double scale) {
  nifti_dmat44 matrix{};
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 4; ++column) {
      matrix.m[row][column] = column < 3 ? pose.directions[2 - column][row] : scale * pose.origin[row];
      std::array{h.srow_x, h.srow_y, h.srow_z}[row][column] = matrix.m[row][column];
    }
  }
  std::array<double, 10> q{};
  nifti_dmat44_to_quatern(matrix, &q[0], &q[1], &q[2], &q[3], &q[4], &q[5], &q[6], &q[7], &q[8], &q[9]);
  h.quatern_b = q[0], h.quatern_c = q[1], h.quatern_d = q[2];
  h.qoffset_x = q[3], h.qoffset_y = q[4], h.qoffset_z = q[5];
  h.pixdim[0] = q[9];
  h.qform_code = h.sform_code = NIFTI_XFORM_SCANNER_ANAT;
}

/// Stretches and moves both of the header's matrices, which may differ. `scale` converts to the header's unit.
template <class Header>
void set_geometry(Header& h, const Calibration& wanted, double scale) {
  const std::array rows{h.srow_x, h.srow_y, h.srow_z};
  for (int i = 0; i < 3; ++i) {
    const double length = scale * wanted.spacing[2 - i], old = known(std::abs(h.pixdim[i + 1]));
    if (length > 0 && length != old) {
      for (auto* row : rows) row[i] *= length / (old > 0 ? old : 1);
      h.pixdim[i + 1] = length;
    }
    const auto cells = static_cast<double>(wanted.first_cell[2 - i]);
    if (cells == 0) continue;
    const nifti_dmat44 qform = qform_of(h);
    for (auto* row : rows) row[3] += cells * row[i];
    h.qoffset_x += cells * qform.m[0][i], h.qoffset_y += cells * qform.m[1][i], h.qoffset_z += cells * qform.m[2][i];
  }
  h.toffset += static_cast<double>(wanted.first_frame) * h.pixdim[4];
}

template <class Header>
void set_calibration(Header& h, const ImageInfo& info, const ImageInfo& stored) {
  const Calibration &wanted = info.calibration, &old = stored.calibration;
  // NIfTI has three units of length, so another is converted to the nearest.
  const double metres = metres_in(wanted.unit);
  const int unit = metres == 0      ? 0
                   : metres >= 1    ? NIFTI_UNITS_METER
                   : metres >= 1e-3 ? NIFTI_UNITS_MM
                                    : NIFTI_UNITS_MICRON;
  const double scale = unit == 0 ? 1 : metres / metres_in(space_units[unit]);
  if (wanted.unit != old.unit) h.xyzt_units = XYZT_TO_TIME(h.xyzt_units) | unit;
  if (wanted.pose && wanted.pose != old.pose) {
    set_pose(h, *wanted.pose, scale);
    h.pixdim[1] = h.pixdim[2] = h.pixdim[3] = 1;
  }
  Calibration filled = wanted;
  if (!old.has_spacing()) filled.spacing = placed(info).spacing;
  set_geometry(h, filled, scale);
  if (wanted.frame_seconds != old.frame_seconds) {
    h.pixdim[4] = wanted.frame_seconds;
    h.xyzt_units = XYZT_TO_SPACE(h.xyzt_units) | NIFTI_UNITS_SEC;
  }
  if (wanted.slope != old.slope || wanted.intercept != old.intercept)
    h.scl_slope = wanted.slope, h.scl_inter = wanted.intercept;
}

/// The standard's field holds 79 bytes, so a longer description also goes into an extension.
std::string comment_extension(std::string_view text) {
  const std::array<std::int32_t, 3> start{1, static_cast<std::int32_t>((text.size() + 24) / 16 * 16),
                                          NIFTI_ECODE_COMMENT};
  std::string bytes = std::string(as_text(start.data(), sizeof start)) + std::string(text);
  bytes.resize(4 + start[1]);
  return bytes;
}

template <class Header>
std::unique_ptr<Writer> create_as(const Path& path, const ImageInfo& info, const Tag* tag) {
  Header h{.sizeof_hdr = sizeof(Header)};
  ImageInfo stored;
  std::string extensions(4, '\0');
  if (tag != nullptr) {
    h = header_in<Header>(text_of(*tag));
    stored = describe(h);
    if (tag->bytes.size() >= sizeof h + 4) extensions = text_of(*tag).substr(sizeof h);
  } else {
    for (int i = 0; i < 8; ++i) h.pixdim[i] = 1;
    if (info.description.size() >= sizeof h.descrip) extensions = comment_extension(info.description);
  }
  set_shape(h, info, tag != nullptr);
  set_calibration(h, info, stored);
  if (info.description != stored.description) std::strncpy(h.descrip, info.description.c_str(), sizeof h.descrip - 1);
  const bool pair = data_file(path) != path;
  h.vox_offset = pair ? 0 : sizeof h + extensions.size();
  const std::string magic = magic_of<Header>(pair);
  std::memcpy(h.magic, magic.data(), sizeof h.magic);

  const Coding coding{tag != nullptr && is_swapped<Header>(text_of(*tag)),
                      has_extension(path, ".gz") ? Compression::gzip : Compression::none};
  if (coding.big_endian) swap_nifti_header(&h, version<Header>);
  const std::string header = std::string(as_text(&h, sizeof h)) + extensions;
  auto writer = std::make_unique<PayloadWriter>(path, data_file(path), pair ? header : "", info.sample, coding);
  if (!pair) writer->append_bytes(bytes_of(header));
  return writer;
}

template <class Header>
const Tag* usable_tag(const ImageInfo& info) {
  const Tag* tag = find_tag(info, tag_format, std::to_string(version<Header>));
  return tag != nullptr && tag->bytes.size() >= sizeof(Header) && fits(header_in<Header>(text_of(*tag)), info)
             ? tag
             : nullptr;
}

std::unique_ptr<Writer> create_nifti(const Path& path, const ImageInfo& info) {
  const Tag* second = usable_tag<nifti_2_header>(info);
  if (second != nullptr || std::ranges::max(info.shape) > INT16_MAX)
    return create_as<nifti_2_header>(path, info, second);
  return create_as<nifti_1_header>(path, info, usable_tag<nifti_1_header>(info));
}

std::string nifti_objection(const Path& /*path*/, const ImageInfo& info) {
  if (usable_tag<nifti_1_header>(info) != nullptr || usable_tag<nifti_2_header>(info) != nullptr) return {};
  if (datatypes[static_cast<int>(info.sample)] == 0) return fmt::format("NIfTI holds no {}", name_of(info.sample));
  const bool rgb = is_colour(info) && info.sample == Sample::uint8 && info.colours() == 3;
  if (rgb ? axes_follow(info, "tzyxc") : !is_colour(info) && !info.alpha && axes_follow(info, "ctzyx")) return {};
  return fmt::format("NIfTI holds axes in the order ctzyx, or 8-bit RGB, not {}", to_string(info));
}

}  // namespace

extern const Format nifti_format{{".nii", ".nii.gz", ".hdr"},
                                 open_nifti,
                                 nifti_objection,
                                 create_nifti,
                                 {.spacing = true, .pose = true, .scaling = true, .description = true},
                                 data_file};

}  // namespace inspan::io
