// The bounds and special values of docs/maths.md, against the C library in long double.
#include <gmock/gmock.h>

#include <numbers>

#include "maths/functions.hpp"

namespace inspan::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

constexpr int samples = 200'000;

template <class T>
class Maths : public ::testing::Test {};
using Reals = ::testing::Types<float, double>;
TYPED_TEST_SUITE(Maths, Reals);

template <class T>
Function named(std::string_view name) {
  const std::vector<Function> all = functions<T>();
  return *std::ranges::find(all, name, &Function::name);
}

template <class T>
void expect_within_bound(const Function& function, const std::vector<T>& x) {
  const std::vector<T> got = interpret<T>(function.traced, x);
  std::size_t worst = 0;
  double worst_error = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double error = error_in_ulps(got[i], function.exact(x[i]));
    if (error > worst_error) worst = i, worst_error = error;
  }
  ::testing::Test::RecordProperty(function.name, std::to_string(worst_error));
  EXPECT_LE(worst_error, function.ulps) << function.name << '(' << std::hexfloat << x[worst] << ") gave " << got[worst];
}

/// Leaves out results that may be flushed to zero.
template <class T>
bool flushable(long double exact) {
  return std::abs(exact) < std::numeric_limits<T>::min();
}

TYPED_TEST(Maths, KeepsEachErrorBound) {
  for (const Function& function : functions<TypeParam>()) {
    expect_within_bound(function, draw<TypeParam>(function.range, samples));
  }
}

TYPED_TEST(Maths, FollowsCAtSpecialValues) {
  using T = TypeParam;
  for (const char* name : {"exp2", "exp", "log2", "log", "cbrt", "sin", "cos", "tanh", "rint", "floor"}) {
    const Function function = named<T>(name);
    std::vector<T> x = special_values<T>();
    std::erase_if(x, [&](T value) {
      if (function.name == "cbrt") return std::fpclassify(value) == FP_SUBNORMAL;
      if (function.name == "sin" || function.name == "cos")
        return std::isfinite(value) && std::abs(value) > function.range.high;
      return false;
    });
    expect_within_bound(function, x);
  }
}

TYPED_TEST(Maths, ExponentialsReachTheLargestValueAndThenOverflow) {
  using T = TypeParam;
  const T top = std::numeric_limits<T>::max_exponent;
  for (const auto& [name, edge] : {std::pair{"exp2", top}, std::pair{"exp", top * std::numbers::ln2_v<T>}}) {
    std::vector<T> x = draw<T>({edge - 2, edge + 2, false}, 1000);
    x.insert(x.end(), {std::nextafter(edge, T{0}), edge, std::nextafter(edge, 2 * edge)});
    expect_within_bound(named<T>(name), x);
  }
}

TYPED_TEST(Maths, Exp2IsExactAtWholeNumbersAndZeroBelowTheNormalRange) {
  using Limits = std::numeric_limits<TypeParam>;
  std::vector<TypeParam> x, expected;
  for (int n = Limits::min_exponent - 40; n < Limits::max_exponent; ++n) {
    x.push_back(n);
    expected.push_back(n < Limits::min_exponent - 1 ? 0 : std::ldexp(TypeParam{1}, n));
  }
  EXPECT_EQ(interpret<TypeParam>(exp2, x), expected);
}

TYPED_TEST(Maths, TheShortExp2GivesTheBitsOfTheGeneralOne) {
  std::vector<TypeParam> x = draw<TypeParam>({1e-3L, 2000, false}, samples);
  const std::vector<TypeParam> by_short = interpret<TypeParam>([](const Expr& a) { return exp2(-abs(a)); }, x);
  for (TypeParam& value : x) value = -value;
  EXPECT_TRUE(by_short == interpret<TypeParam>(exp2, x));
}

TYPED_TEST(Maths, CbrtOfASubnormalIsTinyAndKeepsItsSign) {
  using Limits = std::numeric_limits<TypeParam>;
  const std::vector<TypeParam> x = draw<TypeParam>({Limits::denorm_min(), Limits::min()}, 1000);
  const std::vector<TypeParam> got = interpret<TypeParam>(cbrt, x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    ASSERT_GT(got[i] / std::cbrt(x[i]), 0) << x[i];
    ASSERT_LT(got[i] / std::cbrt(x[i]), 1.001) << x[i];
  }
}

TYPED_TEST(Maths, SineAndCosineStayWithinOneForAnyFiniteArgument) {
  const std::vector<TypeParam> x = draw<TypeParam>({1, std::numeric_limits<TypeParam>::max()}, 10'000);
  const auto within_one = ::testing::AllOf(::testing::Ge(-1), ::testing::Le(1));
  EXPECT_THAT(interpret<TypeParam>(sin, x), Each(within_one));
  EXPECT_THAT(interpret<TypeParam>(cos, x), Each(within_one));
  EXPECT_THAT(interpret<TypeParam>(cos, {0}), ElementsAre(1));
}

template <class T>
void expect_powers(const std::vector<T>& x, const std::vector<T>& y) {
  const std::vector<T> got = interpret<T>(pow, x, y);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const long double exact = std::pow(static_cast<long double>(x[i]), y[i]);
    if (exact != 0 && flushable<T>(exact)) continue;
    const long double doublings = std::isnormal(exact) ? std::abs(std::log2(std::abs(exact))) : 0;
    ASSERT_LE(error_in_ulps(got[i], exact), 3 + doublings / 32)
        << "pow(" << x[i] << ", " << y[i] << ") gave " << got[i];
  }
}

TYPED_TEST(Maths, PowKeepsItsBoundOverTheWholeRangeOfResults) {
  using Limits = std::numeric_limits<TypeParam>;
  for (const Range& bases : {Range{0.5L, 2, false}, Range{Limits::denorm_min(), Limits::max(), false}}) {
    const std::vector<TypeParam> x = draw<TypeParam>(bases, samples);
    std::vector<TypeParam> y = draw<TypeParam>({0.1L, Limits::max_exponent - 1}, samples, 2);
    for (std::size_t i = 0; i < x.size(); ++i) y[i] /= std::log2(x[i]);
    expect_powers(x, y);
  }
}

TYPED_TEST(Maths, PowAndCopysignFollowCAtEveryPairOfSpecialValues) {
  std::vector<TypeParam> x, y;
  for (const TypeParam a : special_values<TypeParam>()) {
    for (const TypeParam b : special_values<TypeParam>()) x.push_back(a), y.push_back(b);
  }
  expect_powers(x, y);
  const std::vector<TypeParam> got = interpret<TypeParam>(copysign, x, y);
  for (std::size_t i = 0; i < x.size(); ++i) {
    EXPECT_EQ(error_in_ulps(got[i], std::copysign(x[i], std::isnan(y[i]) ? 1 : y[i])), 0) << x[i] << ", " << y[i];
  }
}

TEST(Maths, LiteralsAndIntegersDoNotWidenFloat32) {
  Tracer tracer;
  const Expr u = tracer.field(Type::float32, Boundary::clamp);
  for (const Expr& result : {pow(u, 2.5), pow(2, u), pow(u, index(0)), copysign(1.0, u)}) {
    EXPECT_EQ(result.type(), Type::float32);
  }
  const auto by_index = [](const Expr& /*unused*/) { return cast<float>(exp2(index(0))); };
  EXPECT_THAT(interpret<float>(by_index, {0, 0, 0}), ElementsAre(1, 2, 4));
}

}  // namespace
}  // namespace inspan::testing
