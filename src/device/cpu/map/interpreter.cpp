#include <cstring>
#include <numeric>
#include <ranges>

#include "device/cpu/map/host_map.hpp"
#include "ir/evaluate.hpp"

namespace inspan::device {
namespace {

using ir::Id;
using ir::Op;

constexpr int most_lanes = 256;
constexpr std::int64_t most_turned_cells = 1 << 20;

/// What all tasks share.
struct Script {
  explicit Script(std::shared_ptr<const lower::Pass> given) : pass(std::move(given)), bodies(routine.loops.size() + 1) {
    for (Id id = 0; id < routine.graph.size(); ++id) {
      const ir::Node& node = routine.graph[id];
      operations.push_back(ir::is_arithmetic(node.op) ? ir::loop_for(routine.graph, node) : nullptr);
      if (node.op != Op::counter && node.op != Op::carried && (node.op != Op::outcome || node.offset[0] == 0))
        bodies[routine.home(id) + 1].push_back(id);
      in_step.push_back(is_in_step(routine.home(id)));
      if (varies(id) && node.op != Op::gather) spread_all(routine.operands(id));
    }
    for (const ir::Sink& sink : routine.sinks) spread_all(sink.roots());
    for (const ir::CountedLoop& loop : routine.loops) {
      spread_all(loop.initial), spread_all(loop.next), spread_all({loop.begin, loop.end});
      swaps.push_back(std::ranges::all_of(loop.next, [&](Id id) {
        return varies(id) && operations[id] != nullptr && routine.home(id) == count(swaps) &&
               std::ranges::count(loop.next, id) == 1;
      }));
    }
  }

  bool varies(Id id) const { return routine.facts[id].varies; }
  bool is_in_step(int loop) const {
    return loop < 0 || (!varies(routine.loops[loop].counter) && is_in_step(routine.loops[loop].parent));
  }
  void spread_all(const std::vector<Id>& nodes) {
    for (const Id id : nodes) spread[id] = !varies(id);
  }

  std::shared_ptr<const lower::Pass> pass;
  const ir::Routine& routine = *pass->routine;
  std::vector<ir::Loop> operations;
  std::vector<std::vector<Id>> bodies;  ///< Outside all loops, and then of each.
  /// For each node: whether all lanes share its value but need a copy each, and whether they are in the items' order.
  std::vector<bool> spread = std::vector<bool>(routine.graph.size()), in_step;
  std::vector<bool> swaps;  ///< For each loop, whether every turn computes its next values afresh.
};

/// Takes a block of items through the routine, one operation at a time. What they all share is computed once.
class Reading {
 public:
  Reading(const Script& script, const Launch& launch, emit::MapTask& task)
      : script_(script),
        routine_(script.routine),
        launch_(launch),
        task_(task),
        room_(std::min<std::int64_t>(most_lanes, task.end - task.first)) {
    while (count(values_) < routine_.graph.size()) values_.push_back(borrow());
  }

  void run() {
    for (first_ = task_.first; first_ < task_.end; first_ += room_) {
      const int lanes = static_cast<int>(std::min<std::int64_t>(room_, task_.end - first_));
      for (std::vector<std::byte>& rows : turned_) rows.clear();
      take_turn(-1, lanes);
      for (const auto [l, loop] : std::views::enumerate(routine_.loops)) {
        if (loop.kind != ir::CountedLoop::Kind::columns) continue;
        const Range columns =
            l == routine_.dealt_loop() ? Range{task_.first_column, task_.end_column} : Range{0, wide(loop.end)[0]};
        for (std::int64_t column = columns.lo; column < columns.hi; ++column) {
          set_counter(loop, column, lanes);
          take_turn(static_cast<int>(l), lanes);
          fill_sinks(static_cast<int>(l), column, lanes);
        }
      }
      fill_sinks(-1, 0, lanes);
    }
  }

 private:
  using Buffer = std::unique_ptr<std::int64_t[]>;  // NOLINT(*-avoid-c-arrays)

  Buffer borrow() const { return std::make_unique_for_overwrite<std::int64_t[]>(room_); }  // NOLINT(*-avoid-c-arrays)
  std::int64_t* wide(Id id) const { return values_[id].get(); }
  int size(Id id) const { return size_of(routine_.graph[id].type); }

  /// `to(lane)` and `from(lane)` are addresses of values like a node's.
  void move(Id id, int lanes, const auto& to, const auto& from) const {
    const auto as = [&]<class Word>(Word) {
      for (int lane = 0; lane < lanes; ++lane) std::memcpy(to(Word{}, lane), from(Word{}, lane), sizeof(Word));
    };
    size(id) == 4 ? as(0) : as(std::int64_t{0});
  }
  static auto at(std::int64_t* buffer, const int* order = nullptr) {
    return [=]<class Word>(Word, int lane) {
      return reinterpret_cast<Word*>(buffer) + (order != nullptr ? order[lane] : lane);
    };
  }
  void fill(Id id, ir::Bits bits, int lanes) const {
    if (size(id) == 8) return void(std::fill_n(wide(id), lanes, bits));
    std::fill_n(wide(id), (lanes + 1) / 2, (bits & 0xffffffff) * 0x100000001);
  }
  void copy(Id to, Id from, int lanes) const { std::memcpy(wide(to), wide(from), std::size_t{1} * lanes * size(to)); }

  auto cells(int field, const auto& row, const auto& column) const {
    const View& view = launch_.inputs[field];
    const std::int64_t stride = view.stride[routine_.ranks[field] == 1 ? X : Z];
    return [=, origin = view.cell({})](auto word, int lane) {
      return origin + row(lane) * stride + column(lane) * sizeof word;
    };
  }
  auto own_cells(int field, std::int64_t column) const {
    return cells(field, [first = first_](int lane) { return first + lane; }, [=](int) { return column; });
  }

  /// The block's own rows, column by column, or null if they are too long.
  const std::byte* turned(Id id, int lanes) {
    const int field = routine_.graph[id].slot;
    const std::int64_t width = launch_.inputs[field].extent[X];
    if (width * lanes > most_turned_cells) return nullptr;
    std::vector<std::byte>& rows = turned_[field];
    if (!rows.empty()) return rows.data();
    rows.resize(width * lanes * size(id));
    for (std::int64_t column = 0; column < width; ++column) {
      move(
          id, lanes, [&](auto word, int lane) { return &rows[(column * lanes + lane) * sizeof word]; },
          own_cells(field, column));
    }
    return rows.data();
  }

  void gather(Id id, int lanes) {
    const ir::Node& node = routine_.graph[id];
    const Id row = node.args[0], column = node.args[1];
    if (routine_.is_item(row) && !script_.varies(column) && routine_.ranks[node.slot] == 2 && script_.in_step[id] &&
        routine_.home(id) >= 0) {
      const std::size_t bytes = std::size_t{1} * lanes * size(id);
      if (const std::byte* rows = turned(id, lanes))
        return void(std::memcpy(wide(id), rows + *wide(column) * bytes, bytes));
    }
    const auto of = [&](Id index) {
      return [values = wide(index), step = script_.varies(index) ? 1 : 0](int lane) { return values[lane * step]; };
    };
    move(id, lanes, at(wide(id)), cells(node.slot, of(row), of(column)));
  }

  void compute(Id id, int lanes) {
    using lower::MapUniforms;
    const ir::Node& node = routine_.graph[id];
    const auto operand = [&](int i) { return node.args[i] == ir::none ? nullptr : wide(node.args[i]); };
    switch (node.op) {
      case Op::constant: return fill(id, node.bits, lanes);
      case Op::extent: return fill(id, launch_.region.extent[X], lanes);
      case Op::length: return fill(id, launch_.uniforms[MapUniforms::length(node.slot)], lanes);
      case Op::param:
        return fill(id, launch_.uniforms[MapUniforms::param(count(script_.pass->scales), node.slot)], lanes);
      case Op::index: return std::iota(wide(id), wide(id) + lanes, first_);
      case Op::load: return move(id, lanes, at(wide(id)), own_cells(node.slot, 0));
      case Op::gather: return gather(id, lanes);
      case Op::checked:
        for (int lane = 0; lane < lanes; ++lane) {
          const bool inside = Range{0, operand(1)[lane]}.contains(operand(0)[lane]);
          wide(id)[lane] = inside ? operand(0)[lane] : (task_.fault = node.slot + 1, 0);
        }
        return;
      case Op::outcome: return run_loop(node.slot, lanes);
      default: script_.operations[id](wide(id), operand(0), operand(1), operand(2), lanes);
    }
  }

  void take_turn(int loop, int lanes) {
    for (const Id id : script_.bodies[loop + 1]) {
      compute(id, script_.varies(id) ? lanes : 1);
      if (script_.spread[id]) fill(id, *wide(id), lanes);
    }
  }

  void set_counter(const ir::CountedLoop& loop, std::int64_t value, int lanes) const {
    fill(loop.counter, value, script_.spread[loop.counter] ? lanes : 1);
  }

  /// The outcomes serve as a second set of carried values.
  void carry(const ir::CountedLoop& loop, int lanes) const {
    for (const auto [outcome, next] : std::views::zip(loop.outcomes, loop.next)) copy(outcome, next, lanes);
    for (const auto [carried, outcome] : std::views::zip(loop.carried, loop.outcomes)) copy(carried, outcome, lanes);
  }

  void run_even_loop(int number, int lanes) {
    const ir::CountedLoop& loop = routine_.loops[number];
    for (const auto [carried, initial] : std::views::zip(loop.carried, loop.initial)) copy(carried, initial, lanes);
    for (std::int64_t turn = *wide(loop.begin), end = *wide(loop.end); turn < end; ++turn) {
      set_counter(loop, turn, lanes);
      take_turn(number, lanes);
      if (!script_.swaps[number]) {
        carry(loop, lanes);
        continue;
      }
      for (const auto [carried, next] : std::views::zip(loop.carried, loop.next)) values_[carried].swap(values_[next]);
    }
    for (const auto [outcome, carried] : std::views::zip(loop.outcomes, loop.carried)) copy(outcome, carried, lanes);
  }

  /// Lanes with more turns go first, so those that are still at work are always the first ones.
  void run_loop(int number, int lanes) {
    const ir::CountedLoop& loop = routine_.loops[number];
    const bool guarded = loop.kind == ir::CountedLoop::Kind::guarded, ragged = script_.varies(loop.counter);
    if (!guarded && !ragged) return run_even_loop(number, lanes);
    const auto turns = [&, begin = wide(loop.begin), end = wide(loop.end)](int lane) -> std::int64_t {
      return guarded ? -reinterpret_cast<const int*>(end)[lane] : end[lane] - begin[lane];
    };
    for (const auto [outcome, initial] : std::views::zip(loop.outcomes, loop.initial)) copy(outcome, initial, lanes);
    std::vector<int> order(std::from_range,
                           std::views::iota(0, lanes) | std::views::filter([&](int lane) { return turns(lane) > 0; }));
    if (order.empty()) return;
    if (ragged) std::ranges::sort(order, std::greater(), turns);
    int busy = count(order);
    std::vector<Buffer> outside;
    for (const auto [carried, initial] : std::views::zip(loop.carried, loop.initial))
      move(carried, busy, at(wide(carried)), at(wide(initial), order.data()));
    move(loop.counter, busy, at(wide(loop.counter)), at(wide(loop.begin), order.data()));
    auto own = loop.captures | std::views::filter([&](Id id) { return script_.varies(id); });
    for (const Id id : own) {
      outside.push_back(std::exchange(values_[id], borrow()));
      move(id, busy, at(wide(id)), at(outside.back().get(), order.data()));
    }
    for (std::int64_t turn = 1; busy > 0; ++turn) {
      take_turn(number, busy);
      carry(loop, busy);
      while (busy > 0 && turns(order[busy - 1]) <= turn) --busy;
      for (std::int64_t& counter : std::span(wide(loop.counter), busy)) ++counter;
    }
    for (auto [id, buffer] : std::views::zip(own, outside)) values_[id] = std::move(buffer);
    for (const auto [outcome, initial, carried] : std::views::zip(loop.outcomes, loop.initial, loop.carried)) {
      copy(outcome, initial, lanes);
      move(outcome, count(order), at(wide(outcome), order.data()), at(wide(carried)));
    }
  }

  void fill_keyed(const ir::Sink& sink, int lanes) const {
    for (const auto [place, value] : std::views::zip(sink.places, sink.values)) {
      for (int lane = 0; lane < lanes; ++lane) {
        if (reinterpret_cast<const int*>(wide(sink.wanted))[lane] == 0) continue;
        unsigned long long &word = task_.table[wide(place)[lane]], given = wide(value)[lane];
        word = sink.how == Reduction::Kind::sum ? word + given : std::max(word, given);
      }
    }
  }

  void fill_sinks(int loop, std::int64_t column, int lanes) {
    for (const ir::Sink& sink : routine_.sinks) {
      if (sink.loop != loop) continue;
      const Id value = sink.values[0];
      if (sink.kind == ir::Sink::Kind::keyed) fill_keyed(sink, lanes);
      if (sink.kind == ir::Sink::Kind::scan)
        std::memcpy(task_.scanned + (first_ - task_.first) * size(value), wide(value),
                    std::size_t{1} * lanes * size(value));
      if (sink.kind == ir::Sink::Kind::reduction) {
        std::memcpy(task_.pool + std::ptrdiff_t{sink.slot} * emit::pool_bytes, wide(value),
                    std::size_t{1} * lanes * size(value));
        task_.flush(&task_, sink.slot, lanes);
      }
      for (int place = 0; sink.kind <= ir::Sink::Kind::row && place < count(sink.values); ++place) {
        ir::copy_canonical(routine_.graph[value].type, canonical_.get(), wide(sink.values[place]), lanes);
        move(value, lanes, own_cells(sink.slot, column * count(sink.values) + place), at(canonical_.get()));
      }
    }
  }

  const Script& script_;
  const ir::Routine& routine_;
  const Launch& launch_;
  emit::MapTask& task_;
  std::int64_t room_;
  std::vector<Buffer> values_;
  Buffer canonical_ = borrow();
  std::vector<std::vector<std::byte>> turned_{routine_.ranks.size()};
  std::int64_t first_ = 0;
};

}  // namespace

MapCode interpret_map(std::shared_ptr<const lower::Pass> pass) {
  const auto run = [script = std::make_shared<const Script>(std::move(pass))](
                       const Launch& launch, const void* /*arguments*/, emit::MapTask& task) {
    Reading(*script, launch, task).run();
  };
  return {run, most_lanes};
}

}  // namespace inspan::device
