// Where the grid's lines go. Between two faces the width of a cell is proportional to its distance from the nearer one,
// plus that face's own width, up to a limit.
#include "solvers/thermal/lines.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "inspan/summary.hpp"

namespace inspan::thermal {
namespace {

constexpr std::array default_cells{400.0, 60'000.0, 300'000.0};
constexpr double cells_across_a_cylinder = 16, cells_across_a_wall = 3;

/// The stretch between two faces.
struct Interval {
  double lo, length;
  double widest = 1;  ///< These three are in proportion to the cells' widths.
  std::array<double, 2> ends{1, 1};
  double least = 1, cells = 1;
  bool even = false;
  bool wants_more = true;

  /// The lengths that widen from the low end, stay at the widest, and narrow again.
  std::array<double, 3> lengths() const {
    const double meeting = std::clamp((ends[1] + length - ends[0]) / 2, 0.0, length);
    const double rising = std::min(widest - ends[0], meeting), falling = std::min(widest - ends[1], length - meeting);
    return {rising, length - rising - falling, falling};
  }
  std::array<double, 3> weights() const {
    const auto [rising, flat, falling] = lengths();
    return {std::log1p(rising / ends[0]), flat / widest, std::log1p(falling / ends[1])};
  }
  double weight() const { return wants_more ? std::ranges::fold_left(weights(), 0.0, std::plus()) : 0; }

  double line(double fraction) const {
    if (even) return lo + fraction * length;
    const auto [rising, flat, falling] = weights();
    const double all = rising + flat + falling, before = fraction * all;
    if (before < rising) return lo + ends[0] * std::expm1(before);
    if (before > rising + flat) return lo + length - ends[1] * std::expm1(all - before);
    return lo + lengths()[0] + (before - rising) * widest;
  }
};
using Axis = std::vector<Interval>;

Axis intervals_between_faces(const Model& model, int axis) {
  const Span all = model.domain[axis];
  std::vector<double> faces{all.lo};
  const auto add = [&](const Box& box) { faces.insert(faces.end(), {box[axis].lo, box[axis].hi}); };
  for (const Piece& piece : model.pieces) add(piece.box);
  for (const Heater& heater : model.heaters) add(heater.box);
  for (const Condition& condition : model.conditions) {
    if (condition.box[axis].length() > 0) add(condition.box);
  }
  for (std::int64_t i = 0; model.voxels && model.voxels->box[axis].is_bounded() && i <= model.voxels->count[axis]; ++i)
    faces.push_back(model.voxels->box[axis].lo + static_cast<double>(i) * model.voxels->spacing[axis]);
  faces.push_back(all.hi);
  std::ranges::sort(faces);
  // Faces that differ only by rounding are one.
  const double rounding = 1e-12 * std::max(std::abs(all.lo), std::abs(all.hi));
  Axis intervals;
  double last = all.lo;
  for (const double face : faces) {
    if (face > last + rounding && face <= all.hi) intervals.push_back({last, face - last}), last = face;
  }
  return intervals;
}

/// The widest cell that shows a cylinder, and the wall between it and one inside it.
double cell_for(const Piece& cylinder, const std::vector<const Piece*>& cylinders) {
  double cell = 2 * cylinder.radius / cells_across_a_cylinder;
  for (const Piece* other : cylinders) {
    const auto apart = [&](int axis) { return other->centre[axis] - cylinder.centre[axis]; };
    const Span &own = cylinder.box[cylinder.axis], &along = other->box[cylinder.axis];
    const double wall = cylinder.radius - other->radius - std::hypot(apart(0), apart(1), apart(2));
    if (other->axis == cylinder.axis && own.lo < along.hi && along.lo < own.hi && wall > 1e-9 * cylinder.radius)
      cell = std::min(cell, wall / cells_across_a_wall);
  }
  return cell;
}

auto inside(Axis& intervals, const Span& span) {
  const auto middle = [](const Interval& one) { return one.lo + one.length / 2; };
  return std::ranges::subrange(std::ranges::lower_bound(intervals, span.lo, {}, middle),
                               std::ranges::lower_bound(intervals, span.hi, {}, middle));
}

void grade(Axis& intervals, double widest, bool graded) {
  std::vector<double> widths(intervals.size() + 1, graded ? widest / 4 : widest);
  for (std::size_t i = 0; graded && i < intervals.size(); ++i) {
    for (const std::size_t end : {i, i + 1}) widths[end] = std::clamp(intervals[i].length, widest / 64, widths[end]);
  }
  for (std::size_t i = 0; i < intervals.size(); ++i)
    widths[i + 1] = std::min(widths[i + 1], widths[i] + intervals[i].length);
  for (std::size_t i = intervals.size(); i-- > 0;) {
    widths[i] = std::min(widths[i], widths[i + 1] + intervals[i].length);
    intervals[i].widest = widest;
    intervals[i].ends = {widths[i], widths[i + 1]};
  }
}

double count_at(Axis& intervals, double density) {
  double all = 0;
  for (Interval& one : intervals) all += one.cells = std::max(one.least, std::round(one.weight() * density));
  return all;
}

/// Leaves the counts of the highest density at which `count` is no more than wanted.
void fill(const auto& count, double wanted) {
  double low = -40, high = 80;
  for (int turn = 0; turn < 50; ++turn) {
    const double middle = (low + high) / 2;
    (count(std::exp2(middle)) <= wanted ? low : high) = middle;
  }
  count(std::exp2(low));
}

void fill_exactly(Axis& intervals, double wanted) {
  fill([&](double density) { return count_at(intervals, density); }, wanted);
  for (const Interval& one : intervals) wanted -= one.cells;
  std::vector<Interval*> order(std::from_range, intervals | std::views::transform([](Interval& one) { return &one; }));
  std::ranges::stable_sort(order, std::greater(),
                           [](const Interval* one) { return one->weight() / (one->cells + 0.5); });
  for (Interval* one : order) one->cells += wanted-- > 0 ? 1 : 0;
}

void count_cells(const Model& model, std::span<Axis> axes) {
  const Grid& grid = model.given.grid;
  if (!grid.cells.empty() && !grid.spacing.empty())
    refuse(grid.origin, "spacing", "give the grid cells or a spacing, not both");
  const bool spaced = !grid.spacing.empty();
  const std::string_view key = spaced ? "spacing" : "cells";
  const std::vector<double>& values = spaced ? grid.spacing : grid.cells;
  if (values.size() > 1 && values.size() != axes.size())
    refuse(grid.origin, key, "{} has {} values, but the case is {}D", key, values.size(), axes.size());
  for (const double value : values)
    checked(grid.origin, key, value, spaced ? positive : Limits{1, 1e15, "a number of cells"});
  if (!spaced && values.size() < axes.size()) {
    const auto count = [&](double density) {
      double all = 1;
      for (Axis& axis : axes) all *= count_at(axis, density);
      return all;
    };
    return fill(count, values.empty() ? default_cells[axes.size() - 1] : values[0]);
  }
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const double value = values[values.size() == 1 ? 0 : axis];
    if (!spaced) fill_exactly(axes[axis], std::round(value));
    for (Interval& one : spaced ? axes[axis] : std::span<Interval>())
      one.cells = std::max(one.least, std::ceil(one.weight() * one.widest / value * (1 - 1e-9)));
  }
}

std::vector<Axis> plan_axes(const Model& model) {
  const Grid& grid = model.given.grid;
  std::vector<const Piece*> cylinders;
  for (const Piece& piece : model.pieces) {
    if (piece.axis >= 0) cylinders.push_back(&piece);
  }
  double longest = 0;
  for (int axis = 0; axis < model.rank; ++axis) longest = std::max(longest, model.domain[axis].length());
  std::vector<Axis> axes;
  for (int axis = 0; axis < model.rank; ++axis) {
    Axis& intervals = axes.emplace_back(intervals_between_faces(model, axis));
    const bool graded = grid.graded.value_or(grid.spacing.empty());
    grade(intervals, graded ? std::min(longest / 4, model.domain[axis].length()) : longest, graded);
    for (const Heater& heater : graded ? model.heaters : std::vector<Heater>()) {
      const Span span = model.box_around(heater)[axis];
      for (Interval& one : inside(intervals, span)) {
        one.widest = std::min(one.widest, std::max(span.length() / 8, model.domain[axis].length() / 32));
        for (double& end : one.ends) end = std::min(end, one.widest);
      }
    }
    if (model.voxels && model.voxels->box[axis].is_bounded()) {
      for (Interval& one : inside(intervals, model.voxels->box[axis])) {
        one.even = true, one.ends = {one.widest, one.widest};
        one.wants_more = !grid.cells.empty() || !grid.spacing.empty();
      }
    }
    for (const Piece* cylinder : cylinders) {
      const double cell = cell_for(*cylinder, cylinders);
      for (Interval& one : inside(intervals, axis == cylinder->axis ? Span{0, 0} : cylinder->box[axis]))
        one.even = true, one.least = std::max(one.least, std::ceil(one.length / cell * (1 - 1e-9)));
    }
  }
  count_cells(model, axes);
  return axes;
}

}  // namespace

Lines lay_lines(const Model& model, int refinement, double memory_bytes) {
  const std::vector<Axis> axes = plan_axes(model);
  std::vector<double> counts;
  double bytes = bytes_per_cell(model);
  for (const Axis& axis : axes) {
    counts.push_back(refinement *
                     std::ranges::fold_left(axis | std::views::transform(&Interval::cells), 0.0, std::plus()));
    bytes *= counts.back();
  }
  if (const double room = std::min(memory_bytes > 0 ? memory_bytes : infinity, free_memory());
      bytes > room || std::ranges::max(counts) > 2e9) {
    refuse(model.given.grid.origin, "",
           "a grid of {:.0f} cells needs {} of memory, and there is {}; ask for fewer, or line up the parts' faces",
           fmt::join(counts, " x "), format_bytes(bytes), format_bytes(room));
  }
  Lines lines;
  for (int axis = 0; axis < 3; ++axis) {
    if (axis >= model.rank) lines[axis].push_back(model.domain[axis].lo);
    for (const Interval& one : axis < model.rank ? axes[axis] : Axis()) {
      const auto cells = static_cast<std::int64_t>(one.cells) * refinement;
      lines[axis].push_back(one.lo);
      for (std::int64_t i = 1; i < cells; ++i)
        lines[axis].push_back(one.line(static_cast<double>(i) / static_cast<double>(cells)));
    }
    lines[axis].push_back(model.domain[axis].hi);
  }
  return lines;
}

Shape shape_of(const Lines& lines, int rank) {
  Shape shape;
  for (int axis = rank; axis-- > 0;) shape.push_back(std::ssize(lines[axis]) - 1);
  return shape;
}

}  // namespace inspan::thermal
