#pragma once

#include "plan/streaming.hpp"
#include "runtime/dispatch.hpp"

namespace inspan::runtime {

/// What the cost model needs to know to stream some steps. The arrays need not exist.
struct Prospect {
  const ir::Trace& trace;
  Step& step;
  const Shape& shape;
  std::int64_t steps;
  std::vector<bool> in_memory;  ///< By field.
  std::vector<double> rates;    ///< By member, as in plan::Runner.
  std::vector<bool> compiled;
  std::vector<bool> pinned{};          ///< By member: all the arrays are. It may leave out the last ones.
  std::map<int, double> most_bytes{};  ///< Of the members that have refused memory.
  bool to_sinks = false;
  bool begun = false;     ///< The pass is under way.
  bool allocated = true;  ///< The arrays that are in memory have taken theirs already.
  Range pass_steps{1, std::int64_t{1} << 20};
};

/// To a device and back.
double moved_bytes_per_row(const Prospect& prospect);
/// Of the arrays that are in memory.
double array_bytes(const Prospect& prospect);
/// What TeamOptions::memory_bytes leaves for arrays and buffers. Infinite if there is no limit.
double host_allowance(const Crew& crew);
/// Whether any resident split keeps within that.
bool limit_allows_residence(const Crew& crew, const Prospect& prospect);

/// Whether the team's policy and members, and the grid's size, leave a choice worth the cost model's time.
bool may_choose_to_stream(const Crew& crew, const Shape& shape);

std::optional<plan::StreamPlan> choose_stream(Crew& crew, const Prospect& prospect);

/// Throws InputError with the memory that the smallest chunk needs.
[[noreturn]] void refuse_stream(Crew& crew, const Prospect& prospect);

/// Whether a plan clearly beats a resident run that computes and moves rows for so long.
bool beats_residence(const Crew& crew, const plan::StreamPlan& plan, double resident_seconds);

}  // namespace inspan::runtime
