#include "plan/sharing.hpp"

#include <bit>
#include <cmath>
#include <numeric>

namespace inspan::plan {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
/// New borders need new tiles, and touch cold memory.
constexpr double change_seconds = 0.3e-3;
/// A new team must promise this part of the time, and a new leader that much, since their rates are old news.
constexpr double least_gain_to_regroup = 0.005;
constexpr double least_gain_to_lead = 0.02;

std::int64_t granule_of(std::int64_t rows) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(rows / 8192, 1))));
}

double size_of(Range rows) { return static_cast<double>(rows.size()); }

double handicap(const Split& current, const Split& split) {
  if (current.size() != split.size()) return 1;
  if (current[leader_of(split)].empty()) return 1 + least_gain_to_lead;
  return working_members(split) > 1 && working(split) != working(current) ? 1 + least_gain_to_regroup : 1;
}

Members in_order(Members team) {
  std::ranges::sort(team);
  return team;
}

}  // namespace

Members working(const Split& split) {
  Members team;
  for (int m = 0; m < count(split); ++m) {
    if (!split[m].empty()) team.push_back(m);
  }
  return team;
}

std::optional<Split> Sharing::best(const Split& current) const {
  std::optional<Split> best;
  double best_seconds = never;
  const auto consider = [&](const Split& split, double factor, double extra_seconds) {
    const double computing = step_seconds(split) * terms_.horizon * factor + extra_seconds;
    if (computing >= best_seconds) return;
    const double seconds = computing + terms_.move_seconds(split);
    if (seconds >= best_seconds) return;
    best = split;
    best_seconds = seconds;
  };
  if (current.size() == runners_.size()) consider(current, 1, 0);
  const bool can_stay = best.has_value();
  for (const Members& team : candidates(current)) {
    const Split split = among(team);
    if (!can_stay || !is_near(current, split))
      consider(split, handicap(current, split), count(team) > 1 ? change_seconds + terms_.first_meeting_seconds : 0);
  }
  return best;
}

/// Those that can work, the fastest first.
Members Sharing::ranked() const {
  Members all(runners_.size());
  std::iota(all.begin(), all.end(), 0);
  // A runner with no room for a useful slab would spoil every team that it is part of.
  const auto least_room = std::min(static_cast<std::int64_t>(least_rows()) + granule_of(terms_.rows), terms_.rows);
  std::erase_if(all, [&](int m) { return runners_[m].rate <= 0 || runners_[m].capacity < least_room; });
  std::ranges::stable_sort(all, std::greater{}, [&](int m) { return runners_[m].rate; });
  return all;
}

/// The best member alone, the present team, and the fastest few of all and of those that repay their entry.
std::vector<Members> Sharing::candidates(const Split& current) const {
  const Members all = ranked();
  if (all.empty()) return {};
  const double work = terms_.horizon * static_cast<double>(terms_.rows);
  const auto alone = [&](int m) {
    return runners_[m].capacity < terms_.rows ? never : work / runners_[m].rate + runners_[m].entry_seconds;
  };
  std::vector<Members> teams{{std::ranges::min(all, {}, alone)}};
  const auto works = [&](int m) { return m < count(current) && !current[m].empty(); };
  Members present = all;
  std::erase_if(present, std::not_fn(works));
  if (count(present) > 1) teams.push_back(in_order(present));

  double rates = 0;
  double least_entry = never;
  for (const int m : all) {
    rates += runners_[m].rate;
    least_entry = std::min(least_entry, runners_[m].entry_seconds);
  }
  Members paying = all;
  std::erase_if(paying, [&](int m) {
    return !works(m) && (runners_[m].entry_seconds - least_entry) * (rates - runners_[m].rate) > work;
  });
  if (paying == all) paying.clear();
  for (Members team : {paying, all}) {
    for (; count(team) > 1; team.resize(team.size() * 3 / 4)) {
      Members useful = teams.emplace_back(in_order(team));
      const std::vector<double> rows = rows_among(useful);
      std::erase_if(useful, [&](int m) {
        return rows[m] <= std::max(least_rows(), runners_[m].drag * static_cast<double>(terms_.rows));
      });
      if (count(useful) > 1 && count(useful) < count(team)) teams.push_back(useful);
    }
  }
  return teams;
}

/// Whether noise could explain the difference.
bool Sharing::is_near(const Split& current, const Split& wanted) const {
  const double fastest = fastest_rate(working(wanted));
  // A steady member's share moves with the others' rates.
  double doubtful_rows = 0;
  for (int m = 0; m < count(wanted); ++m) doubtful_rows += runners_[m].doubt * size_of(wanted[m]);
  for (int m = 0; m < count(wanted); ++m) {
    if (current[m].empty() != wanted[m].empty()) return false;
    if (wanted[m].empty()) continue;
    const double others = (doubtful_rows - runners_[m].doubt * size_of(wanted[m])) / static_cast<double>(terms_.rows);
    const double tolerance =
        std::max(runners_[m].doubt, others) * (count(wanted) > 2 ? 1.5 : 0.75) + margin(m, fastest) / 3;
    const auto rounding = static_cast<double>(granule_of(terms_.rows));
    if (std::abs(size_of(current[m]) - size_of(wanted[m])) > tolerance * size_of(wanted[m]) + rounding) return false;
  }
  return true;
}

Split Sharing::among(const Members& team) const {
  return split_by(rows_among(team), terms_.rows, granule_of(terms_.rows));
}

std::vector<double> Sharing::rows_among(const Members& team) const {
  std::vector<double> rows(runners_.size());
  auto left = static_cast<double>(terms_.rows);
  if (count(team) == 1) return rows[team[0]] = left, rows;

  double rates = 0;
  double slowest = never;
  for (const int m : team) {
    rates += runners_[m].rate;
    slowest = std::min(slowest, runners_[m].rate);
  }
  const std::int64_t round = round_steps(team, left * slowest / rates);
  const double least = std::min(least_rows(), left / count(team));
  // Each member takes rows beyond its least from one time for a step to another, at which it is full.
  std::vector<std::pair<double, double>> turns;
  const std::vector<Line> own = lines(team, round);
  const auto most = [&](int m) {
    return std::max(static_cast<double>(std::min(runners_[m].capacity - granule_of(terms_.rows), terms_.rows)), least);
  };
  for (int i = 0; i < count(team); ++i) {
    turns.insert(turns.end(), {{own[i].seconds(least), own[i].rate}, {own[i].seconds(most(team[i])), -own[i].rate}});
    left -= least;
  }
  std::ranges::sort(turns);
  double seconds = 0;
  double rate = 0;
  for (const auto& [time, change] : turns) {
    if (rate > 0 && rate * (time - seconds) >= left) {
      seconds += left / rate;
      break;
    }
    left -= rate * (time - std::exchange(seconds, time));
    rate += change;
  }
  for (int i = 0; i < count(team); ++i)
    rows[team[i]] = std::clamp(seconds * own[i].rate - own[i].idle_rows, least, most(team[i]));
  return rows;
}

double Sharing::step_seconds(const Split& split) const {
  const Members team = working(split);
  const auto unable = [&](int m) { return runners_[m].rate <= 0 || split[m].size() > runners_[m].capacity; };
  if (std::ranges::any_of(team, unable)) return never;
  const std::int64_t round = round_steps(split);
  const std::vector<Line> own = lines(team, round);
  double slowest = 0;
  double drag = 0;
  double bus = 0;
  for (int i = 0; i < count(team); ++i) {
    slowest = std::max(slowest, own[i].seconds(size_of(split[team[i]])));
    drag += runners_[team[i]].drag;
    bus += size_of(split[team[i]]) * runners_[team[i]].bus_seconds;
  }
  if (count(team) == 1) return slowest;
  return std::max(slowest, bus) * (1 + drag) +
         terms_.meeting_seconds / std::min(static_cast<double>(round), terms_.horizon);
}

std::vector<double> Sharing::own_seconds(const Split& split, std::int64_t round_steps) const {
  const Members team = working(split);
  std::vector<double> seconds(split.size());
  for (int i = 0; i < count(team); ++i)
    seconds[team[i]] = computing(team[i], borders_at(i, team), round_steps).seconds(size_of(split[team[i]]));
  return seconds;
}

Sharing::Line Sharing::computing(int member, int borders, std::int64_t round_steps) const {
  const Runner& runner = runners_[member];
  // Each launch of a round computes the neighbours' rows that the later ones read.
  const double steps = std::min(static_cast<double>(round_steps), terms_.horizon);
  const double repeated = borders * terms_.reach * std::max(steps - runner.depth, 0.0) / (runner.fixed_depth ? 1 : 2);
  return {runner.rate * (1 + runner.idle_rows / static_cast<double>(terms_.rows)), runner.idle_rows + repeated};
}

/// With the halos and the margins.
std::vector<Sharing::Line> Sharing::lines(const Members& team, std::int64_t round_steps) const {
  const double fastest = fastest_rate(team);
  const int first = dominant(team);
  std::vector<Line> all;
  for (int i = 0; i < count(team); ++i) {
    const Runner& runner = runners_[team[i]];
    Line& own = all.emplace_back(computing(team[i], borders_at(i, team), round_steps));
    if (!pooled(team) && (team[i] != first || !runner.copies_aside))
      own.idle_rows += borders_at(i, team) * runner.halo_seconds * own.rate;
    own.rate /= 1 + margin(team[i], fastest);
  }
  return all;
}

bool Sharing::pooled(const Members& team) const {
  return std::ranges::all_of(team, [&](int m) { return runners_[m].pools; });
}

int Sharing::dominant(const Members& team) const {
  constexpr double least_part = 0.85;
  double rates = 0;
  for (const int m : team) rates += runners_[m].rate;
  const auto found = std::ranges::find_if(team, [&](int m) { return runners_[m].rate > least_part * rates; });
  return found != team.end() ? *found : -1;
}

/// The team is fastest if each member is the late one in as many rounds as its share. This is that many deviations.
double Sharing::margin(int member, double fastest_rate) const {
  return runners_[member].doubt * std::min(0.55 * std::log(fastest_rate / runners_[member].rate), 2.5);
}

double Sharing::fastest_rate(const Members& team) const {
  double rate = 0;
  for (const int m : team) rate = std::max(rate, runners_[m].rate);
  return rate;
}

double Sharing::least_rows() const { return 8.0 * std::max(terms_.reach, 1); }

std::int64_t Sharing::round_steps(const Split& split) const {
  const Members team = working(split);
  double thinnest = never;
  for (const int m : team) thinnest = std::min(thinnest, size_of(split[m]));
  return round_steps(team, thinnest);
}

std::int64_t Sharing::round_steps(const Members& team, double thinnest_rows) const {
  constexpr double most_passes = 128;
  const double longest_seconds = std::clamp(15 * terms_.meeting_seconds, 0.15, 0.5);
  constexpr double most_halo = 0.25;  // Of a slab.
  if (!terms_.fusable) return 1;
  if (pooled(team)) return runners_[std::ranges::min(team, {}, [&](int m) { return runners_[m].depth; })].depth;
  const auto rank = [&](int m) { return std::pair(runners_[m].fixed_depth, runners_[m].rate); };
  const int depth = runners_[std::ranges::max(team, {}, rank)].depth;
  double rates = 0;
  for (const int m : team) rates += runners_[m].rate;
  const double reach = std::max<double>(terms_.reach, 1e-9);
  const double best = std::sqrt(terms_.meeting_seconds * rates / (reach * std::max(count(team) - 1, 1)));
  const double most = std::min({most_passes * depth, most_halo * thinnest_rows / reach,
                                longest_seconds * rates / static_cast<double>(terms_.rows)});
  const double passes = std::max(std::min(std::round(best / depth), std::floor(most / depth)), 1.0);
  const double change = static_cast<double>(terms_.last_round_steps) / (passes * depth);
  const bool keep = terms_.last_round_steps % depth == 0 && change > 0.65 && change < 1.4;
  return keep ? terms_.last_round_steps : static_cast<std::int64_t>(passes) * depth;
}

}  // namespace inspan::plan
