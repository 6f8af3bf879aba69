// Resident runs whose devices fail, and runs that are stopped.
#include <gmock/gmock.h>

#include "faulty.hpp"

namespace engine {
namespace {

using testing::HasSubstr;
using RunsKernel = std::function<Report(const Kernel&, const Steps&, const std::vector<Argument>&)>;

/// All that a job gives.
struct Outcome {
  std::vector<float> cells{};
  std::vector<double> numbers{};
  bool operator==(const Outcome&) const = default;

  void add(std::span<const float> more) { cells.insert(cells.end(), more.begin(), more.end()); }
  void add(const Report& report) {
    numbers.insert(numbers.end(), report.reductions.begin(), report.reductions.end());
    for (const auto& series : report.probes) numbers.insert(numbers.end(), series.begin(), series.end());
  }
};

/// Several runs on arrays that stay on the devices, with the host reading and changing some in between.
Outcome tangled_job(const RunsKernel& run) {
  static const Kernel wave =
      stencil(Boundary::periodic, [](Field<float> u, Field<float> v, Field<float> k, Param<float> r) {
        return std::tuple(r * (u(-1, 0) + u(1, 1)) + k * v / 4 + cast<float>(step()), u, sum(u));
      });
  static const Kernel coarsen = stencil(Boundary::clamp, [](Field<float> c, Fine<float> f) { return c + f(1, 0); });
  static const Kernel total = stencil(Boundary::clamp, [](Field<float> c) { return sum(c); });
  const Shape shape{24, 40};
  const Array<float> u = noise(shape), v(shape), half({12, 20});
  Array<float> k = noise(shape);
  const std::vector<double> table{.1, .2, .3, .4, .1, .2, .3, .4, .1};
  Outcome outcome;
  Steps steps{.steps = 5,
              .sources = {{{0, {20, 1}}, table}},
              .probes = {{0, {0, 3}}, {1, {23, 0}}},
              .snapshot_every = 3,
              .snapshot = [&](std::int64_t) { outcome.add(u.read()); }};
  outcome.add(run(wave, steps, {u, v, k, table}));
  run(coarsen, {}, {half, v});
  for (float& cell : k.write()) cell /= 2;
  std::vector<float> own(k.read().begin(), k.read().end());
  steps.first_step = 5, steps.steps = 4;
  outcome.add(run(wave, steps, {u, v, Array<float>::borrow(own.data(), shape), table}));
  std::ranges::fill(own, 7.0f);
  outcome.add(run(total, {}, {half}));
  run(wave, {.steps = 2}, {Array<float>::borrow(own.data(), shape), v, k, 0.25});
  outcome.add(own);
  for (const Array<float>& array : {u, v, half}) outcome.add(array.read());
  return outcome;
}

const Outcome& undisturbed() {
  static const Outcome outcome = [] {
    Team team("interpreter");
    return tangled_job(std::bind_front(&Team::run, &team));
  }();
  return outcome;
}

struct Scene {
  const char* name;
  TeamOptions options;
  bool lasting = true;
  double backup_seconds = 10;
  int stride = 1;  ///< Between the operations that are tried.
};

void PrintTo(const Scene& scene, std::ostream* out) { *out << scene.name; }

class Faults : public testing::TestWithParam<Scene> {};

TEST_P(Faults, AtAnyOperationLeaveTheBitsOfAnUndisturbedJob) {
  const Scene& scene = GetParam();
  if (const std::string name = absent_from(scene.options.devices); !name.empty()) GTEST_SKIP() << "no usable " << name;
  int operations = 0;
  for (bool failed = true; failed; operations += scene.stride) {
    SCOPED_TRACE(operations);
    FaultyTeam team(scene.options, {operations, scene.lasting});
    team.crew.backup_seconds = scene.backup_seconds;
    ASSERT_TRUE(tangled_job(std::bind_front(&FaultyTeam::run, &team)) == undisturbed());
    failed = team.faulty->has_failed();
    const std::string note = team.run(heat(), {.steps = 0}, {noise({2, 2}), 0.1}).devices.back().note;
    ASSERT_TRUE(!scene.lasting || note == (failed ? "failed, and the others did its work: the device is lost" : ""))
        << note;
  }
  EXPECT_GT(operations, 50);
}

INSTANTIATE_TEST_SUITE_P(
    In, Faults,
    testing::Values(
        Scene{"a_pair", {.devices = "interpreter,interpreter", .shares = {1, 2}}},
        Scene{"a_pair_once", {.devices = "interpreter,interpreter", .shares = {1, 2}}, false},
        Scene{"a_pair_with_new_backups", {.devices = "interpreter,interpreter", .shares = {1, 2}}, true, 0},
        Scene{"the_only_worker", {.devices = "interpreter,interpreter", .shares = {0, 1}}},
        Scene{"compiled_code", {.devices = "cpu,interpreter,cpu", .balance = Balance::equal}, true, 10, 7},
        Scene{
            "an_opencl_device", {.devices = "cpu,opencl:0", .shares = {1, 1}, .wait_for_compiler = true}, true, 10, 13},
        Scene{"a_cuda_gpu", {.devices = "cpu,cuda:0", .shares = {1, 2}}, true, 10, 13}),
    testing::PrintToStringParamName());

TEST(Recovery, TwoMembersFailOneAfterTheOther) {
  int both = 0;
  for (int operations = 0; operations < 200; operations += 3) {
    FaultyTeam team({.devices = "interpreter,interpreter,interpreter", .balance = Balance::equal}, {operations});
    team.infect(0, {200 - operations});
    ASSERT_TRUE(tangled_job(std::bind_front(&FaultyTeam::run, &team)) == undisturbed()) << operations;
    both += team.crew.living() == 1 ? 1 : 0;
  }
  EXPECT_GT(both, 30);
}

TEST(Recovery, ALongRunGoesBackToItsLastBackup) {
  const Shape shape{300, 301};
  FaultyTeam* seen = nullptr;
  int epochs = 0;
  FaultyTeam team({.devices = "interpreter,interpreter",
                   .shares = {1, 3},
                   .progress = [&](const Progress&) { ++epochs == 4 ? seen->faulty->fail_after(30) : void(); }},
                  {});
  seen = &team;
  team.crew.backup_seconds = 0;
  const Array<float> u = noise(shape);
  std::int64_t steps = 0;
  for (; !team.faulty->has_failed(); steps += 500) team.run(heat(), {.steps = 500}, {u, 0.2f});
  EXPECT_TRUE(same_bits(u.read(), heated(shape, steps).read()));
}

TEST(Recovery, AnArrayIsComputedAgainEvenWhenItsTeamHasGone) {
  const Array<float> u = noise({30, 30});
  {
    FaultyTeam team({.devices = "interpreter,interpreter", .shares = {0, 1}}, {});
    for (int i = 0; i < 3; ++i) team.run(heat(), {.steps = 4}, {u, 0.2f});
    EXPECT_EQ(team.faulty->downloaded_bytes(), 0);
    team.faulty->fail_after(0);
  }
  EXPECT_TRUE(same_bits(u.read(), heated({30, 30}, 12).read()));
}

TEST(Recovery, AJournalEndsWithItsArraysAndKeepsFewOldValues) {
  const Kernel add = stencil(Boundary::clamp, [](Field<float> total, Field<float> more) { return total + more; });
  FaultyTeam team({.devices = "interpreter,interpreter", .shares = {0, 1}}, {});
  Array<float> total({1024, 1024}), more({1024, 1024});
  std::weak_ptr<runtime::Journal> first;
  for (int i = 0; i < 20; ++i) {
    more.write()[0] = static_cast<float>(i);
    team.run(add, {}, {total, more});
    if (i == 0) first = team.crew.journal;
  }
  EXPECT_TRUE(first.expired());
  EXPECT_LE(team.faulty->downloaded_bytes(), 2 * total.size() * 4);
  EXPECT_FALSE(team.crew.journal.expired());
  EXPECT_EQ(total.write()[0], 190);
  EXPECT_TRUE(team.crew.journal.expired());
}

TEST(Recovery, AMemberWhoseCompilerFailsLeavesItsShareToTheOthers) {
  FaultyTeam team({.devices = "interpreter,cpu", .balance = Balance::equal}, {.compiles = false});
  const Array<float> u = noise({40, 40});
  const Report report = team.run(heat(), {.steps = 5}, {u, 0.2f});
  EXPECT_TRUE(same_bits(u.read(), heated({40, 40}, 5).read()));
  EXPECT_EQ(report.devices[1].share, 0);
  EXPECT_EQ(report.devices[1].note, "the compiler crashed");
}

TEST(Recovery, MemoryThatAnotherProgramTookMeansASmallerShareOrStreaming) {
  for (const char* devices : {"interpreter,interpreter", "interpreter"}) {
    FaultyTeam team({.devices = devices, .balance = Balance::equal}, {.largest_bytes = 300'000});
    const Array<float> u = noise({800, 400});
    const Report report = team.run(heat(), {.steps = 5}, {u, 0.2f});
    EXPECT_TRUE(same_bits(u.read(), heated({800, 400}, 5).read()));
    EXPECT_THAT(report.devices.back().note, HasSubstr("short of memory"));
    EXPECT_GT(report.devices.back().share, 0);
  }
}

TEST(Recovery, TheFaultOfTheOnlyMemberIsTheError) {
  FaultyTeam team({.devices = "interpreter"}, {8});
  EXPECT_THAT([&] { team.run(heat(), {.steps = 9}, {noise({40, 8}), 0.2f}); },
              testing::ThrowsMessage<Error>(testing::StrEq("interpreter: the device is lost")));
}

class Stopping : public OnDevices {};

TEST_P(Stopping, ACancelledRunTellsHowManyStepsItsArraysHold) {
  for (const Way way : {Way::resident, Way::streamed}) {
    TeamOptions cancelling = options();
    cancelling.way = way, cancelling.pass_steps = 50;
    cancelling.cancel = [asked = 0]() mutable { return ++asked > 1; };
    const Array<float> u = noise({40, 40});
    std::int64_t steps = 0;
    try {
      Team(cancelling)
          .iterate(heat(), {.steps = 1L << 40, .snapshot_every = 300, .snapshot = [](std::int64_t) {}}, u, 0.2f);
    } catch (const Cancelled& cancelled) {
      steps = cancelled.steps();
    }
    EXPECT_GT(steps, 0);
    EXPECT_TRUE(same_bits(u.read(), heated({40, 40}, steps).read()));
  }
}

TEST_P(Stopping, APausedRunGoesOnToTheSameBits) {
  const Kernel kernel =
      stencil(Boundary::clamp, [](Field<float> u) { return std::tuple(u(1, 0) / 2 + cast<float>(step()), sum(u)); });
  const Array<float> u = noise({20, 20}), wanted = noise({20, 20});
  Team team(options());
  const Report first = team.iterate(kernel, {.steps = 9, .pause_seconds = 0}, u);
  EXPECT_TRUE(first.steps > 0 && first.steps < 9 && first.reductions.empty());
  EXPECT_EQ(team.iterate(kernel, {.steps = 9 - first.steps, .first_step = first.steps}, u).reductions,
            Team("interpreter").iterate(kernel, 9, wanted).reductions);
  EXPECT_TRUE(same_bits(u.read(), wanted.read()));
}

INSTANTIATE_TEST_SUITE_P(On, Stopping, usual_lists(), list_name);

}  // namespace
}  // namespace engine
