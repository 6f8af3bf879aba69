#include "runtime/crew.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "device/discovery.hpp"
#include "runtime/failure.hpp"

namespace inspan::runtime {
namespace {

constexpr std::size_t most_known_kernels = 128;
/// Under a lower limit, a GPU's driver would leave too little for the job.
constexpr std::int64_t least_memory_for_accelerators = 800'000'000;

}  // namespace

std::string Member::note() const {
  return device->is_lost() ? "failed, and the others did its work: " + device->loss() : device->hardware().problem;
}

void Rendition::request(std::int64_t steps, Code::Effort effort) {
  for (Code& pass : code) pass.request(steps, effort);
}

bool Rendition::compiled(std::int64_t steps) {
  return std::all_of(code.begin(), code.end(), [&](Code& pass) { return pass.compiled(steps); });
}

double Rendition::seconds(const Index3& size, std::int64_t steps, bool compiled) {
  double total = 0;
  for (Code& pass : code) total += pass.estimate(size, steps, compiled).seconds;
  return total;
}

std::string Rendition::failure() const {
  const auto failed = std::find_if(code.begin(), code.end(), [](const Code& pass) { return !pass.failure().empty(); });
  return failed != code.end() ? failed->failure() : "";
}

int size_class(const Shape& shape) { return std::bit_width(static_cast<std::uint64_t>(cell_count(shape))) / 2; }

device::Lot Crew::lot() const { return options.ranks.are_several() ? options.ranks.post()->lot : device::Lot(); }

Crew::Crew(TeamOptions given) : options(std::move(given)), called_(!options.devices.empty()) {
  for (const auto& [name, value] : {std::pair<const char*, std::int64_t>("fused_steps", options.fused_steps),
                                    {"memory_bytes", options.memory_bytes},
                                    {"chunk_rows", options.chunk_rows},
                                    {"pass_steps", options.pass_steps}}) {
    if (value < 0) throw InputError(fmt::format("{} is {}; give 0 or more", name, value));
  }
  if (options.ranks.are_several()) {
    if (options.way == Way::streamed) throw InputError("ranks cannot stream; leave out the way, or the ranks");
    rank_bytes = 0.95 * free_memory() / options.ranks.on_machine();
  }
  for (auto& device : device::open_devices(called_ ? options.devices : "cpu", options.fpga_binary, lot()))
    members.push_back({std::move(device)});
  called_ = called_ || (options.memory_bytes > 0 && options.memory_bytes < least_memory_for_accelerators);
  set_shares(options.shares);
  if (options.balance != Balance::dynamic || options.wait_for_compiler || options.tune) call_accelerators(true);
}

void Crew::set_shares(std::vector<double> shares) {
  if (!shares.empty()) {
    call_accelerators(true);
    if (const std::size_t wanted = roll().size(); shares.size() != wanted) {
      throw InputError(fmt::format("there are {} shares for {} {}{}; give one for each", shares.size(), wanted,
                                   options.ranks.are_several() ? "rank" : "device", wanted == 1 ? "" : "s"));
    }
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    if (!std::isfinite(total) || total <= 0 || *std::min_element(shares.begin(), shares.end()) < 0) {
      throw InputError(
          fmt::format("the shares are {}; none may be negative, and one must be positive", fmt::join(shares, ", ")));
    }
  }
  options.shares.clear();
  (options.ranks.are_several() ? rank_shares : options.shares) = std::move(shares);
}

bool Crew::has_measured() const { return options.balance == Balance::measured && measured >= 1; }

void Crew::call_accelerators(bool wait) {
  // Under a limit, there is no telling what all the installed OpenCL drivers would take.
  if (!std::exchange(called_, true))
    accelerators_ = std::async(std::launch::async, device::open_accelerators, options.memory_bytes == 0, lot().gpus);
  if (wait) await_accelerators();
}

void Crew::await_accelerators() {
  if (accelerators_.valid()) accelerators_.wait();
  admit_accelerators();
}

void Crew::admit_accelerators() {
  if (!accelerators_.valid() || accelerators_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  for (auto& device : accelerators_.get()) members.push_back({std::move(device)});
}

std::vector<std::shared_ptr<Device>> Crew::devices() const {
  std::vector<std::shared_ptr<Device>> all(members.size());
  std::ranges::transform(members, all.begin(), &Member::device);
  return all;
}

std::vector<DeviceReport> Crew::roll() const {
  std::vector<DeviceReport> all;
  if (options.ranks.are_several()) {
    for (int rank = 0; rank < options.ranks.size(); ++rank) all.push_back({.name = fmt::format("rank {}", rank)});
    return all;
  }
  for (const Member& member : members) all.push_back({.name = member.device->hardware().name, .note = member.note()});
  return all;
}

bool Crew::pools(int member) const {
  return !options.ranks.are_several() && members[member].device->hardware().host_memory &&
         std::ranges::any_of(members, [](const Member& one) { return one.device->hardware().pools; });
}

int Crew::living() const {
  return static_cast<int>(std::ranges::count_if(members, [](const Member& one) { return !one.device->is_lost(); }));
}

bool Crew::give_up(const DeviceFailure& failure) {
  const auto failed = std::ranges::find(members, failure.device(), [](const Member& one) { return one.device.get(); });
  if (failed == members.end() || failed->device->is_lost() || living() == 1) return false;
  failed->device->give_up(failure.cause());
  *failed = {failed->device};
  return true;
}

std::int64_t Crew::free_bytes(int member) {
  Device& device = *members[member].device;
  try {
    return device.is_lost() ? 0 : blaming(device, [&] { return device.available_bytes(); });
  } catch (const DeviceFailure& failure) {
    if (!give_up(failure)) throw;
    return 0;
  }
}

Step& Crew::step(const Kernel& kernel, const Shape& shape, bool reductions, bool points, const lower::MapVariant& map) {
  const int rank = count(shape);
  const auto found = std::find_if(known_.begin(), known_.end(), [&](const Known& known) {
    return known.trace == kernel.trace() && known.rank == rank;
  });
  if (found != known_.end()) {
    known_.splice(known_.begin(), known_, found);
  } else {
    known_.push_front({kernel.trace(), rank, {*kernel.trace(), rank}});
    if (known_.size() > most_known_kernels) known_.pop_back();
  }
  Known& known = known_.front();
  const lower::Variant variant{
      rank, options.fast_math, reductions, points, !known.limits.can_stream(internal_extent(shape)), map};
  if (!known.steps.contains(variant)) known.steps.emplace(variant, Step{lower::lower_step(*known.trace, variant)});
  Step& step = known.steps.at(variant);
  while (step.members.size() < members.size()) {
    const auto& device = members[step.members.size()].device;
    Rendition& rendition = step.members.emplace_back();
    for (const auto& pass : step.passes) rendition.code.emplace_back(device, pass, options.fused_steps);
  }
  for (int m = 0; !options.devices.empty() && m < count(members); ++m) {
    if (step.members[m].refused())
      throw InputError(
          fmt::format("cannot use the device '{}': {}", members[m].device->hardware().name, step.members[m].failure()));
  }
  return step;
}

}  // namespace inspan::runtime
