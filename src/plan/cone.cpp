#include "plan/cone.hpp"

#include <cstdlib>

#include "lower/footprint.hpp"

namespace inspan::plan {

Reach::Reach(const ir::Trace& trace, Passes all) {
  const int axis = split_axis(all.front()->rank);
  periodic = all.front()->periodic[axis];
  for (const auto& pass : all) {
    std::array<int, 2> sides = pass->reach[axis];
    for (const lower::Channel& channel : pass->channels) {
      if (channel.entry < 0) continue;
      // A mirror turns a read of one side into a read of the other.
      const int offset = std::abs(channel.input.offset[axis]);
      if (trace.fields[channel.input.field].updated) {
        for (int& side : sides) side = std::max(side, offset);
      } else {
        fixed = std::max<std::int64_t>(fixed, offset + (channel.input.scale == Scale::same ? 0 : 2));
      }
    }
    passes.push_back(sides);
    step += std::max(sides[0], sides[1]);
  }
  one_pass_at_a_time = periodic && std::ranges::any_of(trace.fields, [&](const ir::FieldInfo& field) {
                         // The trace has the user's axes, of which the first is split.
                         return field.scale != Scale::same || !lower::is_periodic(field.boundary, 0);
                       });
}

Range Cone::computed(std::int64_t step, int pass) const {
  if (alone()) return own_;
  std::array<std::int64_t, 2> sides{};
  for (int p = 0; p < count(passes_); ++p) {
    for (int side = 0; side < 2; ++side) sides[side] += reach_.passes[p][side] * (steps_ - step - (p <= pass ? 1 : 0));
  }
  const Range rows = own_.grown(sides[0], sides[1]);
  return reach_.periodic ? rows : rows & Range{0, grid_rows_};
}

Range Cone::read(int field, std::int64_t array_rows) const {
  if (passes_.front()->fusable)
    return rows_read(*passes_.front(), field, own_, static_cast<int>(steps_), grid_rows_, array_rows, alone());
  Range all;
  for (int p = 0; p < count(passes_); ++p)
    all = all | rows_read(*passes_[p], field, computed(0, p), 1, grid_rows_, array_rows, alone());
  return all;
}

}  // namespace inspan::plan
