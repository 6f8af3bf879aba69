#pragma once

#include <deque>

#include "emit/gpu_common.hpp"

namespace inspan::emit {

/// Prints a map for a block of items: a patch of vectors on a CPU, or of scalars in a GPU's thread. What all items
/// share is computed once, as a scalar. What vectors cannot do is done lane by lane, in scalars too.
///
/// The text uses these of a dialect: each_lane, which sets `at`; own_item and lane_of(T, array) within it;
/// any_lane(mask), checked(index, limit, fault), read_cell(T, address), unroll(turns), add_word and max_word.
class MapPrinter {
 public:
  virtual ~MapPrinter() = default;

 protected:
  using Id = ir::Id;
  /// One for each of the patch, or one scalar.
  using Names = std::vector<std::string>;
  using Action = std::function<void()>;

  MapPrinter(const lower::Pass& pass, bool vectors, int patch, int tile)
      : pass_(pass), routine_(*pass.routine), graph_(routine_.graph), patch_(patch), tile_(tile), vectors_(vectors) {}

  /// All of the routine. The dealt loop takes the columns from `first_column` up to `end_column`.
  void print_sinks();

  /// Of the items, as int32 or int64.
  virtual Names items(Type type) = 0;
  /// A Field's cells, or a gather that varies.
  virtual Names load(Id id) = 0;
  /// Any but a keyed one.
  virtual void print_sink(const ir::Sink& sink) = 0;
  /// Prints `turn` once or more, in a loop that is not tiled.
  virtual void print_turns(int loop, const std::string& begin, const std::string& end, const Action& turn);
  virtual void print_tiles(int loop, int inner, const std::string& begin, const std::string& end, const Action& turn);
  virtual std::string read_shared(Id gather);

  const Names& compute(Id root);
  const std::string& scalar(Id id) { return compute(id)[0]; }
  /// In the patch's form, even if it does not vary.
  Names spread(Id id);
  Names several(Type type, const std::function<std::string(int)>& expression);
  void bind(Id id, Names names) { frames_.back().names[key_of(id)] = std::move(names); }
  /// Names that `print` binds end with it.
  void within_frame(const Action& print);
  /// Computes what a loop's turns use from outside it.
  void prepare(const std::vector<Id>& ids);
  /// Variables for a loop's carried values, and the statements that take them through a turn.
  std::vector<Names> declare(const ir::CountedLoop& loop);
  void advance(const ir::CountedLoop& loop, const std::vector<Names>& variables);
  /// What depends on `outer`, or is carried by `inner`, has names for each copy while `print` runs.
  void in_copy(int outer, int inner, int copy, const Action& print);
  /// A gather or a load, lane by lane.
  Names by_lanes(Id id);

  std::string address(int field, const std::string& row, const std::string& column = "0") const;
  static std::string setting(int slot) { return fmt::format("a.values[0][{}].as_i64", slot); }
  std::string fresh(std::string_view stem) { return fmt::format("{}{}", stem, ++named_); }
  bool varies(Id id) const { return routine_.facts[id].varies; }
  bool in_lanes() const { return lane_frame_ > 0; }

  const lower::Pass& pass_;
  const ir::Routine& routine_;
  const ir::Graph& graph_;
  Text text_;
  int patch_, tile_;
  int widest_ = 4;  ///< Of the vectors so far.

 private:
  using Key = std::pair<Id, int>;
  struct Frame {
    std::map<Key, Names> names;
    std::map<Key, std::string> spread;
  };

  Key key_of(Id id) const;
  const Names* find(Id id) const;
  Names print(Id id);
  bool is_narrow_item(Id id) const;
  void print_loop(int number);
  void print_all_turns(int loop, const std::string& begin, const std::string& end, const Action& turn);
  /// `print` works on one lane. It may compute the `roots`, and take turns of that loop.
  void each_lane(const std::vector<Id>& roots, int loop, const Action& print);
  std::string lane_array(Type type, const Names& names);
  Names from_array(const std::string& array) const;
  void print_keyed(const ir::Sink& sink);
  std::string any(const Names& masks) const;

  bool vectors_;
  std::deque<Frame> frames_{1};
  int lane_frame_ = 0;  ///< The first in which names are of one lane.
  struct Copy {
    int outer = -1, inner = -1, number = 0;
  } copy_;
  int named_ = 0;
};

}  // namespace inspan::emit
