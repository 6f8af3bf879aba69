// A plane of the field in colour, with a bar for its scale and a caption.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "inspan/image.hpp"
#include "io/thermal/outputs.hpp"

namespace inspan::thermal {
namespace {

using Colour = std::array<std::uint8_t, 3>;

constexpr int margin = 24, zoom = 3, letter_width = 4 * zoom, letter_height = 5 * zoom, bar_width = 24;
constexpr double most_width = 800, most_height = 600, least_side = 160;

/// From cold to hot, and steadily brighter.
Colour colour_of(double fraction) {
  constexpr std::array<Colour, 6> stops{
      {{12, 10, 60}, {85, 20, 125}, {170, 45, 105}, {230, 95, 50}, {250, 175, 35}, {250, 248, 170}}};
  const double place = std::clamp(fraction, 0.0, 1.0) * (stops.size() - 1);
  const auto below = std::min(static_cast<std::size_t>(place), stops.size() - 2);
  Colour colour{};
  for (int c = 0; c < 3; ++c)
    colour[c] =
        static_cast<std::uint8_t>(std::lerp(stops[below][c], stops[below + 1][c], place - static_cast<double>(below)));
  return colour;
}

struct Canvas {
  Canvas(int height, int width) : image({Sample::uint8, {height, width, 3}, "yxc"}), width(width) {
    std::ranges::fill(image.bytes(), std::byte{255});
  }

  void dot(int x, int y, const Colour& colour) {
    if (x < width)
      std::ranges::copy(std::as_bytes(std::span(colour)), &image.bytes()[3 * (std::size_t{1} * y * width + x)]);
  }

  void write(int x, int y, std::string_view text) {
    // Five rows of three dots, each row an octal digit.
    constexpr std::string_view letters = "0123456789.,-+=eCKmxyz";
    constexpr std::array glyphs{075557, 026227, 071747, 071717, 055711, 074717, 074757, 071122, 075757, 075717, 000002,
                                000024, 000700, 002720, 007070, 025743, 034443, 055655, 007755, 005225, 055316, 007247};
    for (const char letter : text) {
      const int glyph = letters.contains(letter) ? glyphs[letters.find(letter)] : 0;
      for (int i = 0; i < 3 * zoom * letter_height; ++i) {
        const int column = i % (3 * zoom), row = i / (3 * zoom);
        if ((glyph >> (14 - 3 * (row / zoom) - column / zoom) & 1) != 0) dot(x + column, y + row, {30, 30, 30});
      }
      x += letter_width;
    }
  }

  Image image;
  int width;
};

/// The plane of a field that is drawn.
class Plane {
 public:
  using Span = std::array<double, 2>;

  Plane(const Field& field, std::optional<std::pair<int, double>> slice)
      : cells_(field.temperature), edges_(field.edges) {
    edges_.resize(3, {0, 0});
    if (field.edges.size() == 3) cut(slice);
    for (std::int64_t i = 0; i < count(axes_[0]) * count(axes_[1]); ++i) {
      const std::array at{i % count(axes_[0]), i / count(axes_[0])};
      const double one = value(first_ + at[0] * stride(axes_[0]) + at[1] * stride(axes_[1]));
      if (std::isnan(one)) continue;
      include(range, one, one);
      for (int way = 0; way < 2; ++way)
        include(spans_[way], edges_[axes_[way]][at[way]], edges_[axes_[way]][at[way] + 1]);
    }
    if (std::isnan(range[0])) range = spans_[0] = spans_[1] = {0, 1};
  }

  /// Of what is solid: across, and up.
  double side(int way) const { return spans_[way][1] - spans_[way][0]; }
  double at(double across, double up) const {
    const auto along = [&](int way, double fraction) {
      return stride(axes_[way]) * cell_at(axes_[way], spans_[way][0] + fraction * side(way));
    };
    return value(first_ + along(0, across) + along(1, up));
  }
  std::string caption() const {
    const auto span = [&](int way) {
      return fmt::format("{} = {:.4g} .. {:.4g} m", "xyz"[axes_[way]], spans_[way][0], spans_[way][1]);
    };
    return span(0) + (side(1) > 0 ? "   " + span(1) : "") + cut_;
  }

  Span range{NAN, NAN};

 private:
  static void include(Span& span, double low, double high) {
    span = {std::fmin(span[0], low), std::fmax(span[1], high)};
  }

  void cut(std::optional<std::pair<int, double>> slice) {
    int normal = 2;
    for (const int axis : {1, 0}) normal = length(axis) < length(normal) * 0.999 ? axis : normal;
    std::int64_t hottest = 0;
    for (std::int64_t i = 0; i < cells_.size(); ++i)
      hottest = value(i) > value(hottest) || std::isnan(value(hottest)) ? i : hottest;
    if (slice) normal = slice->first;
    const std::int64_t layer = slice ? cell_at(normal, slice->second) : hottest / stride(normal) % count(normal);
    first_ = layer * stride(normal);
    axes_ = {normal == 0 ? 1 : 0, normal == 2 ? 1 : 2};
    cut_ = fmt::format("   {} = {:.4g} m", "xyz"[normal],
                       slice ? slice->second : (edges_[normal][layer] + edges_[normal][layer + 1]) / 2);
  }

  std::int64_t count(int axis) const { return std::ssize(edges_[axis]) - 1; }
  std::int64_t stride(int axis) const { return axis == 0 ? 1 : stride(axis - 1) * count(axis - 1); }
  double length(int axis) const { return edges_[axis].back() - edges_[axis].front(); }
  std::int64_t cell_at(int axis, double position) const {
    return std::clamp<std::int64_t>(std::ranges::upper_bound(edges_[axis], position) - edges_[axis].begin() - 1, 0,
                                    count(axis) - 1);
  }
  double value(std::int64_t i) const {
    return wide_ ? static_cast<const double*>(bytes_)[i] : static_cast<const float*>(bytes_)[i];
  }

  AnyArray cells_;
  const void* bytes_ = cells_.read_bytes();
  bool wide_ = cells_.type() == Type::float64;
  std::vector<std::vector<double>> edges_;
  std::array<int, 2> axes_{0, 1};
  std::array<Span, 2> spans_{{{NAN, NAN}, {NAN, NAN}}};
  std::int64_t first_ = 0;
  std::string cut_;
};

}  // namespace

void write_heat_map(const Path& path, const Field& field, std::optional<std::pair<int, double>> slice) {
  const Plane plane(field, slice);
  const double scale = std::min(most_width / plane.side(0), most_height / plane.side(1));
  const auto width = static_cast<int>(std::max(plane.side(0) * scale, least_side));
  const auto height = static_cast<int>(std::max(plane.side(1) * scale, least_side));
  const auto [least, most] = plane.range;
  const double spread = most > least ? most - least : 1;
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(spread))), 0, 12);
  const auto label = [&](double fraction) {
    return fmt::format("{:.{}f} {}", std::lerp(least, most, fraction), decimals, field.unit);
  };
  const int bar = 2 * margin + width, labels = bar + bar_width + letter_width;
  const auto pixels = [](const std::string& text) { return static_cast<int>(text.size()) * letter_width; };
  Canvas canvas(height + 3 * margin, margin + std::max({labels + pixels(label(0)), labels + pixels(label(1)),
                                                        margin + pixels(plane.caption())}));
  for (int y = 0; y < height; ++y) {
    const double up = 1 - (y + 0.5) / height;
    for (int x = 0; x < width; ++x) {
      const double value = plane.at((x + 0.5) / width, up);
      if (!std::isnan(value)) canvas.dot(margin + x, margin + y, colour_of((value - least) / spread));
    }
    for (int x = 0; x < bar_width; ++x) canvas.dot(bar + x, margin + y, colour_of(up));
  }
  for (int tick = 0; tick <= 4; ++tick)
    canvas.write(labels, margin + height - tick * height / 4 - letter_height / 2, label(tick / 4.0));
  canvas.write(margin, height + 2 * margin - letter_height / 2, plane.caption());
  write_image(path, canvas.image);
}

}  // namespace inspan::thermal
