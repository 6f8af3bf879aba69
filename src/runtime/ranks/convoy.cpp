// An epoch on several ranks: its rounds, and what all must learn of it.
#include "runtime/ranks/convoy.hpp"

#include <cstring>
#include <numeric>
#include <ranges>

#include "inspan/error.hpp"
#include "runtime/ranks/post.hpp"

namespace inspan::runtime {
namespace {

/// What the ranks read and write of one array in a round.
struct Demand {
  Storage* array;
  std::vector<Range> read, written;
  Shipment shipment{};
};

bool any_rows(const std::vector<Range>& ranges) { return std::ranges::any_of(ranges, std::not_fn(&Range::empty)); }

std::vector<Demand> demands_of(const Job& job, const lower::Pass& pass, const std::vector<Range>& rows, int steps) {
  std::vector<Demand> demands;
  for (int f = 0; f < count(job.fields); ++f) {
    if (job.fields[f]->bytes() == 0) continue;
    auto demand = std::ranges::find(demands, job.fields[f], &Demand::array);
    if (demand == demands.end())
      demand =
          demands.insert(demand, {job.fields[f], std::vector<Range>(rows.size()), std::vector<Range>(rows.size())});
    for (const int rank : plan::working(rows)) {
      Range read;
      if (!job.trace.routine)
        read = plan::rows_read(pass, f, rows[rank], steps, job.shape[0], job.fields[f]->rows(),
                               rows[rank].size() == job.shape[0], job.indices[f][split_axis(pass.rank)]);
      if (job.trace.routine && pass.channels[f].entry >= 0) read = job.rows_for(f, rows[rank]);
      demand->read[rank] = demand->read[rank] | read;
      if (job.trace.routine ? pass.channels[f].stored : pass.stored_channel(f) >= 0) demand->written[rank] = rows[rank];
    }
  }
  std::erase_if(demands, [](const Demand& demand) { return !any_rows(demand.read) && !any_rows(demand.written); });
  return demands;
}

/// All arrays' rows travel in one exchange. Returns the seconds that it waited.
double fetch(const Ranks& ranks, std::vector<Demand>& demands) {
  std::vector<Letter> outgoing, incoming;
  for (Demand& demand : demands) {
    demand.array->order(ranks, demand.read, demand.shipment);
    outgoing.append_range(demand.shipment.outgoing);
    incoming.append_range(demand.shipment.incoming);
  }
  const double start = now();
  ranks.post()->trade(outgoing, incoming);
  const double waited = now() - start;
  for (const Demand& demand : demands) demand.array->accept(demand.shipment);
  return waited;
}

}  // namespace

/// What one rank did. Its entries are all doubles, to be gathered at once.
struct Convoy::Log {
  enum Entry : std::uint8_t { seconds, bring_seconds, copy_seconds, fused_steps, pausing, faulted, first_round };
  std::vector<double> entries = std::vector<double>(first_round);
  std::array<char, 400> fault{};  ///< What was wrong with a map's data. All learn of it, so that all can go on.
};

/// A map's items are not quite its share of a split.
Range Convoy::rows_of(Range share) const { return job_.trace.routine ? job_.items_for(share) : share; }

void Convoy::advance(Step& step, const Stretch& stretch, const Readiness& readiness) {
  const std::vector<plan::Runner> runners = meet(runner(step, stretch, readiness));
  plan::Orders orders = ranks_.is_first() ? plan(step, stretch, runners) : plan::Orders();
  announce(orders);
  const double start = now();
  Findings findings = ledger_.blank_findings(orders.steps);
  Log log;
  for (std::int64_t done = 0; done < orders.steps; done += orders.round_steps) {
    log.entries.push_back(0);
    for (int pass = 0; pass < count(step.passes); ++pass) {
      Round one{orders.split[ranks_.rank()], pass, ledger_.next_step() + done,
                std::min(orders.round_steps, orders.steps - done)};
      const auto series = std::span(findings.series).subspan(done * job_.sites.size(), one.steps * job_.sites.size());
      one.findings = {std::vector<ir::Accumulator>(findings.totals.size()),
                      {series.begin(), series.end()},
                      std::move(findings.tables)};
      round(step, stretch, readiness, orders.split, one, log);
      for (int i = 0; i < count(findings.totals); ++i) findings.totals[i].merge(one.findings.totals[i]);
      std::ranges::copy(one.findings.series, series.begin());
      findings.tables = std::move(one.findings.tables);
    }
  }
  log.entries[Log::seconds] = now() - start;
  log.entries[Log::pausing] = ledger_.seconds_left() <= 0 ? 1 : 0;
  merge(orders.split, findings);
  close(step, orders, log, findings);
}

void Convoy::round(Step& step, const Stretch& stretch, const Readiness& readiness, const plan::Split& split,
                   Round& round, Log& log) {
  if (job_.trace.routine && job_.map.columns == 0) return;
  const double start = now();
  std::vector<Range> rows(split.size());
  std::ranges::transform(split, rows.begin(), std::bind_front(&Convoy::rows_of, this));
  std::vector<Demand> demands = demands_of(job_, *step.passes[round.pass], rows, static_cast<int>(round.steps));
  const double waited = fetch(ranks_, demands);
  double bringing = now() - start;
  const bool scans = job_.trace.routine && job_.trace.routine->scan() != nullptr;
  if (scans) pass_carry(rows, round.carry.emplace(first_carry(job_)), false);
  if (!rows[ranks_.rank()].empty()) try {
      const plan::Outcome outcome = resident_.take(step, stretch, readiness, round);
      log.entries.back() += outcome.seconds - outcome.bring_seconds;
      bringing += outcome.bring_seconds;
      log.entries[Log::fused_steps] = std::max<double>(log.entries[Log::fused_steps], round.fused_steps);
    } catch (const InputError& error) {
      if (!job_.trace.routine) throw;
      log.entries[Log::faulted] = 1;
      std::string_view(error.what()).copy(log.fault.data(), log.fault.size() - 1);
    }
  if (scans) pass_carry(rows, *round.carry, true);
  for (Demand& demand : demands) {
    const bool written = any_rows(demand.written);
    demand.array->placed(ranks_, written ? demand.written : demand.read, written);
  }
  // After the first round, a rank waits only for neighbours that are late.
  if (count(log.entries) == Log::first_round + 1 && round.pass == 0) {
    log.entries[Log::bring_seconds] = bringing;
  } else {
    log.entries[Log::copy_seconds] += bringing - waited;
  }
}

/// A scan's ranks take turns.
void Convoy::pass_carry(const plan::Split& split, ir::Bits& carry, bool sending) const {
  const plan::Members team = plan::working(split);
  const auto me = std::ranges::find(team, ranks_.rank());
  std::vector<Letter> letters, none;
  if (me != team.end() && me != (sending ? team.end() - 1 : team.begin()))
    std::memcpy(letters.emplace_back(me[sending ? 1 : -1], sizeof carry).data.get(), &carry, sizeof carry);
  ranks_.post()->trade(sending ? letters : none, sending ? none : letters);
  if (!letters.empty()) std::memcpy(&carry, letters[0].data.get(), sizeof carry);
}

void Convoy::merge(const plan::Split& split, Findings& findings) const {
  if (!findings.totals.empty()) {
    const std::vector<std::byte> all = ranks_.gather_bytes(std::as_bytes(std::span(findings.totals)));
    std::ranges::fill(findings.totals, ir::Accumulator());
    for (std::size_t i = 0; i < all.size() / sizeof(ir::Accumulator); ++i)
      findings.totals[i % findings.totals.size()].merge(reinterpret_cast<const ir::Accumulator*>(all.data())[i]);
  }
  if (!findings.series.empty()) {
    std::vector<std::int64_t> bits(findings.series.size());
    for (std::size_t i = 0; i < bits.size(); ++i) {
      if (split[ranks_.rank()].contains(job_.sites[i % job_.sites.size()].cell[split_axis(count(job_.shape))]))
        bits[i] = std::bit_cast<std::int64_t>(findings.series[i]);
    }
    ranks_.post()->combine(bits, true);
    std::memcpy(findings.series.data(), bits.data(), bits.size() * sizeof bits[0]);
  }
  std::span words(findings.tables);
  for (const MapBinding::Table& table : job_.map.tables | std::views::reverse) {
    ranks_.post()->combine(words.subspan(table.first_word), table.sink->how == Reduction::Kind::sum);
    words = words.first(table.first_word);
  }
}

void Convoy::close(Step& step, const plan::Orders& orders, const Log& log, const Findings& findings) {
  const std::vector<std::byte> bytes = ranks_.gather_bytes(std::as_bytes(std::span(log.entries)));
  const std::span all(reinterpret_cast<const double*>(bytes.data()), bytes.size() / sizeof(double));
  plan::Outcome outcome;
  std::vector<Work> work;
  std::vector<double> weights;
  for (const auto entries : all | std::views::chunk(log.entries.size())) {
    if (entries[Log::faulted] != 0) throw InputError(ranks_.gather(log.fault)[work.size()].data());
    outcome.seconds = std::max(outcome.seconds, entries[Log::seconds]);
    outcome.bring_seconds = std::max(outcome.bring_seconds, entries[Log::bring_seconds]);
    const auto& [rounds, copying] = outcome.efforts.emplace_back(
        std::vector(entries.begin() + Log::first_round, entries.end()), entries[Log::copy_seconds]);
    weights.push_back(static_cast<double>(orders.split[work.size()].size()));
    work.push_back({weights.back() / static_cast<double>(job_.shape[0]), std::reduce(rounds.begin(), rounds.end()),
                    entries[Log::bring_seconds] + copying, static_cast<int>(entries[Log::fused_steps])});
  }
  pausing_ = all[Log::pausing] != 0;
  if (ranks_.is_first()) step.rank_balancers[size_class(job_.shape)].observe(orders, outcome);
  crew_.rank_weights[size_class(job_.shape)] = weights;
  crew_.measured += plan::part_of_static_trial(outcome.seconds - outcome.bring_seconds);
  ledger_.enter(step, orders.steps, outcome.seconds, work, findings);
}

}  // namespace inspan::runtime
