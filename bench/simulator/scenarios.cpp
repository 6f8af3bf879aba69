#include "scenarios.hpp"

#include <cmath>
#include <random>

namespace simulator {
namespace {

using Speed = decltype(Devices::speed);

// On 2D heat with rows of 16,384 cells, about a core, sixteen cores and a large GPU.
const Devices core{.rate = 1e6, .noise = 0.02};
const Devices cpu{.rate = 7e6, .launch_seconds = 30e-6, .noise = 0.05};
const Devices gpu{.rate = 200e6, .depth = 16, .launch_seconds = 25e-6, .link_bytes_per_s = 25e9, .noise = 0.003};
// A laptop's cores and its integrated GPU, and a mid-range FPGA card.
const Devices laptop{.rate = 3e6, .launch_seconds = 20e-6, .noise = 0.05, .bus_share = 0.35};
const Devices igpu{.rate = 4e6, .depth = 8, .launch_seconds = 40e-6, .noise = 0.02, .bus_share = 0.55};
const Devices fpga{.rate = 3.5e6, .depth = 24, .launch_seconds = 100e-6, .link_bytes_per_s = 3e9, .noise = 0.001};

template <class Value>
Devices with(Devices devices, Value Devices::* setting, std::type_identity_t<Value> value, auto... more) {
  devices.*setting = std::move(value);
  if constexpr (sizeof...(more) > 0) return with(std::move(devices), more...);
  return devices;
}

Speed slowed(double from, double until, double speed) {
  return [=](double time, const auto& /*split*/) { return time >= from && time < until ? speed : 1; };
}

Speed pulsing(double period, double speed) {
  return [=](double time, const auto& /*split*/) { return std::fmod(time, period) < period / 2 ? 1 : speed; };
}

}  // namespace

const std::vector<Example>& examples() {
  using D = Devices;
  const D two_cores = with(core, &D::count, 2);
  static const std::vector<Example> all{
      {{"one device", {core}, 600}, 0.98, 0},
      {{"two equal", {two_cores}, 1200}, 0.97, 6},
      {{"two equal, 10% noise", {with(two_cores, &D::noise, 0.1)}, 2400}, 0.9, 12},
      {{"3:1, believed equal", {with(core, &D::belief, 3), with(core, &D::rate, 3e6)}, 2400}, 0.93, 8},
      {{"one at half speed for a third", {core, with(core, &D::speed, slowed(4, 8, 0.5))}, 1400}, 0.92, 12},
      {{"one at 1% for a third", {core, with(core, &D::speed, slowed(20, 40, 0.01))}, 6000}, 0.75, 30},
      {{"one heats up and slows",
        {core, with(core, &D::speed, [](double time, auto&) { return 0.4 + 0.6 * std::exp(-time / 5); })},
        1800},
       0.94,
       30},
      {{"one pulses, behind 100 MB/s",
        {core, with(core, &D::speed, pulsing(2, 0.5), &D::link_bytes_per_s, 0.1e9)},
        3000},
       0.6,
       12},
      {{"one stalls for 0.2 s every 5", {core, with(core, &D::stalls_per_s, 0.2, &D::stall_seconds, 0.2)}, 3600},
       0.88,
       16},
      {{"GPU and CPU, 30:1", {cpu, gpu}, 120'000}, 0.985, 10},
      {{"the same, CPU overrated 3x", {with(cpu, &D::belief, 3), gpu}, 120'000}, 0.98, 10},
      {{"the same, CPU stalls", {with(cpu, &D::stalls_per_s, 10, &D::stall_seconds, 0.02), gpu}, 240'000}, 0.96, 24},
      {{"the same, GPU starts after 1 s", {cpu, with(gpu, &D::ready_seconds, 1)}, 120'000}, 0.96, 10},
      {{"the same, GPU shared for a third", {cpu, with(gpu, &D::speed, slowed(20, 40, 0.1))}, 520'000}, 0.92, 24},
      {{"100:1", {with(cpu, &D::rate, 2e6), gpu}, 120'000}, 0.985, 12},
      {{"GPU and CPU, small grid",
        {with(cpu, &D::rate, 100e6), with(gpu, &D::rate, 400e6, &D::launch_seconds, 5e-6)},
        4'000'000,
        256,
        1024},
       0.5,
       16},
      {{"GPU and CPU, 20 steps from the host", {cpu, gpu}, 20, 16384, 65536, true}, 0, 0},
      {{"two GPUs and a CPU", {cpu, with(gpu, &D::count, 2)}, 240'000}, 0.93, 12},
      {{"a slow member behind 1 GB/s", {with(cpu, &D::link_bytes_per_s, 1e9), gpu}, 240'000}, 0.96, 20},
      {{"CPU and iGPU", {laptop, igpu}, 4000}, 0.92, 12},
      {{"the same, wanting 1.4x their memory",
        {with(laptop, &D::bus_share, 0.6), with(igpu, &D::bus_share, 0.8)},
        4000},
       0.9,
       12},
      {{"the same, each wanting all of it",
        {with(laptop, &D::bus_share, 1, &D::rate, 3.9e6), with(igpu, &D::bus_share, 1)},
        4000},
       0.95,
       12},
      {{"the same, with the memory overrated 2x",
        {with(laptop, &D::bus_share, 1, &D::rate, 3.9e6, &D::belief, 2), with(igpu, &D::bus_share, 1, &D::belief, 2)},
        4000},
       0.95,
       30},
      {{"CPU and FPGA behind 3 GB/s", {cpu, fpga}, 12'000, 16384, 65536, true}, 0.88, 12},
      {{"the same, 100 steps from the host", {cpu, fpga}, 100, 16384, 65536, true}, 0, 1},
      {{"8 equal", {with(core, &D::count, 8)}, 5000}, 0.93, 8},
      {{"64 equal", {with(core, &D::count, 64)}, 10'000, 65536}, 0.88, 8},
      {{"64, from 1 to 100 in speed",
        {with(core, &D::count, 48), with(core, &D::count, 12, &D::rate, 10e6),
         with(gpu, &D::count, 4, &D::rate, 100e6)},
        100'000,
        65536},
       0.8,
       12}};
  return all;
}

Scenario cluster(int nodes, bool gpus) {
  constexpr std::int64_t side = 65536;
  const Devices& node = gpus ? gpu : cpu;
  const double rate = node.rate * 16384 / side;
  return {"cluster", {with(node, &Devices::count, nodes, &Devices::rate, rate, &Devices::link_bytes_per_s, 12.5e9)},
          100'000,   side,
          4 * side,  false,
          true};
}

Scenario random_scenario(unsigned seed) {
  std::mt19937 random(seed);
  const auto between = [&](double least, double most) {
    return least * std::pow(most / least, static_cast<double>(random()) * 0x1p-32);
  };
  const auto one_in = [&](unsigned n) { return random() % n == 0; };
  Scenario scenario{.name = "random " + std::to_string(seed), .rows = 1024L << random() % 7, .from_host = one_in(2)};
  double rates = 0;
  for (auto kinds = 1 + random() % 4; kinds > 0; --kinds) {
    Devices& kind = scenario.devices.emplace_back();
    kind = {.rate = between(1e6, 100e6),
            .count = one_in(3) ? 1 + static_cast<int>(random() % 16) : 1,
            .belief = between(0.5, 2),
            .depth = 4 << random() % 3,
            .noise = between(0.003, 0.1)};
    if (one_in(2)) kind.link_bytes_per_s = between(1e9, 50e9);
    if (one_in(4)) kind.ready_seconds = between(0.1, 2);
    if (one_in(4))
      kind.speed = one_in(2) ? pulsing(between(1, 20), between(0.3, 0.9))
                             : slowed(between(1, 10), between(10, 30), between(0.2, 0.9));
    if (one_in(4))
      kind = with(kind, &Devices::stalls_per_s, between(0.1, 5), &Devices::stall_seconds, between(0.002, 0.05));
    rates += kind.rate * kind.count;
  }
  scenario.steps = static_cast<std::int64_t>(20 * rates / static_cast<double>(scenario.rows));
  return scenario;
}

}  // namespace simulator
