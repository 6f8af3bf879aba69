#include "solvers/thermal/kernels.hpp"

#include "solvers/common.hpp"

namespace inspan::thermal {
namespace {

using solvers::recorded_once;

/// Declares a kernel's arguments in their order. Nothing conducts beyond the grid.
class Recorder {
 public:
  explicit Recorder(Type type) : type_(type) {}

  Expr field() { return field(type_); }
  Expr field(Type type, Scale scale = Scale::same) { return tracer_.field(type, inspan::Boundary::constant(0), scale); }
  template <std::size_t count>
  std::array<Expr, count> indexed() {
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      return std::array{(void(i), field(type_, Scale::indexed))...};
    }(std::make_index_sequence<count>());
  }
  Expr param() { return tracer_.param(type_); }
  Kernel finish(const std::vector<Expr>& values, const std::vector<Reduction>& reductions = {}) {
    tracer_.phase(values, reductions);
    return tracer_.finish();
  }

 private:
  Tracer tracer_;
  Type type_;
};

/// A network in a kernel.
struct Operator {
  Operator(Recorder& declare, int rank, bool stores) {
    for (int axis = 0; axis < rank; ++axis) conductances.insert(conductances.begin(), declare.field());
    leak = declare.field();
    if (!stores) return;
    const Expr capacity = declare.field();
    storing = capacity * declare.param();
  }

  /// The heat that a cell gives its neighbours. Differences come first, so a large common temperature costs no digits.
  Expr conduction(const Expr& u) const {
    std::optional<Expr> out;
    for (int axis = 0; const Expr& conductance : conductances) {
      const Expr flow = conductance * (u - u.shift(axis, 1)), net = flow - flow.shift(axis, -1);
      out = out ? *out + net : net;
      ++axis;
    }
    return out.value();
  }
  Expr losses() const { return storing ? leak + *storing : leak; }
  Expr operator()(const Expr& u) const { return losses() * u + conduction(u); }
  Expr diagonal() const {
    Expr all = losses();
    for (int axis = 0; const Expr& conductance : conductances) all += conductance + conductance.shift(axis++, -1);
    return all;
  }

  /// The diagonal's inverse, over each root of Chebyshev's polynomial of degree 4 on [0.1, 2]. Fewer steps would cost
  /// as much traffic, and on stretched cells twice the iterations.
  std::array<Expr, 4> smoothers() const {
    const Expr all = diagonal(), inverse = select(all > 0, 1 / all, 0);
    return {inverse * (1 / 1.92769), inverse * (1 / 1.41355), inverse * (1 / 0.68645), inverse * (1 / 0.17231)};
  }

  std::vector<Expr> conductances;  ///< In the order of the kernel's axes.
  Expr leak = 0;
  std::optional<Expr> storing;
};

Kernel record_descend(int rank, bool stores) {
  Recorder declare(Type::float32);
  declare.field(), declare.field();
  const Expr r = declare.field();
  const Operator a(declare, rank, stores);
  const std::array weights = a.smoothers();
  Expr z = weights[0] * r;
  for (const Expr& weight : std::span(weights).subspan(1)) z += weight * (r - a(z));
  return declare.finish({z, r - a(z)});
}

Kernel record_ascend(int rank, bool stores) {
  Recorder declare(Type::float32);
  declare.field();
  Expr z = declare.field();
  const Expr r = declare.field();
  const Operator a(declare, rank, stores);
  for (const Expr& weight : a.smoothers()) z += weight * (r - a(z));
  return declare.finish({z}, {sum(r * z), max(abs(z))});
}

Kernel record_transfer(int children, bool adds) {
  Recorder declare(Type::float32);
  const Expr own = declare.field();
  Expr all = declare.field(Type::float32, Scale::indexed);
  while (--children > 0) all += declare.field(Type::float32, Scale::indexed);
  return declare.finish({adds ? own + all : all});
}

Kernel record_residual(Type type, int rank, bool stores) {
  Recorder declare(type);
  declare.field(), declare.field(Type::float32);
  const Expr x = declare.field(), load = declare.field(), base = stores ? declare.field() : 0, scale = declare.param();
  const Operator a(declare, rank, stores);
  const Expr entering = a.storing ? load - a.leak * x + *a.storing * (base - x) : load - a.leak * x;
  const Expr r = entering - a.conduction(x);
  const auto squares = [](const Expr& value) { return sum(square(cast<double>(value))); };
  return declare.finish({r, r * scale},
                        {squares(r), squares(entering), squares(x * a.diagonal()), sum(r), sum(a.losses())});
}

Kernel record_direct(Type type, int rank, bool stores) {
  Recorder declare(type);
  const Expr old = declare.field(Type::float32);
  declare.field();
  const Expr z = declare.field(Type::float32), beta = declare.param();
  const Operator a(declare, rank, stores);
  const Expr narrow = z + cast<float>(beta) * old, p = cast(narrow, type), q = a(p);
  return declare.finish({narrow, q}, {sum(p * q)});
}

Kernel record_advance(Type type) {
  Recorder declare(type);
  const Expr x = declare.field(), old = declare.field();
  declare.field(Type::float32);
  const Expr p = declare.field(Type::float32), q = declare.field(), alpha = declare.param(), scale = declare.param();
  const Expr r = old - alpha * q, narrow = cast<float>(r * scale);
  return declare.finish({x + alpha * p, r, narrow}, {sum(square(narrow))});
}

Expr weighted_sum(Recorder& declare, Expr all, int arrays) {
  while (arrays-- > 0) {
    const Expr array = declare.field();
    all += array * declare.param();
  }
  return all;
}

Kernel record_combine(Type type, int arrays, bool itself) {
  Recorder declare(type);
  const Expr out = declare.field(), offset = declare.param();
  return declare.finish(
      {weighted_sum(declare, itself ? offset + out * declare.param() : offset, arrays - (itself ? 1 : 0))});
}

Kernel record_inflow(Type type) {
  Recorder declare(type);
  const Expr x = declare.field(), load = declare.field(), leak = declare.field();
  return declare.finish({}, {sum(load - leak * x)});
}

Kernel record_distance(Type type) {
  Recorder declare(type);
  const Expr a = declare.field(), b = declare.field(), capacity = declare.field();
  return declare.finish({}, {max(select(capacity > 0, abs(a - b), 0))});
}

Kernel record_weigh(Type type) {
  Recorder declare(type);
  declare.field(Type::float32);
  const Expr all = weighted_sum(declare, 0, 3);
  return declare.finish({all * declare.field()});
}

Kernel record_rate(Type type, int rank) {
  Recorder declare(type);
  declare.field();
  const Expr x = declare.field(), load = declare.field(), inverse = declare.field();
  const Operator a(declare, rank, false);
  const Expr entering = load - a.leak * x;
  return declare.finish({(entering - a.conduction(x)) * inverse},
                        {max((2 * a.diagonal() - a.leak) * inverse), sum(entering)});
}

Kernel record_largest(Type type) {
  Recorder declare(type);
  return declare.finish({}, {max(declare.field())});
}

Kernel record_narrow(Type type) {
  Recorder declare(Type::float64);
  declare.field(Type::float32);
  const Expr wide = cast<double>(declare.field(type));
  return declare.finish({cast<float>(wide * declare.param())});
}

Kernel record_links(int rank) {
  Recorder declare(Type::float32);
  declare.field();
  std::optional<Expr> sum;
  for (int axis = rank; axis-- > 0;) {
    const Expr link = declare.field(), both = link + link.shift(axis, -1);
    sum = sum ? *sum + both : both;
  }
  return declare.finish({sum.value()});
}

Kernel record_flaw() {
  Recorder declare(Type::float32);
  declare.field();
  const auto [own, next, link] = declare.indexed<3>();
  return declare.finish({select(own > 0 && next > 0, min(own / (own + next) * next / link, kernels::worst_flaw), 0)});
}

Kernel record_merge() {
  Recorder declare(Type::float32);
  declare.field(), declare.field();
  const auto [before, inner, after, next_inner, first_leak, last_leak, pair, next_pair] = declare.indexed<8>();
  // A link between two merged cells runs from centre to centre, so it gains half of the resistance within each. It
  // gains no more than an even material would, or an insulator beside a conductor would cut that one off.
  const auto gain = [&](const Expr& is_pair, const Expr& within) {
    return is_pair * select(within <= after, 0.5, 0.5 * after / within);
  };
  // What one of the two leaks beyond the other does goes out through its end, if it is at one.
  const Expr less = min(first_leak, last_leak), excess = max(first_leak, last_leak) - less;
  const Expr at_end = select(last_leak > first_leak, after, before) == 0 && inner > 0;
  return declare.finish(
      {after / (1 + gain(pair, inner) + gain(next_pair, next_inner)),
       select(pair == 0, less, 2 * less + excess / select(at_end, 1 + min(excess / inner / 2, 1), 1))});
}

Kernel record_stage(Type type, int rank, bool drifts) {
  Recorder declare(type);
  const Expr d = declare.field(), older = declare.field(), mean = declare.field();
  const Expr rate = declare.field(), inverse = declare.field(), drift = drifts ? declare.field() : 0;
  const Expr mu = declare.param(), nu = declare.param(), own = declare.param(), first = declare.param();
  const Expr later = declare.param(), share = declare.param(), keep = declare.param();
  const Operator a(declare, rank, false);
  const Expr change = drifts ? later * drift - a(d) : -a(d);
  return declare.finish({mu * d + nu * older + first * rate + own * inverse * change, d, keep * mean + share * d});
}

/// The estimate is that of Sommeijer, Shampine and Verwer's RKC (1997).
Kernel record_judge(Type type) {
  Recorder declare(type);
  const Expr d = declare.field(), mean = declare.field(), before = declare.field(), after = declare.field();
  const Expr leak = declare.field(), dt = declare.param();
  return declare.finish({}, {max(abs(0.4 * dt * (before + after) - 0.8 * d)), sum(leak * mean)});
}

}  // namespace

namespace kernels {

const Kernel& descend(const Network& form) {
  return recorded_once<record_descend>(form.layout.rank, form.capacity.has_value());
}
const Kernel& ascend(const Network& form) {
  return recorded_once<record_ascend>(form.layout.rank, form.capacity.has_value());
}
const Kernel& restrict(int children) { return recorded_once<record_transfer>(children, false); }
const Kernel& prolong() { return recorded_once<record_transfer>(1, true); }
const Kernel& largest(Type type) { return recorded_once<record_largest>(type); }
const Kernel& narrow(Type type) { return recorded_once<record_narrow>(type); }
const Kernel& links(int rank) { return recorded_once<record_links>(rank); }
const Kernel& flaw() { return recorded_once<record_flaw>(); }
const Kernel& merge() { return recorded_once<record_merge>(); }
const Kernel& residual(const Network& form) {
  return recorded_once<record_residual>(form.type(), form.layout.rank, form.capacity.has_value());
}
const Kernel& direct(const Network& form) {
  return recorded_once<record_direct>(form.type(), form.layout.rank, form.capacity.has_value());
}
const Kernel& advance(Type type) { return recorded_once<record_advance>(type); }
const Kernel& combine(Type type, int arrays, bool itself) {
  return recorded_once<record_combine>(type, arrays, itself);
}
const Kernel& inflow(Type type) { return recorded_once<record_inflow>(type); }
const Kernel& distance(Type type) { return recorded_once<record_distance>(type); }
const Kernel& weigh(Type type) { return recorded_once<record_weigh>(type); }
const Kernel& rate(const Network& form) { return recorded_once<record_rate>(form.type(), form.layout.rank); }
const Kernel& stage(const Network& form, bool drifts) {
  return recorded_once<record_stage>(form.type(), form.layout.rank, drifts);
}
const Kernel& judge(Type type) { return recorded_once<record_judge>(type); }

}  // namespace kernels

void combine(Runner& run, const AnyArray& out, const std::vector<std::pair<AnyArray, double>>& terms, double offset) {
  const bool itself = terms[0].first.storage() == out.storage();
  std::vector<Argument> arguments{out, offset};
  for (const auto& [array, weight] : terms) {
    if (array.storage() != out.storage()) arguments.emplace_back(array);
    arguments.emplace_back(weight);
  }
  run(kernels::combine(out.type(), static_cast<int>(terms.size()), itself), arguments);
}

}  // namespace inspan::thermal
