#pragma once

#include "inspan/kernel.hpp"
#include "ir/graph.hpp"

namespace inspan::ir {

struct CountedLoop {
  enum class Kind : std::uint8_t {
    ordered,
    columns,  ///< It carries nothing, and has sinks.
    /// One turn where `end` is true. That changes nothing elsewhere, so a device may take it there too.
    guarded,
  };
  Kind kind = Kind::ordered;
  Id begin = none, end = none, counter = none;
  std::vector<Id> initial{}, carried{}, next{}, outcomes{};

  int parent = -1;             ///< The innermost loop that it depends on.
  std::vector<Id> captures{};  ///< What its turns use from outside it.
  bool is_tiled = false;       ///< Whether it is its parent's tiled_loop().
  double operations = 0;       ///< In a turn, without its inner loops.
};

/// Where a map's values go.
struct Sink {
  enum class Kind : std::uint8_t { cell, row, scan, reduction, keyed };
  Kind kind;
  std::vector<Id> values;
  int slot = 0;   ///< A field, or the number of a reduction.
  int loop = -1;  ///< Of the columns that it depends on.
  Reduction::Kind how = Reduction::Kind::sum;

  // A keyed one adds int64 values to places in a table where it is `wanted`, or keeps the larger as unsigned.
  std::vector<Id> places{};
  Id wanted = none, bins = none;
  Type type = Type::int64;  ///< Of what the user reduces.

  std::vector<Id> roots() const;
};

/// A keyed sink's words for one cell: some limbs of an Accumulator and its three words for values that are not finite,
/// or else one word.
struct KeyedCell {
  KeyedCell(Reduction::Kind how, Type type);
  int first_limb = 0, words = 1;
};

/// An index whose range is known before a run, so that the host checks it and the devices need not.
struct Requirement {
  Id first, end;
  int field, axis;
};

/// A simplified map. Its nodes are in order, loops included: an outcome follows all that its loop computes.
struct Routine {
  static constexpr int most_loops = 64;
  /// The slot of an Op::checked is twice its field plus its axis, or this for a key.
  static constexpr int key_slot = 1 << 20;

  Graph graph;
  std::vector<CountedLoop> loops;
  std::vector<Sink> sinks;
  std::vector<Requirement> requirements;
  std::vector<int> ranks;  ///< Of each field's array, or 0 if any will do.
  double operations = 0;   ///< Outside all loops.

  struct Facts {
    std::uint64_t loops = 0;    ///< A bit for each loop that it depends on,
    std::uint64_t carries = 0;  ///< and for each on whose carried values it does.
    bool varies = false;        ///< From item to item.
    bool on_host = false;       ///< It depends on params and sizes alone.
  };
  std::vector<Facts> facts;  ///< For each node.

  /// Fills in the facts of the nodes that have none.
  void learn_facts();
  /// Simplifies the graph, and fills in the rest.
  void finish();

  /// The loop in whose turns a node is computed, or -1.
  int home(Id id) const { return innermost(facts[id].loops); }
  bool is_inside(Id id, int loop) const;
  /// Those of an outcome are all that its loop starts from and computes.
  std::vector<Id> operands(Id id) const;
  bool is_item(Id id) const { return graph[id].op == Op::index; }
  /// The loop of columns that has all sinks, so that its turns may be dealt out as items are, or -1.
  int dealt_loop() const;
  /// A loop within this one whose turns several of this one's can take together, or -1.
  int tiled_loop(int loop) const;
  const Sink* scan() const;
  bool reads(int field) const;
  std::string to_string() const;

 private:
  int innermost(std::uint64_t bits) const;
  std::vector<Id*> roots();
};

/// A scan folds each run of values, then each group of runs, then a tile's groups, and then the tiles in the widest
/// type of their kind.
struct ScanTree {
  static constexpr int group = 16, runs = group * group;
  static constexpr int run(Type type) { return 96 / size_of(type); }
  static constexpr int tile(Type type) { return runs * run(type); }
  static constexpr Type carry(Type type) { return is_float(type) ? Type::float64 : Type::int64; }
  static Bits identity(Reduction::Kind how, Type type);
};

}  // namespace inspan::ir
