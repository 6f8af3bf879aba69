// Each mistake is an InputError that names its cause.
#include <cmath>

#include "support.hpp"

namespace engine {
namespace {

using F = Field<float>;

/// Records a kernel of one float32 field.
Kernel trace(const std::function<Expr(Expr)>& body) {
  return stencil(Boundary::clamp, [&](F u) { return body(u); });
}

TEST(Misuse, OfBoundaries) {
  EXPECT_REFUSED(Boundary().with(0, Boundary::periodic, Boundary::clamp), "periodic on one side");
  EXPECT_REFUSED(Boundary().with(3, Boundary::clamp), "no axis 3");
  EXPECT_REFUSED(Boundary{Boundary::fixed(0)}, "the width is 0");
  EXPECT_REFUSED(Boundary{Boundary::mirror(2)}, "only `fixed`");
  EXPECT_REFUSED(Tracer().field(Type::int32, Boundary::constant(0.5)), "cannot hold the constant 0.5");
  EXPECT_REFUSED(stencil(std::vector<Boundary>(2), [](F u) { return u; }), "2 boundaries for 1 field");
}

TEST(Misuse, OfExpressions) {
  const Expr u = Tracer().field(Type::float32, {});
  EXPECT_REFUSED((void)(u > 0 ? 1 : 2), "select(");
  EXPECT_REFUSED(u % 2, "takes integers");
  EXPECT_REFUSED(u << 1, "takes integers");
  EXPECT_REFUSED(~u, "takes integers");
  EXPECT_REFUSED(bit_cast(u, Type::int64), "differ in size");
  EXPECT_REFUSED(index(3), "no axis 3");
  EXPECT_REFUSED(extent(-1), "no axis -1");
  EXPECT_REFUSED(u(0, 0, 0, 1), "no axis 3");
  EXPECT_REFUSED(u(100'000), "past the limit");
  EXPECT_REFUSED(child(u, std::array{1}), "Scale::fine");
  EXPECT_REFUSED(for (Expr total = u;;) total += u, "chain of over 10000");
}

TEST(Misuse, OfKernels) {
  const Expr foreign = Tracer().field(Type::float32, {});
  EXPECT_REFUSED(trace([&](Expr u) { return u + foreign; }), "of another kernel");
  EXPECT_REFUSED(trace([](Expr u) { return u(1) + u(0, 1); }), "one for each axis");
  EXPECT_REFUSED(trace([](Expr u) { return u(1) + index(1); }), "names axis 1");
  EXPECT_REFUSED(stencil(Boundary::clamp, [](F u) { return std::tuple(u, u); }), "2 values for 1 field");
  EXPECT_REFUSED(stencil(Boundary::clamp, [](Field<std::int32_t> u) { return u * 0.5; }), "use cast()");
  EXPECT_REFUSED(stencil(Boundary::clamp, [](Coarse<float> c, F u) { return c + u; }), "read-only");
  EXPECT_REFUSED(stencil(Boundary::clamp, [](Coarse<float> c) { return sum(c); }), "at least one plain field");
  EXPECT_REFUSED(Tracer().param(Type::boolean), "cannot be bool");
}

TEST(Misuse, OfArrays) {
  std::array<double, 2> memory{};
  EXPECT_REFUSED(AnyArray(Type::float32, {}), "1 to 3 axes, not 0");
  EXPECT_REFUSED(AnyArray(Type::float32, {1, 1, 1, 1}), "1 to 3 axes, not 4");
  EXPECT_REFUSED(AnyArray(Type::boolean, {1}), "cannot hold bool");
  EXPECT_REFUSED(AnyArray(Type::float32, {3, -1}), "negative");
  EXPECT_REFUSED(AnyArray(Type::float32, {1 << 24, 1 << 24}), "cannot fit");
  EXPECT_REFUSED(AnyArray(Type::float32, {1 << 30, 1 << 30, 1 << 30}), "cannot fit");
  EXPECT_REFUSED(Array<double>(AnyArray(Type::int32, {1})), "holds int32, not float64");
  EXPECT_REFUSED(Array<float>::borrow(nullptr, {1}), "no address");
  EXPECT_REFUSED(AnyArray::borrow(Type::float64, reinterpret_cast<char*>(memory.data()) + 4, {1}), "no address");
  EXPECT_REFUSED(require_memory(1e18, "the picture"), "the picture cannot fit");
}

TEST(Misuse, OfTeams) {
  EXPECT_REFUSED(Team{"cuda:99"}, "'cuda:99'");
  EXPECT_REFUSED(Team{"cpu,cuda:99"}, "'cuda:99'");
  EXPECT_REFUSED(Team{"cpu@99999"}, "may not use core 99999");
  for (const char* list : {"gpu", "cpu,", "cpu@", "cpu@1-0", "cuda:-1", "cuda:0x"})
    EXPECT_REFUSED(Team{list}, "the names are") << list;
  EXPECT_REFUSED(Team(TeamOptions{.devices = "cpu", .fused_steps = -1}), "fused_steps is -1");

  Team team("interpreter,interpreter");
  EXPECT_REFUSED(team.set_shares({1}), "1 shares for 2 devices");
  for (const double share : {0.0, -1.0, std::nan(""), HUGE_VAL})
    EXPECT_REFUSED(team.set_shares({0, share}), "the shares are") << share;
  for (const double updates : {-1.0, std::nan("")}) EXPECT_REFUSED(team.expect(updates), "no number of cell updates");
  EXPECT_REFUSED(team.source(heat(), 2), "compiles nothing");
  EXPECT_REFUSED(team.explain(heat(), 1, {8}), "2 axes, not 1");
  EXPECT_REFUSED(team.explain(heat(), -1, {8, 8}), "-1 steps");
  EXPECT_REFUSED(team.explain(heat(), 1, {-8, 8}), "negative");
  EXPECT_REFUSED(team.explain(heat(), 1, {1 << 24, 1 << 24}), "cannot fit");
}

TEST(Misuse, OfArguments) {
  Team team("interpreter");
  Array<float> u = noise({6, 8});
  const auto run = [&](const Kernel& kernel, const std::vector<Argument>& arguments) {
    team.run(kernel, {.steps = 2}, arguments);
  };
  EXPECT_REFUSED(run(heat(), {u}), "takes 2 arguments, not 1");
  EXPECT_REFUSED(run(heat(), {0.2, 0.2}), "argument 0 is not an array");
  EXPECT_REFUSED(run(heat(), {u, u}), "argument 1 is an array");
  EXPECT_REFUSED(run(heat(), {Array<double>({6, 8}), 0.2}), "holds float64");
  EXPECT_REFUSED(run(heat(), {noise({6}), 0.2}), "2 axes, not 1");
  EXPECT_REFUSED(run(heat(), {u, std::vector{0.2}}), "has 1 values");
  EXPECT_REFUSED(team.reduce(heat(), noise({6, 8}), 0.2), "returns 0 reductions");

  const Kernel add = stencil(Boundary::clamp, [](F a, F b) { return a + b; });
  EXPECT_REFUSED(run(add, {u, noise({8, 6})}), "8x6, which is not the grid's 6x8");
  EXPECT_REFUSED(run(add, {u, u}), "share their cells");
  std::array<float, 6> memory{};
  EXPECT_REFUSED(run(add, {Array<float>::borrow(&memory[0], {4}), Array<float>::borrow(&memory[2], {4})}),
                 "share their cells");

  const Kernel levels = stencil(Boundary::clamp, [](F /*u*/, Fine<float> f, Coarse<float> c) { return f(0, 0) + c; });
  EXPECT_REFUSED(run(levels, {u, noise({14, 16}), noise({3, 4})}), "not twice");
  EXPECT_REFUSED(run(levels, {u, noise({12, 16}), noise({4, 4})}), "not half");

  const Kernel offset = stencil(Boundary::clamp, [](F a, Param<std::int32_t> n) { return a + n; });
  EXPECT_REFUSED(run(offset, {u, 0.5}), "a param of int32 cannot hold");
  EXPECT_REFUSED(run(offset, {u, std::int64_t{1} << 31}), "a param of int32 cannot hold");
  EXPECT_REFUSED(run(offset, {u, std::vector{1.0, 1.5}}), "a param of int32 cannot hold");
  EXPECT_TRUE(same_bits(u.read(), noise({6, 8}).read()));
}

TEST(Misuse, OfRuns) {
  Team team("interpreter");
  const Array<float> u = noise({6, 8});
  const auto run = [&](const Steps& steps) { team.run(heat(), steps, {u, 0.2}); };
  EXPECT_REFUSED(run({.steps = -1}), "cannot take -1 steps");
  EXPECT_REFUSED(run({.snapshot_every = 2}), "snapshots need both");
  EXPECT_REFUSED(run({.snapshot = [](std::int64_t) {}}), "snapshots need both");
  EXPECT_REFUSED(run({.probes = {{1, {0, 0}}}}), "a probe names field 1");
  EXPECT_REFUSED(run({.probes = {{0, {6, 0}}}}), "outside the grid");
  EXPECT_REFUSED(run({.probes = {{0, {0}}}}), "outside the grid");
  EXPECT_REFUSED(run({.sources = {{{0, {0, -1}}, {1}}}}), "outside the grid");
  EXPECT_REFUSED(run({.first_step = 1, .sources = {{{0, {0, 0}}, {1}}}}), "a source has 1 values");
  EXPECT_TRUE(same_bits(u.read(), noise({6, 8}).read()));

  EXPECT_REFUSED(run({.snapshot_every = 1, .snapshot = [&](std::int64_t) { run({}); }}), "its own callback");
  run({});
  EXPECT_TRUE(same_bits(u.read(), heated({6, 8}, 2).read()));
}

}  // namespace
}  // namespace engine
