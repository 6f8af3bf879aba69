// The shapes of a case's parts.
#include "solvers/thermal/geometry.hpp"

#include <algorithm>
#include <cmath>

#include "inspan/image.hpp"

namespace inspan::thermal {
namespace {

constexpr std::array<std::string_view, 3> axis_names{"x", "y", "z"};
constexpr std::size_t most_parts = 65'000;

/// Takes the file's spacing if there is none.
Array<float> read_labels(const Labels& labels, std::vector<double>& spacing) {
  const ImageInfo info = read_grid_info(labels.file);
  if (spacing.empty()) {
    const double metres = info.calibration.has_spacing() ? metres_in(info.calibration.unit) : 0;
    if (metres == 0)
      refuse(labels.origin, "", "{} does not say how large a voxel is; give spacing, in metres", labels.file.string());
    for (const double one : info.spacing()) spacing.insert(spacing.begin(), one * metres);
  }
  return Array<float>(read_array(labels.file, Type::float32));
}

Voxels voxels_of(const Labels& labels) {
  const Origin& origin = labels.origin;
  if (labels.file.empty() != labels.cells.has_value()) refuse(origin, "", "the labels need a file");
  std::vector<double> spacing = labels.spacing, corner = labels.corner;
  Voxels voxels{labels.cells ? Array<float>(*labels.cells) : read_labels(labels, spacing)};
  const Shape& shape = voxels.cells.shape();
  if (spacing.size() == 1) spacing = std::vector(shape.size(), spacing[0]);
  if (corner.empty()) corner = std::vector<double>(shape.size());
  if (spacing.size() != shape.size() || corner.size() != shape.size() || voxels.cells.size() == 0)
    refuse(origin, "spacing", "the labels are {}, and need cells, a spacing and a corner on each axis",
           to_string(shape));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    voxels.count[axis] = shape[shape.size() - 1 - axis];
    voxels.spacing[axis] = checked(origin, "spacing", spacing[axis], positive);
    const double lo = checked(origin, "corner", corner[axis], {});
    voxels.box[axis] = {lo, lo + spacing[axis] * static_cast<double>(voxels.count[axis])};
  }
  return voxels;
}

int rank_of(const Part& part) {
  if (part.radius) return part.x.empty() && part.y.empty() && part.z.empty() ? 2 : 3;
  return !part.z.empty() ? 3 : !part.y.empty() ? 2 : 1;
}

void shape_cylinder(const Part& part, Piece& piece) {
  piece.radius = checked(part.origin, "radius", part.radius, positive);
  if (part.centre.size() != 2 || !part.label.empty() || std::ranges::count_if(piece.box, &Span::is_bounded) > 1)
    refuse(part.origin, "centre",
           "a cylinder takes a radius, an extent on its own axis, and a centre on the other two");
  piece.axis = !part.x.empty() ? 0 : !part.y.empty() ? 1 : 2;
  for (int axis = 0, next = 0; axis < 3; ++axis) {
    if (axis == piece.axis) continue;
    piece.centre[axis] = checked(part.origin, "centre", part.centre[next++], {});
    piece.box[axis] = {piece.centre[axis] - piece.radius, piece.centre[axis] + piece.radius};
  }
}

void shape_voxels(const Model& model, const Part& part, Piece& piece) {
  if (!model.voxels) refuse(part.origin, "label", "the case has no [labels]");
  if (part.label.size() > 2 || !(part.label.front() <= part.label.back()))
    refuse(part.origin, "label", "label is one value, or the lowest and the highest");
  piece.labels = {part.label.front(), part.label.back()};
  for (int axis = 0; axis < model.rank; ++axis) {
    const Span& image = model.voxels->box[axis];
    piece.box[axis] = {std::max(piece.box[axis].lo, image.lo), std::min(piece.box[axis].hi, image.hi)};
  }
}

}  // namespace

Box box_of(const Model& model, const Origin& origin, const std::array<Extent, 3>& extents, bool planes) {
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    const Extent& ends = extents[axis];
    const std::string_view key = axis_names[axis];
    if (ends.empty()) continue;
    if (axis >= model.rank) refuse(origin, key, "no part has an extent in {}, so the case has no such axis", key);
    for (const double end : ends) checked(origin, key, end, {-1e100, 1e100});
    if (!(ends.size() == 2 && ends[0] < ends[1]) && !(planes && ends.size() <= 2 && ends.front() == ends.back()))
      refuse(origin, key, "{} is [{}]; give [from, to], with the lower first", key, fmt::join(ends, ", "));
    box[axis] = {ends.front(), ends.back()};
  }
  return box;
}

void read_geometry(Model& model) {
  const Case& given = model.given;
  if (given.parts.empty() || given.parts.size() > most_parts)
    refuse(given.origin, "", "the case has {} [[parts]]; give 1 to {}", given.parts.size(), most_parts);
  for (const Part& part : given.parts) model.rank = std::max(model.rank, rank_of(part));
  if (given.labels) {
    const auto rank = static_cast<int>(model.voxels.emplace(voxels_of(*given.labels)).cells.shape().size());
    model.rank = std::max(model.rank, rank);
    if (!given.labels->file.empty()) model.files.push_back(given.labels->file);
  }
  for (const Part& part : given.parts) {
    Piece& piece = model.pieces.emplace_back(Piece{.box = box_of(model, part.origin, {part.x, part.y, part.z}, false)});
    if (part.radius || !part.centre.empty()) shape_cylinder(part, piece);
    if (!part.label.empty()) shape_voxels(model, part, piece);
  }
}

void find_domain(Model& model) {
  const Case& given = model.given;
  if (given.depth && model.rank != 2)
    refuse(given.origin, "depth", "depth is for a 2D case, and this one is {}D", model.rank);
  if (given.area && model.rank != 1)
    refuse(given.origin, "area", "area is for a 1D case, and this one is {}D", model.rank);
  model.domain[1] = {0, checked(given.origin, "area", given.area.value_or(1), positive)};
  model.domain[2] = {0, checked(given.origin, "depth", given.depth.value_or(1), positive)};
  for (int axis = 0; axis < 3; ++axis) {
    Span& all = model.domain[axis];
    if (axis < model.rank) all = {infinity, -infinity};
    for (const Piece& piece : model.pieces) {
      const Span& one = piece.box[axis];
      if (axis < model.rank && one.is_bounded() && model.bodies[piece.body].solid)
        all = {std::min(all.lo, one.lo), std::max(all.hi, one.hi)};
    }
    if (!(all.length() > 1e-9 * std::max(std::abs(all.lo), std::abs(all.hi))))
      refuse(given.parts[0].origin, "", "no solid part has an extent in {}", axis_names[axis]);
    for (Piece& piece : model.pieces)
      piece.box[axis] = {std::clamp(piece.box[axis].lo, all.lo, all.hi),
                         std::clamp(piece.box[axis].hi, all.lo, all.hi)};
  }
}

}  // namespace inspan::thermal
