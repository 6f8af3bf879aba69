#include "solvers/thermal/mesh.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

namespace inspan::thermal {

Mesh::Mesh(const Model& model, Lines given) : Layout{model.rank}, model(model), lines(std::move(given)), kinds_(1) {
  for (int axis = 0; axis < 3; ++axis) {
    count[axis] = std::ssize(lines[axis]) - 1;
    for (std::int64_t i = 0; i < count[axis]; ++i) {
      widths[axis].push_back(lines[axis][i + 1] - lines[axis][i]);
      const double middle = centres[axis].emplace_back(std::midpoint(lines[axis][i], lines[axis][i + 1]));
      if (!model.voxels) continue;
      const double voxel = (middle - model.voxels->box[axis].lo) / model.voxels->spacing[axis];
      voxel_of_[axis].push_back(
          static_cast<std::int64_t>(std::clamp(voxel, 0.0, static_cast<double>(model.voxels->count[axis] - 1))));
    }
  }
  marks.resize(size());
  for (const Piece& piece : model.pieces) {
    kinds_.push_back({piece.body, model.bodies[piece.body].solid, piece.axis});
    paint(static_cast<int>(kinds_.size()) - 1);
  }
  correct_volumes();
}

Point Mesh::centre(const Face& face) const {
  Point point = centre(face.cell);
  point[face.axis()] = lines[face.axis()][face.cell[face.axis()] + face.side % 2];
  return point;
}

Stretch Mesh::cells_in(const Box& box) const {
  Stretch cells{};
  for (int axis = 0; axis < 3; ++axis) {
    cells.lo[axis] = std::ranges::lower_bound(centres[axis], box[axis].lo) - centres[axis].begin();
    cells.hi[axis] = std::ranges::lower_bound(centres[axis], box[axis].hi) - centres[axis].begin();
  }
  return cells;
}

bool Mesh::covers(const Piece& piece, const Cell& at) const {
  const int a = (piece.axis + 1) % 3, b = (piece.axis + 2) % 3;
  const double across = centres[a][at[a]] - piece.centre[a], along = centres[b][at[b]] - piece.centre[b];
  return across * across + along * along < piece.radius * piece.radius;
}

void Mesh::paint(int mark) {
  const Piece& piece = model.pieces[mark - 1];
  const std::span<const float> voxels = model.voxels ? model.voxels->cells.read() : std::span<const float>();
  const Layout image{3, model.voxels ? model.voxels->count : Cell{}};
  const auto has_label = [&](const Cell& at, const Span& labels) {
    const float label = voxels[image.index({voxel_of_[0][at[0]], voxel_of_[1][at[1]], voxel_of_[2][at[2]]})];
    return label >= static_cast<float>(labels.lo) && label <= static_cast<float>(labels.hi);
  };
  const Stretch all = cells_in(piece.box);
  const std::int64_t planes = all.hi[2] - all.lo[2], cells = planes * (all.hi[1] - all.lo[1]) * (all.hi[0] - all.lo[0]);
  in_parallel(
      planes,
      [&](std::int64_t plane) {
        Stretch own = all;
        own.hi[2] = (own.lo[2] += plane) + 1;
        own.each([&](const Cell& at) {
          if (piece.labels ? has_label(at, *piece.labels) : piece.axis < 0 || covers(piece, at))
            marks[index(at)] = mark;
        });
      },
      cells < 1 << 18 ? 1 : 0);
  if (piece.axis >= 0) measure_cylinder(mark);
}

/// How nearly a face looks the way that the true surface does.
double Mesh::slant(const Piece& cylinder, const Face& face) const {
  const Point point = centre(face);
  const int other = 3 - cylinder.axis - face.axis();
  const double along = point[face.axis()] - cylinder.centre[face.axis()];
  return std::abs(along) / std::hypot(along, point[other] - cylinder.centre[other]);
}

/// The true surface is taken to look away from the centroid of the like cells around the face.
double Mesh::slant_of_voxels(const Face& face) const {
  const auto kind = [&](int mark) { return is_solid(mark) ? body_of(mark) : -1; };
  const int own = kind(marks[index(face.cell)]);
  const Point middle = centre(face);
  Box around;
  constexpr double voxels = 2.6;
  for (int axis = 0; axis < rank; ++axis)
    around[axis] = {middle[axis] - voxels * model.voxels->spacing[axis],
                    middle[axis] + voxels * model.voxels->spacing[axis]};
  Point normal{};
  cells_in(around).each([&](const Cell& at) {
    if (kind(marks[index(at)]) != own) return;
    Point apart{};
    double weight = voxels * voxels;
    for (int axis = 0; axis < rank; ++axis)
      weight -= std::pow(apart[axis] = (centres[axis][at[axis]] - middle[axis]) / model.voxels->spacing[axis], 2);
    for (int axis = 0; axis < rank && weight > 0; ++axis)
      normal[axis] += weight * apart[axis] / model.voxels->spacing[axis];
  });
  const double sum = std::abs(normal[0]) + std::abs(normal[1]) + std::abs(normal[2]);
  return sum > 0 ? std::hypot(normal[0], normal[1], normal[2]) / sum : 1;
}

double Mesh::area(const Face& face) const {
  const int axis = face.axis(), own = marks[index(face.cell)], other = mark_at(face.beyond());
  // The later piece has cut the earlier one.
  const int cutter = std::max(own, other);
  const Piece& piece = model.pieces[cutter - 1];
  const bool at_edge = face.beyond()[axis] < 0 || face.beyond()[axis] == count[axis];
  if (piece.labels && !at_edge) return flat_area(face.cell, axis) * slant_of_voxels(face);
  if (piece.axis < 0 || piece.axis == axis) return section(face.cell, axis, own);
  // The domain's edge is a cylinder's surface only if it is tangent to it.
  if (at_edge && std::abs(centre(face)[axis] - piece.centre[axis]) < piece.radius * (1 - 1e-9))
    return flat_area(face.cell, axis);
  return flat_area(face.cell, axis) * slant(piece, face) * kinds_[cutter].stretch;
}

void Mesh::measure_cylinder(int mark) {
  const Piece& piece = model.pieces[mark - 1];
  Stretch disc = cells_in(piece.box);
  disc.hi[piece.axis] = std::min(disc.hi[piece.axis], disc.lo[piece.axis] + 1);
  double section = 0, perimeter = 0;
  for (const int axis : {(piece.axis + 1) % 3, (piece.axis + 2) % 3}) {
    // One that reaches beyond the domain keeps its staircase's volume.
    if (piece.box[axis].length() < 2 * piece.radius * (1 - 1e-9)) return;
  }
  disc.each([&](const Cell& at) {
    if (!covers(piece, at)) return;
    section += flat_area(at, piece.axis);
    for (Face face{at, 0}; face.side < 6; ++face.side) {
      const int axis = face.axis();
      const Cell next = face.beyond();
      if (axis != piece.axis && (next[axis] < 0 || next[axis] == count[axis] || !covers(piece, next)))
        perimeter += widths[3 - axis - piece.axis][at[3 - axis - piece.axis]] * slant(piece, face);
    }
  });
  const double circle = 2 * std::numbers::pi * piece.radius;
  kinds_[mark].stretch = circle / perimeter;
  kinds_[mark].lack = piece.radius / 2 - section / circle;
}

void Mesh::correct_volumes() {
  struct Volume {
    double cells = 0, lack = 0;
  };
  const bool has_cylinders = std::ranges::any_of(kinds_, [](const Kind& kind) { return kind.axis >= 0; });
  std::vector<std::vector<Volume>> found(bands(), std::vector<Volume>(model.bodies.size()));
  in_parallel(bands(), [&](std::int64_t band) {
    in_band(band, [&](const Cell& at, std::int64_t i) {
      if (marks[i] == 0) return;
      Volume& own = found[band][body_of(marks[i])];
      own.cells += volume(at, marks[i]);
      for (Face face{at, 0}; has_cylinders && face.side < 2 * rank; ++face.side) {
        const int other = mark_beyond(face, i);
        const Kind& cutter = kinds_[std::max<int>(marks[i], other)];
        if (other != marks[i] && cutter.axis >= 0 && cutter.axis != face.axis())
          own.lack += (other < marks[i] ? 1 : -1) * cutter.lack * area(face);
      }
    });
  });
  for (Kind& kind : std::span(kinds_).subspan(1)) {
    Volume all;
    for (const auto& band : found) all.cells += band[kind.body].cells, all.lack += band[kind.body].lack;
    const Body& body = model.bodies[kind.body];
    if (all.cells == 0 && body.solid)
      refuse(body.origin, "", "nothing is left of the part '{}': later parts cover it, or no voxel has its label",
             body.name);
    if (body.solid) kind.swell = std::clamp(1 + all.lack / all.cells, 0.5, 2.0);
  }
}

}  // namespace inspan::thermal
