// The engine among the machine's files, compilers, cores and memory.
#include <optional>
#include <thread>

#include "device/discovery.hpp"
#include "device/kernel_cache.hpp"
#include "support.hpp"

namespace engine {
namespace {

namespace fs = std::filesystem;
using device::KernelCache;

/// Sets an environment variable until it is destroyed.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~Setting() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

/// An empty cache, which the teams made during its life use.
struct Sandbox {
  std::shared_ptr<const fs::path> root = system::temporary_folder(fs::temp_directory_path());
  fs::path cache = *root / "cache";
  Setting setting{"INSPAN_CACHE_DIR", cache};

  std::vector<fs::path> entries() const { return {fs::directory_iterator(cache), fs::directory_iterator()}; }

  fs::path script(const std::string& commands) const {
    const fs::path path = *root / "script";
    system::write_file(path, "#!/bin/sh\n" + commands + "\n");
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }
};

testing::AssertionResult heats(Team& team, const Shape& shape = grid, float rate = 0.2f) {
  const Array<float> u = noise(shape);
  team.iterate(heat(), 1, u, rate);
  return same_bits(u.read(), heated(shape, 1, rate).read());
}

TEST(Cache, CountsADamagedOrMisplacedEntryAsAbsent) {
  const Sandbox box;
  const KernelCache cache;
  cache.store("key", "content");
  EXPECT_EQ(cache.load("key"), "content");
  const fs::path entry = box.entries().at(0);
  const std::string whole = *system::read_file(entry);
  for (const std::string& damaged :
       {std::string(), whole.substr(0, 10), whole.substr(0, whole.size() - 1), whole + "x"}) {
    system::write_file(entry, damaged);
    EXPECT_FALSE(cache.load("key")) << damaged;
  }
  fs::remove(entry);
  cache.store("other", "content");
  fs::rename(box.entries().at(0), entry);
  EXPECT_FALSE(cache.load("key"));
}

TEST(Cache, DropsTheEntriesUsedLongestAgoAndNoOtherFile) {
  const Sandbox box;
  const KernelCache cache(box.cache, 2500);
  const std::string content(1000, 'x');
  cache.store("used", content);
  cache.store("unused", content);
  system::write_file(box.cache / "notes.kernel", content + content + content);
  for (const fs::path& entry : box.entries())
    fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::hours(1));
  cache.load("used");
  cache.store("new", content);
  EXPECT_TRUE(cache.load("used") && cache.load("new"));
  EXPECT_FALSE(cache.load("unused"));
  EXPECT_TRUE(fs::exists(box.cache / "notes.kernel"));
}

TEST(Cache, IsPrivateAndIgnoresAFolderThatOthersCanWriteTo) {
  const Sandbox box;
  const KernelCache cache;
  cache.store("key", "content");
  for (const fs::path& path : {box.cache, box.entries().at(0)}) {
    EXPECT_EQ(fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all), fs::perms::none) << path;
  }
  fs::permissions(box.cache, fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(cache.load("key"));
  cache.store("other", "content");
  EXPECT_EQ(box.entries().size(), 1U);
}

TEST(Cache, ServesFromAReadOnlyFolderAndBuildsWithoutOne) {
  const Sandbox box;
  const auto build = [] { return std::string("built"); };
  KernelCache().store("key", "content");
  fs::permissions(box.cache, fs::perms::owner_write, fs::perm_options::remove);
  EXPECT_EQ(KernelCache().fetch("key", true, build), "content");
  EXPECT_EQ(KernelCache().fetch("other", true, build), "built");
  fs::permissions(box.cache, fs::perms::owner_all);
  for (const fs::path& impossible : {fs::path(), box.entries().at(0) / "below"}) {
    EXPECT_EQ(KernelCache(impossible).fetch("key", true, build), "built");
  }
}

class CompiledOn : public OnDevices {};

TEST_P(CompiledOn, NewScalarsAndSizesCompileNothingAndShortFilesAreRebuilt) {
  const Sandbox box;
  Team team(options());
  EXPECT_TRUE(heats(team));
  const std::vector<fs::path> entries = box.entries();
  ASSERT_FALSE(entries.empty());
  EXPECT_TRUE(heats(team, grid, 0.1f));
  EXPECT_TRUE(heats(team, {300, 1001}));
  Team later(options());
  EXPECT_TRUE(heats(later, {5, 3}, 0.15f));
  EXPECT_EQ(box.entries().size(), entries.size());

  for (const fs::path& entry : entries) fs::resize_file(entry, 100);
  Team last(options());
  EXPECT_TRUE(heats(last));
  for (const fs::path& entry : entries) EXPECT_GT(fs::file_size(entry), 100U);
}

TEST_P(CompiledOn, TimeLevelsThatTradeBuffersKeepTheirValues) {
  const Kernel leapfrog = stencil(Boundary::clamp, [](Field<float> now, Field<float> before, Field<float> earlier) {
    return std::tuple{0.25 * (now(0, 1) + now(-1, 0) + before + earlier), now, before};
  });
  const Shape shape{70, 301};
  TeamOptions unfused = options();
  unfused.fused_steps = 1;
  Team team(unfused), interpreter("interpreter");
  std::array got{noise(shape), heated(shape, 1), heated(shape, 2)};
  const std::array wanted{noise(shape), heated(shape, 1), heated(shape, 2)};
  for (const int steps : {2, 5, 1, 6, 7}) {
    for (Array<float> now : {got[0], wanted[0]}) now.write()[10'000] = -std::numeric_limits<float>::quiet_NaN();
    team.iterate(leapfrog, steps, got[0], got[1], got[2]);
    interpreter.iterate(leapfrog, steps, wanted[0], wanted[1], wanted[2]);
    for (int level = 0; level < 3; ++level) {
      EXPECT_TRUE(same_bits(steps % 2 == 0 ? got[level].read() : got[level].write(), wanted[level].read())) << steps;
    }
  }
}

TEST_P(CompiledOn, TuningIsRemembered) {
  const Sandbox box;
  const Kernel kernel = stencil(Boundary::periodic, [](Field<float> u) { return 0.5f * (u(-1) + u(1)); });
  const Shape line{20'000};
  const auto is_tuned = [&] {
    return Team(options()).explain(kernel, 100, line).devices.at(0).strip.ends_with("(tuned)");
  };
  const Array<float> wanted = noise(line);
  Team("interpreter").iterate(kernel, 21, wanted);
  const auto tune = [&] {
    TeamOptions tuning = options();
    tuning.tune = true;
    const Array<float> u = noise(line);
    Team(tuning).iterate(kernel, 21, u);
    EXPECT_TRUE(same_bits(u.read(), wanted.read()));
  };
  EXPECT_FALSE(is_tuned());
  tune();
  EXPECT_TRUE(is_tuned());
  const std::size_t entries = box.entries().size();
  tune();
  EXPECT_EQ(box.entries().size(), entries);
}

std::int64_t resident_bytes() {
  const std::string status = system::read_file("/proc/self/status").value();
  return 1024 * std::stoll(status.substr(status.find("VmRSS:") + 6));
}

std::ptrdiff_t files_in(const fs::path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

TEST_P(CompiledOn, AThousandRunsKeepMemoryFlat) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "the sanitizer holds on to freed memory";
#endif
  const auto gpu = uses_gpu() ? device::open_devices("cuda:0").at(0) : nullptr;
  Team lasting(options());
  const Array<float> kept = noise({256, 256});
  const auto run = [&](int turns) {
    for (int turn = 0; turn < turns; ++turn) {
      const Array<float> u({256, 256 + turn % 50});
      lasting.iterate(heat(), 2, u, 0.2f);
      u.read();
      turn % 20 == 0 ? Team(options()).iterate(heat(), 2, kept, 0.2f) : lasting.iterate(heat(), 2, kept, 0.2f);
    }
  };
  run(100);
  const std::int64_t resident = resident_bytes(), free_on_gpu = gpu ? gpu->available_bytes() : 0;
  const std::ptrdiff_t files = files_in("/proc/self/fd"), threads = files_in("/proc/self/task");
  run(1000);
  EXPECT_LT(resident_bytes() - resident, 8 << 20);
  EXPECT_LT(free_on_gpu - (gpu ? gpu->available_bytes() : 0), 32 << 20);
  EXPECT_LT(files_in("/proc/self/fd") - files, 8);
  EXPECT_LT(files_in("/proc/self/task") - threads, 8 + static_cast<int>(std::thread::hardware_concurrency()));
}

INSTANTIATE_TEST_SUITE_P(Team, CompiledOn, testing::Values("cpu", "cuda:0", "cpu,cuda:0"), list_name);

TEST(FastStart, ARunThatBeginsInterpretedEndsCompiledWithTheSameBits) {
  struct Stop {
    std::int64_t steps;
  };
  const Sandbox box;
  const fs::path gate = *box.root / "gate";
  const Setting held("INSPAN_CC", box.script("until [ -e '" + gate.string() + "' ]; do sleep 0.01; done\nexec '" +
                                             system::c_compiler().string() + "' \"$@\""));
  std::vector<int> depths;
  Team team({.devices = "cpu", .fused_steps = 4, .progress = [&](const Progress& now) {
               depths.push_back(now.devices[0].fused_steps);
             }});
  team.expect(1e13);
  const auto snapshot = [&](std::int64_t steps) {
    system::write_file(gate, "");
    if (depths.back() > 1) throw Stop{steps};
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  };
  const Array<float> u = noise(grid);
  try {
    team.iterate(heat(), Steps{.steps = 50'000, .snapshot_every = 8, .snapshot = snapshot}, u, 0.01f);
    FAIL() << "the compiled code never ran";
  } catch (const Stop& stop) {
    EXPECT_EQ(depths.front(), 1);
    EXPECT_TRUE(same_bits(u.read(), heated(grid, stop.steps, 0.01f).read()));
  }
}

TEST(Compiler, WithoutOneTheCpuInterpretsAndSaysWhy) {
  const Sandbox box;
  const Setting absent("INSPAN_CC", *box.root / "absent");
  Team team("cpu");
  EXPECT_TRUE(heats(team));
  EXPECT_NE(devices().at(0).problem.find("INSPAN_CC"), std::string::npos);
}

TEST(Compiler, ABrokenOneIsAnErrorOnlyForThoseWhoWaitForIt) {
  const Sandbox box;
  const Setting broken("INSPAN_CC", box.script("echo out of order; exit 1"));
  Team team("cpu");
  team.expect(1e13);
  EXPECT_TRUE(heats(team));
  try {
    Team(TeamOptions{.devices = "cpu", .wait_for_compiler = true}).iterate(heat(), 1, noise(grid), 0.2f);
    FAIL() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("out of order"), std::string::npos) << error.what();
  }
}

TEST(Affinity, IsObeyedAndLeftAsItWas) {
  const std::vector<int> cores = system::allowed_cores();
  if (cores.size() < 2) GTEST_SKIP() << "there is only one core";
  const std::string first = "interpreter@" + std::to_string(cores.front());
  Team pinned({.devices = first + ",interpreter@" + std::to_string(cores.back()), .balance = Balance::equal});
  EXPECT_TRUE(heats(pinned));
  EXPECT_EQ(system::allowed_cores(), cores);

  std::thread([&] {
    system::run_on({cores.back()});
    EXPECT_EQ(device::open_devices("cpu").at(0)->hardware().units, 1);
    EXPECT_REFUSED(Team{first}, "may not use core");
  }).join();
}

}  // namespace
}  // namespace engine
