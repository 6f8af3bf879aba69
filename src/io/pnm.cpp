// Netpbm's binary grey and colour files.
#include <fmt/core.h>

#include <cctype>

#include "io/info.hpp"
#include "io/payload.hpp"
#include "io/text.hpp"

namespace inspan::io {
namespace {

constexpr std::int64_t longest_pnm_header = 1 << 16;

/// Passes over blanks and comments, the number, and the blank that ends it.
std::int64_t take_number(std::string_view& text, std::string& comments, const InputFile& file) {
  while (!text.empty() && (std::isspace(static_cast<unsigned char>(text[0])) != 0 || text[0] == '#')) {
    if (text[0] == '#') {
      comments += fmt::format("{}{}", comments.empty() ? "" : "\n", trimmed(take_line(text).substr(1)));
    } else {
      text.remove_prefix(1);
    }
  }
  const std::size_t end = text.find_first_of(" \t\r\n");
  const auto number = number_in<std::int32_t>(text.substr(0, end));
  if (end == std::string_view::npos || number.value_or(0) < 1) file.fail("its header is damaged");
  text.remove_prefix(end + 1);
  return *number;
}

std::unique_ptr<Reader> open_pnm(InputFile file) {
  std::string start(std::min(file.size(), longest_pnm_header), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  if (!start.starts_with("P5") && !start.starts_with("P6")) file.fail("it is not a binary PGM or PPM file");
  std::string_view rest = std::string_view(start).substr(2);
  ImageInfo info{.axes = "yx"};
  const std::int64_t width = take_number(rest, info.description, file),
                     height = take_number(rest, info.description, file);
  const std::int64_t white = take_number(rest, info.description, file);
  if (white > 0xffff) file.fail(fmt::format("its header is damaged: white is {}", white));
  info.sample = white > 0xff ? Sample::uint16 : Sample::uint8;
  info.shape = {height, width};
  if (start[1] == '6') info.shape.push_back(3), info.axes += 'c';
  add_tag(info, "PNM", "white", std::to_string(white));
  file.skip(std::ssize(start) - std::ssize(rest));
  return read_payload(std::move(file), std::move(info), {.big_endian = true});
}

std::string pnm_objection(const Path& path, const ImageInfo& info) {
  if (info.alpha || info.tones != Tones::light) return "PGM and PPM hold only grey or RGB";
  if (has_extension(path, info.channels() == 1 ? ".ppm" : ".pgm")) return "PGM is for grey, and PPM for RGB";
  return picture_objection(info, "PNM", {Sample::uint8, Sample::uint16});
}

std::unique_ptr<Writer> create_pnm(const Path& path, const ImageInfo& info) {
  std::string header = info.channels() == 3 ? "P6\n" : "P5\n", comments = info.description;
  std::ranges::replace(comments, '\r', ' ');
  for (std::string_view rest = comments; !rest.empty();) header += fmt::format("# {}\n", take_line(rest));
  const Tag* white = find_tag(info, "PNM", "white");
  header += fmt::format("{} {}\n{}\n", info.extent('x'), info.extent('y'),
                        white != nullptr               ? text_of(*white)
                        : info.sample == Sample::uint8 ? "255"
                                                       : "65535");
  return std::make_unique<PayloadWriter>(path, path, header, info.sample, Coding{.big_endian = true});
}

}  // namespace

extern const Format pnm_format{{".pnm", ".pgm", ".ppm"}, open_pnm, pnm_objection, create_pnm, {.description = true}};

}  // namespace inspan::io
