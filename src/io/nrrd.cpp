// NRRD files. Teem reads the header, and one that was read is changed only where the image differs from it.
#include <fmt/core.h>
#include <teem/nrrd.h>

#include <cmath>
#include <cstring>
#include <mutex>
#include <utility>

#include "inspan/error.hpp"
#include "io/info.hpp"
#include "io/nrrd_header.hpp"
#include "io/payload.hpp"
#include "io/text.hpp"

namespace inspan::io {
namespace {

constexpr std::string_view tag_format = "NRRD";
constexpr std::int64_t longest_header = 4 << 20;
// In the order of Sample.
constexpr std::array<int, 12> types{0,
                                    nrrdTypeUChar,
                                    nrrdTypeChar,
                                    nrrdTypeUShort,
                                    nrrdTypeShort,
                                    nrrdTypeUInt,
                                    nrrdTypeInt,
                                    nrrdTypeULLong,
                                    nrrdTypeLLong,
                                    0,
                                    nrrdTypeFloat,
                                    nrrdTypeDouble};

/// A header in Teem's hands. Teem keeps its errors in one list, so they take turns.
class Header {
 public:
  Header() : turn_(mutex()) { state->skipData = AIR_TRUE; }
  explicit Header(const std::string& text) : Header() { check(nrrdStringRead(nrrd, text.c_str(), state)); }
  Header(const Header&) = delete;
  Header& operator=(const Header&) = delete;
  ~Header() {
    nrrdNix(nrrd);
    nrrdIoStateNix(state);
  }

  /// The last of Teem's lines gives the cause.
  static void check(int status) {
    if (status == 0) return;
    const std::unique_ptr<char, decltype(&std::free)> log(biffGetDone(NRRD), std::free);
    const std::string_view lines = trimmed(log.get()), last = lines.substr(lines.rfind('\n') + 1);
    throw InputError(
        fmt::format("its NRRD header is not valid{:.200}", last.substr(std::min(last.find(':'), last.size()))));
  }

  /// Teem counts axes from the fastest.
  NrrdAxisInfo& axis(std::size_t in_c_order) const { return nrrd->axis[nrrd->dim - 1 - in_c_order]; }

  Nrrd* nrrd = nrrdNew();
  NrrdIoState* state = nrrdIoStateNew();

 private:
  static std::mutex& mutex() {
    static std::mutex one;
    return one;
  }
  std::scoped_lock<std::mutex> turn_;
};

void set_text(char*& field, const std::string& text) {
  airFree(field);
  field = text.empty() ? nullptr : airStrdup(text.c_str());
}

bool has_direction(const Nrrd& nrrd, const NrrdAxisInfo& axis) {
  return nrrd.spaceDim > 0 && std::isfinite(axis.spaceDirection[0]);
}

/// What turns the space's axes right, anterior and superior. Zeros if it is not a patient's.
Pose::Vector signs_of(int space) {
  if (space == nrrdSpaceRightAnteriorSuperior) return {1, 1, 1};
  if (space == nrrdSpaceLeftAnteriorSuperior) return {-1, 1, 1};
  return space == nrrdSpaceLeftPosteriorSuperior ? Pose::Vector{-1, -1, 1} : Pose::Vector{};
}

/// Nothing if the header does not tell.
std::string axes_of(const Nrrd& nrrd) {
  std::string axes, spare_space = "zyx", spare_others = "tc";
  const std::span all(nrrd.axis, nrrd.dim);
  if (nrrd.spaceDim == 0 && nrrd.dim > 2 && std::ranges::none_of(all, [](const NrrdAxisInfo& axis) {
        return axis.kind != nrrdKindUnknown || std::isfinite(axis.spacing);
      }))
    return {};
  if (std::ranges::count(all, nrrdKindTime, &NrrdAxisInfo::kind) > 0) spare_others = "c";
  for (const NrrdAxisInfo& axis : all) {
    const bool domain = axis.kind == nrrdKindDomain || axis.kind == nrrdKindSpace;
    const bool unstated =
        axis.kind == nrrdKindUnknown && nrrd.spaceDim == 0 && (nrrd.dim <= 2 || std::isfinite(axis.spacing));
    const bool space = domain || unstated || has_direction(nrrd, axis);
    std::string& spare = space && !spare_space.empty() ? spare_space : spare_others;
    if (axis.kind == nrrdKindTime) {
      axes.insert(0, "t");
    } else if (spare.empty()) {
      throw InputError("it has more axes than those of space, time and channels");
    } else {
      if (space && spare == "tc") spare = "ct";
      axes.insert(0, 1, spare.back());
      spare.pop_back();
    }
  }
  return axes;
}

ImageInfo describe(const Header& header) {
  const Nrrd& nrrd = *header.nrrd;
  const auto* type = std::ranges::find(types, nrrd.type);
  if (type == types.end() || nrrd.type == 0) throw InputError("its samples are blocks; save them as numbers");
  ImageInfo info{static_cast<Sample>(type - types.begin()), {}, axes_of(nrrd)};
  Calibration& calibration = info.calibration;
  const Pose::Vector signs = signs_of(nrrd.space);
  Pose pose;
  int directions = 0;
  for (std::size_t a = 0; a < nrrd.dim; ++a) {
    const NrrdAxisInfo& axis = header.axis(a);
    info.shape.push_back(static_cast<std::int64_t>(std::min<std::size_t>(axis.size, INT64_MAX)));
    const char letter = info.axes.empty() ? '?' : info.axes[a];
    const std::string unit = axis.units != nullptr ? axis.units : "";
    if (letter == 't') calibration.frame_seconds = known(axis.spacing * seconds_in(unit));
    if (letter == 'c') info.alpha = axis.kind == nrrdKindRGBAColor;
    if (!is_space(letter)) continue;
    const bool directed = has_direction(nrrd, axis);
    const double length =
        known(directed ? nrrdSpaceVecNorm(nrrd.spaceDim, axis.spaceDirection) : std::abs(axis.spacing));
    calibration.spacing[place_of(letter)] = length;
    if (!unit.empty()) calibration.unit = usual_unit(unit);
    if (!directed || length == 0 || signs[0] == 0) continue;
    for (int i = 0; i < 3; ++i) pose.directions[place_of(letter)][i] = signs[i] * axis.spaceDirection[i] / length;
    ++directions;
  }
  // Programs that read a patient's volume take millimetres for granted.
  if (signs[0] != 0) calibration.unit = "mm";
  if (nrrd.spaceDim > 0 && airStrlen(nrrd.spaceUnits[0]) > 0) calibration.unit = usual_unit(nrrd.spaceUnits[0]);
  for (int i = 0; i < 3; ++i) pose.origin[i] = std::isfinite(nrrd.spaceOrigin[i]) ? signs[i] * nrrd.spaceOrigin[i] : 0;
  if (directions == 3) calibration.pose = pose;
  if (nrrd.content != nullptr) info.description = nrrd.content;
  return info;
}

/// Teem decodes samples that are written as text.
class TextReader final : public Reader {
 public:
  TextReader(InputFile file, ImageInfo stated, std::string header)
      : file_(std::move(file)), header_(std::move(header)) {
    info = std::move(stated);
    require_plausible(file_, info, size_of(info.sample));
    access = Access::whole;
    remedy = "its samples are text; save it with the encoding raw or gzip";
  }

  void read(std::int64_t /*offset*/, std::span<std::byte> samples) override {
    std::string text(file_.bytes_left(), '\0');
    file_.read(std::as_writable_bytes(std::span(text)));
    const Header header(header_);
    const bool is_hex = header.state->encoding == nrrdEncodingHex;
    // Teem reads each word into a buffer of a fixed size.
    for (std::size_t at = 0, end = 0; !is_hex && at < text.size(); at = end + 1) {
      end = std::min(text.find_first_of(" \t\r\n", at), text.size());
      if (end - at > 500) file_.fail("its samples are damaged: they are not numbers with blanks between them");
    }
    const std::unique_ptr<std::FILE, decltype(&std::fclose)> stream(fmemopen(text.data(), text.size(), "r"),
                                                                    std::fclose);
    header.nrrd->data = samples.data();
    if (header.state->encoding->read(stream.get(), samples.data(), cell_count(info.shape), header.nrrd, header.state) !=
        0) {
      std::free(biffGetDone(NRRD));
      file_.fail("its samples are damaged, or too few");
    }
    if (is_hex && header.state->endian == airEndianBig) nrrdSwapEndian(header.nrrd);
  }

 private:
  InputFile file_;
  std::string header_;
};

/// Returns the lines that Teem needs, and leaves the file's position after the header.
std::string read_lines(InputFile& file, Path& data_path) {
  std::string start(std::min(file.size(), longest_header), '\0'), lines;
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  if (!start.starts_with("NRRD000")) file.fail("it is not a NRRD file, though its name says so");
  std::string_view rest = start;
  for (std::string_view line; !(line = take_line(rest)).empty();) {
    const std::string field = lower_case(line.substr(0, line.find(": ")));
    if (field != "data file" && field != "datafile") {
      lines += std::string(line) + '\n';
      continue;
    }
    const std::string_view name = trimmed(line.substr(std::min(field.size() + 1, line.size())));
    if (name.starts_with("LIST") ||
        (name.find('%') != std::string_view::npos && name.find(' ') != std::string_view::npos))
      file.fail("its samples lie in several files; save it as one, or denoise their folder");
    data_path = file.path().parent_path() / name;
  }
  if (lines.find('\0') != std::string::npos || (rest.empty() && file.size() > longest_header))
    file.fail("its header does not end");
  file.skip(std::ssize(start) - std::ssize(rest));
  return lines;
}

void skip_lines(InputFile& file, unsigned lines) {
  for (char letter = 0; lines > 0; lines -= letter == '\n' ? 1 : 0)
    file.read(std::as_writable_bytes(std::span(&letter, 1)));
}

std::unique_ptr<Reader> open_nrrd(InputFile file) {
  Path data_path;
  const std::string lines = read_lines(file, data_path);
  const Header header(lines);
  const NrrdIoState& state = *header.state;
  ImageInfo info = describe(header);
  add_tag(info, tag_format, "header", lines);
  if (!data_path.empty()) file = InputFile(data_path);
  skip_lines(file, state.lineSkip);
  std::unique_ptr<Reader> reader;
  if (state.encoding == nrrdEncodingAscii || state.encoding == nrrdEncodingHex) {
    file.skip(std::max<std::int64_t>(state.byteSkip, 0));
    reader = std::make_unique<TextReader>(std::move(file), std::move(info), lines);
  } else {
    const Coding coding{state.endian == airEndianBig, state.encoding == nrrdEncodingGzip    ? Compression::gzip
                                                      : state.encoding == nrrdEncodingBzip2 ? Compression::bzip2
                                                                                            : Compression::none};
    if (coding.compression == Compression::none && state.encoding != nrrdEncodingRaw)
      file.fail("its encoding is not a standard one");
    if (state.byteSkip < 0 && coding.compression != Compression::none)
      file.fail("a byte skip of -1 needs the encoding raw");
    // With -1 the samples are the file's last bytes.
    const double from_end = std::max(static_cast<double>(file.bytes_left()) - info.bytes(), 0.0);
    reader = read_payload(std::move(file), std::move(info), coding,
                          state.byteSkip < 0 ? static_cast<std::int64_t>(from_end) : state.byteSkip);
  }
  if (!data_path.empty()) reader->companions = {data_path};
  return reader;
}

int kind_of(char axis, const ImageInfo& info) {
  if (axis != 'c') return axis == 't' ? nrrdKindTime : nrrdKindDomain;
  const bool colour = info.axes.back() == 'c' && info.colours() == 3 && !is_float(info.sample);
  return !colour ? nrrdKindList : info.alpha ? nrrdKindRGBAColor : nrrdKindRGBColor;
}

/// A pose is given with cells of length 1, which amend() stretches.
void start(const Header& header, const ImageInfo& info) {
  Nrrd& nrrd = *header.nrrd;
  nrrd.dim = info.shape.size();
  const std::optional<Pose>& pose = info.calibration.pose;
  const Pose::Vector signs = signs_of(nrrdSpaceLeftPosteriorSuperior);
  if (pose) nrrdSpaceSet(&nrrd, nrrdSpaceLeftPosteriorSuperior);
  for (int i = 0; pose && i < 3; ++i) nrrd.spaceOrigin[i] = signs[i] * pose->origin[i];
  for (std::size_t a = 0; a < nrrd.dim; ++a) {
    header.axis(a).kind = kind_of(info.axes[a], info);
    for (int i = 0; pose && is_space(info.axes[a]) && i < 3; ++i)
      header.axis(a).spaceDirection[i] = signs[i] * pose->directions[place_of(info.axes[a])][i];
  }
}

/// `stored` is what the header says so far. Its axes go by position, since the image's may have been renamed.
void amend(const Header& header, const ImageInfo& info, const ImageInfo& stored) {
  Nrrd& nrrd = *header.nrrd;
  const Calibration &wanted = info.calibration, &old = stored.calibration;
  const std::string unit = wanted.unit == "µm" ? "um" : wanted.unit;
  nrrd.type = types[static_cast<int>(info.sample)];
  for (std::size_t a = 0; a < nrrd.dim; ++a) {
    NrrdAxisInfo& axis = header.axis(a);
    const char letter = stored.axes.empty() ? info.axes[a] : stored.axes[a];
    if (std::exchange(axis.size, info.shape[a]) != axis.size) axis.min = axis.max = AIR_NAN;
    if (stored.axes.empty()) axis.kind = kind_of(letter, info);
    if (letter == 't' && wanted.frame_seconds != old.frame_seconds && wanted.frame_seconds > 0) {
      axis.spacing = wanted.frame_seconds;
      set_text(axis.units, "s");
    }
    if (!is_space(letter)) continue;
    const int place = place_of(letter);
    const bool changed = wanted.spacing[place] > 0 && wanted.spacing[place] != old.spacing[place];
    if (!has_direction(nrrd, axis)) {
      if (changed) axis.spacing = wanted.spacing[place];
      if (wanted.unit != old.unit) set_text(axis.units, unit);
      continue;
    }
    for (unsigned i = 0; i < nrrd.spaceDim; ++i) {
      if (changed && old.spacing[place] > 0) axis.spaceDirection[i] *= wanted.spacing[place] / old.spacing[place];
      nrrd.spaceOrigin[i] += static_cast<double>(wanted.first_cell[place]) * axis.spaceDirection[i];
    }
  }
  for (unsigned i = 0; i < nrrd.spaceDim && wanted.unit != old.unit; ++i) set_text(nrrd.spaceUnits[i], unit);
  if (info.description != stored.description) set_text(nrrd.content, info.description);
}

Path data_file(const Path& path) { return has_extension(path, ".nhdr") ? Path(path).replace_extension(".raw") : path; }

/// A file that was compressed stays so, with gzip. The data file of a header is always bare.
std::unique_ptr<Writer> create_nrrd(const Path& path, const ImageInfo& info) {
  std::optional<Header> header;
  const Tag* tag = find_tag(info, tag_format, "header");
  if (tag != nullptr) header.emplace(std::string(text_of(*tag)));
  const bool detached = data_file(path) != path,
             gzip = header && header->state->encoding->isCompression != 0 && !detached;
  const bool fresh = !header || header->nrrd->dim != info.shape.size();
  if (fresh) {
    header.reset();
    start(header.emplace(), info);
    header->nrrd->type = types[static_cast<int>(info.sample)];
  }
  amend(*header, info, describe(*header));
  std::string text = nrrd_header(*header->nrrd, fresh ? "" : text_of(*tag), gzip);
  if (detached) text += fmt::format("data file: {}\n", data_file(path).filename().string());
  return std::make_unique<PayloadWriter>(path, data_file(path), text + (detached ? "" : "\n"), info.sample,
                                         Coding{.compression = gzip ? Compression::gzip : Compression::none});
}

std::string nrrd_objection(const Path& path, const ImageInfo& info) {
  if (types[static_cast<int>(info.sample)] == 0) return fmt::format("NRRD holds no {}", name_of(info.sample));
  if (data_file(path) != path && path.filename().native().find_first_of("%\r\n") != std::string::npos)
    return "a header cannot name a data file with % or a line's end in its name";
  return {};
}

}  // namespace

extern const Format nrrd_format{
    {".nrrd", ".nhdr"}, open_nrrd, nrrd_objection, create_nrrd, {.spacing = true, .pose = true, .description = true},
    data_file};

}  // namespace inspan::io
