#pragma once

#include "inspan/team.hpp"
#include "ir/evaluate.hpp"
#include "lower/tiles.hpp"
#include "runtime/storage.hpp"

namespace inspan::runtime {

/// What a map's arguments come to.
struct MapBinding {
  lower::MapVariant variant;
  std::vector<ir::Bits> uniforms;  ///< With no settings yet.
  std::int64_t columns = 1;        ///< Of its dealt loop.
  /// For each keyed result.
  struct Table {
    const ir::Sink* sink;
    Shape shape;
    std::int64_t first_word;
  };
  std::vector<Table> tables;
  std::int64_t table_words = 0;
};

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
  MapBinding map;

  bool can_stream() const { return !has_indices && !trace.routine; }
  /// The items that a member's rows of a split stand for. A sparse row weighs as much as its entries and one more.
  Range items_for(Range share) const;
  /// The rows of a field's array that some items read or write.
  Range rows_for(int field, Range items) const;
};

/// Checks a map's arrays against one another, and gives the job its shape. Throws InputError.
void bind_map(Job& job);
/// Such as "argument 2", for a field of a map.
std::string array_in(const ir::Trace& trace, int field);
/// A map's arguments, and then an array for each of its stored results.
std::vector<Argument> with_results(const Kernel& map, std::vector<Argument> arguments,
                                   const std::vector<AnyArray>& into);
/// Those of its results that are arrays, given its keyed tables.
std::vector<AnyArray> arrays_of(const Job& job, std::span<const std::int64_t> tables);
/// The params and arrays, which are checked only for their types.
void bind_arguments(const ir::Trace& trace, const Run& run, const std::vector<Argument>& arguments,
                    std::vector<Job::ParamValue>& params, std::vector<Storage*>& fields);

/// Throws InputError unless the kernel can run on a grid with this many axes.
void check_rank(const ir::Trace& trace, int rank);

/// The kinds of a kernel's reductions, in order.
std::vector<Reduction::Kind> reduction_kinds(const ir::Trace& trace);

/// A pass's uniforms for each of some steps: the work on params alone, done once on the host.
std::vector<ir::Bits> uniforms(const Job& job, const lower::Pass& pass, std::int64_t first_step, int steps);

}  // namespace inspan::runtime
