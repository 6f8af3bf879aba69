// NumPy's .npy files, versions 1 to 3.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "io/payload.hpp"
#include "io/sample.hpp"

namespace inspan::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint32_t longest_header = 1 << 16;

// In the order of Sample.
constexpr std::array<std::string_view, 12> type_codes{"b1", "u1", "i1", "u2", "i2", "u4",
                                                      "i4", "u8", "i8", "f2", "f4", "f8"};

/// The Python dictionary that describes the array.
class Header {
 public:
  explicit Header(InputFile& file) : file_(file) {
    file.expect_magic(magic, "NumPy .npy");
    std::array<std::uint8_t, 2> version{};
    file.read(std::as_writable_bytes(std::span(version)));
    if (version[0] < 1 || version[0] > 3) file.fail(fmt::format("its .npy version is {}, not 1 to 3", version[0]));
    std::uint32_t length = 0;
    file.read(std::as_writable_bytes(std::span(&length, 1)).first(version[0] == 1 ? 2 : 4));
    if (length > longest_header) file.fail(fmt::format("its header is damaged: it claims {} bytes", length));
    text_.resize(length);
    file.read(std::as_writable_bytes(std::span(text_)));
    std::erase_if(text_, [](char letter) { return letter <= ' ' || letter > '~'; });
    std::ranges::replace(text_, '"', '\'');
  }

  bool big_endian() const { return value("descr").starts_with("'>"); }

  Sample sample() const {
    if (value("descr").starts_with('[')) file_.fail("it holds records; save one field as an array of real numbers");
    const std::string_view descr = enclosed("descr", '\'', '\'');
    const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
    if (code.starts_with('O')) file_.fail("it holds Python objects; save an array of real numbers");
    const auto* found = std::ranges::find(type_codes, code);
    if (found == type_codes.end()) {
      file_.fail(fmt::format("its dtype is '{:.16}'; save it as bool, an integer, or float16 to float64", descr));
    }
    return static_cast<Sample>(found - type_codes.begin());
  }

  bool fortran_order() const {
    const std::string_view flag = value("fortran_order");
    if (!flag.starts_with("True") && !flag.starts_with("False")) damaged("fortran_order");
    return flag.starts_with("True");
  }

  Shape shape() const {
    Shape shape;
    for (std::string_view rest = enclosed("shape", '(', ')'); !rest.empty();) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), extent);
      if (error != std::errc() || extent < 0 || shape.size() == 64) damaged("shape");
      shape.push_back(extent);
      rest.remove_prefix(end - rest.data());
      if (rest.starts_with('L')) rest.remove_prefix(1);  // From Python 2.
      if (rest.starts_with(',')) rest.remove_prefix(1);
    }
    return shape;
  }

 private:
  [[noreturn]] void damaged(std::string_view key) const {
    file_.fail(fmt::format("its header is damaged: it has no valid '{}'", key));
  }

  /// All the text after the key.
  std::string_view value(std::string_view key) const {
    const std::string label = fmt::format("'{}':", key);
    const std::size_t place = text_.find(label);
    if (place == std::string::npos) damaged(key);
    return std::string_view(text_).substr(place + label.size());
  }

  std::string_view enclosed(std::string_view key, char opening, char closing) const {
    const std::string_view text = value(key);
    const std::size_t end = text.find(closing, 1);
    if (!text.starts_with(opening) || end == std::string_view::npos) damaged(key);
    return text.substr(1, end - 1);
  }

  const InputFile& file_;
  std::string text_;
};

/// The C-order indices of an array's elements, in Fortran order.
class FortranWalk {
 public:
  explicit FortranWalk(const Shape& shape) {
    std::int64_t stride = cell_count(shape);
    for (const std::int64_t extent : shape) axes_.push_back({extent, stride /= extent});
  }

  std::int64_t next() {
    const std::int64_t current = index_;
    for (Axis& axis : axes_) {
      index_ += axis.stride;
      if (++axis.position < axis.extent) break;
      index_ -= axis.extent * axis.stride;
      axis.position = 0;
    }
    return current;
  }

 private:
  struct Axis {
    std::int64_t extent;
    std::int64_t stride;
    std::int64_t position = 0;
  };
  std::vector<Axis> axes_;
  std::int64_t index_ = 0;
};

class FortranReader final : public Reader {
 public:
  explicit FortranReader(std::unique_ptr<Reader> stored) : stored_(std::move(stored)) {
    info = stored_->info;
    access = Access::whole;
    remedy = "it is in Fortran order; save numpy.ascontiguousarray of it";
  }

  /// Goes through a small buffer, so that a large file needs no second copy.
  void read(std::int64_t /*offset*/, std::span<std::byte> samples) override {
    visit(info.sample, [&]<class Word>(Word) {
      FortranWalk walk(info.shape);
      std::vector<Word> buffer;
      for (std::size_t done = 0; done < samples.size(); done += buffer.size() * sizeof(Word)) {
        buffer.resize(std::min<std::size_t>((samples.size() - done) / sizeof(Word), 1 << 16));
        stored_->read(static_cast<std::int64_t>(done), std::as_writable_bytes(std::span(buffer)));
        for (const Word& word : buffer) reinterpret_cast<Word*>(samples.data())[walk.next()] = word;
      }
    });
  }

 private:
  std::unique_ptr<Reader> stored_;
};

std::unique_ptr<Reader> open_npy(InputFile file) {
  const Header header(file);
  const ImageInfo info{.sample = header.sample(), .shape = header.shape()};
  const Coding coding{header.big_endian()};
  const bool transposed = header.fortran_order() && info.shape.size() > 1;
  std::unique_ptr<Reader> reader = read_payload(std::move(file), info, coding);
  return transposed ? std::make_unique<FortranReader>(std::move(reader)) : std::move(reader);
}

std::unique_ptr<Writer> create_npy(const Path& path, const ImageInfo& info) {
  return std::make_unique<PayloadWriter>(path, path, npy_header(info), info.sample);
}

}  // namespace

std::string npy_header(const ImageInfo& info) {
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(info.sample) == 1 ? '|' : '<', type_codes.at(static_cast<std::size_t>(info.sample)),
                  fmt::join(info.shape, ", "), info.shape.size() == 1 ? "," : "");
  // The samples start at a multiple of 64 bytes.
  text.append(63 - (magic.size() + 4 + text.size()) % 64, ' ');
  text += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  return std::string(magic) + version_and_length + text;
}

extern const Format npy_format{
    {".npy"}, open_npy, [](const Path&, const ImageInfo&) { return std::string(); }, create_npy};

}  // namespace inspan::io
