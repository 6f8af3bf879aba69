// An image's samples, and their way to and from floats.
#include "inspan/image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/system.hpp"
#include "inspan/error.hpp"
#include "io/sample.hpp"

namespace inspan {
namespace {

/// Where one grid lies among an image's samples.
class Placement {
 public:
  Placement(const ImageInfo& info, Layer layer) {
    if (layer.frame < 0 || layer.frame >= info.frames() || layer.channel < 0 || layer.channel >= info.channels()) {
      throw InputError(fmt::format("{} has no frame {}, channel {}", to_string(info), layer.frame, layer.channel));
    }
    std::int64_t stride = 1;
    int filled = 0;
    for (std::size_t axis = info.shape.size(); axis-- > 0; stride *= info.shape[axis]) {
      if (!is_space(info.axes[axis])) {
        first_ += stride * (info.axes[axis] == 'c' ? layer.channel : layer.frame);
      } else if (filled > 0 && axes_[filled - 1].extent * axes_[filled - 1].stride == stride) {
        axes_[filled - 1].extent *= info.shape[axis];
      } else {
        axes_[filled++] = {info.shape[axis], stride};
      }
    }
  }

  std::int64_t cells() const { return axes_[0].extent * axes_[1].extent * axes_[2].extent; }

  std::int64_t index(std::int64_t cell) const {
    std::int64_t index = first_;
    for (const Axis& axis : axes_) index += cell % axis.extent * axis.stride, cell /= axis.extent;
    return index;
  }

  /// Calls `action(cells after first, index in the image)` for each of `count` cells.
  template <class Action>
  void for_each(std::int64_t first, std::int64_t count, Action action) const {
    if (first < 0 || first + count > cells())
      throw InputError(fmt::format("a grid of {} cells has no cells {} to {}", cells(), first, first + count));
    const auto [extent, stride] = axes_[0];
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t start = index(first + done), run = std::min(count - done, extent - (first + done) % extent);
      if (stride == 1) {
        for (std::int64_t i = 0; i < run; ++i) action(done + i, start + i);
      } else {
        for (std::int64_t i = 0; i < run; ++i) action(done + i, start + i * stride);
      }
      done += run;
    }
  }

 private:
  struct Axis {
    std::int64_t extent = 1;
    std::int64_t stride = 0;
  };
  std::array<Axis, max_rank> axes_{};  ///< The fastest first. Those that follow one another evenly are one.
  std::int64_t first_ = 0;
};

void require_whole_grid(const ImageInfo& info, std::size_t cells) {
  if (static_cast<std::int64_t>(cells) == cell_count(info.grid())) return;
  throw InputError(fmt::format("a grid of {} does not have {} cells", to_string(info.grid()), cells));
}

template <class T>
void widen_layer(const Image& image, Layer layer, std::span<T> cells) {
  require_whole_grid(image.info(), cells.size());
  image.widen_part(layer, 0, cells);
  if (const std::int64_t bad = io::first_not_finite<T>(cells); bad >= 0) image.refuse_cell(layer, bad);
}

}  // namespace

Image::Image(ImageInfo info) : info_(std::move(info)) {
  info_.validate();
  require_memory(info_.bytes(), "an image of " + to_string(info_.shape));
  size_ = cell_count(info_.shape) * size_of(info_.sample);
  samples_ = system::allocate(static_cast<std::int64_t>(size_));
}

Image::Image(const Image& other) : Image(other.info_) { std::ranges::copy(other.bytes(), samples_.get()); }

void Image::set_info(ImageInfo info) {
  info.validate();
  if (info.sample != info_.sample || info.bytes() != info_.bytes())
    throw InputError(fmt::format("the samples of {} cannot be those of {}", to_string(info_), to_string(info)));
  info_ = std::move(info);
}

template <std::floating_point T>
void Image::widen_part(Layer layer, std::int64_t first, std::span<T> cells) const {
  io::visit(info_.sample, [&]<class Stored>(Stored) {
    const auto* samples = reinterpret_cast<const Stored*>(samples_.get());
    Placement(info_, layer).for_each(first, std::ssize(cells), [=](std::int64_t cell, std::int64_t index) {
      cells[cell] = static_cast<T>(static_cast<double>(samples[index]));
    });
  });
}

template <std::floating_point T>
void Image::narrow_part(Layer layer, std::int64_t first, std::span<const T> cells) {
  io::visit(info_.sample, [&]<class Stored>(Stored) {
    auto* samples = reinterpret_cast<Stored*>(samples_.get());
    Placement(info_, layer).for_each(first, std::ssize(cells), [=](std::int64_t cell, std::int64_t index) {
      samples[index] = io::saturate<Stored>(cells[cell]);
    });
  });
}

template void Image::widen_part(Layer, std::int64_t, std::span<float>) const;
template void Image::widen_part(Layer, std::int64_t, std::span<double>) const;
template void Image::narrow_part(Layer, std::int64_t, std::span<const float>);
template void Image::narrow_part(Layer, std::int64_t, std::span<const double>);

void Image::refuse_cell(Layer layer, std::int64_t cell, const Shape& origin) const {
  double value = 0;
  widen_part(layer, cell, std::span(&value, 1));
  io::refuse_value(value, Placement(info_, layer).index(cell), info_.shape, origin);
}

void Image::widen(Layer layer, std::span<float> cells) const { widen_layer(*this, layer, cells); }
void Image::widen(Layer layer, std::span<double> cells) const { widen_layer(*this, layer, cells); }

void Image::narrow(Layer layer, std::span<const float> cells) {
  require_whole_grid(info_, cells.size());
  narrow_part(layer, 0, cells);
}

void Image::narrow(Layer layer, std::span<const double> cells) {
  require_whole_grid(info_, cells.size());
  narrow_part(layer, 0, cells);
}

}  // namespace inspan
