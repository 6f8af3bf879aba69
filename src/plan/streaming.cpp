#include "plan/streaming.hpp"

#include <cmath>
#include <numeric>

namespace inspan::plan {
namespace {

constexpr double forever = std::numeric_limits<double>::infinity();

constexpr double disk_bytes_per_s = 2e9;
/// Both directions of a link at once take this part of the time that they take in turn.
constexpr double duplex_cost = 0.7;
constexpr double chunk_seconds = 60e-6;
constexpr double pass_seconds = 200e-6;
// New memory: the host's is zeroed as it is touched.
constexpr double host_allocation_bytes_per_s = 4e9;
constexpr double device_allocation_bytes_per_s = 400e9;
constexpr double piece_bytes = 16 << 20;
constexpr int staged_pieces = 3;  // one to load, two to store
/// The model is rough, and a further member takes memory bandwidth and cores from the others.
constexpr double gain_to_join = 1.12;

double real(std::int64_t number) { return static_cast<double>(number); }

struct Trial {
  Portion portion;
  double period = forever;  ///< From one chunk to the next.
  double ends = 0;          ///< What the pass takes beyond its periods.
  double setup = 0;
  double host_bytes = 0;
  double busy_cores = 0;  ///< The part of the time in which the host copies for it.

  double seconds(double rows) const { return rows / portion.rows_per_s + ends; }
};

/// What a team leaves to one member.
struct Allowance {
  double share = 1;
  double host_bytes = 0;
  double free_cores = 1;
  double longest_period = forever;
};

Trial sized(const StreamJob& job, const Streamer& member, std::int64_t steps, std::int64_t rows, int lanes,
            const Allowance& allowed) {
  // A chunk that is sure to be the whole grid wraps by itself.
  const bool wraps = job.periodic && (rows < job.rows || allowed.share < 1 || job.begun);
  const std::int64_t held =
      std::min(rows + 2 * job.margin(steps), wraps ? std::numeric_limits<std::int64_t>::max() : job.rows);
  const double piece = std::min(piece_bytes, allowed.host_bytes / 16) / job.lane_bytes;
  const bool carries = !member.on_host && lanes > 1 && job.margin(steps) > 0;
  const double bytes = real(held) * (lanes * job.lane_bytes + job.back_bytes) +
                       (carries ? real(2 * job.margin(steps)) * job.lane_bytes : 0);
  Trial trial{{rows, held, lanes, std::clamp<std::int64_t>(std::llround(piece), 1, rows), carries, 0, 0, bytes}};
  trial.host_bytes = (member.on_host ? bytes : 0) +
                     (member.direct ? 0 : staged_pieces * real(trial.portion.piece_rows) * job.lane_bytes);
  trial.setup = bytes / (member.on_host ? host_allocation_bytes_per_s : device_allocation_bytes_per_s);
  return trial;
}

void time(Trial& trial, const StreamJob& job, const Streamer& member, std::int64_t steps, const Allowance& allowed) {
  const double rows = real(trial.portion.chunk_rows);
  const double held = real(trial.portion.buffer_rows);
  const double loaded = trial.portion.carries ? rows : held;
  const double compute = real(steps) * ((rows + held) / 2 / member.rate + member.step_seconds);
  const bool relayed = member.relayed_bytes_per_s > 0;
  const double link = relayed ? member.relayed_bytes_per_s : member.link_bytes_per_s;
  const double load = loaded * job.lane_bytes / link;
  const double store = rows * job.stored_bytes / link;
  const double relay = relayed ? (loaded * job.lane_bytes + rows * job.stored_bytes) / job.host_copy_bytes_per_s : 0;
  const double disk = (rows + loaded) / 2 * job.disk_bytes / disk_bytes_per_s;

  const double in_turn = (compute + load + store) / (member.on_host ? allowed.free_cores : 1);
  const double at_once =
      member.on_host
          ? in_turn
          : std::max({compute, load, store, duplex_cost * (load + store) * link / member.link_bytes_per_s, relay});
  // Reading and writing take cores too, so they never hide entirely.
  trial.period = trial.portion.lanes == 1 ? in_turn + disk : std::max(at_once, disk) + 0.2 * std::min(at_once, disk);
  trial.ends = in_turn + disk - trial.period + (held - loaded) * job.lane_bytes / link;
  trial.period += chunk_seconds;
  if (allowed.share < 1) trial.ends += trial.period / 2;
  trial.portion.rows_per_s = rows / trial.period;
  trial.busy_cores = std::min(relay / trial.period, 0.95);
}

/// The best chunks for one member.
std::optional<Trial> fit(const StreamJob& job, const Streamer& member, std::int64_t steps, const Allowance& allowed) {
  const double passes = real(ceil_div(job.steps, steps));
  const auto cost = [&](const Trial& trial) {
    return passes * trial.seconds(allowed.share * real(job.rows)) + trial.setup;
  };
  std::optional<Trial> best;
  for (const int lanes : {1, 3}) {
    if (lanes > 1 && !member.direct && !member.overlaps_copies) break;
    for (std::int64_t most = std::min(job.most_chunk_rows, job.rows); most > 0;) {
      const std::int64_t even = ceil_div(job.rows, ceil_div(job.rows, most));
      // The chunks of a line then have the same alignment, and so the same tiles.
      const std::int64_t rows = even > 1 << 16 && even < job.rows ? round_down(even, 64) : even;
      most = rows - 1 - rows / 8;
      Trial trial = sized(job, member, steps, rows, lanes, allowed);
      if (trial.host_bytes > allowed.host_bytes || (!member.direct && trial.portion.bytes > member.bytes)) continue;
      time(trial, job, member, steps, allowed);
      if (trial.period > allowed.longest_period) continue;
      if (!best || cost(trial) < cost(*best)) best = trial;
      if (cost(trial) > 2 * cost(*best) && rows < best->portion.chunk_rows) break;
    }
  }
  return best;
}

/// The old rows that are kept for chunks which have yet to read them.
double kept_bytes(const StreamJob& job, std::int64_t steps, int members) {
  return job.in_place_bytes * real(std::min(job.rows, (2 * members + 1) * job.margin(steps)));
}

/// `team` starts with its fastest member. `shares` is by member, and need only be near the truth unless it is `fixed`.
std::optional<StreamPlan> plan_team(const StreamJob& job, const std::vector<Streamer>& streamers,
                                    const std::vector<int>& team, std::int64_t steps, const std::vector<double>& shares,
                                    bool fixed) {
  StreamPlan plan{steps, std::vector<Portion>(streamers.size()), 0, kept_bytes(job, steps, count(team)), fixed};
  Allowance allowed;
  double rows_per_s = 0;
  double ends = 0;
  double slowest = 0;
  for (int i = 0; i < count(team); ++i) {
    const int m = team[i];
    allowed.share = team.size() == 1 ? 1 : std::min(shares[m], std::nextafter(1.0, 0.0));
    allowed.host_bytes = (job.host_bytes - plan.host_bytes) / (count(team) - i);
    const std::optional<Trial> trial = fit(job, streamers[m], steps, allowed);
    if (!trial) return {};
    if (job.ordered && !fixed && i == 0) allowed.longest_period = 1.5 * trial->period;
    allowed.free_cores *= 1 - trial->busy_cores;
    plan.portions[m] = trial->portion;
    plan.host_bytes += trial->host_bytes;
    plan.seconds += trial->setup;
    rows_per_s += trial->portion.rows_per_s;
    ends = std::max(ends, trial->ends);
    slowest = std::max(slowest, allowed.share / trial->portion.rows_per_s);
  }
  for (const int m : team) plan.portions[m].share = fixed ? shares[m] : plan.portions[m].rows_per_s / rows_per_s;
  const double row_seconds = std::max(fixed ? slowest : 1 / rows_per_s, job.disk_bytes / disk_bytes_per_s);
  double pass = pass_seconds + ends + real(job.rows) * row_seconds;
  // A pass that works in place cannot be stopped, so of two equal plans the one with shorter passes wins.
  if (job.in_place_bytes > 0) pass *= 1 + 0.01 * std::log1p(pass);
  plan.seconds += pass * real(ceil_div(job.steps, steps));
  return plan;
}

std::optional<StreamPlan> plan_shares(const StreamJob& job, const std::vector<Streamer>& streamers,
                                      std::int64_t steps) {
  std::vector<int> team;
  std::vector<double> shares;
  double total = 0;
  for (const Streamer& member : streamers) {
    if (member.rate > 0 && member.share > 0) team.push_back(count(shares));
    shares.push_back(member.rate > 0 ? member.share : 0);
    total += shares.back();
  }
  for (double& share : shares) share /= total;
  return plan_team(job, streamers, team, steps, shares, true);
}

/// Starts with the best member alone, and adds the others that pay.
std::optional<StreamPlan> plan_freely(const StreamJob& job, const std::vector<Streamer>& streamers,
                                      std::int64_t steps) {
  std::vector<std::pair<double, int>> alone;
  std::optional<StreamPlan> best;
  for (int m = 0; m < count(streamers); ++m) {
    const auto plan = streamers[m].rate > 0 ? plan_team(job, streamers, {m}, steps, {}, false) : std::nullopt;
    if (plan) alone.emplace_back(plan->seconds, m);
    if (plan && (!best || plan->seconds < best->seconds)) best = plan;
  }
  std::ranges::sort(alone);
  std::vector<int> team;
  for (const auto& [seconds, m] : alone) {
    team.push_back(m);
    if (team.size() == 1) continue;
    const double share = best->seconds / (best->seconds + seconds);
    std::vector<double> shares;
    for (const Portion& portion : best->portions) shares.push_back(portion.share * (1 - share));
    shares[m] = share;
    const auto plan = plan_team(job, streamers, team, steps, shares, false);
    if (plan && plan->seconds * gain_to_join < best->seconds) {
      best = plan;
    } else {
      team.pop_back();
    }
  }
  return best;
}

}  // namespace

std::optional<StreamPlan> plan_stream(const StreamJob& job, const std::vector<Streamer>& streamers) {
  const bool fixed = std::ranges::any_of(streamers, [](const Streamer& one) { return one.rate > 0 && one.share > 0; });
  const int depth = std::ranges::max(streamers, {}, &Streamer::rate).depth;
  const std::int64_t most = std::min(job.pass_steps.hi - 1, job.steps);
  const std::int64_t least = std::min(job.pass_steps.lo, most);
  std::optional<StreamPlan> best;
  for (std::int64_t steps = most;;) {
    const auto plan = fixed ? plan_shares(job, streamers, steps) : plan_freely(job, streamers, steps);
    if (plan && (!best || plan->seconds < best->seconds)) best = plan;
    if (steps == least || (plan && plan->seconds > 3 * best->seconds)) return best;
    const std::int64_t passes = ceil_div(job.steps, steps);
    const std::int64_t even = ceil_div(job.steps, passes + 1 + passes / 4);
    const std::int64_t whole = even > depth ? round_up(even, depth) : even;
    steps = std::max(whole < steps ? whole : std::min(even, steps - 1), least);
  }
}

double least_stream_bytes(const StreamJob& job, const Streamer& streamer) {
  const Trial trial = sized(job, streamer, job.pass_steps.lo, 1, 1, {});
  return kept_bytes(job, job.pass_steps.lo, 1) + trial.host_bytes + (streamer.on_host ? 0 : trial.portion.bytes);
}

}  // namespace inspan::plan
