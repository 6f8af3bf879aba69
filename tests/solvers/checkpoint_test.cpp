// Jobs that are stopped and resumed. tests/cli kills real processes.
#include <gmock/gmock.h>

#include <random>

#include "inspan/denoise.hpp"
#include "inspan/heat.hpp"
#include "inspan/inspan.hpp"
#include "io/folder.hpp"

namespace {

using namespace inspan;
namespace fs = std::filesystem;
using Bytes = std::vector<std::byte>;
using Work = std::function<Bytes(Team&, const Checkpoint&)>;

Bytes bytes_of(const AnyArray& array) {
  Bytes all;
  array.visit(
      [&](std::int64_t, std::span<const std::byte> cells) { all.insert(all.end(), cells.begin(), cells.end()); });
  return all;
}

Array<float> speckles(const Shape& shape) {
  Array<float> array(shape);
  std::minstd_rand random(1);
  for (float& cell : array.write()) cell = static_cast<float>(random() % 5 == 0);
  return array;
}

Bytes own_kernel(Team& team, const Checkpoint& checkpoint) {
  static const Kernel kernel =
      stencil(Boundary::mirror, [](Field<float> u, Field<float> v, Field<float> k, Param<float> r) {
        return std::tuple(r * (u(1, 0) + v(0, -1)) + k, u, max(u));
      });
  const Array<float> u = speckles({12, 9}), v({12, 9});
  const std::vector<double> table{.1, .2, .3, .4, .1, .2, .3, .4, .1};
  const Run run{.steps = 7, .first_step = 2, .sources = {{{0, {2, 2}}, table}}, .probes = {{1, {3, 3}}}};
  checkpoint.run(team, kernel, run, {u, v, speckles({12, 9}), 0.25});
  Report report = checkpoint.run(team, kernel, run, {v, u, speckles({12, 9}), table});
  report.probes[0].push_back(report.reductions.at(0));
  Bytes all = bytes_of(u);
  for (const std::byte byte : std::as_bytes(std::span(report.probes[0]))) all.push_back(byte);
  return all;
}

Work heating(Home home) {
  return [home](Team& team, const Checkpoint& checkpoint) {
    AnyArray grid = speckles({14, 6});
    if (home == Home::rows) grid = AnyArray::from_rows(grid.type(), grid.shape(), grid.rows());
    heat(team, grid, {.steps = 9, .underflow = Underflow::flush, .checkpoint = checkpoint});
    return bytes_of(grid);
  };
}

Work denoising(Model model) {
  return [model](Team& team, const Checkpoint& checkpoint) {
    Image image({.shape = {2, 8, 10, 3}, .axes = "tyxc"});
    std::minstd_rand random(2);
    for (std::byte& sample : image.bytes()) sample = static_cast<std::byte>(100 + random() % 40);
    DenoiseOptions options{.model = model, .sigma = 12, .steps = 5, .checkpoint = checkpoint};
    if (model == Model::brightness) options.chroma_steps = 3;
    if (model == Model::learned) options.steps = {};
    denoise(team, image, options);
    return Bytes(image.bytes().begin(), image.bytes().end());
  };
}

const std::map<std::string, Work> works{{"kernel", own_kernel},
                                        {"heat", heating(Home::memory)},
                                        {"heat-on-disk", heating(Home::rows)},
                                        {"perona-malik", denoising(Model::perona_malik)},
                                        {"brightness", denoising(Model::brightness)},
                                        {"gradient", denoising(Model::gradient)},
                                        {"curvature", denoising(Model::curvature)},
                                        {"tv", denoising(Model::tv)}};

Bytes undisturbed(const Work& work) {
  Team team("interpreter");
  return work(team, {});
}

/// It writes a checkpoint every two steps. False if the work ended first.
bool stop_after(int passes, const Work& work, const fs::path& path) {
  Team team({.devices = "interpreter",
             .cancel = [&] { return passes-- == 0; },
             .scratch_folder = path.parent_path(),
             .way = Way::streamed,
             .pass_steps = 2});
  try {
    work(team, Checkpoint({path, true, 0}));
    return false;
  } catch (const Cancelled&) {
    return true;
  }
}

Bytes resumed(const Work& work, const fs::path& path, std::int64_t* polls = nullptr) {
  Team team({.devices = "interpreter,interpreter",
             .balance = Balance::equal,
             .cancel = [&] { return polls != nullptr && ++*polls < 0; },
             .scratch_folder = path.parent_path()});
  const Checkpoint checkpoint({path, true});
  Bytes result = work(team, checkpoint);
  checkpoint.finish();
  return result;
}

class Checkpoints : public InFolder {};

TEST_F(Checkpoints, AJobThatIsStoppedAnywhereResumesToTheSameBits) {
  const fs::path file = folder / "job.checkpoint";
  for (const auto& [name, work] : works) {
    int passes = 0;
    for (; stop_after(passes, work, file); ++passes) {
      if (passes % 2 == 1) stop_after(1, work, file);
      ASSERT_EQ(resumed(work, file), undisturbed(work)) << name << " after " << passes;
      ASSERT_FALSE(fs::exists(file));
    }
    EXPECT_GE(passes, 5) << name;
    fs::remove(file);
  }
}

TEST_F(Checkpoints, TheLearnedModelResumesBetweenLayers) {
  const Work work = denoising(Model::learned);
  for (const int passes : {2, 7}) {
    ASSERT_TRUE(stop_after(passes, work, folder / "job"));
    EXPECT_EQ(resumed(work, folder / "job"), undisturbed(work)) << passes;
  }
}

TEST_F(Checkpoints, FinishedLayersAreNotComputedAgain) {
  const Work& work = works.at("perona-malik");
  std::int64_t all = 0, rest = 0;
  resumed(work, folder / "job", &all);
  stop_after(26, work, folder / "job");
  resumed(work, folder / "job", &rest);
  EXPECT_LE(3 * rest, all);
}

/// These files are what each release wrote, and must never be written again.
TEST_F(Checkpoints, ThoseOfEveryFormatVersionResume) {
  int files = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator("tests/solvers/checkpoints")) {
    if (!entry.is_regular_file()) continue;
    const Work work = entry.path().stem() == "learned" ? denoising(Model::learned) : works.at(entry.path().stem());
    fs::copy_file(entry, folder / "job");
    EXPECT_EQ(resumed(work, folder / "job"), undisturbed(work)) << entry;
    ++files;
  }
  EXPECT_GE(files, 8);
}

TEST_F(Checkpoints, AnyChangedOrMissingByteIsNoticed) {
  stop_after(3, works.at("heat"), folder / "job");
  const std::string whole = load(folder / "job");
  const auto refusal_of = [&](const std::string& content) {
    return refusal([&] { Checkpoint({save("bad", content), true}); });
  };
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 2;
    const char* words = at < 8 ? "not a checkpoint" : at < 16 ? "use a later one" : "damaged";
    ASSERT_THAT(refusal_of(changed), ::testing::HasSubstr(words)) << at;
    ASSERT_THAT(refusal_of(whole.substr(0, at)), ::testing::StartsWith("cannot read")) << at;
  }
}

TEST_F(Checkpoints, AnotherJobsIsRefusedAndKept) {
  const Kernel scale = stencil(Boundary::clamp, [](Field<float> u, Param<float> r) { return r * u; });
  const auto scaling = [&](const Array<float>& u, double factor) {
    return [=](Team& team, const Checkpoint& checkpoint) {
      checkpoint.run(team, scale, {.steps = 9}, {u, factor});
      return bytes_of(u);
    };
  };
  stop_after(2, scaling(speckles({9}), 2), folder / "job");
  using ::testing::HasSubstr;
  EXPECT_THAT(refusal([&] { Checkpoint({folder / "job"}); }), HasSubstr("exists"));
  EXPECT_THAT(refusal([&] { Checkpoint({folder / "job", true}, {{"case", "b"}}); }),
              HasSubstr("case: not set there, b here"));
  EXPECT_THAT(refusal([&] { resumed(scaling(speckles({8}), 2), folder / "job"); }),
              HasSubstr("9 float32 there, 8 float32 here"));
  EXPECT_THAT(refusal([&] { resumed(scaling(speckles({9}), 3), folder / "job"); }), HasSubstr("the params"));
  EXPECT_THAT(refusal([&] { resumed(scaling(Array<float>({9}), 2), folder / "job"); }),
              HasSubstr("digest of the arrays"));
  EXPECT_THAT(refusal([&] { resumed(works.at("heat"), folder / "job"); }), HasSubstr("another job's"));
  EXPECT_EQ(resumed(scaling(speckles({9}), 2), folder / "job"), undisturbed(scaling(speckles({9}), 2)));
}

}  // namespace
