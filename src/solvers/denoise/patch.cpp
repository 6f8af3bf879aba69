#include "solvers/denoise/patch.hpp"

#include <cmath>
#include <utility>

#include "solvers/denoise/pieces.hpp"

namespace inspan::solvers {

Units Units::near(double unit) {
  const double power = std::ldexp(1.0, std::max(-1000, std::ilogb(unit)));
  return {1 / power, power};
}

Units Units::of(const Survey& survey) { return near(survey.largest() * 0x1p-20); }

struct Patch::Rows {
  Image& image;
  Layer layer;
  std::span<const std::uint8_t> inside;
  Region region{};  ///< In the store, if the image is a copy.
};

Patch::Patch(const Job& job, ImageStore samples, Shape origin, std::optional<Share> share, std::vector<AnyArray> spares)
    : job_(job),
      samples_(std::move(samples)),
      origin_(std::move(origin)),
      share_(std::move(share)),
      held_rows_(samples_.info().grid()[0]),
      shape_(samples_.info().grid()),
      arrays_(std::move(spares)) {
  if (share_) shape_[0] = share_->all_rows;
}

void Patch::move_to(ImageStore samples, Shape origin) {
  samples_ = std::move(samples);
  origin_ = std::move(origin);
}

template <class Fill>
AnyArray Patch::make(Fill fill) {
  const Type type = job_.form.type;
  const RowSource source = type == Type::float32 ? rows_of<float>(fill) : rows_of<double>(fill);
  if (share_) {
    AnyArray array = AnyArray::from_rows(type, shape_, source);
    array.fill_parts(share_->ranks, share_->first_row, held_rows_, source);
    return array;
  }
  if (samples_.access() != Access::memory) return AnyArray::from_rows(type, shape_, source);
  if (arrays_in_use_ == arrays_.size()) arrays_.emplace_back(type, shape_);
  AnyArray& array = arrays_[arrays_in_use_++];
  source(0, {static_cast<std::byte*>(array.write_bytes()), static_cast<std::size_t>(array.size() * size_of(type))});
  return array;
}

std::vector<std::uint8_t> Patch::inside(std::int64_t first_row, std::int64_t rows) const {
  if (!job_.mask) return {};
  Region cells{in_space(job_.info, origin_), shape_};
  cells.first[0] += first_row;
  cells.shape[0] = rows;
  return job_.mask->inside(layer_at(job_.info, origin_).frame + layer_.frame, cells);
}

void Patch::select(Layer layer) {
  layer_ = layer;
  arrays_in_use_ = 0;
  if (!job_.mask) return;
  if (samples_.access() == Access::memory) inside_ = inside(share_ ? share_->first_row : 0, held_rows_);
  mask_ = copy_of_mask();
}

AnyArray Patch::copy_of_mask() {
  return make([this](std::int64_t first_row, auto cells) {
    for_rows(first_row, cells, -1, [](const Rows& rows, auto some) { std::ranges::copy(rows.inside, some.begin()); });
  });
}

std::int64_t Patch::cells_inside() const {
  if (!job_.mask) return cell_count(shape_);
  if (!inside_.empty() && !share_) return std::ranges::count(inside_, 1);
  const std::int64_t batch = std::max<std::int64_t>((1 << 22) * shape_[0] / cell_count(shape_), 1);
  std::int64_t count = 0;
  for (std::int64_t row = 0; row < shape_[0]; row += batch)
    count += std::ranges::count(inside(row, std::min(batch, shape_[0] - row)), 1);
  return count;
}

/// A colour of -1 asks for the mask alone.
template <class T, class Action>
void Patch::for_rows(std::int64_t first_row, std::span<T> cells, int colour, Action action) const {
  ImageStore samples = samples_;
  Layer layer{layer_.frame, layer_.channel + colour};
  if (samples.access() == Access::memory) return action(Rows{samples.load(), layer, inside_}, cells);
  const ImageInfo& info = samples.info();
  const std::size_t down = info.axes.find_first_of("zyx");
  Region region = Region::all_of(info.shape);
  for (std::size_t a = 0; a < down; ++a) {
    region.first[a] = std::max<std::int64_t>(std::exchange(info.axes[a] == 'c' ? layer.channel : layer.frame, 0), 0);
    region.shape[a] = 1;
  }
  const std::int64_t row_cells = cell_count(shape_) / shape_[0];
  for (region.first[down] = first_row; !cells.empty(); region.first[down] += region.shape[down]) {
    region.shape[down] = std::clamp<std::int64_t>((1 << 20) / row_cells, 1, std::ssize(cells) / row_cells);
    Image image(region_info(info, region));
    if (colour >= 0) samples.read(region.first, image);
    const std::vector<std::uint8_t> flags = inside(region.first[down], region.shape[down]);
    action(Rows{image, layer, flags, region}, cells.first(region.shape[down] * row_cells));
    cells = cells.subspan(region.shape[down] * row_cells);
  }
}

template <class T>
void Patch::load_rows(std::int64_t first_row, std::span<T> cells, const Units& units, int colour,
                      double outside) const {
  for_rows(first_row, cells, colour, [&](const Rows& rows, std::span<T> some) {
    in_pieces(some, [&](std::int64_t first, std::span<T> piece) {
      rows.image.widen_part(rows.layer, first, piece);
      for (std::size_t i = 0; !rows.inside.empty() && i < piece.size(); ++i)
        piece[i] = rows.inside[first + i] != 0 ? piece[i] : static_cast<T>(outside);
      const Units copy = units;
      for (T& cell : piece) cell = static_cast<T>(copy.cell(cell));
    });
  });
}

template <class T>
void Patch::store_rows(std::int64_t first_row, std::span<const T> cells, const Units& units, int colour) {
  for_rows(first_row, cells, colour, [&](const Rows& rows, std::span<const T> some) {
    in_pieces(some, [&](std::int64_t first, std::span<const T> piece) {
      std::array<T, piece_cells> values;
      const Units copy = units;
      for (std::size_t i = 0; i < piece.size(); ++i) values[i] = static_cast<T>(copy.sample(piece[i]));
      const auto next = [&](std::int64_t from, std::uint8_t flag) {
        if (rows.inside.empty()) return flag == 1 ? from : std::ssize(piece);
        const auto flags = rows.inside.subspan(first, piece.size());
        return std::find(flags.begin() + from, flags.end(), flag) - flags.begin();
      };
      for (std::int64_t start = 0, end = 0; (start = next(end, 1)) < std::ssize(piece);) {
        end = next(start, 0);
        rows.image.narrow_part(rows.layer, first + start, std::span<const T>(&values[start], end - start));
      }
    });
    if (!rows.region.shape.empty()) samples_.write(rows.region.first, rows.image, Region::all_of(rows.region.shape));
  });
}

AnyArray Patch::load(const Units& units, int colour, double outside) {
  return make([=, this](std::int64_t first_row, auto cells) { load_rows(first_row, cells, units, colour, outside); });
}

AnyArray Patch::zeros() const {
  if (samples_.access() == Access::memory && !share_) return {job_.form.type, shape_};
  return AnyArray::from_rows(job_.form.type, shape_,
                             [](std::int64_t, std::span<std::byte> cells) { std::ranges::fill(cells, std::byte{}); });
}

void Patch::store(const AnyArray& array, const Units& units, int colour) {
  const auto take = [&](std::int64_t first_row, std::span<const std::byte> bytes) {
    const auto store_as = [&]<class T>(T) {
      store_rows(first_row, std::span(reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)), units,
                 colour);
    };
    array.type() == Type::float32 ? store_as(0.0F) : store_as(0.0);
  };
  if (samples_.access() != Access::memory) return array.visit(take);
  if (!share_)
    return take(0, {static_cast<const std::byte*>(array.read_bytes()),
                    static_cast<std::size_t>(array.size() * size_of(array.type()))});
  std::vector<std::byte> rows(array.size() / shape_[0] * held_rows_ * size_of(array.type()));
  array.rows()(share_->first_row, rows);
  take(share_->first_row, rows);
}

std::vector<Argument> Patch::arguments(std::vector<Argument> own) const {
  if (job_.form.spaced) own.insert(own.end(), job_.spacing.ratios.begin(), job_.spacing.ratios.end());
  if (mask_) own.emplace_back(*mask_);
  return own;
}

}  // namespace inspan::solvers
