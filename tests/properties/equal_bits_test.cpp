// Random kernels, shapes, boundaries, fused depths and splits.
// INSPAN_TEST_SEEDS sets how many kernels are drawn, and INSPAN_TEST_CELLS the largest grid on CPUs.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "../launched.hpp"
#include "random_case.hpp"

namespace properties {
namespace {

using inspan::AnyArray;
using inspan::Team;

int setting(const char* name, int otherwise) {
  const char* given = std::getenv(name);
  return given != nullptr ? std::stoi(given) : otherwise;
}

std::string gpu_description() {
  for (const auto& device : inspan::devices()) {
    if (device.name == "cuda:0" && device.usable) return device.description;
  }
  return "";
}

template <class Visit>
void with_cells(Type type, void* cells, Visit visit) {
  if (type == Type::float32) visit(static_cast<float*>(cells));
  if (type == Type::float64) visit(static_cast<double*>(cells));
  if (type == Type::int32) visit(static_cast<std::int32_t*>(cells));
}

/// Replaces an array by an empty one, and returns a sink that fills that.
inspan::RowSink redirect(AnyArray& array) {
  array = AnyArray(array.type(), array.shape());
  auto* next = static_cast<std::byte*>(array.write_bytes());
  return [next](std::int64_t /*first_row*/, std::span<std::byte> cells) mutable {
    next = std::ranges::copy(cells, next).out;
  };
}

/// With `members` above 1, the run is cut in three, each part under another split.
Outcome run_on(Team& team, int members, Random& random, const RandomKernel& recipe, const inspan::Kernel& kernel,
               const RandomRun& input) {
  std::vector<std::vector<double>> borrowed = input.fields;
  std::vector<AnyArray> arrays;
  for (std::size_t f = 0; f < borrowed.size(); ++f) {
    const Type type = recipe.types[f];
    AnyArray& array = arrays.emplace_back(random.one_in(3) ? AnyArray::borrow(type, borrowed[f].data(), input.shape)
                                                           : AnyArray(type, input.shape));
    with_cells(type, array.write_bytes(),
               [&](auto* cells) { std::copy(input.fields[f].begin(), input.fields[f].end(), cells); });
  }
  const bool streamed = team.options().way == inspan::Way::streamed;
  for (AnyArray& array : arrays) {
    if (streamed && random.one_in(3)) team.pin(array);
    if ((streamed || team.options().ranks.are_several()) && random.one_in(3))
      array = AnyArray::from_rows(array.type(), input.shape, array.rows());
  }
  std::vector<inspan::Argument> arguments(arrays.begin(), arrays.end());
  arguments.emplace_back(input.table);

  Outcome outcome{.probes = std::vector<std::vector<double>>(input.run.probes.size())};
  inspan::Run run = input.run;
  for (int parts = members > 1 ? 3 : 1, left = static_cast<int>(input.run.steps); parts > 0; --parts) {
    std::vector<double> shares(members);
    for (double& share : shares)
      share = random.pick({0.0, 1.0 / static_cast<double>(input.shape[0]), 0.1, 0.4, 0.4, 0.5});
    shares[random.between(0, members - 1)] += 0.3;
    team.set_shares(streamed && random.one_in(3) ? std::vector<double>{} : shares);
    run.steps = parts == 1 ? left : random.between(0, left);
    for (int f = 0; streamed && parts == 1 && f < std::ssize(arrays); ++f) {
      if (random.one_in(2)) run.sinks.push_back({f, redirect(arrays[f])});
    }
    const inspan::Report report = team.run(kernel, run, arguments);
    for (std::size_t i = 0; i < report.probes.size(); ++i)
      outcome.probes[i].insert(outcome.probes[i].end(), report.probes[i].begin(), report.probes[i].end());
    if (run.steps > 0) outcome.reductions = report.reductions;
    run.first_step += run.steps;
    left -= static_cast<int>(run.steps);
  }
  for (AnyArray& array : arrays) {
    with_cells(array.type(), array.write_bytes(),
               [&](auto* cells) { outcome.fields.emplace_back(cells, cells + array.size()); });
  }
  return outcome;
}

void expect_same(const std::vector<double>& got, const std::vector<double>& wanted, bool any_nan,
                 const std::string& what) {
  ASSERT_EQ(got.size(), wanted.size()) << what;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::bit_cast<std::uint64_t>(got[i]) == std::bit_cast<std::uint64_t>(wanted[i])) continue;
    ASSERT_TRUE(any_nan && std::isnan(got[i]) && std::isnan(wanted[i]))
        << fmt::format("{} at {} is {}, not {}", what, i, got[i], wanted[i]);
  }
}

void expect_same(const Outcome& got, const Outcome& wanted, bool any_nan) {
  for (std::size_t f = 0; f < got.fields.size(); ++f)
    expect_same(got.fields[f], wanted.fields[f], any_nan, fmt::format("field {}", f));
  for (std::size_t i = 0; i < got.probes.size(); ++i)
    expect_same(got.probes[i], wanted.probes[i], any_nan, fmt::format("probe {}", i));
  expect_same(got.reductions, wanted.reductions, false, "the reduction");
}

inspan::TeamOptions streaming(inspan::TeamOptions options, Random& random, std::int64_t rows, int most_chunks) {
  options.way = inspan::Way::streamed;
  options.chunk_rows = 1 + rows / random.pick({1, 2, 3, most_chunks});
  options.pass_steps = random.pick({0, 1, 2, 3, 7});
  options.scratch_folder = testing::TempDir();
  return options;
}

class EqualBits : public testing::TestWithParam<int> {
 protected:
  /// Each team must give the interpreter's bits, resident and streamed, and for every other seed the interpreter the
  /// plain loop's.
  static void check(const std::vector<std::string>& lists, int most_cells, int runs, int most_chunks,
                    const inspan::Ranks& ranks = {}) {
    Random random(GetParam());
    const bool plain = GetParam() % 2 == 0;
    const RandomKernel recipe(random, plain);
    const inspan::Kernel kernel = recipe.trace();
    const int fused_steps = random.pick({0, 0, 0, 1, 2, 3, 5});
    Team interpreter("interpreter");
    std::vector<Team> teams;
    teams.reserve(lists.size());
    for (const std::string& list : lists)
      teams.emplace_back(
          inspan::TeamOptions{.devices = list,
                              .balance = ranks.are_several() ? inspan::Balance::equal : inspan::Balance::dynamic,
                              .wait_for_compiler = true,
                              .fused_steps = fused_steps,
                              .ranks = ranks});

    for (int turn = 0; turn < runs && !HasFailure(); ++turn) {
      const RandomRun input(random, recipe, turn % 2 == 0 ? most_cells : std::min(most_cells, 4000));
      SCOPED_TRACE(fmt::format("{} steps on {}, fused {}\n{}", input.run.steps, inspan::to_string(input.shape),
                               fused_steps, kernel.to_string()));
      const Outcome wanted = run_on(interpreter, 1, random, recipe, kernel, input);
      if (plain && input.fields[0].size() <= 4000) expect_same(wanted, plain_loop(recipe, input), true);
      for (std::size_t i = 0; i < lists.size() && !HasFailure(); ++i) {
        SCOPED_TRACE(lists[i]);
        const int members =
            ranks.are_several() ? ranks.size() : 1 + static_cast<int>(std::ranges::count(lists[i], ','));
        expect_same(run_on(teams[i], members, random, recipe, kernel, input), wanted, false);
        if (i != turn % lists.size() || ranks.are_several()) continue;
        Team streamer(streaming(teams[i].options(), random, input.shape[0], most_chunks));
        SCOPED_TRACE(
            fmt::format("streamed: {} rows, {} steps", streamer.options().chunk_rows, streamer.options().pass_steps));
        expect_same(run_on(streamer, members, random, recipe, kernel, input), wanted, false);
      }
    }
  }
};

TEST_P(EqualBits, OnCpus) {
  std::vector<std::string> lists{"cpu", "cpu,cpu", "cpu,interpreter,cpu", "interpreter,cpu,cpu,cpu"};
  if (GetParam() % 4 < 2 && inspan::devices()[0].description.ends_with("AVX-512")) lists.emplace_back("cpu:avx2");
  check(lists, setting("INSPAN_TEST_CELLS", 200'000), 10, 20);
}

TEST_P(EqualBits, OnRanks) {
  if (!launched().are_several()) GTEST_SKIP() << "it runs under tests/mpirun";
  const std::string gpu = gpu_description();
  const std::array others{gpu.empty() ? "interpreter" : "cuda:0", gpu.empty() ? "cpu,interpreter" : "cpu,cuda:0"};
  check({"cpu", others.at((launched().rank() + GetParam() / 2) % 2)}, gpu.starts_with("Simulated") ? 8000 : 60'000, 6,
        0, launched());
}

TEST_P(EqualBits, OnGpu) {
  const std::string gpu = gpu_description();
  if (gpu.empty()) GTEST_SKIP() << "no usable cuda:0";
  const bool simulated = gpu.starts_with("Simulated");
  check({"cuda:0:strips", "cuda:0:bricks", "cpu,cuda:0", "cuda:0:bricks,interpreter,cuda:0:strips,cuda:0:bricks"},
        simulated ? 12'000 : 2'000'000, simulated ? 2 : 10, simulated ? 5 : 20);
}

/// Each seed takes one of the ways in which a device can work, since their compilers are slow.
TEST_P(EqualBits, OnOpenCl) {
  std::vector<inspan::DeviceStatus> all = inspan::devices();
  std::erase_if(all, [](const auto& device) { return !device.name.starts_with("opencl:") || !device.usable; });
  if (all.empty()) GTEST_SKIP() << "no usable OpenCL device";
  for (const inspan::DeviceStatus& device : all) {
    const auto is = [&](const char* word) { return device.description.find(word) != std::string::npos; };
    const bool on_cpu = device.problem.find("own cores") != std::string::npos;
    const std::vector<std::string> ways =
        is("FPGA") ? std::vector<std::string>{""}
        : on_cpu   ? std::vector<std::string>{"", ":strips", ":bricks", ":fpga", ":strips:basic"}
                   : std::vector<std::string>{":strips", ":bricks", ":strips", ":bricks:basic", ":strips:basic"};
    const std::string name = device.name + ways[GetParam() % ways.size()];
    // Oclgrind cannot run two kernels at once.
    if (is("Oclgrind")) {
      check({name, "cpu," + name}, 1500, 2, 2);
      continue;
    }
    const std::string others = gpu_description().empty() ? name + ":copies,interpreter," : "cpu,cuda:0,";
    check({name, "cpu," + name, others + name}, on_cpu ? 30'000 : 2'000'000, 6, 8);
  }
}

INSTANTIATE_TEST_SUITE_P(Seed, EqualBits, testing::Range(0, setting("INSPAN_TEST_SEEDS", 40)));

}  // namespace
}  // namespace properties
