// Where the sources' heat goes.
#include <cmath>

#include "solvers/thermal/solid.hpp"

namespace inspan::thermal {
namespace {

/// A floorplan starts at the low corner of what its source covers.
Box box_for(const Model& model, const Heater& heater) {
  Box box = model.box_around(heater);
  if (!heater.block) return box;
  const Block& block = *heater.block;
  const std::array<Span, 2> spans{{{block.x, block.x + block.width}, {block.y, block.y + block.height}}};
  for (int axis = 0; axis < 2; ++axis) {
    if (spans[axis].lo < -1e-3 * box[axis].length() || spans[axis].hi > 1.001 * box[axis].length())
      refuse(heater.origin, "floorplan", "the block '{}' lies from {:g} to {:g} m on {}, but the source is {:g} m wide",
             block.name, spans[axis].lo, spans[axis].hi, "xy"[axis], box[axis].length());
    box[axis] = {box[axis].lo + spans[axis].lo, box[axis].lo + spans[axis].hi};
  }
  return box;
}

}  // namespace

double Solid::overlap(int heater, const Cell& at) const {
  const int mark = mesh.marks[mesh.index(at)], body = model.heaters[heater].body;
  if (!mesh.is_solid(mark) || (body >= 0 && body != mesh.body_of(mark))) return 0;
  double share = 1;
  for (int axis = 0; axis < 2 && model.heaters[heater].block; ++axis) {
    const Span& span = boxes_[heater][axis];
    share *= (std::min(span.hi, mesh.lines[axis][at[axis] + 1]) - std::max(span.lo, mesh.lines[axis][at[axis]])) /
             mesh.widths[axis][at[axis]];
  }
  return share > 1e-9 ? share : 0;
}

void Solid::place_heaters() {
  for (const Heater& heater : model.heaters) {
    const auto number = static_cast<int>(boxes_.size());
    Stretch& cells = heated.emplace_back(mesh.cells_in(boxes_.emplace_back(box_for(model, heater))));
    for (int axis = 0; axis < 2 && heater.block; ++axis) {
      const std::span<const double> inner = std::span(mesh.lines[axis]).subspan(1, mesh.count[axis] - 1);
      cells.lo[axis] = std::ranges::upper_bound(inner, boxes_.back()[axis].lo) - inner.begin();
      cells.hi[axis] = std::ranges::lower_bound(inner, boxes_.back()[axis].hi) - inner.begin() + 1;
    }
    double& volume = volumes_.emplace_back();
    cells.each([&](const Cell& at) { volume += overlap(number, at) * mesh.volume(at, mesh.marks[mesh.index(at)]); });
    if (volume == 0)
      refuse(heater.origin, "", "there is no solid where '{}' is", heater.block ? heater.block->name : heater.name);
  }
  watts.resize(model.heaters.size());
}

void Solid::heat(double time, bool steady, const Filling* into) {
  for (const Stretch& cells : into != nullptr ? heated : std::span<Stretch>())
    cells.each([&](const Cell& at) { into->set(mesh.index(at), 0); });
  for (int h = 0; h < std::ssize(heated); ++h) {
    const Heater& heater = model.heaters[h];
    const bool even = !heater.value.uses("xyz");
    const double density =
        !even ? 0 : (steady && heater.mean ? *heater.mean : heater.value(time)) / (heater.in_watts ? volumes_[h] : 1);
    watts[h] = density * volumes_[h];
    if (even && into == nullptr) continue;
    const auto [lo, hi] = heated[h];
    const Layout box{3, {hi[0] - lo[0], hi[1] - lo[1], hi[2] - lo[2]}};
    std::vector<double> powers(box.bands());
    in_parallel(box.bands(), [&](std::int64_t band) {
      const Function value = heater.value;
      double all = 0;
      box.in_band(band, [&](const Cell& within, std::int64_t) {
        const Cell at{lo[0] + within[0], lo[1] + within[1], lo[2] + within[2]};
        const std::int64_t i = mesh.index(at);
        const double volume = overlap(h, at) * mesh.volume(at, mesh.marks[i]);
        if (volume == 0) return;
        const double power = volume * (even ? density : value(time, mesh.centre(at)));
        all += power;
        if (into != nullptr) into->add(i, power);
      });
      powers[band] = all;
    });
    if (!even) watts[h] = std::ranges::fold_left(powers, 0.0, std::plus());
  }
}

}  // namespace inspan::thermal
