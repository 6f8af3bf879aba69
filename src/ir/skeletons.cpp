// What a map's function calls: loops, gathers, sparse rows and all pairs.
#include <fmt/format.h>

#include <atomic>
#include <ranges>

#include "base/geometry.hpp"
#include "inspan/error.hpp"
#include "inspan/map.hpp"
#include "ir/trace.hpp"

namespace inspan {
namespace {

using Body = std::function<Values(const Expr&, const Values&)>;
using LoopKind = ir::CountedLoop::Kind;

ir::Bits new_serial() {
  static std::atomic<ir::Bits> last;
  return ++last;
}

const Expr& integer(std::string_view what, const Expr& value) {
  if (is_float(value.type()) || value.type() == Type::boolean)
    throw InputError(fmt::format("{} must be an integer, not {}; use cast()", what, name_of(value.type())));
  return value;
}

Expr length(const Expr& array, int axis) {
  return ir::record({.op = ir::Op::length, .type = Type::int64, .slot = 2 * array.term()->node.slot + axis}, {array});
}

Expr in_range(const Expr& array, int axis, const Expr& index) {
  const Expr limit = length(array, axis);
  return ir::checked(integer("an index", index), limit, limit.term()->node.slot);
}

/// The array is a third operand, by which the tracer knows its own.
Expr gather(const Expr& array, const Expr& row, const std::optional<Expr>& column = {}) {
  return ir::record(
      {.op = ir::Op::gather, .type = array.type(), .slot = array.term()->node.slot, .bits = column ? 2U : 1U},
      {row, column.value_or(cast<std::int64_t>(0)), array});
}

/// A literal start takes the type that the first turn gives it, so the body may be recorded twice.
Values record_loop(LoopKind kind, const Expr& begin, const Expr& end, Values initial, const Body& body) {
  const ir::Bits serial = new_serial();
  const auto leaf = [&](ir::Op op, Type type, int k) {
    return ir::Term{.node = {.op = op, .type = type, .offset = {k}, .bits = serial}};
  };
  Values carried;
  for (const Expr& value : initial) {
    if (value.type() == Type::boolean) throw InputError("a loop cannot carry a bool; use int32");
    ir::Term term = leaf(ir::Op::carried, value.type(), count(carried));
    term.weak = value.term()->weak;
    carried.emplace_back(std::make_shared<ir::Term>(term));
  }
  Values next = body(Expr(std::make_shared<ir::Term>(leaf(ir::Op::counter, Type::int64, 0))), carried);
  if (next.size() != initial.size())
    throw InputError(fmt::format("a loop starts from {} values, but a turn gives {}", initial.size(), next.size()));
  if (std::ranges::any_of(initial, [](const Expr& value) { return value.term()->weak; })) {
    for (auto [first, later] : std::views::zip(initial, next))
      first = cast(first, (first.term()->weak ? first + later : first).type());
    return record_loop(kind, begin, end, initial, body);
  }
  int depth = std::max(begin.term()->depth, end.term()->depth);
  for (auto [first, later] : std::views::zip(initial, next)) {
    if (is_float(later.type()) && !is_float(first.type()))
      throw InputError(fmt::format("a loop carries an {}, but a turn gives a {}; use cast()", name_of(first.type()),
                                   name_of(later.type())));
    later = cast(later, first.type());
    depth = std::max({depth, first.term()->depth, later.term()->depth});
  }
  const auto whole = std::make_shared<const ir::LoopTerm>(kind, begin, end, initial, next);
  Values outcomes;
  for (const Expr& value : initial) {
    ir::Term term = leaf(ir::Op::outcome, value.type(), count(outcomes));
    term.loop = whole, term.depth = depth + 1;
    outcomes.emplace_back(std::make_shared<ir::Term>(term));
  }
  return outcomes;
}

/// `change` must leave the values as they are where the condition fails.
Values guarded(const Expr& condition, const Values& values, const std::function<Values(const Values&)>& change) {
  return record_loop(LoopKind::guarded, cast<std::int64_t>(0), cast<bool>(condition), values,
                     [&](const Expr& /*turn*/, const Values& old) { return change(old); });
}

}  // namespace

Expr ir::checked(const Expr& index, const Expr& limit, int slot) {
  return record({.op = Op::checked, .type = Type::int64, .slot = slot}, {cast<std::int64_t>(index), limit});
}

Values loop(const Expr& begin, const Expr& end, const Values& initial, const Body& body) {
  return record_loop(LoopKind::ordered, cast<std::int64_t>(integer("a loop's begin", begin)),
                     cast<std::int64_t>(integer("a loop's end", end)), initial, body);
}

Expr loop(const Expr& begin, const Expr& end, const Expr& initial,
          const std::function<Expr(const Expr&, const Expr&)>& body) {
  return loop(begin, end, Values{initial},
              [&](const Expr& turn, const Values& so_far) { return Values{body(turn, so_far[0])}; })[0];
}

Values when(const Expr& condition, const Values& values, const std::function<Values(const Values&)>& change) {
  return guarded(condition, values, [&](const Values& old) {
    Values next = change(old);
    for (const auto [later, first] : std::views::zip(next, old)) later = select(condition, later, first);
    return next;
  });
}

Expr column(const Expr& count) {
  return ir::record({.op = ir::Op::counter, .type = Type::int64, .bits = new_serial()},
                    {cast<std::int64_t>(integer("a count of columns", count))});
}

Expr AnyWhole::operator[](const Expr& row) const { return gather(array_, in_range(array_, 0, row)); }
Expr AnyWhole::operator[](const Expr& row, const Expr& column) const {
  return gather(array_, in_range(array_, 0, row), in_range(array_, 1, column));
}
Expr AnyWhole::extent(int axis) const {
  if (axis != 0 && axis != 1) throw InputError(fmt::format("extent: a map's arrays have axes 0 and 1, not {}", axis));
  return length(array_, axis);
}

Expr AnyRow::operator[](const Expr& column) const { return gather(array_, index(0), in_range(array_, 1, column)); }
Expr AnyRow::size() const { return length(array_, 1); }

AnySparse::AnySparse(Tracer& tracer, Type type)
    : offsets_(tracer.field(Type::int64, Boundary::clamp, Scale::offsets)),
      columns_(tracer.field(Type::int32, Boundary::clamp, Scale::entries)),
      values_(tracer.field(type, Boundary::clamp, Scale::entries)) {}

Values AnySparse::loop(const Values& initial,
                       const std::function<Values(const Expr&, const Expr&, const Values&)>& body) const {
  return inspan::loop(gather(offsets_, index(0)), gather(offsets_, index(0) + 1), initial,
                      [&](const Expr& entry, const Values& so_far) {
                        return body(gather(values_, entry), gather(columns_, entry), so_far);
                      });
}

Expr AnySparse::sum(const std::function<Expr(const Expr&, const Expr&)>& term) const {
  return loop({0}, [&](const Expr& value, const Expr& column, const Values& so_far) {
    return Values{so_far[0] + term(value, column)};
  })[0];
}

Pairs Pairs::then(const std::function<Expr(const Expr&, const Expr&)>& change) const {
  return {begin, end, [change, before = at](const Expr& j) { return change(before(j), j); }};
}

Pairs Pairs::within(const Expr& first, const Expr& last) const { return {max(begin, first), min(end, last), at}; }

Expr Pairs::row() const { return at(begin + column(max(end - begin, 0))); }

Expr Pairs::sum() const {
  return loop(begin, end, 0, [&](const Expr& j, const Expr& so_far) { return so_far + at(j); });
}

Pairs::Least Pairs::least(int count) const {
  if (count < 1 || count > most_least)
    throw InputError(fmt::format("least: it keeps 1 to {} values, not {}", most_least, count));
  const Type type = ir::floating(at(begin)).type();
  Values best(count, cast(std::numeric_limits<double>::infinity(), type));
  best.resize(std::size_t{2} * count, cast<int>(-1));
  return Least::of(loop(begin, end, best, [&](const Expr& j, const Values& so_far) {
    const Expr value = cast(at(j), type), index = cast<int>(j);
    if (count > 1) return Least::of(so_far).with(value, index).both();
    return Values{min(so_far[0], value), select(value < so_far[0], index, so_far[1])};
  }));
}

Pairs::Least Pairs::Least::of(const Values& both) {
  const auto middle = both.begin() + std::ssize(both) / 2;
  return {{both.begin(), middle}, {middle, both.end()}};
}

Values Pairs::Least::both() const {
  Values all = values;
  all.append_range(indices);
  return all;
}

Pairs::Least Pairs::Least::with(const Expr& value, const Expr& index) const {
  return of(guarded(value <= values.back(), both(), [&](const Values& carried) {
    const Least old = of(carried);
    Least next = old;
    const auto precedes = [&](int p) {
      return value < old.values[p] || (value == old.values[p] && index < old.indices[p]);
    };
    for (int p = 0; p < count(values); ++p) {
      for (const auto& [list, own] : {std::pair(&Least::values, value), {&Least::indices, index}})
        (next.*list)[p] =
            select(precedes(p), p == 0 ? own : select(precedes(p - 1), (old.*list)[p - 1], own), (old.*list)[p]);
    }
    return next.both();
  }));
}

Pairs all_pairs(const AnyRow& own, const AnyWhole& others, const std::function<Expr(const Expr&, const Expr&)>& term) {
  // Rows of different lengths then read out of range.
  const Expr end = max(own.size(), others.extent(1));
  return {0, others.extent(0), [=](const Expr& j) {
            return loop(0, end, 0,
                        [&](const Expr& k, const Expr& so_far) { return so_far + term(own[k], others[j, k]); });
          }};
}

}  // namespace inspan
