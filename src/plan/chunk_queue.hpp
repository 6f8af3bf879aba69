#pragma once

#include <map>

#include "plan/streaming.hpp"

namespace inspan::plan {

struct Chunk {
  Range rows;
  bool counted = false;  ///< Its reductions are in the totals, from a member that failed to store all of it.
};

/// The rows of one pass that no member has. They are handed out lowest first.
class ChunkQueue {
 public:
  explicit ChunkQueue(std::int64_t rows) : waiting_{{0, {{0, rows}}}} {}

  /// Starts to hand out what is left. If the shares are fixed, each member gets its own and no more.
  void open(const StreamPlan& plan, double time);

  /// None if the others would finish all the rest before this member finished one more chunk. The member that the plan
  /// takes for the fastest is never turned away.
  std::optional<Chunk> take(int member, double time);
  void finish(int member, std::int64_t rows);
  void give_back(int member, const Chunk& chunk);

  std::int64_t rows_left() const;

 private:
  struct Taker {
    Portion portion;
    std::int64_t quota = 0;
    std::int64_t held = 0;
    std::int64_t finished = 0;
  };

  double rows_per_s(const Taker& taker, double time) const;
  bool is_too_slow(const Taker& taker, std::int64_t rows, double time) const;

  std::map<std::int64_t, Chunk> waiting_;  ///< By first row.
  std::vector<Taker> takers_;
  bool fixed_ = false;
  double opened_ = 0;
};

}  // namespace inspan::plan
