// Banks of filters, which CPUs run as loops.
#include "engine/support.hpp"
#include "inspan/denoise.hpp"

namespace engine {
namespace {

constexpr int filters = 7, taps = 10, height = 23, width = 41, steps = 5;

/// Two products, whose results are shifted ahead and behind, and one that is read at two places.
template <class Value, class Read, class Weight>
auto bank(const Read& u, const Weight& weight, int y, int x) {
  using std::fma;
  std::vector<Value> z, mixed;
  for (int k = 0; k < filters; ++k) {
    z.push_back(weight(k * taps) * u(y - 1, x - 1));
    for (int j = 1; j < taps; ++j) z[k] = fma(weight(k * taps + j), u(y + j / 4 - 1, x + j % 4 - 1), z[k]);
  }
  for (int k = 0; k < taps; ++k) {
    mixed.push_back(Value(0.5f));
    for (int j = 0; j < filters; ++j) mixed[k] = fma(weight(filters * taps + j * taps + k), z[j] * z[j], mixed[k]);
  }
  return mixed;
}

template <class T>
T weight_at(int number, int step) {
  return static_cast<T>((number * 37 + step * 11) % 29 - 14) / 256;
}

template <class T>
Kernel record(const Rule& rule) {
  Tracer tracer;
  const Expr u = tracer.field(type_of<T>, rule);
  std::vector<Expr> weights;
  while (std::ssize(weights) < 2 * filters * taps) weights.push_back(tracer.param(type_of<T>));
  const auto mixed = bank<Expr>([&](int y, int x) { return u(y, x); }, [&](int i) { return weights[i]; }, 0, 0);
  Expr next = u - mixed[0](0, 1);
  for (int k = 0; k < taps; ++k) next = k % 2 == 0 ? next + mixed[k](k % 3 - 1, k / 4 - 1) : next - mixed[k];
  tracer.phase({next});
  return tracer.finish();
}

template <class T>
std::vector<T> plain_loop(std::vector<T> cells, const Rule& rule) {
  const auto place = [&](int at, int n) {
    if (rule == Boundary::periodic) return (at + n) % n;
    return rule == Boundary::mirror ? n - 1 - std::abs(n - 1 - std::abs(at)) : std::clamp(at, 0, n - 1);
  };
  for (int step = 0; step < steps; ++step) {
    const std::vector<T> old = cells;
    const auto u = [&](int y, int x) { return old[place(y, height) * width + place(x, width)]; };
    const auto mixed = [&](int y, int x) { return bank<T>(u, [&](int i) { return weight_at<T>(i, step); }, y, x); };
    for (int cell = 0; cell < height * width; ++cell) {
      const int y = cell / width, x = cell % width;
      T next = u(y, x) - mixed(y, x + 1)[0];
      for (int k = 0; k < taps; ++k)
        next = k % 2 == 0 ? next + mixed(y + k % 3 - 1, x + k / 4 - 1)[k] : next - mixed(y, x)[k];
      cells[cell] = next;
    }
  }
  return cells;
}

class Products : public OnDevices {
 protected:
  template <class T>
  static void check(const Rule& rule) {
    const Array<float> start = noise({height, width});
    Array<T> u({height, width});
    std::ranges::copy(start.read(), u.write().begin());
    const std::vector<T> wanted = plain_loop(std::vector<T>(std::from_range, u.read()), rule);
    std::vector<Argument> arguments{u};
    for (int i = 0; i < 2 * filters * taps; ++i) {
      std::vector<T> table;
      while (std::ssize(table) < steps) table.push_back(weight_at<T>(i, static_cast<int>(table.size())));
      arguments.emplace_back(table);
    }
    Team(options()).run(record<T>(rule), {.steps = steps}, arguments);
    EXPECT_TRUE(same_bits(u.read(), wanted));
  }
};

TEST_P(Products, HaveThePlainLoopsBits) {
  check<float>(Boundary::clamp);
  check<float>(Boundary::periodic);
  check<double>(Boundary::mirror);
}

INSTANTIATE_TEST_SUITE_P(On, Products,
                         testing::Values("interpreter", "cpu", "cpu,interpreter", "cuda:0", "opencl:0",
                                         "opencl:0:strips"),
                         list_name);

TEST(ProductsOnACpu, AreLoopsAndAreComputedOnce) {
  const std::string source = Team("cpu").source(denoising_kernels({.model = Model::learned}, 2).at(0).second, 2);
  const auto loops = std::ranges::distance(std::views::split(source, std::string_view("for (int turn"))) - 1;
  EXPECT_EQ(loops, 3);
}

}  // namespace
}  // namespace engine
