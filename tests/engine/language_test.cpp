// What values and reductions mean, where devices would differ if left to themselves.
#include <bit>
#include <cmath>
#include <limits>

#include "support.hpp"

namespace engine {
namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double huge = std::numeric_limits<double>::max();
constexpr double tiny = std::numeric_limits<double>::denorm_min();

TEST(Literals, YieldToTypedValuesButMakeIntegersFloating) {
  Tracer tracer;
  const Expr f32 = tracer.param(Type::float32), f64 = tracer.param(Type::float64), i32 = tracer.param(Type::int32);
  const std::vector<std::pair<Expr, Type>> cases{{0.1 * f32, Type::float32},
                                                 {0.1f * f64, Type::float64},
                                                 {f32 + f64, Type::float64},
                                                 {f32 * index(0), Type::float32},
                                                 {0.5 * index(0), Type::float64},
                                                 {0.5 * index(0) + f32, Type::float32},
                                                 {i32 + std::int64_t{1}, Type::int32},
                                                 {i32 + (std::int64_t{1} << 40), Type::int64},
                                                 {i32 + step(), Type::int64},
                                                 {select(f32 > 0, 1.0, 2.0) * f32, Type::float32},
                                                 {sqrt(i32), Type::float64},
                                                 {cast<double>(1) * f32, Type::float64},
                                                 {f32 < 1, Type::boolean},
                                                 {(f32 < 1) + (f32 < 2), Type::int32}};
  for (std::size_t i = 0; i < cases.size(); ++i)
    EXPECT_EQ(name_of(cases[i].first.type()), name_of(cases[i].second)) << "case " << i;
}

class ValuesOn : public OnDevices {};

TEST_P(ValuesOn, HalfAnIndexIsAFloat) {
  Array<float> u({5});
  Team(options()).iterate(stencil(Boundary::clamp, [](Field<float> /*u*/) { return 0.5 * index(0); }), 1, u);
  EXPECT_TRUE(same_bits(u.read(), std::vector{0.f, 0.5f, 1.f, 1.5f, 2.f}));
}

/// All pairs of some values, as the first and the second of two arrays.
template <class T>
std::array<Array<T>, 2> pairs_of(const std::vector<T>& values) {
  std::vector<T> first, second;
  for (const T a : values) {
    first.insert(first.end(), values.size(), a);
    second.insert(second.end(), values.begin(), values.end());
  }
  return {array_of(first), array_of(second)};
}

template <class T, class Function>
auto each_pair(const Array<T>& a, const Array<T>& b, Function function) {
  std::vector<decltype(function(T{}, T{}))> results;
  for (std::int64_t i = 0; i < a.size(); ++i) results.push_back(function(a.read()[i], b.read()[i]));
  return results;
}

template <class Integer>
Integer saturated(long double x) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(x) ? 0 : static_cast<Integer>(std::clamp<long double>(x, Limits::min(), Limits::max()));
}

template <class T, class Bits>
void check_floats(Team& team) {
  using Limits = std::numeric_limits<T>;
  const T odd_nan = std::bit_cast<T>(Bits{-5});
  const auto [a, b] = pairs_of<T>({0, -T{0}, 1, -2.75, 2.75, 0x1p31, -0x1p31, 0x1p31 - 128, 0x1p63, -0x1p64,
                                   Limits::denorm_min(), Limits::infinity(), -Limits::infinity(), odd_nan});
  Array<T> least(a.shape()), most(a.shape()), ratio(a.shape());
  Array<std::int32_t> narrow(a.shape());
  Array<std::int64_t> wide(a.shape());
  Array<Bits> bits(a.shape());
  using F = Field<T>;
  const Kernel kernel =
      stencil(Boundary::clamp, [](F, F, F, Field<std::int32_t>, Field<std::int64_t>, Field<Bits>, F x, F y) {
        return std::array{
            min(x, y), max(x, y), x / y, cast<std::int32_t>(x), cast<std::int64_t>(x), bit_cast(x * y, type_of<Bits>)};
      });
  team.iterate(kernel, 1, least, most, ratio, narrow, wide, bits, a, b);

  const auto canonical = [](T x) { return std::isnan(x) ? Limits::quiet_NaN() : x; };
  EXPECT_TRUE(same_bits(least.read(), each_pair(a, b, [&](T x, T y) { return canonical(y < x ? y : x); })));
  EXPECT_TRUE(same_bits(most.read(), each_pair(a, b, [&](T x, T y) { return canonical(x < y ? y : x); })));
  EXPECT_TRUE(same_bits(ratio.read(), each_pair(a, b, [&](T x, T y) { return canonical(x / y); })));
  EXPECT_TRUE(same_bits(narrow.read(), each_pair(a, b, [](T x, T) { return saturated<std::int32_t>(x); })));
  EXPECT_TRUE(same_bits(wide.read(), each_pair(a, b, [](T x, T) { return saturated<std::int64_t>(x); })));
  EXPECT_TRUE(same_bits(bits.read(), each_pair(a, b, [&](T x, T y) { return std::bit_cast<Bits>(canonical(x * y)); })));
}

TEST_P(ValuesOn, MinMaxCastsAndNanAreDefined) {
  Team team(options());
  check_floats<float, std::int32_t>(team);
  check_floats<double, std::int64_t>(team);
}

template <class T>
void check_integers(Team& team) {
  using Wide = __int128_t;
  constexpr int mask = 8 * sizeof(T) - 1;
  const auto [a, b] =
      pairs_of<T>({0, 1, -1, 2, 7, -7, 31, 32, 65, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()});
  Array<T> quotient(a.shape()), rest(a.shape()), wrapped(a.shape()), left(a.shape()), right(a.shape());
  using F = Field<T>;
  const Kernel kernel = stencil(Boundary::clamp, [](F, F, F, F, F, F x, F y) {
    return std::array{x / y, x % y, x * y + abs(x), x << y, x >> y};
  });
  team.iterate(kernel, 1, quotient, rest, wrapped, left, right, a, b);

  EXPECT_TRUE(
      same_bits(quotient.read(), each_pair(a, b, [](Wide x, Wide y) { return static_cast<T>(y == 0 ? 0 : x / y); })));
  EXPECT_TRUE(
      same_bits(rest.read(), each_pair(a, b, [](Wide x, Wide y) { return static_cast<T>(y == 0 ? 0 : x % y); })));
  EXPECT_TRUE(same_bits(wrapped.read(),
                        each_pair(a, b, [](Wide x, Wide y) { return static_cast<T>(x * y + (x < 0 ? -x : x)); })));
  EXPECT_TRUE(same_bits(left.read(), each_pair(a, b, [](Wide x, T y) { return static_cast<T>(x << (y & mask)); })));
  EXPECT_TRUE(same_bits(right.read(), each_pair(a, b, [](Wide x, T y) { return static_cast<T>(x >> (y & mask)); })));
}

TEST_P(ValuesOn, IntegersWrapAndNeverTrap) {
  Team team(options());
  check_integers<std::int32_t>(team);
  check_integers<std::int64_t>(team);
}

/// Adds bit by bit, and leaves the one rounding to the C library's parser.
double exact_sum(const std::vector<double>& values, int sign = 1) {
  constexpr int lowest = -1128;
  std::vector<std::int64_t> digits(2200);
  for (const double value : values) {
    int exponent = 0;
    const auto mantissa = static_cast<std::int64_t>(std::ldexp(std::frexp(std::abs(value), &exponent), 53));
    for (int bit = 0; bit < 53; ++bit)
      digits[exponent - 53 + bit - lowest] += (mantissa >> bit & 1) * (value < 0 ? -sign : sign);
  }
  std::string hex;
  std::int64_t carry = 0;
  for (std::size_t i = 0; i < digits.size(); i += 4, carry >>= 4) {
    carry += digits[i] + 2 * digits[i + 1] + 4 * digits[i + 2] + 8 * digits[i + 3];
    hex.insert(hex.begin(), "0123456789abcdef"[carry & 15]);
  }
  return carry < 0 ? -exact_sum(values, -sign)
                   : std::strtod(("0x" + hex + "p" + std::to_string(lowest)).c_str(), nullptr);
}

template <class T>
std::vector<double> sum_min_max(Team& team, const std::vector<T>& values) {
  static const Kernel kernel = stencil(Boundary::clamp, [](Field<T> u) { return std::tuple(sum(u), min(u), max(u)); });
  return team.iterate(kernel, 1, array_of(values)).reductions;
}

TEST_P(ValuesOn, SumsRoundOnce) {
  const std::vector<std::pair<std::vector<double>, double>> cases{{{1e100, 1, -1e100}, 1},
                                                                  {{1, 0x1p-53}, 1},
                                                                  {{1 + 0x1p-52, 0x1p-53}, 1 + 0x1p-51},
                                                                  {{1, 0x1p-53, tiny}, 1 + 0x1p-52},
                                                                  {{-1, -0x1p-53, -tiny}, -1 - 0x1p-52},
                                                                  {{1 + 0x1p-52, 0x1p-53, -tiny}, 1 + 0x1p-52},
                                                                  {{tiny, tiny, tiny}, 3 * tiny},
                                                                  {{0x1p-1022, -tiny}, 0x1p-1022 - tiny},
                                                                  {{huge, huge, -huge}, huge},
                                                                  {{huge, tiny, -huge}, tiny},
                                                                  {{huge, 0x1p969}, huge},
                                                                  {{huge, 0x1p970}, inf},
                                                                  {{-huge, -huge}, -inf}};
  Team team(options());
  for (const auto& [values, total] : cases) {
    EXPECT_EQ(exact_sum(values), total);
    EXPECT_EQ(sum_min_max(team, values)[0], total) << testing::PrintToString(values);
  }
}

template <class T>
void check_random_sums(Team& team, int least_exponent, int exponents) {
  std::mt19937_64 random(exponents);
  std::vector<T> values(5003);
  for (T& value : values) {
    value = std::ldexp(static_cast<T>(static_cast<std::int64_t>(random())),
                       least_exponent - 63 + static_cast<int>(random() % exponents));
  }
  for (const bool cancelling : {false, true}) {
    for (int i = 0; cancelling && i < 2500; ++i) values[5002 - i] = -values[i];
    const std::vector<double> wanted{exact_sum({values.begin(), values.end()}), std::ranges::min(values),
                                     std::ranges::max(values)};
    EXPECT_EQ(sum_min_max(team, values), wanted) << "from 2^" << least_exponent;
  }
}

TEST_P(ValuesOn, SumsAreExactOverEveryRange) {
  Team team(options());
  for (const auto& [least, span] : {std::pair{0, 1}, {-40, 80}, {-1074, 60}, {960, 55}, {-1074, 2090}})
    check_random_sums<double>(team, least, span);
  for (const auto& [least, span] : {std::pair{0, 1}, {-149, 30}, {-149, 276}})
    check_random_sums<float>(team, least, span);
}

TEST_P(ValuesOn, ReductionsHandleSpecialValues) {
  Team team(options());
  const auto check = [&](const std::vector<double>& values, const std::vector<double>& wanted) {
    EXPECT_TRUE(same_bits(sum_min_max(team, values), wanted)) << testing::PrintToString(values);
  };
  check({1, -nan, inf}, {nan, nan, nan});
  check({inf, 1, -inf}, {nan, -inf, inf});
  check({inf, -huge, -huge}, {inf, -huge, inf});
  check({2, -inf}, {-inf, -inf, 2});
  check({0.0, -0.0}, {0.0, -0.0, 0.0});
  check({}, {0.0, inf, -inf});
}

INSTANTIATE_TEST_SUITE_P(Team, ValuesOn, usual_lists(), list_name);

}  // namespace
}  // namespace engine
