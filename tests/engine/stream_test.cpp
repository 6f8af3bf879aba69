// Streamed runs. The property tests cover their bits on random kernels.
#include <gmock/gmock.h>

#include "faulty.hpp"
#include "plan/chunk_queue.hpp"

namespace engine {
namespace {

using testing::HasSubstr;

/// noise(), in an array that is not in memory.
Array<float> noise_from_rows(const Shape& shape) {
  return Array<float>(AnyArray::from_rows(Type::float32, shape, noise(shape).rows()));
}

/// Appends to `cells`, and so checks that the rows come in order.
RowSink appending_to(std::vector<float>& cells, std::int64_t row_cells) {
  return rows_of<float>([&cells, row_cells](std::int64_t first_row, std::span<float> rows) {
    EXPECT_EQ(first_row * row_cells, std::ssize(cells));
    cells.insert(cells.end(), rows.begin(), rows.end());
  });
}

TeamOptions streaming(TeamOptions options, std::int64_t chunk_rows, std::int64_t pass_steps) {
  options.way = Way::streamed;
  options.chunk_rows = chunk_rows;
  options.pass_steps = pass_steps;
  options.scratch_folder = testing::TempDir();
  return options;
}

class Streams : public OnDevices {};

TEST_P(Streams, RowsGoFromASourceToASinkInSeveralPasses) {
  Team team(streaming(options(), 7, 4));
  const Array<float> u = noise_from_rows({50, 37});
  std::vector<float> result;
  const Report report = team.iterate(heat(), {.steps = 11, .sinks = {{0, appending_to(result, 37)}}}, u, 0.2f);
  EXPECT_TRUE(same_bits(result, heated({50, 37}, 11).read()));
  EXPECT_GE(report.passes, 3);
  for (const DeviceReport& device : report.devices) EXPECT_NEAR(device.share, 1.0 / members(), 0.03);
  EXPECT_REFUSED(u.read(), "gave its result to a sink");
}

TEST_P(Streams, APinnedArrayHasTheSameBitsEitherWay) {
  for (const TeamOptions& way : {options(), streaming(options(), 9, 5)}) {
    Team team(way);
    const Array<float> u = noise({60, 41});
    team.pin(u);
    team.pin(u);
    team.iterate(heat(), 9, u, 0.2f);
    EXPECT_TRUE(same_bits(u.read(), heated({60, 41}, 9).read()));
  }
}

TEST_P(Streams, LargeCopiesArriveWhole) {
  const Kernel twice = stencil(Boundary::clamp, [](Field<float> u) { return 2 * u; });
  // Rows that a GPU pads, and a line.
  for (const Shape& shape : {Shape{1500, 1001}, Shape{1'200'001}}) {
    Team team(options());
    const Array<float> u = noise(shape);
    Array<float> wanted = noise(shape);
    for (float& cell : wanted.write()) cell *= 2;
    team.iterate(twice, 1, u);
    EXPECT_TRUE(same_bits(u.read(), wanted.read()));
  }
}

TEST_P(Streams, FineAndCoarseFieldsAndTheirTotalsEqualAResidentRun) {
  for (const Rule rule : {Boundary::mirror, Boundary::periodic, Boundary::constant(2)}) {
    const Kernel kernel = stencil(
        rule,
        [](Field<float> u, Fine<float> f, Coarse<float> c) {
          return std::tuple(u(1, 0) / 2 + f(-1, 1) - f(3, 0) * c(-3, 1), sum(u));
        },
        [](Field<float> u, Fine<float>, Coarse<float> c) { return (u(-2, 0) + c(1, 0)) / 2; });
    const Array<float> resident = noise({31, 9});
    const Report wanted = Team("interpreter").iterate(kernel, 5, resident, noise({63, 18}), noise({16, 5}));
    Team team(streaming(options(), 4, 3));
    for (const Array<float>& u : {noise({31, 9}), noise_from_rows({31, 9})}) {
      const Report report = team.iterate(kernel, 5, u, noise_from_rows({63, 18}), noise({16, 5}));
      EXPECT_TRUE(same_bits(u.read(), resident.read()));
      EXPECT_EQ(report.reductions, wanted.reductions);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Streams, usual_lists(), list_name);

TEST(Streaming, SnapshotsSeeTheirSteps) {
  Team team(streaming({.devices = "interpreter"}, 6, 2));
  const Array<float> u = noise_from_rows({20, 8});
  std::vector<std::int64_t> seen;
  const auto look = [&](std::int64_t step) {
    std::vector<float> cells;
    copy_rows(u.type(), u.shape(), u.rows(), appending_to(cells, 8));
    EXPECT_TRUE(same_bits(cells, heated({20, 8}, step).read()));
    seen.push_back(step);
  };
  std::vector<float> result;
  team.iterate(heat(), {.steps = 10, .snapshot_every = 5, .snapshot = look, .sinks = {{0, appending_to(result, 8)}}}, u,
               0.2f);
  EXPECT_THAT(seen, testing::ElementsAre(5, 10));
  EXPECT_TRUE(same_bits(result, heated({20, 8}, 10).read()));
}

TEST(Streaming, AResidentRunOrOneOfNoStepsFeedsItsSinks) {
  for (const int steps : {0, 3}) {
    std::vector<float> result;
    const Report report =
        Team("interpreter")
            .iterate(heat(), {.steps = steps, .sinks = {{0, appending_to(result, 8)}}}, noise({9, 8}), 0.2f);
    EXPECT_TRUE(same_bits(result, heated({9, 8}, steps).read()));
    EXPECT_EQ(report.passes, 0);
  }
}

TEST(Streaming, ALimitThatLeavesNoSecondGridMakesARunStreamInPlace) {
  const Shape shape{400, 256};
  Team team({.devices = "interpreter", .memory_bytes = 500'000});
  const Plan plan = team.explain(heat(), 30, shape);
  EXPECT_GT(plan.passes, 0);
  EXPECT_LE(plan.host_bytes, 500'000);
  const Array<float> u = noise(shape);
  EXPECT_GT(team.iterate(heat(), 30, u, 0.2f).passes, 0);
  EXPECT_TRUE(same_bits(u.read(), heated(shape, 30).read()));
}

TEST(Streaming, MisuseIsRefused) {
  Team team({.devices = "interpreter", .memory_bytes = 100'000});
  EXPECT_REFUSED(team.explain(heat(), 1, {100, 50'000}, Home::rows),
                 "the job needs 1.2 MB, and the limit leaves it 0.1 MB");
  EXPECT_REFUSED(team.iterate(heat(), 1, noise({300, 300}), 0.2f), "cannot fit");
  std::vector<float> cells;
  EXPECT_REFUSED(team.iterate(heat(), {.sinks = {{1, appending_to(cells, 3)}}}, noise({3, 3}), 0.2f), "names field 1");
  EXPECT_REFUSED(team.iterate(heat(), {.sinks = {{0}}}, noise({3, 3}), 0.2f), "empty function");
  EXPECT_REFUSED(AnyArray::from_rows(Type::float32, {3}, {}), "empty function");
  std::array<std::byte, 12> row{};
  EXPECT_REFUSED(noise({3, 3}).rows()(3, row), "not whole rows");
  EXPECT_REFUSED(Team({.memory_bytes = -1}), "memory_bytes is -1");
}

TEST(Streaming, AFailingSinkOrScratchFolderEndsTheRunAndLeavesTheArray) {
  TeamOptions options = streaming({.devices = "interpreter,interpreter", .balance = Balance::equal}, 5, 2);
  const Array<float> u = noise_from_rows({40, 8});
  const RowSink failing = [](std::int64_t first_row, std::span<std::byte>) {
    if (first_row > 10) throw Error("the disk is full");
  };
  EXPECT_THAT([&] { Team(options).iterate(heat(), {.steps = 1, .sinks = {{0, failing}}}, u, 0.2f); },
              testing::ThrowsMessage<Error>(testing::StrEq("the disk is full")));
  options.scratch_folder += "/no such folder";
  EXPECT_THAT([&] { Team(options).iterate(heat(), 1, u, 0.2f); },
              testing::ThrowsMessage<Error>(HasSubstr("no such folder")));
  EXPECT_TRUE(same_bits(u.read(), noise({40, 8}).read()));
}

TEST(Streaming, ACallerThatStopsWithinAPassFindsWholeSteps) {
  struct Stop {};
  const Kernel add = stencil(Boundary::clamp, [](Field<float> u, Field<float> slow) { return u + 1 + 0 * slow; });
  for (const bool in_memory : {true, false}) {
    std::atomic<bool> told = false;
    TeamOptions options = streaming({.devices = "interpreter"}, 2, 1);
    options.progress = [&](const Progress& progress) {
      EXPECT_LT(progress.fraction, 1);
      told = true;
      told.notify_all();
      throw Stop{};
    };
    const auto slow = Array<float>::from_rows({10, 4}, [&](std::int64_t first_row, std::span<float> cells) {
      if (first_row > 5) told.wait(false);
      std::ranges::fill(cells, 0.0f);
    });
    const Array<float> zeros({10, 4});
    const Array<float> u = in_memory ? zeros : Array<float>(AnyArray::from_rows(Type::float32, {10, 4}, zeros.rows()));
    EXPECT_THROW(Team(options).iterate(add, 3, u, slow), Stop);
    EXPECT_THAT(u.read()[0], testing::AnyOf(0, 1));
    EXPECT_EQ(std::ranges::count(u.read(), u.read()[0]), 40);
  }
}

TEST(Streaming, AGridLargerThanTheOnlyDeviceStreams) {
  FaultyTeam team({.devices = "interpreter"}, {.free_bytes = 4'000'000});
  const Array<float> u = noise({3000, 1500});
  EXPECT_GT(team.run(heat(), {.steps = 3}, {u, 0.2f}).passes, 0);
  EXPECT_TRUE(same_bits(u.read(), heated({3000, 1500}, 3).read()));
}

TEST(Streaming, AFaultAtAnyOperationLeavesTheBitsOfAnUndisturbedRun) {
  const Kernel kernel = stencil(Boundary::periodic, [](Field<float> u, Field<float> v) {
    return std::tuple((u(-1, 0) + u(1, 1) + v) / 3, u, sum(u));
  });
  const Shape shape{24, 2048};
  Steps steps{.steps = 5, .probes = {{0, {0, 3}}, {0, {13, 3}}, {1, {23, 0}}}};
  const Array<float> wanted_u = noise(shape);
  const Array<float> wanted_v(shape);
  const Report wanted = Team("interpreter").iterate(kernel, steps, wanted_u, wanted_v);
  // Under the limit, a chunk is stored in pieces.
  for (const auto& [in_memory, limit] : {std::pair(true, 0), {true, 2'000'000}, {false, 2'000'000}}) {
    for (int operations = 0, faults = 0; faults == operations; ++operations) {
      SCOPED_TRACE(operations);
      TeamOptions options = streaming({.devices = "interpreter,interpreter", .shares = {1, 2}}, 6, 2);
      options.memory_bytes = limit;
      FaultyTeam team(options, {operations});
      const Array<float> v(shape);
      std::vector<float> u;
      steps.sinks = {{0, appending_to(u, shape[1])}};
      const Report report = team.run(kernel, steps, {in_memory ? noise(shape) : noise_from_rows(shape), v});
      ASSERT_TRUE(same_bits(u, wanted_u.read()) && same_bits(v.read(), wanted_v.read()));
      ASSERT_EQ(report.reductions, wanted.reductions);
      ASSERT_EQ(report.probes, wanted.probes);
      ASSERT_EQ(report.devices[1].note.ends_with("the device is lost"), team.faulty->has_failed());
      ASSERT_NEAR(report.devices[0].share + report.devices[1].share, 1, 1e-9);
      faults += team.faulty->has_failed() ? 1 : 0;
    }
  }
}

TEST(Streaming, TheFaultOfTheOnlyMemberIsTheError) {
  FaultyTeam team(streaming({.devices = "interpreter"}, 5, 2), {20});
  EXPECT_THAT([&] { team.run(heat(), {.steps = 9}, {noise({40, 8}), 0.2f}); },
              testing::ThrowsMessage<Error>(testing::StrEq("interpreter: the device is lost")));
}

// Plans, for invented devices.

/// Heat on 32768 rows of 128 KiB.
plan::StreamJob heat_job(std::int64_t steps) {
  constexpr double row = 1 << 17;
  return {.rows = 32768,
          .steps = steps,
          .pass_steps = {1, 1 << 20},
          .most_chunk_rows = 32768,
          .reach = 1,
          .lane_bytes = row,
          .back_bytes = row,
          .stored_bytes = row,
          .in_place_bytes = row,
          .host_bytes = 50e9,
          .host_copy_bytes_per_s = 40e9};
}
constexpr plan::Streamer gpu{
    .rate = 2e12 / 32768, .step_seconds = 2e-6, .depth = 8, .bytes = 70e9, .link_bytes_per_s = 50e9};
constexpr plan::Streamer cpu{.rate = 1e11 / 32768, .depth = 16, .on_host = true, .link_bytes_per_s = 40e9};

TEST(StreamPlans, AShortJobTakesOnePassWithBothDirectionsBusy) {
  const auto plan = plan::plan_stream(heat_job(20), {gpu});
  ASSERT_TRUE(plan);
  EXPECT_EQ(plan->pass_steps, 20);
  EXPECT_LT(plan->seconds, 0.75 * 2 * 4.295e9 / 50e9);
}

TEST(StreamPlans, ALongJobOnASmallDeviceHidesItsTransfers) {
  plan::Streamer small = gpu;
  small.bytes = 2e9;
  const auto plan = plan::plan_stream(heat_job(10'000), {small});
  ASSERT_TRUE(plan);
  EXPECT_LE(plan->portions[0].bytes, 2e9);
  EXPECT_LT(plan->seconds, 1.3 * 32768 * 10'000 / gpu.rate);
}

TEST(StreamPlans, OnlyMembersThatPayAndFitTakePart) {
  plan::Streamer slow = cpu;
  slow.rate /= 50;
  plan::Streamer full = gpu;
  full.bytes = 1e5;
  const auto plan = plan::plan_stream(heat_job(20), {slow, gpu, full, gpu});
  ASSERT_TRUE(plan);
  EXPECT_EQ(plan->portions[0].chunk_rows + plan->portions[2].chunk_rows, 0);
  EXPECT_NEAR(plan->portions[3].share, 0.5, 0.05);
  EXPECT_FALSE(plan::plan_stream(heat_job(20), {full}));
}

TEST(StreamPlans, ALimitIsKeptByMorePasses) {
  plan::StreamJob job = heat_job(1000);
  job.disk_bytes = 2 * std::exchange(job.in_place_bytes, 0);
  job.host_bytes = 100e6;
  const auto plan = plan::plan_stream(job, {cpu, cpu});
  ASSERT_TRUE(plan);
  EXPECT_LE(plan->host_bytes, job.host_bytes);
  EXPECT_LT(plan->pass_steps, 200);
}

TEST(ChunkQueues, ASlowMemberLeavesTheLastRowsAndAReturnedChunkGoesFirst) {
  plan::ChunkQueue queue(1000);
  queue.open({.portions = {{.chunk_rows = 100, .rows_per_s = 100}, {.chunk_rows = 20, .rows_per_s = 10}}}, 0);
  const plan::Chunk slow = queue.take(1, 0).value();
  for (int chunk = 0; chunk < 9; ++chunk) queue.finish(0, queue.take(0, chunk)->rows.size());
  queue.give_back(1, slow);
  EXPECT_FALSE(queue.take(1, 9));
  EXPECT_EQ(queue.take(0, 9)->rows, (Range{0, 20}));
  EXPECT_EQ(queue.take(0, 9)->rows, (Range{920, 1000}));
  EXPECT_FALSE(queue.take(0, 9));
}

}  // namespace
}  // namespace engine
