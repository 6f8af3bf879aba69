#include <cmath>

#include "runtime/stream/choice.hpp"

namespace inspan::runtime {
namespace {

bool compiles(const Member& member) { return member.device->hardware().style != device::Style::interpreted; }

class Forecast {
 public:
  Forecast(Crew& crew, const Kernel& kernel, std::int64_t steps, const Shape& shape, Home home)
      : crew_(crew),
        step_(crew.step(kernel, shape, !reduction_kinds(*kernel.trace()).empty() && steps == 1, false)),
        stretch_{shape, steps, static_cast<double>(steps)},
        home_(home),
        prospect_{*kernel.trace(), step_, shape, steps,
                  std::vector(kernel.trace()->fields.size(), home == Home::memory)} {
    const auto row_cells = static_cast<double>(cell_count({shape.begin() + 1, shape.end()}));
    double widest = 0;
    for (const ir::FieldInfo& field : kernel.trace()->fields) {
      const double bytes = row_cells * bytes_per_cell(field, count(shape));
      widest = std::max(widest, bytes);
      array_bytes_ += bytes;
      moved_bytes_ += bytes * (field.updated ? 2 : 1);
    }
    residence_ = {bytes_per_row(*kernel.trace(), step_, shape), widest, moved_bytes_ - array_bytes_,
                  [](const Device&) { return 0; },
                  [this](const Device&, Range rows, bool in_hosts_arrays) {
                    return in_hosts_arrays ? 0
                                           : static_cast<std::int64_t>(array_bytes_ * static_cast<double>(rows.size()));
                  }};
  }

  const Prospect& prospect() const { return prospect_; }

  /// None if the grid does not fit.
  std::optional<Plan> plan() {
    const Shape& shape = stretch_.shape;
    if (step_.passes.empty() || cell_count(shape) == 0 || stretch_.steps == 0)
      return Plan{.host_bytes = array_bytes(prospect_)};
    prospect_.to_sinks = home_ == Home::rows;
    prospect_.allocated = false;
    for (int m = 0; m < count(crew_.members); ++m) {
      prospect_.rates.push_back(step_.members[m].refused()
                                    ? 0
                                    : static_cast<double>(shape[0]) * stretch_.horizon / seconds(m, {0, shape[0]}));
      prospect_.compiled.push_back(compiles(crew_.members[m]));
    }
    const bool may_reside =
        home_ == Home::memory && crew_.options.way != Way::streamed && limit_allows_residence(crew_, prospect_);
    std::optional<Plan> plan = may_reside ? resident() : std::nullopt;
    if (plan && !may_choose_to_stream(crew_, shape)) return plan;
    const auto stream = choose_stream(crew_, prospect_);
    if (!stream || (plan && !beats_residence(crew_, *stream, plan->seconds + plan->transfer_seconds))) return plan;
    return streamed(*stream);
  }

 private:
  Plan streamed(const plan::StreamPlan& stream) {
    const auto rows = static_cast<double>(stretch_.shape[0]);
    Plan plan{.host_bytes = array_bytes(prospect_) + stream.host_bytes,
              .passes = ceil_div(stretch_.steps, stream.pass_steps),
              .pass_steps = stream.pass_steps};
    // Each pass reads one file and writes another.
    if (home_ == Home::rows)
      plan.scratch_bytes =
          static_cast<double>(std::min<std::int64_t>(plan.passes - 1, 2)) * (moved_bytes_ - array_bytes_) * rows;
    for (int m = 0; m < count(stream.portions); ++m) {
      const plan::Portion& portion = stream.portions[m];
      const Range own{0, std::llround(portion.share * rows)};
      DevicePlan& device = plan.devices.emplace_back(device_plan(m, own));
      device.fused_steps = static_cast<int>(std::min<std::int64_t>(device.fused_steps, stream.pass_steps));
      device.bytes = portion.bytes;
      device.chunk_rows = portion.chunk_rows;
      if (!own.empty()) plan.seconds = std::max(plan.seconds, seconds(m, own));
    }
    plan.transfer_seconds = std::max(stream.seconds - plan.seconds, 0.0);
    return plan;
  }

  std::optional<Plan> resident() {
    const Shape& shape = stretch_.shape;
    const auto rows = static_cast<double>(shape[0]);
    Plan plan{.host_bytes = array_bytes_ * rows};
    const std::vector<std::int64_t> capacity = capacities(crew_, shape[0], residence_);
    std::vector<plan::Runner> runners;
    runners.reserve(capacity.size());
    for (int m = 0; m < count(capacity); ++m) {
      runners.push_back(runner_of(crew_, step_, m, stretch_, compiles(crew_.members[m])));
      runners.back().capacity = capacity[m];
    }
    const auto orders = plan_epoch(crew_, {}, step_, stretch_, runners, residence_);
    if (!orders) return {};
    const plan::Split& split = orders->split;

    const int first = first_on_host(crew_, split);
    for (int m = 0; m < count(split); ++m) {
      const Range own = split[m];
      plan.devices.push_back(device_plan(m, own));
      if (own.empty()) continue;
      plan.seconds = std::max(plan.seconds, seconds(m, own));
      if (!crew_.members[m].device->hardware().host_memory) continue;
      plan.host_bytes += plan.devices.back().bytes - (m != first ? 0 : array_bytes_ * static_cast<double>(own.size()));
    }
    plan.transfer_seconds = bring_seconds(crew_, residence_, split) + return_seconds(crew_, residence_, split);
    return plan;
  }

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
            .strip = compiles(member) ? code.describe(size) : "interpreted tiles",
            .gcells_per_s = 1e-9 * static_cast<double>(volume(whole(size))) * stretch_.horizon / seconds(m, rows),
            .limit = std::string(code.estimate(size, stretch_.steps, compiles(member)).limit),
            .bytes = residence_.row_bytes * static_cast<double>(own.size())};
  }

  Crew& crew_;
  Step& step_;
  Stretch stretch_;
  Home home_;
  Prospect prospect_;
  // For a row of the grid.
  double array_bytes_ = 0;
  double moved_bytes_ = 0;
  Residence residence_;
};

}  // namespace

Plan explain(Crew& crew, const Kernel& kernel, std::int64_t steps, const Shape& shape, Home home) {
  crew.admit_accelerators();
  std::optional<Plan> plan = Forecast(crew, kernel, steps, shape, home).plan();
  if (plan && plan->seconds < worth_an_accelerator_seconds) return *plan;
  crew.call_accelerators(!plan || crew.options.wait_to_explain);
  if (plan && !crew.options.wait_to_explain) return *plan;
  Forecast forecast(crew, kernel, steps, shape, home);
  plan = forecast.plan();
  if (!plan) refuse_stream(crew, forecast.prospect());
  return *plan;
}

}  // namespace inspan::runtime
