#include "inspan/image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "inspan/error.hpp"
#include "io/sample.hpp"

namespace inspan {
namespace {

bool is_space(char axis) { return axis == 'z' || axis == 'y' || axis == 'x'; }

std::int64_t extent(const ImageInfo& info, char axis) {
  const std::size_t place = info.axes.find(axis);
  return place < info.shape.size() ? info.shape[place] : 1;
}

/// Where one grid lies among an image's samples.
class Placement {
 public:
  Placement(const ImageInfo& info, Layer layer, std::size_t cells) {
    require_layer(info, layer, cells);
    std::int64_t stride = 1;
    int unfilled = max_rank;
    for (std::size_t axis = info.shape.size(); axis-- > 0; stride *= info.shape[axis]) {
      if (is_space(info.axes[axis])) {
        axes_[--unfilled] = {info.shape[axis], stride};
      } else {
        first_ += stride * (info.axes[axis] == 'c' ? layer.channel : layer.frame);
      }
    }
  }

  /// Calls `action(index in the grid, index in the image)` for each cell.
  template <class Action>
  void for_each(Action action) const {
    const auto [planes, rows, columns] = axes_;
    std::int64_t cell = 0;
    for (std::int64_t z = 0; z < planes.extent; ++z) {
      for (std::int64_t y = 0; y < rows.extent; ++y) {
        const std::int64_t row = first_ + z * planes.stride + y * rows.stride;
        for (std::int64_t x = 0; x < columns.extent; ++x) action(cell++, row + x * columns.stride);
      }
    }
  }

 private:
  static void require_layer(const ImageInfo& info, Layer layer, std::size_t cells) {
    if (layer.frame < 0 || layer.frame >= info.frames() || layer.channel < 0 || layer.channel >= info.channels()) {
      throw InputError(fmt::format("{} has no frame {}, channel {}", to_string(info), layer.frame, layer.channel));
    }
    if (static_cast<std::int64_t>(cells) != cell_count(info.grid())) {
      throw InputError(fmt::format("a grid of {} does not have {} cells", to_string(info.grid()), cells));
    }
  }

  struct Axis {
    std::int64_t extent = 1;
    std::int64_t stride = 0;
  };
  std::array<Axis, max_rank> axes_{};
  std::int64_t first_ = 0;
};

template <class Real>
void widen_layer(const Image& image, Layer layer, std::span<Real> cells) {
  const Placement placement(image.info(), layer, cells.size());
  io::visit(image.info().sample, [&]<class Stored>(Stored) {
    const auto* samples = reinterpret_cast<const Stored*>(image.bytes().data());
    placement.for_each([&](std::int64_t cell, std::int64_t index) {
      cells[cell] = io::widen<Real>(samples[index], index, image.info().shape);
    });
  });
}

template <class Real>
void narrow_layer(Image& image, Layer layer, std::span<const Real> cells) {
  const Placement placement(image.info(), layer, cells.size());
  io::visit(image.info().sample, [&]<class Stored>(Stored) {
    auto* samples = reinterpret_cast<Stored*>(image.bytes().data());
    placement.for_each(
        [=](std::int64_t cell, std::int64_t index) { samples[index] = io::saturate<Stored>(cells[cell]); });
  });
}

}  // namespace

Shape ImageInfo::grid() const {
  Shape extents;
  for (const char axis : axes) {
    if (is_space(axis)) extents.push_back(extent(*this, axis));
  }
  return extents;
}

std::int64_t ImageInfo::frames() const { return extent(*this, 't'); }
std::int64_t ImageInfo::channels() const { return extent(*this, 'c'); }
double ImageInfo::bytes() const { return static_cast<double>(cell_count(shape)) * size_of(sample); }

void ImageInfo::validate() const {
  if (shape.empty()) throw InputError("a single value with no axes is not an image");
  if (cell_count(shape) == 0) throw InputError(fmt::format("the shape {} holds no values", to_string(shape)));
  const auto is_valid = [&](char axis) {
    return (is_space(axis) || axis == 'c' || axis == 't') && std::ranges::count(axes, axis) == 1;
  };
  if (axes.size() != shape.size() || !std::ranges::all_of(axes, is_valid) || grid().empty()) {
    throw InputError(fmt::format(
        "the axes '{}' do not fit the shape {}; give each axis its own letter: z, y or x for space (at least one), "
        "c for channels, t for frames",
        axes, to_string(shape)));
  }
  if (alpha && channels() < 2) throw InputError("an image with alpha needs another channel too");
}

std::string to_string(const ImageInfo& info) {
  std::string text = fmt::format("{} {}", to_string(info.grid()), name_of(info.sample));
  if (info.frames() > 1) text += fmt::format(", {} frames", info.frames());
  if (info.channels() > 1) text += fmt::format(", {} channel{}", info.colours(), info.colours() > 1 ? "s" : "");
  return fmt::format("{}{} (axes {})", text, info.alpha ? " and alpha" : "", info.axes);
}

Image::Image(ImageInfo info) : info_(std::move(info)) {
  info_.validate();
  require_memory(info_.bytes(), "an image of " + to_string(info_.shape));
  samples_.resize(cell_count(info_.shape) * size_of(info_.sample));
}

void Image::widen(Layer layer, std::span<float> cells) const { widen_layer(*this, layer, cells); }
void Image::widen(Layer layer, std::span<double> cells) const { widen_layer(*this, layer, cells); }
void Image::narrow(Layer layer, std::span<const float> cells) { narrow_layer(*this, layer, cells); }
void Image::narrow(Layer layer, std::span<const double> cells) { narrow_layer(*this, layer, cells); }

}  // namespace inspan
