#include "plan/chunk_queue.hpp"

#include "plan/partition.hpp"

namespace inspan::plan {

void ChunkQueue::open(const StreamPlan& plan, double time) {
  const std::vector<Portion>& portions = plan.portions;
  fixed_ = plan.fixed_shares;
  std::vector<double> shares;
  shares.reserve(portions.size());
  for (const Portion& portion : portions) shares.push_back(portion.share);
  const Split quotas = split_by(shares, rows_left());
  takers_.clear();
  for (int m = 0; m < count(portions); ++m) takers_.push_back({portions[m], fixed_ ? quotas[m].size() : rows_left()});
  opened_ = time;
}

std::optional<Chunk> ChunkQueue::take(int member, double time) {
  if (waiting_.empty()) return {};
  Taker& taker = takers_[member];
  const Chunk first = waiting_.begin()->second;
  const std::int64_t rows = std::min({first.rows.size(), taker.portion.chunk_rows, taker.quota});
  if (rows == 0 || (!fixed_ && is_too_slow(taker, rows, time))) return {};
  const std::int64_t border = first.rows.lo + rows;
  waiting_.erase(waiting_.begin());
  if (border < first.rows.hi) waiting_[border] = {{border, first.rows.hi}, first.counted};
  taker.quota -= rows;
  taker.held += rows;
  return Chunk{{first.rows.lo, border}, first.counted};
}

void ChunkQueue::finish(int member, std::int64_t rows) {
  takers_[member].held -= rows;
  takers_[member].finished += rows;
}

void ChunkQueue::give_back(int member, const Chunk& chunk) {
  takers_[member].held -= chunk.rows.size();
  if (!chunk.rows.empty()) waiting_[chunk.rows.lo] = chunk;
}

std::int64_t ChunkQueue::rows_left() const {
  std::int64_t rows = 0;
  for (const auto& [first, chunk] : waiting_) rows += chunk.rows.size();
  return rows;
}

/// The plan's rate counts for as much as two chunks' worth of what has been seen.
double ChunkQueue::rows_per_s(const Taker& taker, double time) const {
  if (taker.portion.chunk_rows == 0) return 0;
  const double planned = 2.0 * static_cast<double>(taker.portion.chunk_rows);
  return (planned + static_cast<double>(taker.finished)) / (planned / taker.portion.rows_per_s + time - opened_);
}

bool ChunkQueue::is_too_slow(const Taker& taker, std::int64_t rows, double time) const {
  const auto planned_rate = [](const Taker& one) { return one.portion.rows_per_s; };
  if (&taker == &*std::ranges::max_element(takers_, {}, planned_rate)) return false;
  auto rest = static_cast<double>(rows_left());
  double others = 0;
  for (const Taker& other : takers_) {
    if (&other == &taker) continue;
    rest += static_cast<double>(other.held) / 2;
    others += rows_per_s(other, time);
  }
  return static_cast<double>(taker.held + rows) / rows_per_s(taker, time) > rest / others;
}

}  // namespace inspan::plan
