// Generated code against the interpreter, inside each function's range and far outside it.
#include <gtest/gtest.h>

#include <cstring>

#include "maths/functions.hpp"

namespace inspan::testing {
namespace {

template <class T>
std::vector<T> arguments_for(const Range& range) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> x = special_values<T>();
  for (const Range& part : {range, Range{Limits::denorm_min(), Limits::max()}}) {
    const std::vector<T> drawn = draw<T>(part, 5000);
    x.insert(x.end(), drawn.begin(), drawn.end());
  }
  return x;
}

/// Each function updates a field of its own, so that there is one kernel to compile.
template <class T>
std::vector<Array<T>> apply_all(const std::vector<Function>& all, const std::string& device) {
  Tracer tracer;
  std::vector<Expr> values;
  std::vector<Array<T>> arrays;
  for (const Function& function : all) {
    values.push_back(function.traced(tracer.field(type_of<T>, Boundary::clamp)));
    arrays.push_back(array_of(arguments_for<T>(function.range)));
  }
  tracer.phase(values);
  Team(TeamOptions{.devices = device, .wait_for_compiler = true})
      .run(tracer.finish(), {}, {arrays.begin(), arrays.end()});
  return arrays;
}

template <class T>
void expect_the_interpreters_bits(const std::string& device) {
  std::vector<Function> all = functions<T>();
  all.push_back({.name = "pow", .traced = [](const Expr& x) { return pow(x, x(3)); }, .range = {0.01L, 30}});
  all.push_back({.name = "copysign", .traced = [](const Expr& x) { return copysign(x, x(3)); }, .range = {1, 2}});
  // Among the largest numbers, whose reciprocals are subnormal, are some that are nearly ties.
  constexpr T most = std::numeric_limits<T>::max();
  all.push_back({.name = "1 / ", .traced = [](const Expr& x) { return 1.0 / x; }, .range = {0.999L * most, most}});
  all.push_back({.name = "sqrt", .traced = [](const Expr& x) { return sqrt(x); }, .range = {1e-44L, 1e-20L}});
  const auto expected = apply_all<T>(all, "interpreter"), got = apply_all<T>(all, device);
  for (std::size_t f = 0; f < all.size(); ++f) {
    const std::vector<T> x = arguments_for<T>(all[f].range);
    const std::span<const T> a = got[f].read(), b = expected[f].read();
    for (std::size_t i = 0; i < x.size(); ++i) {
      ASSERT_EQ(std::memcmp(&a[i], &b[i], sizeof(T)), 0)
          << all[f].name << '(' << std::hexfloat << x[i] << ") gave " << a[i] << " and not " << b[i];
    }
  }
}

class MathsOnDevice : public ::testing::TestWithParam<std::string> {
  void SetUp() override {
    const auto usable = [](const DeviceStatus& device) { return device.usable && device.name == GetParam(); };
    if (std::ranges::none_of(devices(), usable)) GTEST_SKIP() << GetParam() << " is not usable on this machine";
  }
};

TEST_P(MathsOnDevice, Float32HasTheInterpretersBits) { expect_the_interpreters_bits<float>(GetParam()); }
TEST_P(MathsOnDevice, Float64HasTheInterpretersBits) { expect_the_interpreters_bits<double>(GetParam()); }

INSTANTIATE_TEST_SUITE_P(, MathsOnDevice, ::testing::Values("cpu", "cuda:0"),
                         [](const auto& test) { return test.param.substr(0, test.param.find(':')); });

}  // namespace
}  // namespace inspan::testing
