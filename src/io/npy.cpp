// NumPy's .npy files, versions 1 to 3.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "io/format.hpp"
#include "io/sample.hpp"

namespace inspan::io {
namespace {

static_assert(std::endian::native == std::endian::little);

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

class NpyReader final : public Reader {
 public:
  explicit NpyReader(InputFile& file) : file_(file) {
    const Header header(file);
    info_ = {.sample = header.sample(), .shape = header.shape()};
    big_endian_ = header.big_endian();
    fortran_order_ = header.fortran_order();
    double bytes = size_of(info_.sample);
    for (const std::int64_t extent : info_.shape) bytes *= static_cast<double>(extent);
    if (bytes > static_cast<double>(file.bytes_left())) {
      file.fail(fmt::format("the file is truncated: {} {} takes {} bytes, but {} follow the header",
                            to_string(info_.shape), name_of(info_.sample), bytes, file.bytes_left()));
    }
  }

  ImageInfo info() const override { return info_; }

  void read(std::span<std::byte> samples) override {
    if (!is_transposed()) return read_part(0, samples);
    as_words(samples, [&](auto words) { read_transposed(words); });
    to_host_order(samples);
  }

  std::string why_only_whole() const override {
    return is_transposed() ? "it is in Fortran order; save numpy.ascontiguousarray of it" : "";
  }

  void read_part(std::int64_t first, std::span<std::byte> samples) const override {
    file_.read_at(file_.position() + first * size_of(info_.sample), samples);
    to_host_order(samples);
  }

 private:
  bool is_transposed() const { return fortran_order_ && info_.shape.size() > 1; }

  template <class Action>
  void as_words(std::span<std::byte> samples, Action action) const {
    visit(info_.sample, [&](auto sample) {
      using Word = std::array<std::byte, sizeof sample>;
      action(std::span(reinterpret_cast<Word*>(samples.data()), samples.size() / sizeof sample));
    });
  }

  void to_host_order(std::span<std::byte> samples) const {
    if (!big_endian_) return;
    as_words(samples, [](auto words) {
      for (auto& word : words) std::reverse(word.begin(), word.end());
    });
  }

  /// Goes through a small buffer, so that a large file needs no second copy.
  template <class Word>
  void read_transposed(std::span<Word> words) {
    FortranWalk walk(info_.shape);
    std::vector<Word> buffer;
    for (std::size_t left = words.size(); left > 0; left -= buffer.size()) {
      buffer.resize(std::min<std::size_t>(left, 1 << 16));
      file_.read(std::as_writable_bytes(std::span(buffer)));
      for (const Word& word : buffer) words[walk.next()] = word;
    }
  }

  InputFile& file_;
  ImageInfo info_;
  bool big_endian_ = false;
  bool fortran_order_ = false;
};

void write_header(OutputFile& file, const ImageInfo& info) {
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(info.sample) == 1 ? '|' : '<', type_codes.at(static_cast<std::size_t>(info.sample)),
                  fmt::join(info.shape, ", "), info.shape.size() == 1 ? "," : "");
  // The samples start at a multiple of 64 bytes.
  text.append(63 - (magic.size() + 4 + text.size()) % 64, ' ');
  text += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  const std::string header = std::string(magic) + version_and_length + text;
  file.write(std::as_bytes(std::span(header)));
}

void write_npy(OutputFile& file, const ImageInfo& info, std::span<const std::byte> samples) {
  write_header(file, info);
  file.write(samples);
}

}  // namespace

extern const Format npy_format{
    .extension = ".npy",
    .open = [](InputFile& file) -> std::unique_ptr<Reader> { return std::make_unique<NpyReader>(file); },
    .objection = [](const ImageInfo&) { return std::string(); },
    .write = write_npy,
    .write_header = write_header,
};

}  // namespace inspan::io
