#pragma once

#include "inspan/team.hpp"
#include "ir/evaluate.hpp"
#include "lower/tiles.hpp"
#include "runtime/storage.hpp"

namespace inspan::runtime {

/// A kernel with its arguments, checked against one another. It refers to what it was made from.
struct Job {
  /// Throws InputError.
  Job(const Kernel& kernel, const Run& run, const std::vector<Argument>& arguments);

  struct ParamValue {
    ir::Bits scalar = 0;
    const std::vector<double>* table = nullptr;
  };

  const Kernel& kernel;
  const ir::Trace& trace;
  const Run& run;
  const std::vector<Argument>& arguments;
  std::vector<Storage*> fields;
  /// For each field, as View::indices.
  std::vector<std::array<std::span<const std::int32_t>, 3>> indices;
  bool has_indices = false;
  std::vector<ParamValue> params;
  Shape shape;
  /// The run's sources, then its probes.
  std::vector<lower::Site> sites;
};

/// Throws InputError unless the kernel can run on a grid with this many axes.
void check_rank(const ir::Trace& trace, int rank);

/// The kinds of a kernel's reductions, in order.
std::vector<Reduction::Kind> reduction_kinds(const ir::Trace& trace);

/// A pass's uniforms for each of some steps: the work on params alone, done once on the host.
std::vector<ir::Bits> uniforms(const Job& job, const lower::Pass& pass, std::int64_t first_step, int steps);

}  // namespace inspan::runtime
