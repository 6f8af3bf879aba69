#include "simulator.hpp"

#include <cmath>
#include <numeric>
#include <random>

namespace simulator {
namespace {

using namespace inspan;
using plan::Split;

constexpr double host_copy_bytes_per_s = 40e9;
constexpr double copy_latency_seconds = 15e-6;
constexpr double pause_seconds = 100e-6;  ///< Between two epochs.
constexpr double slice_seconds = 5e-3;    ///< Within which a speed is taken to be constant.

double speed_of(const Devices& device, double time, const Split& split) {
  return device.speed ? device.speed(time, split) : 1;
}

double copy_rate(const Devices& device) {
  return device.link_bytes_per_s > 0 ? device.link_bytes_per_s : host_copy_bytes_per_s;
}

/// With its launches.
double rate_alone(const Devices& device, std::int64_t rows) {
  return 1 / (1 / device.rate + device.launch_seconds / device.depth / static_cast<double>(rows));
}

double copy_seconds(const Devices& device, double bytes) {
  return bytes > 0 ? copy_latency_seconds + bytes / copy_rate(device) : 0;
}

/// Follows the runtime: rows are brought before an epoch, one member after another, and in each round a member
/// computes its borders before the rest of its last launch, and starts the next once its neighbours' have come.
class Simulation {
 public:
  Simulation(const Scenario& scenario, Balance balance, unsigned seed)
      : scenario_(scenario), balance_(balance), random_(seed) {
    for (const Devices& kind : scenario.devices) members_.insert(members_.end(), kind.count, &kind);
    // A fixed split waits for all its members.
    for (const Devices* member : members_)
      time_ = std::max(time_, balance == Balance::dynamic ? 0 : member->ready_seconds);
    time_ = std::max(time_, std::ranges::min(scenario.devices, {}, &Devices::ready_seconds).ready_seconds);
  }

  Result run() {
    Result result;
    double measured = 0;
    for (std::int64_t left = scenario_.steps; left > 0; ++result.epochs) {
      plan::Outlook outlook{.rows = scenario_.rows,
                            .steps = left,
                            .horizon = static_cast<double>(left),
                            .current = balance_ == Balance::equal
                                           ? plan::split_by(std::vector(members_.size(), 1.0), scenario_.rows)
                                           : split_,
                            .fixed = balance_ == Balance::equal || (balance_ == Balance::measured && measured >= 1),
                            .bring_seconds = std::bind_front(&Simulation::bring_seconds, this),
                            .return_seconds = std::bind_front(&Simulation::return_seconds, this)};
      const plan::Orders orders = balancer_.plan(runners(), outlook).value();
      const plan::Outcome outcome = run_epoch(orders);
      measured += plan::part_of_static_trial(outcome.seconds - outcome.bring_seconds);
      balancer_.observe(orders, outcome);
      result.moves += !split_.empty() && split_ != orders.split ? 1 : 0;
      result.most_working = std::max(result.most_working, plan::working_members(orders.split));
      split_ = orders.split;
      left -= orders.steps;
    }
    result.seconds = time_ + return_seconds(split_);
    result.last_split = split_;
    return result;
  }

 private:
  /// One member in an epoch.
  struct Lane {
    int member;
    double free = 0;  ///< When it can start its next round.
    double sent = 0;  ///< When its last borders reached the host.
  };

  std::vector<plan::Runner> runners() const {
    std::vector<plan::Runner> runners;
    for (int m = 0; m < count(members_); ++m) {
      const Devices& device = *members_[m];
      const double idle_rows = device.launch_seconds / device.depth * device.rate;
      runners.push_back(
          {.rate = time_ < device.ready_seconds ? 0 : device.belief * rate_alone(device, scenario_.rows),
           .idle_rows = idle_rows,
           .entry_seconds = bring_seconds_of(m, {0, scenario_.rows}) + return_seconds_of(m, {0, scenario_.rows}),
           .halo_seconds = 2 * scenario_.row_bytes / copy_rate(device),
           .copies_aside = device.link_bytes_per_s > 0 && !scenario_.ranks,
           .depth = device.depth,
           .fixed_depth = device.link_bytes_per_s > 0,
           .pools = device.bus_share > 0,
           .bus_seconds = device.bus_share / device.rate / device.belief});
    }
    balancer_.calibrate(runners);
    return runners;
  }

  /// All members pool, or none does.
  bool pooled() const { return members_[0]->bus_share > 0; }

  /// By how much members that want more than the memory gives are all slowed.
  double crowding(const Split& split) const {
    double bus = 0;
    double slowest = 0;
    for (const int m : plan::working(split)) {
      const double seconds = static_cast<double>(split[m].size()) / members_[m]->rate;
      bus += seconds * members_[m]->bus_share;
      slowest = std::max(slowest, seconds);
    }
    return std::max(bus / slowest, 1.0);
  }

  double row_seconds(int member, std::int64_t rows) const {
    return pooled() ? 0 : copy_seconds(*members_[member], scenario_.row_bytes * static_cast<double>(rows));
  }

  double bring_seconds_of(int member, Range rows) const {
    return split_.empty() ? return_seconds_of(member, rows)
                          : row_seconds(member, rows.size() - (rows & split_[member]).size());
  }
  double return_seconds_of(int member, Range rows) const {
    return scenario_.from_host && members_[member]->link_bytes_per_s > 0 ? row_seconds(member, rows.size()) : 0;
  }

  /// Rows cross the link of the member that gives them up too.
  double bring_seconds(const Split& split) const {
    double seconds = 0;
    for (int m = 0; m < count(split); ++m) {
      double own = bring_seconds_of(m, split[m]);
      if (!split_.empty() && members_[m]->link_bytes_per_s > 0)
        own += row_seconds(m, split_[m].size() - (split[m] & split_[m]).size());
      seconds = scenario_.ranks ? std::max(seconds, own) : seconds + own;
    }
    return seconds;
  }
  double return_seconds(const Split& split) const {
    double seconds = 0;
    for (int m = 0; m < count(split); ++m) seconds += return_seconds_of(m, split[m]);
    return seconds;
  }

  plan::Outcome run_epoch(const plan::Orders& orders) {
    const double start = time_;
    plan::Outcome outcome{.bring_seconds = bring_seconds(orders.split),
                          .efforts = std::vector<plan::Effort>(members_.size())};
    std::vector<Lane> lanes;
    const plan::Members team = plan::working(orders.split);
    lanes.reserve(team.size());
    for (const int m : team) lanes.push_back({m, start + outcome.bring_seconds});
    for (std::int64_t done = 0; done < orders.steps; done += orders.round_steps) {
      for (int i = 0; i < count(lanes); ++i) {
        const int sides = plan::borders_at(i, team);
        compute(lanes[i], sides, orders, std::min(orders.round_steps, orders.steps - done),
                outcome.efforts[lanes[i].member]);
      }
      for (int i = 0; i < count(lanes); ++i) {
        for (const int neighbour : {i - 1, i + 1}) {
          if (neighbour >= 0 && neighbour < count(lanes))
            receive(lanes[i], lanes[neighbour], orders.round_steps, outcome.efforts[lanes[i].member]);
        }
      }
    }
    time_ = std::ranges::max(lanes, {}, &Lane::free).free + (count(lanes) > 1 ? pause_seconds : 0);
    outcome.seconds = time_ - start;
    return outcome;
  }

  void compute(Lane& lane, int sides, const plan::Orders& orders, std::int64_t steps, plan::Effort& effort) {
    const Devices& device = *members_[lane.member];
    const bool borders_first = orders.sends_last != lane.member && !pooled() && !scenario_.ranks;
    const auto launches = static_cast<double>(ceil_div(steps, device.depth));
    const auto own = static_cast<double>(orders.split[lane.member].size());
    const double repeated = sides * static_cast<double>(std::max<std::int64_t>(steps - device.depth, 0)) / 2;
    const double work = (own + repeated) * static_cast<double>(steps) / device.rate * crowding(orders.split) +
                        (launches + (borders_first ? sides : 0)) * device.launch_seconds;
    const double start = lane.free;
    lane.free = finish(device, start, work * std::max(1 + device.noise * normal_(random_), 0.1), orders.split);
    effort.round_seconds.push_back(lane.free - start);

    const double inner =
        borders_first ? std::max(1 - static_cast<double>(sides * orders.round_steps) / own, 0.0) / launches : 0;
    const double copying = sides * row_seconds(lane.member, orders.round_steps);
    lane.sent = lane.free - inner * (lane.free - start) + copying;
    if (device.link_bytes_per_s == 0) lane.free += copying;
    effort.copy_seconds += copying;
  }

  void receive(Lane& lane, const Lane& from, std::int64_t rows, plan::Effort& effort) const {
    const double copying = row_seconds(lane.member, rows);
    if (members_[lane.member]->link_bytes_per_s > 0 && !scenario_.ranks) {
      lane.free = std::max(lane.free, from.sent + copying);
    } else {
      lane.free = std::max(lane.free, from.sent) + copying;
    }
    effort.copy_seconds += copying;
  }

  /// When work that takes this long at full speed ends.
  double finish(const Devices& device, double time, double seconds, const Split& split) {
    if (device.stalls_per_s > 0)
      time += std::poisson_distribution<>(device.stalls_per_s * seconds)(random_) * device.stall_seconds;
    for (; device.speed && seconds > slice_seconds * device.speed(time, split); time += slice_seconds)
      seconds -= slice_seconds * device.speed(time, split);
    return time + seconds / speed_of(device, time, split);
  }

  const Scenario& scenario_;
  Balance balance_;
  std::mt19937 random_;
  std::normal_distribution<> normal_;
  std::vector<const Devices*> members_;
  plan::Balancer balancer_;
  Split split_;
  double time_ = 0;
};

}  // namespace

Result simulate(const Scenario& scenario, Balance balance, unsigned seed) {
  return Simulation(scenario, balance, seed).run();
}

double best_member_seconds(const Scenario& scenario, unsigned seed) {
  double best = std::numeric_limits<double>::infinity();
  for (const Devices& kind : scenario.devices) {
    Scenario alone = scenario;
    alone.devices = {kind};
    alone.devices[0].count = 1;
    best = std::min(best, simulate(alone, Balance::dynamic, seed).seconds);
  }
  return best;
}

double ideal_seconds(const Scenario& scenario) {
  auto left = static_cast<double>(scenario.rows * scenario.steps);
  for (double time = 0;; time += slice_seconds) {
    double rate = 0;
    double bus = 0;
    for (const Devices& kind : scenario.devices) {
      bus += kind.count * kind.bus_share;
      if (time >= kind.ready_seconds)
        rate += kind.count * rate_alone(kind, scenario.rows) * speed_of(kind, time, {}) /
                (1 + kind.stalls_per_s * kind.stall_seconds);
    }
    rate /= std::max(bus, 1.0);
    if (rate * slice_seconds >= left) return time + left / rate;
    left -= rate * slice_seconds;
  }
}

}  // namespace simulator
