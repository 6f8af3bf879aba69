#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support.hpp"

namespace engine {
namespace {

// One body for all three languages. Its values are integers, so no compiler's rounding can differ.
constexpr const char* body = R"((Grid g, FAR const float* u, FAR const int* k, FAR float* next, int add) {
  const int width = g.end[1] - g.first[1], cells = width * (g.end[0] - g.first[0]);
  for (int i = FIRST; i < cells; i += STRIDE) {
    const long y = g.first[0] + i / width, x = g.first[1] + i % width, at = y * g.stride[0] + x;
    const float above = y >= 2 ? u[at - 2 * g.stride[0]] : 0, right = x + 1 < g.extent[1] ? u[at + 1] : 0;
    const int below = y + 1 < g.extent[0] ? k[at + g.stride[0]] : 0;
    next[at] = ((int)(above + right) + below + add) % 97;
  }
})";

Handwritten description() {
  const auto source = [](const std::string& start, const char* far, const char* first, const char* stride) {
    return fmt::format("#define FAR {}\n#define FIRST {}\n#define STRIDE {}\n{} update{}", far, first, stride, start,
                       body);
  };
  return {.updated = {Type::float32},
          .read = {Type::int32},
          .params = {Type::int32},
          .reach = 2,
          .tile = {7, 50},
          .threads = 64,
          .c = source("static void", "", "0", "1"),
          .cuda = source("__device__ void", "", "threadIdx.x", "blockDim.x"),
          .opencl = source("void", "global", "get_local_id(0)", "get_local_size(0)")};
}

const Kernel& traced() {
  static const Kernel kernel = stencil(Boundary::constant(0), [](Field<float> u, Field<int> k, Param<int> add) {
    return (cast<int>(u(-2, 0) + u(0, 1)) + k(1, 0) + add) % 97;
  });
  return kernel;
}

struct Fields {
  explicit Fields(const Shape& shape) : u(shape), k(shape) {
    for (int i = 0; int& cell : k.write()) cell = i++ * 7 % 31;
  }
  Array<float> u;
  Array<int> k;
};

class HandwrittenOn : public OnDevices {};

TEST_P(HandwrittenOn, SharesItsArraysWithTracedKernels) {
  const Kernel kernel = handwritten(description());
  const std::vector<int> table{3, 1, 4, 1, 5, 9, 2};
  Team team(options());
  for (const Shape& shape : {Shape{45, 131}, {64, 128}, {3, 1}}) {
    const Fields got(shape), wanted(shape);
    const Report report = team.iterate(kernel, 7, got.u, got.k, table);
    team.iterate(traced(), 2, got.u, got.k, 1);
    team.iterate(kernel, 1, got.u, got.k, 8);
    Team interpreter("interpreter");
    interpreter.iterate(traced(), 7, wanted.u, wanted.k, table);
    interpreter.iterate(traced(), 2, wanted.u, wanted.k, 1);
    interpreter.iterate(traced(), 1, wanted.u, wanted.k, 8);
    EXPECT_TRUE(same_bits(got.u.read(), wanted.u.read())) << to_string(shape);
    for (const DeviceReport& device : report.devices) EXPECT_GT(device.share, 0) << device.name;
  }
}

TEST_P(HandwrittenOn, Streams) {
  TeamOptions streaming = options();
  streaming.way = Way::streamed;
  streaming.chunk_rows = 9;
  const Fields got({45, 131}), wanted({45, 131});
  Team(streaming).iterate(handwritten(description()), 3, got.u, got.k, 5);
  Team("interpreter").iterate(traced(), 3, wanted.u, wanted.k, 5);
  EXPECT_TRUE(same_bits(got.u.read(), wanted.u.read()));
}

INSTANTIATE_TEST_SUITE_P(Team, HandwrittenOn,
                         testing::Values("cpu", "cpu,cpu", "cpu,cuda:0", "cpu,opencl:0", "opencl:0:copies,cpu"),
                         list_name);

TEST(HandwrittenKernel, OnALineWithNoReachWorksInPlace) {
  const Kernel kernel = handwritten({.rank = 1,
                                     .updated = {Type::float64},
                                     .reach = 0,
                                     .c = "double sqrt(double); void update(Grid g, const double* u, double* next) { "
                                          "for (long i = g.first[0]; i < g.end[0]; ++i) next[i] = sqrt(u[i]) + i; }"});
  const Array<double> u = array_of(std::vector(10'000, 9.0));
  Team().iterate(kernel, 1, u);
  EXPECT_EQ(u.read()[0], 3);
  EXPECT_EQ(u.read()[9999], 10'002);
}

TEST(HandwrittenKernel, MistakesAreNamed) {
  const auto changed = [](const std::function<void(Handwritten&)>& change) {
    Handwritten code = description();
    change(code);
    return handwritten(code);
  };
  EXPECT_REFUSED(changed([](auto& code) { code.updated = {}; }), "must update a field");
  EXPECT_REFUSED(changed([](auto& code) { code.tile = {8}; }), "2 positive extents");
  EXPECT_REFUSED(changed([](auto& code) { code.reach = -1; }), "the reach is -1");
  const Fields fields({8, 8});
  const Kernel kernel = handwritten(description());
  EXPECT_REFUSED(Team("interpreter").iterate(kernel, 1, fields.u, fields.k, 0), "needs a C compiler");
  EXPECT_REFUSED(Team("cpu").iterate(changed([](auto& code) { code.c = ""; }), 1, fields.u, fields.k, 0),
                 "has no C source");
  EXPECT_REFUSED(Team("cpu").iterate(kernel, Steps{.probes = {{0, {1, 1}}}}, fields.u, fields.k, 0),
                 "no sources or probes");
  const Kernel broken = changed([](auto& code) { code.c = "\nvoid update(Grid g) { oops }"; });
  EXPECT_THAT([&] { Team("cpu").iterate(broken, 1, fields.u, fields.k, 0); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("handwritten:2")));
}

}  // namespace
}  // namespace engine
