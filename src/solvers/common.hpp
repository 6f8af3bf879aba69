#pragma once

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <tuple>

#include "inspan/error.hpp"
#include "inspan/kernel.hpp"

namespace inspan::solvers {

/// `record(keys...)`, which is called once in a process for each combination of keys.
template <auto record, class... Key>
const Kernel& recorded_once(Key... keys) {
  static std::mutex mutex;
  static std::map<std::tuple<Key...>, Kernel> kernels;
  const std::scoped_lock lock(mutex);
  const auto found = kernels.find({keys...});
  if (found != kernels.end()) return found->second;
  return kernels.emplace(std::tuple{keys...}, record(keys...)).first->second;
}

inline void require_floating(std::string_view solver, Type type) {
  if (is_float(type)) return;
  throw InputError(fmt::format("{}: cannot compute in {}; use float32 or float64", solver, name_of(type)));
}

inline void require_rank(std::string_view solver, int rank, int least) {
  if (rank >= least && rank <= max_rank) return;
  throw InputError(fmt::format("{}: the grid has {} {}; give one with {} to {}", solver, rank,
                               rank == 1 ? "axis" : "axes", least, max_rank));
}

inline void require_count(std::string_view solver, std::string_view name, std::int64_t count) {
  if (count < 0) throw InputError(fmt::format("{}: {} is {}; give 0 or more", solver, name, count));
}

/// The largest step at which explicit diffusion at unit conductance is stable.
inline double stable_step(int rank) { return 0.5 / rank; }

}  // namespace inspan::solvers
