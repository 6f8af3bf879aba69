// Single grids, to and from files.
#include <fmt/format.h>

#include "inspan/error.hpp"
#include "inspan/shared_writer.hpp"
#include "io/format.hpp"
#include "io/info.hpp"
#include "io/sample.hpp"

namespace inspan {
namespace {

using io::Path;

/// Every axis that the file does not name is one of space.
ImageStore open_grid(const Path& path) {
  const ImageInfo stated = io::open_reader(path)->info;
  const auto refuse = [&](const std::string& cause) {
    throw InputError(fmt::format("cannot read {}: {}", path.string(), cause));
  };
  if (stated.shape.size() > max_rank) refuse("a grid has 1 to 3 axes, but the shape is " + to_string(stated.shape));
  const bool unnamed = stated.axes.empty() || (stated.pages_unnamed && stated.axes == "tyx");
  ImageStore store = ImageStore::open(path, {.axes = unnamed ? io::space_axes(stated.shape.size()) : ""});
  if (store.info().grid() != stated.shape)
    refuse(fmt::format("it holds {}; give one grey grid", to_string(store.info())));
  return store;
}

/// A few rows at a time, which are still in the cache when they are widened and checked.
template <class Real>
void read_rows(const ImageStore& store, std::int64_t first_row, std::span<Real> cells) {
  constexpr std::int64_t piece_cells = 1 << 20;
  Region region = Region::all_of(store.info().shape);
  const std::int64_t row_cells = cell_count(region.shape) / region.shape[0];
  std::optional<Image> rows;
  for (region.first[0] = first_row; !cells.empty(); region.first[0] += region.shape[0]) {
    region.shape[0] = std::clamp<std::int64_t>(piece_cells / row_cells, 1, std::ssize(cells) / row_cells);
    if (!rows || rows->info().shape != region.shape) rows.emplace(region_info(store.info(), region));
    store.read(region.first, *rows);
    const std::span<Real> piece = cells.first(region.shape[0] * row_cells);
    rows->widen_part({}, 0, piece);
    if (const std::int64_t bad = io::first_not_finite<Real>(piece); bad >= 0)
      io::naming_the_file(store.files()[0], [&] { rows->refuse_cell({}, bad, region.first); });
    if (const Calibration& stated = store.info().calibration; stated.has_scaling()) {
      for (Real& cell : piece) cell = static_cast<Real>(stated.slope * cell + stated.intercept);
    }
    cells = cells.subspan(piece.size());
  }
}

template <class Real>
AnyArray read_grid(const Path& path, Home home) {
  ImageStore store = open_grid(path);
  const Shape shape = store.info().shape;
  if (home == Home::rows) {
    if (store.access() > Access::coded) store.spool("/var/tmp");
    return Array<Real>::from_rows(shape, std::bind_front(read_rows<Real>, store));
  }
  std::optional<Array<Real>> array;
  io::naming_the_file(path, [&] { array.emplace(shape); });
  if (store.access() > Access::plain) store.load();
  read_rows(store, 0, array->write());
  return *array;
}

Sample sample_of(Type type) {
  if (is_float(type)) return type == Type::float32 ? Sample::float32 : Sample::float64;
  return type == Type::int64 ? Sample::int64 : Sample::int32;
}

}  // namespace

AnyArray read_array(const Path& path, Type type, Home home) {
  if (!is_float(type)) throw InputError(fmt::format("read_array gives float32 or float64, not {}", name_of(type)));
  return type == Type::float32 ? read_grid<float>(path, home) : read_grid<double>(path, home);
}

void write_array(const Path& path, const AnyArray& array, const Ranks& ranks) {
  if (ranks.are_several()) {
    SharedWriter shared(ranks, path, grid_info(array.type(), array.shape()));
    const auto write = [&](std::int64_t first_row, std::span<const std::byte> cells) {
      shared.write(first_row * (array.size() / array.shape()[0]) * size_of(array.type()), cells);
    };
    ranks.together([&] { (array.spread() || ranks.is_first()) && array.size() > 0 ? array.visit_own(write) : void(); });
    return shared.commit();
  }
  ImageWriter writer(path, grid_info(array.type(), array.shape()));
  array.visit([&](std::int64_t /*first_row*/, std::span<const std::byte> cells) { writer.append(cells); });
  writer.commit();
}

void write_rows(const Path& path, Type type, const Shape& shape, const std::function<void(const RowSink&)>& produce) {
  ImageWriter writer(path, grid_info(type, shape));
  produce([&](std::int64_t /*first_row*/, std::span<std::byte> cells) { writer.append(cells); });
  writer.commit();
}

ImageInfo read_grid_info(const Path& path) { return open_grid(path).info(); }

ImageInfo grid_info(Type type, const Shape& shape) {
  if (shape.size() > max_rank) throw InputError(fmt::format("a grid has 1 to 3 axes, unlike {}", to_string(shape)));
  return {.sample = sample_of(type), .shape = shape, .axes = io::space_axes(shape.size())};
}

}  // namespace inspan
