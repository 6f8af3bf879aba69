// The skeletons against plain loops, bit for bit, on random splits.
#include <cmath>
#include <numeric>
#include <ranges>

#include "engine/faulty.hpp"

namespace engine {
namespace {

/// Of either sign, and over many orders of magnitude if `spread` is more than 1.
template <class T>
Array<T> drawn(const Shape& shape, int spread = 1) {
  static std::minstd_rand random(5);
  Array<T> array(shape);
  for (T& cell : array.write())
    cell = static_cast<T>(
        std::ldexp(static_cast<double>(random()) / 0x1p23 - 128, static_cast<int>(random() % spread) - spread / 2));
  return array;
}

template <class T>
std::span<const T> cells(const Report& report, int result = 0) {
  return Array<T>(report.arrays[result]).read();
}

class Maps : public OnDevices {
 protected:
  Report apply(const Kernel& kernel, const Arguments& arguments, const std::vector<AnyArray>& into = {}) {
    if (!team_) team_.emplace(options());
    std::vector<double> shares(members());
    for (double& share : shares) share = static_cast<double>(1 + random_() % 5);
    team_.value().set_shares(shares);
    return team_.value().apply(kernel, arguments, into);
  }

  std::minstd_rand random_{7};
  std::optional<Team> team_;
};

TEST_P(Maps, GatherLoopAndReduceInPlace) {
  const Kernel kernel = map([](Field<float> x, Field<int> turns, Whole<float> table, Param<float> a) {
    const Expr power = loop(0, turns, x, [&](Expr turn, Expr so_far) { return fma(so_far, a, table[turn]); });
    return std::tuple(power - table[turns], cast<int>(index(0)) - turns, sum(turns), max(x));
  });
  const Array<float> table = drawn<float>({9});
  for (const std::int64_t n : {0, 1, 17, 2501}) {
    Array<float> x = drawn<float>({n});
    Array<int> turns({n});
    std::vector<float> wanted(std::from_range, x.read());
    std::vector<int> differences;
    const double most = n > 0 ? std::ranges::max(wanted) : -INFINITY;
    for (const auto [value, own] : std::views::zip(wanted, turns.write())) {
      own = static_cast<int>(random_() % 9);
      for (const float term : table.read().first(own)) value = std::fma(value, 0.7F, term);
      value -= table.read()[own];
      differences.push_back(count(differences) - own);
    }
    const Report report = apply(kernel, {x, turns, table, 0.7F}, {x});
    EXPECT_TRUE(same_bits(x.read(), wanted)) << n;
    EXPECT_TRUE(same_bits(cells<int>(report, 1), differences)) << n;
    EXPECT_EQ(report.reductions, (std::vector{std::reduce(turns.read().begin(), turns.read().end(), 0.0), most}));
  }
}

/// Runs, groups of runs, tiles and a wide carry, as the docs describe them.
template <class T, class Wide>
std::vector<T> plain_scan(std::span<const T> values, T none, auto join) {
  const std::size_t run = 96 / sizeof(T);
  std::vector<T> sums;
  Wide carry = none;
  T in_run = none, in_group = none, in_tile = none;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i % run == 0) in_group = join(in_group, std::exchange(in_run, none));
    if (i % (16 * run) == 0) in_tile = join(in_tile, std::exchange(in_group, none));
    if (i % (256 * run) == 0) carry = join(carry, static_cast<Wide>(std::exchange(in_tile, none)));
    sums.push_back(join(join(static_cast<T>(carry), join(in_tile, in_group)), in_run = join(in_run, values[i])));
  }
  return sums;
}

TEST_P(Maps, ScanByAFixedTree) {
  const Kernel sums = map([](Field<float> x) { return scan(sum(x)); });
  const Kernel records = map([](Field<std::int64_t> x) { return scan(max(x)); });
  for (const std::int64_t n : {0, 1, 6144, 40'001}) {
    const Array<float> x = drawn<float>({n}, 12);
    EXPECT_TRUE(same_bits(cells<float>(apply(sums, {x})), (plain_scan<float, double>(x.read(), -0.0F, std::plus()))))
        << n;
    const Array<std::int64_t> whole = drawn<std::int64_t>({n}, 100);
    std::vector<std::int64_t> wanted(n);
    std::inclusive_scan(whole.read().begin(), whole.read().end(), wanted.begin(), std::ranges::max);
    EXPECT_TRUE(same_bits(cells<std::int64_t>(apply(records, {whole})), wanted)) << n;
  }
}

TEST_P(Maps, ReduceByKeyExactly) {
  const Kernel kernel = map([](Field<int> key, Field<double> x, Row<float> row, Param<int> bins) {
    return std::tuple(reduce_by_key(key, bins, sum(1)), reduce_by_key(key, bins, sum(x)),
                      reduce_by_key(key, bins, min(x)), reduce_by_key(key, bins, sum(row[column(row.size())])));
  });
  const Kernel masked = stencil(Boundary::clamp, [](Field<double> x) { return sum(x); });
  Team exact("interpreter");
  for (const std::int64_t n : {0, 1, 900}) {
    Array<int> key({n});
    for (int& one : key.write()) one = random_() % 8 == 0 ? static_cast<int>(random_() % 5) - 1 : 2;
    Array<double> x = drawn<double>({n}, 2100);
    Array<float> rows = drawn<float>({n, 3}, 270);
    if (n > 1) key.write()[5] = 4, x.write()[5] = NAN, rows.write()[16] = -INFINITY;
    const Report report = apply(kernel, {key, x, rows, 6});
    for (int bin = 0; bin < 6; ++bin) {
      const auto in_bin = [&](auto value) {
        std::vector<double> own;
        for (std::int64_t i = 0; i < n; ++i) key.read()[i] == bin ? own.push_back(value(i)) : void();
        return own;
      };
      const std::vector<double> own = in_bin([&](auto i) { return x.read()[i]; });
      EXPECT_EQ(cells<std::int64_t>(report)[bin], std::ssize(own));
      std::vector got{cells<double>(report, 1)[bin], cells<double>(report, 2)[bin]};
      std::vector wanted{exact.reduce(masked, array_of(own)), own.empty() ? INFINITY : std::ranges::min(own)};
      for (int k = 0; k < 3; ++k) {
        got.push_back(cells<double>(report, 3)[3 * bin + k]);
        wanted.push_back(exact.reduce(masked, array_of(in_bin([&](auto i) { return rows.read()[3 * i + k]; }))));
      }
      EXPECT_TRUE(same_bits(got, wanted)) << n << " items, bin " << bin;
    }
  }
}

template <class T>
std::vector<T> plain_pairs(const Array<T>& a, const Array<T>& b) {
  const std::int64_t d = a.shape()[1];
  std::vector<T> all(a.shape()[0] * b.shape()[0]);
  for (const auto [at, total] : std::views::enumerate(all)) {
    for (std::int64_t k = 0; k < d; ++k)
      total = std::fma(a.read()[at / b.shape()[0] * d + k], b.read()[at % b.shape()[0] * d + k], total);
  }
  return all;
}

TEST_P(Maps, StoreAllPairs) {
  const auto check = [&]<class T>(T, std::initializer_list<std::array<std::int64_t, 3>> shapes) {
    const Kernel kernel = map([](Row<T> a, Whole<T> b) { return all_pairs(a, b, std::multiplies()).row(); });
    for (const auto [n, m, d] : shapes) {
      const Array<T> a = drawn<T>({n, d}), b = drawn<T>({m, d});
      EXPECT_TRUE(same_bits(cells<T>(apply(kernel, {a, b})), plain_pairs(a, b))) << to_string({n, m, d});
    }
  };
  check(0.0F, {{0, 3, 40}, {3, 0, 40}, {1, 1, 33}, {131, 133, 35}, {70, 9, 6}});
  check(0.0, {{67, 66, 34}, {2, 2, 0}});
}

TEST_P(Maps, ReduceAllPairsAlongRows) {
  const Kernel kernel = map([](Row<float> a, Whole<float> b) {
    const Pairs pairs = all_pairs(a, b, std::multiplies());
    const auto [values, indices] = pairs.least(3);
    return std::tuple(pairs.sum(), SideBySide{values}, SideBySide{indices});
  });
  for (const auto [n, m, d] : {std::array<std::int64_t, 3>{1, 2, 5}, {150, 29, 5}, {41, 70, 37}}) {
    Array<float> a = drawn<float>({n, d}), b = drawn<float>({m, d});
    // Ties go to the first.
    std::copy_n(b.read().begin(), d, b.write().begin() + d);
    const std::vector<float> all = plain_pairs(a, b);
    std::vector<float> sums, values;
    std::vector<int> indices;
    for (const auto row : all | std::views::chunk(m)) {
      sums.push_back(std::ranges::fold_left(row, 0.0F, std::plus()));
      std::vector<std::pair<float, int>> ranked(3, {INFINITY, -1});
      ranked.append_range(std::views::zip(row, std::views::iota(0)));
      std::ranges::sort(ranked);
      for (const auto& [value, j] : ranked | std::views::take(3)) values.push_back(value), indices.push_back(j);
    }
    const Report report = apply(kernel, {a, b});
    EXPECT_TRUE(same_bits(cells<float>(report), sums));
    EXPECT_TRUE(same_bits(cells<float>(report, 1), values));
    EXPECT_TRUE(same_bits(cells<int>(report, 2), indices));
  }
}

TEST_P(Maps, RefusePairsBeyondTheArray) {
  const Kernel kernel = map([](Row<double> a, Whole<double> b, Whole<int> ends) {
    const Pairs pairs = all_pairs(a, b, std::multiplies());
    return Pairs{0, cast<std::int64_t>(ends[0]), pairs.at}.sum();
  });
  const Array<double> a = drawn<double>({70, 35}), b = drawn<double>({67, 35});
  const std::vector<double> all = plain_pairs(a, b);
  std::vector<double> sums;
  for (const auto row : all | std::views::chunk(67)) sums.push_back(std::ranges::fold_left(row, 0.0, std::plus()));
  EXPECT_TRUE(same_bits(cells<double>(apply(kernel, {a, b, array_of(std::vector{67})})), sums));
  EXPECT_REFUSED(apply(kernel, {a, b, array_of(std::vector{68})}), "argument 1 at an index that is out of range");
}

TEST_P(Maps, SumFloatsExactlyAndStartFromZeros) {
  const Kernel kernel = map([](Field<float> x, Field<float> zeros) { return std::tuple(sum(x), max(abs(zeros))); });
  // A GPU makes all but the first megabyte of zeros itself.
  const int many = GetParam().contains("cuda") ? 2'000'001 : 2001;
  for (const int spread : {1, 24, 200}) {
    // Each value has its negative far away, so all that remains is the last.
    Array<float> x = drawn<float>({spread == 1 ? many : 2001}, spread);
    const std::span all = x.write();
    std::ranges::transform(all.first(all.size() / 2), all.rbegin() + 1, std::negate());
    EXPECT_EQ(apply(kernel, {x, Array<float>(x.shape())}).reductions, (std::vector<double>{all.back(), 0})) << spread;
  }
}

const Kernel& sparse_product() {
  static const Kernel kernel =
      map([](Sparse<double> a, Whole<double> x) { return a.sum([&](Expr value, Expr j) { return value * x[j]; }); });
  return kernel;
}

SparseMatrix with_lengths(const std::vector<std::int64_t>& lengths, std::int64_t columns) {
  std::vector<std::int64_t> offsets{0};
  std::inclusive_scan(lengths.begin(), lengths.end(), std::back_inserter(offsets));
  SparseMatrix matrix{array_of(offsets), Array<int>({offsets.back()}), drawn<double>({offsets.back()}), columns};
  for (const auto [entry, column] : std::views::enumerate(matrix.indices.write()))
    column = static_cast<int>(entry * 7919 % columns);
  return matrix;
}

TEST_P(Maps, SumSparseRowsHoweverSkewed) {
  std::vector<std::int64_t> skewed(700);
  for (std::int64_t& length : skewed) length = static_cast<std::int64_t>(random_() % 4);
  skewed[300] = 3000;
  for (const auto& lengths : {std::vector<std::int64_t>{}, {1}, std::vector<std::int64_t>(99), skewed}) {
    const SparseMatrix a = with_lengths(lengths, 50);
    const Array<double> x = drawn<double>({50});
    std::vector<double> wanted(lengths.size());
    for (const auto [i, total] : std::views::enumerate(wanted)) {
      for (auto entry = a.indptr.read()[i]; entry < a.indptr.read()[i + 1]; ++entry)
        total = std::fma(Array<double>(a.data).read()[entry], x.read()[a.indices.read()[entry]], total);
    }
    EXPECT_TRUE(same_bits(cells<double>(apply(sparse_product(), {a, x})), wanted));
  }
  EXPECT_REFUSED(apply(sparse_product(), {with_lengths({3, 60}, 50), Array<double>({49})}),
                 "argument 1 at an index that is out of range");
  EXPECT_REFUSED(apply(sparse_product(), {with_lengths({1}, 50), Array<double>({0})}), "out of range");
}

INSTANTIATE_TEST_SUITE_P(On, Maps, testing::Values("interpreter", "cpu,interpreter,cpu", "cpu,cuda:0", "opencl:0"),
                         list_name);

TEST(Map, SplitsSparseRowsByTheirEntries) {
  std::vector<std::int64_t> lengths(3200, 1);
  std::fill_n(lengths.begin(), 320, 37);
  const std::vector<Argument> arguments =
      runtime::with_results(sparse_product(), Arguments(with_lengths(lengths, 9), Array<double>({9})).all, {});
  const Steps once;
  EXPECT_EQ(runtime::Job(sparse_product(), once, arguments).items_for({0, 1600}).hi, 240);
}

TEST(Map, KeepsArraysOnADeviceAndSurvivesItsLossAtAnyPoint) {
  const Kernel kernel =
      map([](Field<float> x, Whole<float> all) { return std::tuple(x + all[extent(0) - 1 - index(0)], sum(x)); });
  const auto run = [&](FaultyTeam& team) {
    Array<float> x = noise({500}), y({500});
    for (int turn = 0; turn < 4; ++turn, std::swap(x, y)) team.run(kernel, {}, {x, x, y});
    return x;
  };
  FaultyTeam alone({.devices = "interpreter"}, {});
  const Array<float> wanted = run(alone);
  EXPECT_EQ(alone.faulty->downloaded_bytes(), 4 * (sizeof(ir::Accumulator) + sizeof(device::Tally)));
  for (int operations = 0;; ++operations) {
    FaultyTeam team({.devices = "interpreter,interpreter", .balance = Balance::equal}, {.operations = operations});
    ASSERT_TRUE(same_bits(run(team).read(), wanted.read())) << operations;
    if (!team.faulty->has_failed()) break;
  }
}

TEST(Map, MisuseIsRefusedWithItsCause) {
  Team team("interpreter");
  const Array<float> three({3}), rows({3, 2});
  const Kernel add = map([](Field<float> x, Row<float> row) { return x + row[1]; });
  EXPECT_REFUSED(team.apply(add, {three}), "takes 2 arguments, not 1");
  EXPECT_REFUSED(team.apply(add, {rows, rows}), "argument 0 has the shape 3x2, but the map takes an array with 1 axis");
  EXPECT_REFUSED(team.apply(add, {Array<float>({4}), rows}), "has 4 items");
  EXPECT_REFUSED(team.apply(add, {three, Array<float>({3, 1})}), "reads index 1 on axis 1");
  EXPECT_REFUSED(team.apply(add, {three, rows}, {Array<float>({2})}), "the array for result 0");
  EXPECT_REFUSED(team.apply(add, {three, rows}, {Array<float>::view(three.read().data(), {3})}), "read-only");
  EXPECT_REFUSED(team.iterate(add, 2, three, rows, three), "apply()");
  EXPECT_REFUSED(team.apply(heat(), {rows, 1}), "iterate()");
  EXPECT_REFUSED(team.apply(map([](Field<float> x, Whole<float> w) { return x + w[0]; }), {three, three}, {three}),
                 "shares its cells");
  EXPECT_REFUSED(team.apply(map([](Field<int> key) { return reduce_by_key(key, 2, sum(1)); }), {array_of<int>({0, 2})}),
                 "a key is");
  EXPECT_REFUSED(
      team.apply(map([](Field<int> key) { return reduce_by_key(key, 1 << 30, sum(1)); }), {array_of<int>({0})}),
      "bins");
  SparseMatrix falling = with_lengths({2, 2}, 3);
  falling.indptr.write()[1] = 9;
  EXPECT_REFUSED(team.apply(sparse_product(), {falling, Array<double>({3})}), "indptr");
  EXPECT_REFUSED(map([](Field<float> x) { return x(1); }), "no shifts");
  EXPECT_REFUSED(map([](Field<float> x, Whole<float> w) { return w[x]; }), "must be an integer");
  EXPECT_REFUSED(map([](Field<int> x) { return column(x); }), "params and sizes only");
  EXPECT_REFUSED(map([](Field<int> x) { return column(2) + column(3) + x; }), "one column()");
  EXPECT_REFUSED(stencil(Boundary::clamp, [](Field<int> x) { return loop(0, 3, x, std::plus()); }), "for a map");
  Expr escaped = 0;
  EXPECT_REFUSED(map([&](Field<int> x) {
                   const Expr last = loop(0, 3, x, [&](Expr turn, Expr) { return escaped = turn; });
                   return last + escaped;
                 }),
                 "outside that loop");
}

}  // namespace
}  // namespace engine
