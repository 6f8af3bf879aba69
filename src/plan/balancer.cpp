#include "plan/balancer.hpp"

#include <cmath>
#include <numeric>
#include <span>

namespace inspan::plan {
namespace {

constexpr double shortest_epoch_seconds = 0.01;
constexpr double usual_epoch_seconds = 0.1;
constexpr double longest_epoch_seconds = 0.35;

constexpr double shortest_rest_seconds = 0.2;
constexpr double longest_rest_seconds = 60;

/// Trials may cost this part of the time, and at first that part of what they might gain.
constexpr double trial_budget = 0.003;
constexpr double trial_stake = 0.2;

double share_of(const Split& split, int member) {
  return static_cast<double>(split[member].size()) / static_cast<double>(split.back().hi);
}

double sum_of(std::span<const double> values) { return std::accumulate(values.begin(), values.end(), 0.0); }

/// The mean deviation, as a fraction of the mean.
double jitter_of(std::span<const double> seconds) {
  const double total = sum_of(seconds);
  double deviations = 0;
  for (const double one : seconds) deviations += std::abs(one - total / static_cast<double>(seconds.size()));
  return total > 0 ? 1.25 * deviations / total : 0;
}

/// The first round on new rows also pays for touching their memory and planning their tiles, which says nothing of the
/// rounds to come. It is taken to have been like the second.
void discount_first_round(Outcome& outcome) {
  std::array<double, 2> slowest{};
  for (Effort& effort : outcome.efforts) {
    std::vector<double>& rounds = effort.round_seconds;
    if (rounds.size() < 2) continue;
    slowest[0] = std::max(slowest[0], rounds[0]);
    rounds[0] = std::min(rounds[0], rounds[1]);
    slowest[1] = std::max(slowest[1], rounds[0]);
  }
  outcome.seconds -= slowest[0] - slowest[1];
}

}  // namespace

bool Balancer::Standing::is_due() const {
  return !dismissed || rested_seconds >= std::min(shortest_rest_seconds * std::pow(3, trials), longest_rest_seconds);
}

void Balancer::Standing::pass(double seconds, bool working) {
  constexpr double proven_seconds = 5;
  if (working && dismissed) trials = std::min(trials + 1, 8);
  dismissed = !working && (dismissed || worked_seconds > 0);
  rested_seconds = working ? 0 : rested_seconds + seconds;
  worked_seconds = working ? worked_seconds + seconds : 0;
  if (worked_seconds > proven_seconds) trials = 0;
}

const Balancer::Standing& Balancer::standing(int member) const {
  static const Standing newcomer;
  return member < count(standings_) ? standings_[member] : newcomer;
}

void Balancer::calibrate(std::vector<Runner>& runners) const {
  for (int m = 0; m < count(runners); ++m) {
    if (runners[m].pools) runners[m].rate_alone = runners[m].rate * standing(m).alone.factor();
    runners[m].rate *= pace(m, runners[m]).factor();
    // One that beats its model shows that the memory is faster than was thought.
    runners[m].bus_seconds = std::min(runners[m].bus_seconds, 1 / runners[m].rate);
    runners[m].doubt = pace(m, runners[m]).doubt();
    runners[m].drag = standing(m).drag.value();
    runners[m].halo_seconds /= standing(m).halos.factor();
  }
}

bool Balancer::is_settling(const std::vector<Runner>& runners) const {
  const Members team = working(last_split_);
  return count(team) > 1 && !std::ranges::all_of(team, [&](int m) { return pace(m, runners[m]).settled(); });
}

std::optional<Orders> Balancer::plan(std::vector<Runner> runners, const Outlook& outlook) const {
  for (Runner& runner : runners) runner.entry_seconds /= links_.factor();
  const Terms terms = terms_of(outlook, meeting_seconds_.value(), links_.factor());
  const std::optional<Split> split = outlook.fixed ? outlook.current : choose(runners, outlook, terms);
  if (!split) return {};
  Orders orders{*split};
  if (!outlook.fixed && untried_seconds_ >= shortest_rest_seconds) add_trial(orders, runners, outlook, terms);
  const Sharing sharing(runners, terms);
  set_length(orders, runners, outlook, sharing);
  orders.sends_last = sharing.dominant(working(orders.split));
  orders.bring_seconds = outlook.bring_seconds(orders.split) / links_.factor();
  orders.horizon = outlook.horizon;
  orders.fixed = outlook.fixed;
  if (!outlook.fixed && working_members(orders.split) > 1)
    orders.parting_seconds = outlook.bring_seconds(sharing.among({leader_of(orders.split)})) / links_.factor();
  orders.runners = std::move(runners);
  return orders;
}

Terms Balancer::terms_of(const Outlook& outlook, double meeting_seconds, double link_factor) const {
  const auto move_seconds = [&outlook, link_factor](const Split& split) {
    return (outlook.bring_seconds(split) + outlook.return_seconds(split)) / link_factor;
  };
  return {outlook.rows,
          outlook.horizon,
          outlook.reach,
          outlook.fusable,
          meeting_seconds,
          last_round_steps_,
          has_met_ ? 0 : outlook.first_meeting_seconds,
          move_seconds};
}

std::optional<Split> Balancer::choose(const std::vector<Runner>& runners, const Outlook& outlook, Terms terms) const {
  std::vector<Runner> free = runners;
  for (int m = 0; m < count(free); ++m) free[m].rate *= standing(m).is_due() ? 1 : 0;
  const Sharing sharing(free, terms);
  std::optional<Split> split = sharing.best(outlook.current);
  if (!split) return Sharing(runners, terms).best(outlook.current);
  if (split == outlook.current || outlook.current.empty() || outlook.current != last_split_ ||
      outlook.horizon > last_horizon_)
    return split;
  const auto is_new = [&](int m) { return outlook.current[m].empty() && !pace(m, runners[m]).settled(); };
  const double step_seconds = sharing.step_seconds(outlook.current);
  const bool only_joins =
      std::ranges::includes(working(*split), working(outlook.current)) && std::ranges::any_of(working(*split), is_new);
  if (only_joins || is_new(leader_of(*split)) || std::isinf(step_seconds)) return split;
  // A move that answers a change of speed has to repay itself before the next change.
  terms.horizon = std::clamp(persistence_ * steady_seconds_ / step_seconds, 1.0, terms.horizon);
  return sharing.best(outlook.current) == outlook.current ? outlook.current : split;
}

/// Resting members that would pay at their best get some rows for an epoch, once their rest has earned its cost.
void Balancer::add_trial(Orders& orders, const std::vector<Runner>& runners, const Outlook& outlook,
                         const Terms& terms) const {
  const auto is_due = [&](int m) { return orders.split[m].empty() && runners[m].rate > 0 && standing(m).is_due(); };
  std::vector<Runner> hopeful = runners;
  bool any = false;
  for (int m = 0; m < count(runners); ++m) {
    if (!orders.split[m].empty()) continue;
    any = any || is_due(m);
    hopeful[m].rate *= is_due(m) ? pace(m, runners[m]).hope() / pace(m, runners[m]).factor() : 0;
    hopeful[m].doubt = 0;
    hopeful[m].drag = 0;
    hopeful[m].halo_seconds *= standing(m).halos.factor() / standing(m).halos.hope();
    hopeful[m].entry_seconds *= links_.factor() / links_.hope();
  }
  if (!any) return;
  const Terms best_terms = terms_of(outlook, std::min(meeting_seconds_.value(), usual_meeting_seconds), links_.hope());
  const Sharing at_best(hopeful, best_terms);
  const Split hoped = at_best.best(orders.split).value_or(orders.split);
  Members tried = working(hoped);
  std::erase_if(tried, std::not_fn(is_due));
  if (tried.empty()) return;

  Members team;
  std::ranges::merge(working(orders.split), tried, std::back_inserter(team));
  const Sharing sharing(runners, terms);
  // On a few rows a member is slow whatever its speed, and would confirm the worst.
  std::vector<Runner> modest = hopeful;
  for (const int m : tried) modest[m].rate = std::max(runners[m].rate, hopeful[m].rate) / 2;
  const Split split = std::max(sharing.among(team), Sharing(modest, best_terms).among(team),
                               [&](const Split& a, const Split& b) { return a[tried[0]].size() < b[tried[0]].size(); });
  const double before = sharing.step_seconds(orders.split);
  const double steps =
      std::min(static_cast<double>(outlook.steps),
               std::max(static_cast<double>(sharing.round_steps(split)), shortest_epoch_seconds / before));
  const double cost = terms.first_meeting_seconds + std::max(sharing.step_seconds(split) - before, 0.0) * steps +
                      2 * std::max(terms.move_seconds(split) - terms.move_seconds(orders.split), 0.0);
  const double stake = trial_stake * (1 - at_best.step_seconds(hoped) / before);
  const auto can_pay = [&](int m) {
    return cost <= std::min(standing(m).rested_seconds, untried_seconds_) *
                       std::max(trial_budget, std::ldexp(stake, -2 * standing(m).trials));
  };
  if (std::ranges::any_of(tried, can_pay)) orders = {.split = split, .on_trial = tried};
}

void Balancer::set_length(Orders& orders, const std::vector<Runner>& runners, const Outlook& outlook,
                          const Sharing& sharing) const {
  const Runner& leader = runners[leader_of(orders.split)];
  const bool alone = working_members(orders.split) == 1;
  // After an even number of launches, a lone CPU's result is in the array that it started from.
  const std::int64_t unit = !alone             ? sharing.round_steps(orders.split)
                            : !outlook.fusable ? 1
                                               : leader.depth * (leader.fixed_depth ? 1 : 2);
  orders.step_seconds = sharing.own_seconds(orders.split, unit);
  const double wanted = epoch_seconds(orders, runners) / std::ranges::max(orders.step_seconds);
  std::int64_t steps =
      round_up(static_cast<std::int64_t>(std::clamp(wanted, 1.0, static_cast<double>(outlook.most_steps))), unit);
  // The first round after a change tells little.
  if (!alone && orders.split != last_split_ && static_cast<double>(unit) < 2 * wanted)
    steps = std::max(steps, 2 * unit);
  // Where any depth is as good as another, equal epochs leave no short pass at the end.
  if (alone && !leader.fixed_depth) steps = round_up(ceil_div(outlook.steps, ceil_div(outlook.steps, steps)), 2);
  orders.steps = std::min(steps, outlook.steps);
  orders.round_steps = alone ? orders.steps : std::min(unit, orders.steps);
}

/// Epochs start short, so that a wrong guess costs little and new code is taken up soon. They grow until the pause
/// between them is a small part of what the leader gains from the others.
double Balancer::epoch_seconds(const Orders& orders, const std::vector<Runner>& runners) const {
  constexpr double pause_seconds = 0.3e-3;
  constexpr double part_of_the_gain = 0.03;
  const int leader = leader_of(orders.split);
  const double calm = working(orders.split) == working(last_split_) ? calm_seconds_ : 0;
  if (working_members(orders.split) == 1) {
    const bool known = runners.size() == 1 || pace(leader, runners[leader]).settled();
    return known && runners[leader].compiled ? usual_epoch_seconds
                                             : std::clamp(calm, shortest_epoch_seconds, usual_epoch_seconds);
  }
  const double gain = 1 - share_of(orders.split, leader);
  const double longest = std::clamp(std::max(pause_seconds, meeting_seconds_.value()) / (part_of_the_gain * gain),
                                    usual_epoch_seconds, longest_epoch_seconds);
  return std::clamp(calm, shortest_epoch_seconds, longest);
}

void Balancer::observe(const Orders& orders, Outcome outcome) {
  constexpr double least_telling_seconds = 0.3e-3;
  if (orders.split != last_split_ && orders.steps >= 2 * orders.round_steps) discount_first_round(outcome);
  const Members team = working(orders.split);
  const double seconds = outcome.seconds - outcome.bring_seconds;
  standings_.resize(orders.split.size());
  last_split_.resize(orders.split.size());
  calm_seconds_ = (team == working(last_split_) ? calm_seconds_ : 0) + seconds;
  steady_seconds_ += seconds;
  if (orders.horizon < last_horizon_) moving_seconds_ += outcome.bring_seconds;
  untried_seconds_ = orders.on_trial.empty() ? untried_seconds_ + outcome.seconds : 0;
  for (const int m : orders.on_trial) {
    Standing& member = standings_[m];
    for (Pace* pace : {&member.pace[0], &member.pace[1], &member.halos, &links_}) pace->forget();
    member.drag = {};
    if (count(team) == 1 + count(orders.on_trial)) meeting_seconds_ = Mean(usual_meeting_seconds);
  }
  if (orders.bring_seconds > least_telling_seconds) links_.observe(orders.bring_seconds, outcome.bring_seconds);

  for (int m = 0; m < count(standings_); ++m) standings_[m].pass(outcome.seconds, !orders.split[m].empty());
  // A newcomer's first epoch pays for threads, buffers and wrong guesses, which later ones do not.
  const bool typical = std::ranges::none_of(
      team, [&](int m) { return last_split_[m].empty() && !pace(m, orders.runners[m]).settled(); });
  std::vector<Pace::News> news(standings_.size());
  for (int i = 0; i < count(team); ++i)
    news[team[i]] = learn_pace(orders, team[i], borders_at(i, team), outcome.efforts[team[i]]);
  if (count(team) > 1 && typical) {
    learn_waits(orders, outcome, news);
    if (!orders.fixed) audit(orders, seconds);
  }
  if (count(team) > 1 && orders.steps > orders.round_steps) last_round_steps_ = orders.round_steps;
  has_met_ = has_met_ || count(team) > 1;
  last_split_ = orders.split;
  last_horizon_ = orders.horizon;
}

Pace::News Balancer::learn_pace(const Orders& orders, int member, int borders, const Effort& effort) {
  const Runner& runner = orders.runners[member];
  Standing& standing = standings_[member];
  const std::span<const double> rounds = effort.round_seconds;
  const std::int64_t steps = orders.steps;
  standing.halos.observe(runner.halo_seconds * static_cast<double>(borders * steps), effort.copy_seconds);
  const double seconds = sum_of(rounds);
  const double expected = orders.step_seconds[member] * static_cast<double>(steps);
  if (borders == 0 && runner.rate_alone > 0 && runner.compiled)
    standing.alone.observe(expected * runner.rate / runner.rate_alone, seconds);
  standing.last_speed = seconds > 0 ? expected / seconds : 1;
  const Pace::News news = standing.pace.at(runner.compiled ? 1 : 0)
                              .observe(expected, seconds, jitter_of(rounds.first(steps / orders.round_steps)));
  if (news != Pace::News::none) calm_seconds_ = std::min(calm_seconds_, 2 * shortest_epoch_seconds);
  if (news == Pace::News::change && steady_seconds_ > seconds) {
    const bool in_vain = 8 * std::exchange(moving_seconds_, 0) > steady_seconds_;
    persistence_ = in_vain ? persistence_ / 2 : std::min(1.1 * persistence_, usual_persistence);
    steady_seconds_ = seconds;
  }
  return news;
}

/// What an epoch took beyond its members' work is the fault of those that were last in a round, or else the cost of
/// meeting. Longer rounds even out some lateness, so a part of that counts as meeting too.
void Balancer::learn_waits(const Orders& orders, const Outcome& outcome, const std::vector<Pace::News>& news) {
  constexpr double evened_out = 0.25;
  const Members team = working(orders.split);
  const std::int64_t rounds = ceil_div(orders.steps, orders.round_steps);
  std::vector<double> late(standings_.size());
  double work = 0;
  for (std::int64_t round = 0; round < rounds; ++round) {
    const auto busy = [&](int m) {
      const Effort& effort = outcome.efforts[m];
      const bool hidden = m == orders.sends_last && orders.runners[m].copies_aside;
      return effort.round_seconds[round] + (hidden ? 0 : effort.copy_seconds / static_cast<double>(rounds));
    };
    const int last = std::ranges::max(team, {}, busy);
    double mean = 0;
    for (const int m : team) mean += share_of(orders.split, m) * busy(m);
    // It is the others' margin that makes this one last.
    if (last == orders.sends_last) mean = busy(last);
    work += mean;
    late[last] += busy(last) - mean;
  }
  if (work <= 0) return;
  // Fetching halos before each epoch is a cost of meeting. Moving rows, or allocating once, is not.
  const double fetching = orders.bring_seconds > 0 ? 0 : outcome.bring_seconds;
  const double recurring = std::min(fetching, std::exchange(last_fetching_seconds_, fetching));
  const double lost = std::max(outcome.seconds - outcome.bring_seconds + recurring - work, 0.0);
  const double felt = sum_of(late) > lost ? lost / sum_of(late) : 1;
  double meeting = lost - felt * sum_of(late);
  for (const int m : orders.fixed ? Members() : team) {
    Standing& member = standings_[m];
    const double suspect = std::exchange(member.suspect_seconds, news[m] == Pace::News::doubt ? felt * late[m] : 0);
    const double fault = news[m] == Pace::News::change ? 0 : suspect + felt * late[m] - member.suspect_seconds;
    const double even = news[m] == Pace::News::none ? evened_out * felt * late[m] : 0;
    member.drag.observe((fault - even) / work, work);
    meeting += even;
  }
  meeting_seconds_.observe(meeting / static_cast<double>(rounds), work);
}

/// Whatever the model says, a team that has lately been slower than its fastest member would have been leaves the work
/// to that one for a while, once it has lost as much as that move takes.
void Balancer::audit(const Orders& orders, double seconds) {
  constexpr double memory_seconds = 3;
  constexpr double tolerated_seconds = 5e-3;
  constexpr double least_pooled_gain = 1.03;  // A rate alone is old news.
  const Members team = working(orders.split);
  // An epoch's expected times rest on the rates from before it.
  const auto rate = [&](int m) {
    return std::max(orders.runners[m].rate * standings_[m].last_speed,
                    least_pooled_gain * orders.runners[m].rate_alone);
  };
  const int fastest = std::ranges::max(team, {}, rate);
  const std::int64_t rows = orders.split.back().hi;
  const double alone = static_cast<double>(rows) * static_cast<double>(orders.steps) / rate(fastest);
  saved_seconds_ = saved_seconds_ * std::exp(-seconds / memory_seconds) + alone - seconds;
  if (saved_seconds_ > -std::max(tolerated_seconds, orders.parting_seconds)) return;
  saved_seconds_ = 0;
  for (const int m : team) standings_[m].dismissed = m != fastest && orders.runners[fastest].capacity >= rows;
}

}  // namespace inspan::plan
