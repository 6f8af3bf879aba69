#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "inspan/inspan.hpp"
#include "launched.hpp"

/// The statement must throw an InputError whose message has these words.
#define EXPECT_REFUSED(statement, words) EXPECT_TRUE(engine::refuses([&] { statement; }, words))

namespace engine {

using namespace inspan;
using Steps = inspan::Run;  // Inside a test, `Run` is GoogleTest's own.

inline testing::AssertionResult refuses(const std::function<void()>& action, std::string_view words) {
  try {
    action();
  } catch (const InputError& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

template <class Got, class Wanted>
testing::AssertionResult same_bits(const Got& got, const Wanted& wanted) {
  static_assert(sizeof got[0] == sizeof wanted[0]);
  if (got.size() != wanted.size()) return testing::AssertionFailure() << got.size() << " values, not " << wanted.size();
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::memcmp(&got[i], &wanted[i], sizeof got[i]) == 0) continue;
    return testing::AssertionFailure() << "value " << i << " is " << got[i] << ", not " << wanted[i];
  }
  return testing::AssertionSuccess();
}

template <class T>
Array<T> array_of(const std::vector<T>& cells) {
  Array<T> array({std::ssize(cells)});
  std::copy(cells.begin(), cells.end(), array.write().begin());
  return array;
}

/// The same values in [0, 1] for the same shape.
inline Array<float> noise(const Shape& shape) {
  Array<float> array(shape);
  std::minstd_rand random(1);
  for (float& cell : array.write()) cell = static_cast<float>(random()) * 0x1p-31f;
  return array;
}

inline const Shape grid{37, 45};

/// Takes a 2D float32 array and a rate.
inline const Kernel& heat() {
  static const Kernel kernel = stencil(Boundary::clamp, [](Field<float> u, Param<float> r) {
    return u + r * (u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1) - 4 * u);
  });
  return kernel;
}

/// The interpreter's result for heat() on noise().
inline Array<float> heated(const Shape& shape, std::int64_t steps, float rate = 0.2f) {
  Array<float> u = noise(shape);
  Team("interpreter").iterate(heat(), steps, u, rate);
  return u;
}

inline bool is_usable(std::string_view name) {
  static const std::vector<DeviceStatus> all = devices();
  return std::ranges::any_of(all, [&](const auto& device) { return device.name == name && device.usable; });
}
inline bool has_gpu() { return is_usable("cuda:0"); }

/// The device that a list needs and this machine lacks, if any.
inline std::string absent_from(const std::string& list) {
  for (const char* name : {"cuda:0", "opencl:0"}) {
    if (list.find(name) != std::string::npos && !is_usable(name)) return name;
  }
  return "";
}

/// Runs a test on each of some lists of devices. Under tests/mpirun, the ranks are the members.
class OnDevices : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (const std::string name = absent_from(GetParam()); !name.empty()) GTEST_SKIP() << "no usable " << name;
  }
  static bool uses_gpu() { return GetParam().find("cuda") != std::string::npos; }
  static int members() {
    return launched().are_several() ? launched().size()
                                    : 1 + static_cast<int>(std::count(GetParam().begin(), GetParam().end(), ','));
  }

  /// Every member works, in its own compiled code.
  static TeamOptions options() {
    return {.devices = GetParam(), .balance = Balance::equal, .wait_for_compiler = true, .ranks = launched()};
  }
};

inline std::string list_name(const testing::TestParamInfo<std::string>& list) {
  std::string name = list.param;
  std::erase(name, ':');
  std::replace(name.begin(), name.end(), ',', '_');
  return name;
}

inline auto usual_lists() {
  return testing::Values("interpreter", "cpu", "interpreter,cpu,interpreter", "cuda:0", "cpu,cuda:0");
}

}  // namespace engine
