#include <map>

#include "runtime/code.hpp"
#include "runtime/storage.hpp"

namespace inspan::runtime {
namespace {

using lower::Schedule;

constexpr int rivals = 8;
/// A schedule replaces the best so far only if it wins by more than noise.
constexpr double least_gain = 1.02;

/// Arrays for a pass to read and write. Every launch reads the same values, which are ordinary numbers.
class Testbed {
 public:
  Testbed(const std::shared_ptr<Device>& device, const lower::Pass& pass, Index3 extent,
          std::span<const ir::Bits> uniforms)
      : device_(*device),
        uniforms_(uniforms),
        accumulators_(device->allocate(static_cast<std::int64_t>(sizeof(ir::Accumulator)) * count(pass.channels),
                                       device::Memory::device)) {
    // Large enough to behave like any larger grid.
    const std::int64_t most_cells =
        std::min(device->hardware().cache_bytes[2] * (device->hardware().host_memory ? 2 : 6),
                 device->available_bytes() / 64 / count(pass.channels));
    const int axis = split_axis(pass.rank);
    extent[axis] = std::clamp<std::int64_t>(most_cells / (volume(whole(extent)) / extent[axis]), 1, extent[axis]);
    launch_.region = {whole(extent), extent, whole(extent)};
    launch_.accumulators = reinterpret_cast<ir::Accumulator*>(accumulators_.get());
    for (const lower::Channel& channel : pass.channels) {
      if (!channel.reduction) add_field(device, channel, pass.rank);
    }
  }

  /// Steps a second.
  double rate(device::Program& program, int depth) {
    std::vector<ir::Bits> uniforms;
    for (int level = 0; level < depth; ++level) uniforms.insert(uniforms.end(), uniforms_.begin(), uniforms_.end());
    launch_.uniforms = uniforms;
    launch_.region.depth = depth;
    launch_.last = false;
    program.launch(launch_);
    double least = std::numeric_limits<double>::infinity();
    double spent = 0;
    for (int turn = 0; turn < 3 || (spent < 0.05 && turn < 200); ++turn) {
      const auto start = device_.record(device::Queue::compute);
      program.launch(launch_);
      const auto end = device_.record(device::Queue::compute);
      end->finish();
      least = std::min(least, end->seconds_since(*start));
      spent += end->seconds_since(*start);
    }
    return depth / least;
  }

 private:
  void add_field(const std::shared_ptr<Device>& device, const lower::Channel& channel, int rank) {
    const int field = channel.input.field;
    Shape shape;
    for (int axis = 0; axis < rank; ++axis) shape.push_back(launch_.region.extent[internal_axis(rank, axis)]);
    const auto [entry, is_new] = arrays_.try_emplace(field, channel.type, shape, nullptr);
    Storage& array = entry->second;
    if (is_new) {
      const ir::Bits one = ir::to_bits(1.0, channel.type);
      std::byte* cells = array.bring_home();
      for (std::int64_t i = 0, n = cell_count(shape); i < n; ++i)
        std::copy_n(reinterpret_cast<const std::byte*>(&one), size_of(channel.type), cells + i * size_of(channel.type));
    }
    const Range all{0, array.rows()};
    std::vector<double> seconds(1);
    const Slab& slab = *array.place({{device, all, all, channel.stored}}, seconds).front();
    launch_.inputs.resize(std::max(count(launch_.inputs), field + 1));
    launch_.outputs.resize(launch_.inputs.size());
    launch_.inputs[field] = array.view(slab, slab.front.get(), all);
    launch_.outputs[field] = array.view(slab, slab.back.get(), all);
  }

  Device& device_;
  std::span<const ir::Bits> uniforms_;
  std::shared_ptr<std::byte> accumulators_;
  std::map<int, Storage> arrays_;
  device::Launch launch_;
};

}  // namespace

Schedule measure_schedules(const std::shared_ptr<Device>& device, const std::shared_ptr<const lower::Pass>& pass,
                           const plan::Model& model, const Index3& extent,
                           std::span<const ir::Bits> one_steps_uniforms) {
  Testbed testbed(device, *pass, extent, one_steps_uniforms);
  std::vector<Schedule> tried;
  std::pair<double, Schedule> best;
  const auto race = [&](const std::vector<Schedule>& schedules) {
    std::vector<std::pair<Schedule, std::future<std::shared_ptr<device::Program>>>> runners;
    for (const Schedule& schedule : schedules) {
      if (std::find(tried.begin(), tried.end(), schedule) != tried.end()) continue;
      tried.push_back(schedule);
      runners.emplace_back(
          schedule, std::async(std::launch::async, [&, schedule] { return device->compile(pass, schedule, false); }));
    }
    // No compiler may be running while one is timed.
    for (const auto& [schedule, program] : runners) program.wait();
    for (auto& [schedule, program] : runners) {
      const double rate = testbed.rate(*program.get(), schedule.depth);
      if (rate > best.first * least_gain) best = {rate, schedule};
    }
  };
  race(model.rivals(rivals));
  race(model.variations(best.second));
  return best.second;
}

}  // namespace inspan::runtime
