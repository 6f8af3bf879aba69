// Bare samples, whose shape and type the user gives.
#include <fmt/core.h>

#include "io/info.hpp"
#include "io/payload.hpp"
#include "io/text.hpp"

namespace inspan::io {
namespace {

Sample sample_named(std::string_view name, const InputFile& file) {
  for (auto sample = static_cast<int>(Sample::uint8); sample <= static_cast<int>(Sample::float64); ++sample) {
    if (name_of(static_cast<Sample>(sample)) == name) return static_cast<Sample>(sample);
  }
  file.fail(fmt::format("the dtype is '{}'; give one such as uint8, int16, float32, or uint16be for big-endian", name));
}

std::unique_ptr<Writer> create_raw(const Path& path, const ImageInfo& info) {
  return std::make_unique<PayloadWriter>(path, path, "", info.sample,
                                         Coding{find_tag(info, "raw", "big-endian") != nullptr});
}

}  // namespace

std::unique_ptr<Reader> open_raw(InputFile file, const ReadOptions& options) {
  if (options.shape.empty() || options.dtype.empty())
    file.fail("bare samples need a shape and a dtype, such as 100x512x512 and uint16");
  const std::string dtype = lower_case(options.dtype);
  const bool big_endian = dtype.ends_with("be");
  const std::size_t suffix = big_endian || dtype.ends_with("le") ? 2 : 0;
  ImageInfo info{sample_named(dtype.substr(0, dtype.size() - suffix), file), options.shape};
  if (big_endian) add_tag(info, "raw", "big-endian", "");
  // A wrong shape would give a sheared picture and no error.
  if (options.offset < 0 || info.bytes() != static_cast<double>(file.size() - options.offset)) {
    file.fail(fmt::format("{} {} takes {:.0f} bytes, but it has {} after an offset of {}", to_string(info.shape),
                          name_of(info.sample), info.bytes(), file.size() - options.offset, options.offset));
  }
  return read_payload(std::move(file), std::move(info), {big_endian}, options.offset);
}

extern const Format raw_format{{".raw", ".bin"},
                               [](InputFile file) { return open_raw(std::move(file), {}); },
                               [](const Path&, const ImageInfo&) { return std::string(); },
                               create_raw};

}  // namespace inspan::io
