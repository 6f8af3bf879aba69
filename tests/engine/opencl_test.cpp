// What is particular to OpenCL. The decisions are tested on invented devices, and the rest on opencl:0.
#include <gmock/gmock.h>

#include <cmath>
#include <regex>

#include "device/cpu/cpu_device.hpp"
#include "device/opencl/opencl_device.hpp"
#include "emit/gpu_brick.hpp"
#include "plan/brick_model.hpp"
#include "runtime/crew.hpp"
#include "support.hpp"

namespace engine {
namespace {

using device::opencl::Traits;
using testing::HasSubstr;

std::shared_ptr<const lower::Pass> pass_of(const Kernel& kernel, int rank, bool fast_math = false) {
  return lower::lower_step(*kernel.trace(), {.rank = rank, .fast_math = fast_math}).front();
}

TEST(OpenClTraits, ADeviceRunsOnlyWhatItCanGiveEqualBitsFor) {
  const Kernel dividing = stencil(Boundary::clamp, [](Field<float> u) { return 1 / u; });
  const Kernel wide = stencil(Boundary::clamp, [](Field<double> u) { return u + 1; });
  EXPECT_THAT(Traits{.float64 = false}.refusal(*pass_of(wide, 2)), HasSubstr("no float64"));
  EXPECT_THAT(Traits{.subnormals = false}.refusal(*pass_of(heat(), 2)), HasSubstr("flushes subnormals"));
  EXPECT_EQ(Traits{.subnormals = false}.refusal(*pass_of(heat(), 2, true)), "");
  EXPECT_EQ(Traits{.subnormals = false}.refusal(*pass_of(wide, 2)), "");
  const Traits rough{.float64 = false, .exact_division = false};
  EXPECT_THAT(rough.refusal(*pass_of(dividing, 2)), HasSubstr("does not divide exactly"));
  EXPECT_EQ(rough.refusal(*pass_of(heat(), 2)), "");
  EXPECT_EQ(Traits{.exact_division = false}.refusal(*pass_of(dividing, 2)), "");
}

TEST(OpenClTraits, TheDefaultTeamCountsNothingTwiceAndKeepsEqualBits) {
  EXPECT_EQ((Traits{.vendor = 1, .float64 = false}.exclusion({2})), "");
  EXPECT_THAT(Traits{.vendor = 1}.exclusion({1}), HasSubstr("another driver"));
  EXPECT_THAT(Traits{.on_hosts_cores = true}.exclusion({}), HasSubstr("own cores"));
  EXPECT_THAT(Traits{.kind = Traits::Kind::fpga}.exclusion({}), HasSubstr("binary"));
  EXPECT_THAT(Traits{.subnormals = false}.exclusion({}), HasSubstr("subnormals"));
  EXPECT_THAT((Traits{.float64 = false, .exact_division = false}.exclusion({})), HasSubstr("divide"));
}

TEST(OpenClTraits, SchedulesKeepToTheLimitsOfAnyGpu) {
  const Kernel volume =
      stencil(Boundary::mirror, [](Field<double> u) { return u(-2, 0, 0) + u(0, 2, 0) + u(0, -1, 1); });
  const device::Hardware host = device::open_cpu("cpu", best_isa(), {})->hardware();
  for (const int lanes : {0, 16, 32, 64}) {
    const Traits traits{.sub_group_lanes = lanes, .most_threads = lanes == 32 ? 128 : 256, .local_bytes = 16 << 10};
    const device::Hardware hardware = traits.hardware(host);
    for (const auto& pass : {pass_of(heat(), 2), pass_of(volume, 3)}) {
      std::vector<lower::Schedule> schedules = plan::Model::make(*pass, hardware)->rivals(8);
      if (const auto bricks = plan::BrickModel::make(*pass, hardware, 0)) schedules.push_back(bricks->schedule());
      for (const lower::Schedule& schedule : schedules) {
        EXPECT_LE(schedule.threads(), traits.most_threads);
        EXPECT_LE(emit::gpu_shared_bytes(*pass, schedule) + emit::opencl_spare_bytes(*pass, schedule, false),
                  traits.local_bytes);
        EXPECT_TRUE(schedule.bricks() || lanes % (schedule.width / schedule.cells) == 0);
      }
    }
  }
}

TEST(Emit, AnFpgasKernelsShareWhatItHasToSpare) {
  const Kernel other = stencil(Boundary::clamp, [](Field<float> u) { return u(1, 0) * u(0, -1); });
  const Emitted emitted = emit_source({heat(), other}, 2, {.on_chip_bytes = 100'000, .multipliers = 300});
  ASSERT_EQ(emitted.kernels.size(), 2);
  EXPECT_LE(emitted.kernels[0].on_chip_bytes + emitted.kernels[1].on_chip_bytes, 100'000);
  EXPECT_LE(emitted.kernels[0].multipliers + emitted.kernels[1].multipliers, 300);
  EXPECT_GT(emit_source({heat()}, 2).kernels[0].multipliers, 300);
  EXPECT_THAT(emitted.source, testing::Not(HasSubstr("get_g")));
  EXPECT_REFUSED(emit_source({heat()}, 2, {.multipliers = 3}), "too large for an FPGA's");
}

class OpenClOn : public OnDevices {
  void SetUp() override {
    OnDevices::SetUp();
    if (!IsSkipped() && GetParam().ends_with("fpga") && !device::opencl::survey().front().on_hosts_cores)
      GTEST_SKIP() << "a GPU's compiler takes too long over shift registers";
  }
};

/// The bytes of the copies that a team's trace shows for a member.
std::int64_t copied_bytes(Team& team, int member) {
  const std::regex copy("\"copy (?:in|out)\",\"pid\":" + std::to_string(member + 1) + "[^}]*\"bytes\":(\\d+)");
  const std::string trace = team.trace();
  std::int64_t bytes = 0;
  for (auto found = std::sregex_iterator(trace.begin(), trace.end(), copy); found != std::sregex_iterator(); ++found)
    bytes += std::stoll((*found)[1]);
  return bytes;
}

TEST_P(OpenClOn, OnlyHalosAndMovedRowsTravelAndNoneInSharedMemory) {
  const Shape shape{400, 64};
  constexpr std::int64_t row_bytes = 64 * sizeof(float);
  Team team({.devices = GetParam(), .shares = {1, 1}, .wait_for_compiler = true, .trace = true});
  const Array<float> u = noise(shape);
  team.iterate(heat(), 20, u, 0.2f);
  const std::int64_t at_first = copied_bytes(team, 1);
  team.set_shares({2, 3});
  team.iterate(heat(), 20, u, 0.2f);
  const std::int64_t later = copied_bytes(team, 1) - at_first;
  if (runtime::Crew(team.options()).pools(1)) {
    EXPECT_EQ(at_first + later + copied_bytes(team, 0), 0);
  } else {
    EXPECT_THAT(at_first / row_bytes, testing::AllOf(testing::Ge(200), testing::Le(200 + 3 * 20)));
    // A slab that grows may be copied within its device.
    EXPECT_THAT(later / row_bytes, testing::AllOf(testing::Ge(40), testing::Le(200 + 40 + 3 * 20)));
  }
  EXPECT_TRUE(same_bits(u.read(), heated(shape, 40).read()));
}

TEST_P(OpenClOn, ReductionsSourcesAndProbesAreExactAtTheEndsOfTheRange) {
  const Kernel totals = stencil(Boundary::clamp, [](Field<float> u, Field<double> v) {
    return std::tuple(u / 3, sum(u), min(u), max(u), sum(v), min(v), max(v));
  });
  constexpr float infinity = std::numeric_limits<float>::infinity();
  std::mt19937 random(1);
  const auto any = [&](int least, int most) {
    return std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random),
                      least + static_cast<int>(random() % (most - least)));
  };
  Team team(options());
  for (const float special : {0.0f, -0.0f, infinity, -infinity, std::nanf("")}) {
    std::vector<float> narrow(5000);
    std::vector<double> wide(narrow.size());
    for (float& cell : narrow)
      cell = static_cast<float>(special == 0 && std::signbit(special) ? any(-149, -120) : any(-149, 120));
    for (double& cell : wide) cell = any(-1074, 1000);
    wide[77] = narrow[4000] = special;
    Steps steps{.steps = 1};
    for (std::int64_t cell = 0; cell < 4900; cell += 49) {
      steps.sources.push_back({{0, {cell}}, {cell % 2 == 0 ? any(-155, -120) : any(-30, 130)}});
      steps.probes.push_back({0, {cell}});
      narrow[cell] = 0;
    }
    const Report got = team.iterate(totals, steps, array_of(narrow), array_of(wide));
    const Report wanted = Team("interpreter").iterate(totals, steps, array_of(narrow), array_of(wide));
    EXPECT_TRUE(same_bits(got.reductions, wanted.reductions)) << special;
    for (std::size_t i = 0; i < got.probes.size(); ++i) EXPECT_TRUE(same_bits(got.probes[i], wanted.probes[i])) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Team, OpenClOn,
                         testing::Values("cpu,opencl:0", "cpu,opencl:0:strips:copies", "cpu,opencl:0:fpga"), list_name);

class OpenCl : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_usable("opencl:0")) GTEST_SKIP() << "no usable opencl:0";
  }

  /// A team whose only member says less of itself than opencl:0 does.
  static Report run_on_lesser(const std::function<void(Traits&)>& lessen, const Array<float>& u) {
    runtime::Crew crew({.devices = "opencl:0"});
    Traits traits = device::opencl::survey().front();
    lessen(traits);
    crew.members[0].device = device::opencl::open("lesser", 0, traits, device::Tiles::by_size);
    return runtime::execute(crew, runtime::Job(heat(), {.steps = 9}, {u, 0.2f}));
  }
};

TEST_F(OpenCl, AGridPastTheLargestAllocationStreams) {
  const Array<float> u = noise({700, 200});
  EXPECT_GT(run_on_lesser([](Traits& traits) { traits.largest_allocation = 300'000; }, u).passes, 0);
  EXPECT_TRUE(same_bits(u.read(), heated(u.shape(), 9).read()));
}

TEST_F(OpenCl, ANamedDeviceThatWouldChangeTheBitsIsAnError) {
  EXPECT_REFUSED(run_on_lesser([](Traits& traits) { traits.subnormals = false; }, noise({8, 8})),
                 "'lesser': it flushes subnormals");
  EXPECT_REFUSED(Team("opencl:0:brick"), "':brick' means nothing");
  EXPECT_REFUSED(Team("opencl:99"), "numbered from 0");
}

TEST_F(OpenCl, AnFpgasBinaryServesAnySizeAndParamsOfItsOwnKernelsAlone) {
  const Kernel total = stencil(Boundary::clamp, [](Field<float> u) { return sum(u); });
  const Emitted emitted = emit_source({heat(), total}, 2, {.fused_steps = 3, .on_chip_bytes = 12'000});
  const auto context = std::make_shared<device::opencl::Context>(device::opencl::all_devices().front());
  const std::string path = testing::TempDir() + "inspan-fpga-binary";
  ASSERT_TRUE(system::write_file(path, device::opencl::binary_of(context->compile(emitted.source, "").get())));

  Team team({.devices = "cpu,opencl:0:fpga", .balance = Balance::equal, .fpga_binary = path});
  for (const auto& [shape, rate] : {std::pair{Shape{50, 700}, 0.2f}, {Shape{7, 3}, 0.1f}}) {
    const Array<float> u = noise(shape);
    const DeviceReport fpga = team.iterate(heat(), 11, u, rate).devices.at(1);
    EXPECT_GT(fpga.share, 0.4);
    EXPECT_LE(fpga.fused_steps, emitted.kernels[0].fused_steps);
    EXPECT_EQ(team.reduce(total, u), Team("interpreter").reduce(total, heated(shape, 11, rate)));
    EXPECT_TRUE(same_bits(u.read(), heated(shape, 11, rate).read()));
  }
  const Kernel near_miss = stencil(Boundary::clamp, [](Field<float> u, Param<float> r) {
    return u + r * (u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1) - 4.001 * u);
  });
  EXPECT_REFUSED(team.iterate(near_miss, 1, noise({9, 9}), 0.2f), "has no kernel for this job");
  EXPECT_REFUSED(Team({.devices = "cpu", .fpga_binary = path}), "name none");
  std::filesystem::remove(path);
  EXPECT_REFUSED(Team({.devices = "opencl:0:fpga", .fpga_binary = path}), "inspan-fpga-binary");
}

}  // namespace
}  // namespace engine
