#include "runtime/dispatch.hpp"

namespace inspan::runtime {
namespace {

bool compiles(const Member& member) { return member.device->hardware().style != device::Style::interpreted; }

class Forecast {
 public:
  Forecast(Crew& crew, const Kernel& kernel, std::int64_t steps, const Shape& shape)
      : crew_(crew),
        step_(crew.step(kernel, shape, !reduction_kinds(*kernel.trace()).empty() && steps == 1, false)),
        stretch_{shape, steps, static_cast<double>(steps)} {
    const auto row_cells = static_cast<double>(cell_count({shape.begin() + 1, shape.end()}));
    for (const ir::FieldInfo& field : kernel.trace()->fields) {
      const double bytes = row_cells * bytes_per_cell(field, count(shape));
      array_bytes_ += bytes;
      moved_bytes_ += bytes * (field.updated ? 2 : 1);
    }
    residence_ = {bytes_per_row(*kernel.trace(), step_, shape), [](const Device&) { return 0; },
                  [this](const Device&, Range rows, bool in_hosts_arrays) {
                    return in_hosts_arrays ? 0
                                           : static_cast<std::int64_t>(moved_bytes_ * static_cast<double>(rows.size()));
                  }};
  }

  const Residence& residence() const { return residence_; }

  /// None if the grid does not fit.
  std::optional<Plan> plan() {
    const Shape& shape = stretch_.shape;
    const auto rows = static_cast<double>(shape[0]);
    Plan plan{.host_bytes = array_bytes_ * rows};
    if (step_.passes.empty() || cell_count(shape) == 0 || stretch_.steps == 0) return plan;
    const std::vector<std::int64_t> capacity = capacities(crew_, shape[0], residence_);
    std::vector<plan::Runner> runners;
    runners.reserve(capacity.size());
    for (int m = 0; m < count(capacity); ++m)
      runners.push_back({rows * stretch_.horizon / seconds(m, {0, shape[0]}), capacity[m]});
    const auto split = choose_split(crew_, step_, stretch_, runners, residence_);
    if (!split) return {};

    const int first = first_on_host(crew_, *split);
    for (int m = 0; m < count(*split); ++m) {
      const Range own = (*split)[m];
      plan.devices.push_back(device_plan(m, own));
      if (own.empty()) continue;
      plan.seconds = std::max(plan.seconds, seconds(m, own));
      if (!crew_.members[m].device->hardware().host_memory) continue;
      plan.host_bytes += plan.devices.back().bytes - (m != first ? 0 : array_bytes_ * static_cast<double>(own.size()));
    }
    plan.transfer_seconds = move_seconds(crew_, *split, residence_);
    return plan;
  }

 private:
  double seconds(int m, Range rows) {
    return step_.members[m].seconds(slab_size(stretch_.shape, rows), stretch_.steps, compiles(crew_.members[m]));
  }

  DevicePlan device_plan(int m, Range own) {
    const Member& member = crew_.members[m];
    const Range rows = own.empty() ? Range{0, stretch_.shape[0]} : own;
    const Index3 size = slab_size(stretch_.shape, rows);
    Code& code = step_.members[m].code.front();
    return {.name = member.device->hardware().name,
            .share = static_cast<double>(own.size()) / static_cast<double>(stretch_.shape[0]),
            .fused_steps = static_cast<int>(std::min<std::int64_t>(code.depth(size, compiles(member)), stretch_.steps)),
            .strip = compiles(member) ? code.describe() : "interpreted tiles",
            .gcells_per_s = 1e-9 * static_cast<double>(volume(whole(size))) * stretch_.horizon / seconds(m, rows),
            .limit = std::string(code.estimate(size, stretch_.steps, compiles(member)).limit),
            .bytes = residence_.row_bytes * static_cast<double>(own.size())};
  }

  Crew& crew_;
  Step& step_;
  Stretch stretch_;
  // For a row of the grid.
  double array_bytes_ = 0;
  double moved_bytes_ = 0;
  Residence residence_;
};

}  // namespace

Plan explain(Crew& crew, const Kernel& kernel, std::int64_t steps, const Shape& shape) {
  crew.admit_accelerators();
  std::optional<Plan> plan = Forecast(crew, kernel, steps, shape).plan();
  if (plan && plan->seconds < worth_an_accelerator_seconds) return *plan;
  crew.call_accelerators(true);
  Forecast forecast(crew, kernel, steps, shape);
  plan = forecast.plan();
  if (!plan) refuse_size(crew, shape, forecast.residence());
  return *plan;
}

}  // namespace inspan::runtime
