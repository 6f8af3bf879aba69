#include "runtime/stream/choice.hpp"

#include <fmt/format.h>

#include "base/system.hpp"
#include "device/host_copy.hpp"
#include "inspan/error.hpp"
#include "plan/cone.hpp"

namespace inspan::runtime {
namespace {

bool on_host(const Member& member) { return member.device->hardware().host_memory; }

double row_bytes(const Prospect& prospect, int field) {
  const Shape& shape = prospect.shape;
  return static_cast<double>(cell_count({shape.begin() + 1, shape.end()})) *
         bytes_per_cell(prospect.trace.fields[field], count(shape));
}

double host_room(const Crew& crew, const Prospect& prospect) {
  const double arrays = array_bytes(prospect);
  // The rest of what is free is better spent on the system's cache of files.
  const double free = (static_cast<double>(system::available_memory()) - (prospect.allocated ? 0 : arrays)) / 2;
  return std::min(free, host_allowance(crew) - arrays);
}

plan::StreamJob describe_job(const Crew& crew, const Prospect& prospect) {
  const plan::Reach reach(prospect.trace, prospect.step.passes);
  const TeamOptions& options = crew.options;
  const std::int64_t rows = prospect.shape[0];
  plan::StreamJob job{.rows = rows,
                      .steps = prospect.steps,
                      .pass_steps = prospect.pass_steps,
                      .most_chunk_rows = options.chunk_rows > 0 ? options.chunk_rows : rows,
                      .reach = reach.step,
                      .slack = reach.fixed,
                      .periodic = reach.periodic,
                      .begun = prospect.begun,
                      .ordered = prospect.to_sinks,
                      .back_bytes = bytes_per_row(prospect.trace, prospect.step, prospect.shape),
                      .host_bytes = host_room(crew, prospect),
                      .host_copy_bytes_per_s = device::host_copy_bytes_per_s()};
  if (reach.one_pass_at_a_time) job.pass_steps = {1, 2};
  if (options.pass_steps > 0)
    job.pass_steps.hi = std::min(job.pass_steps.hi, std::max(options.pass_steps, job.pass_steps.lo) + 1);
  for (int f = 0; f < count(prospect.trace.fields); ++f) {
    const double bytes = row_bytes(prospect, f);
    const double stored = prospect.trace.fields[f].updated ? bytes : 0;
    job.lane_bytes += bytes;
    job.back_bytes -= bytes;
    job.stored_bytes += stored;
    (prospect.in_memory[f] ? job.in_place_bytes : job.disk_bytes) += prospect.in_memory[f] ? stored : bytes + stored;
  }
  return job;
}

plan::Streamer describe_member(Crew& crew, const Prospect& prospect, int m) {
  const Member& member = crew.members[m];
  const device::Hardware& hardware = member.device->hardware();
  plan::Streamer streamer{.on_host = on_host(member),
                          .direct = on_host(member) && !hardware.pools,
                          .link_bytes_per_s = device::host_copy_bytes_per_s(),
                          .overlaps_copies = hardware.overlaps_copies};
  if (m >= count(prospect.rates) || prospect.rates[m] == 0) return streamer;
  const std::int64_t free_bytes = streamer.direct ? 0 : crew.free_bytes(m);
  if (member.device->is_lost()) return streamer;

  // Two points of the cost model give the time that does not depend on the rows.
  Rendition& rendition = prospect.step.members[m];
  Code& code = rendition.code.front();
  const std::int64_t rows = prospect.shape[0];
  const std::int64_t few = ceil_div(rows, 64);
  streamer.depth = code.depth(slab_size(prospect.shape, {0, rows}), prospect.compiled[m]);
  const auto seconds = [&](std::int64_t some) {
    return rendition.seconds(slab_size(prospect.shape, {0, some}), streamer.depth, prospect.compiled[m]);
  };
  const double part = static_cast<double>(few) / static_cast<double>(rows);
  const double fixed = few == rows ? 0 : std::clamp((seconds(few) / seconds(rows) - part) / (1 - part), 0.0, 0.9);
  streamer.rate = prospect.rates[m] / (1 - fixed);
  streamer.step_seconds = fixed * static_cast<double>(rows) / prospect.rates[m];
  streamer.share = !crew.options.shares.empty()             ? crew.options.shares[m]
                   : crew.options.balance == Balance::equal ? 1
                                                            : 0;
  if (streamer.direct) return streamer;
  streamer.bytes = 0.9 * static_cast<double>(std::min(free_bytes + member.chunks.bytes(), hardware.largest_allocation));
  if (prospect.most_bytes.contains(m)) streamer.bytes = std::min(streamer.bytes, prospect.most_bytes.at(m));
  if (streamer.on_host) return streamer;
  streamer.link_bytes_per_s = hardware.pinned_bytes_per_s;
  if (m >= count(prospect.pinned) || !prospect.pinned[m]) streamer.relayed_bytes_per_s = hardware.link_bytes_per_s;
  return streamer;
}

std::string in_units(double bytes) {
  return bytes < 1e9 ? fmt::format("{:.3g} MB", 1e-6 * std::max(bytes, 0.0)) : fmt::format("{:.1f} GB", 1e-9 * bytes);
}

}  // namespace

double moved_bytes_per_row(const Prospect& prospect) {
  double bytes = 0;
  for (int f = 0; f < count(prospect.in_memory); ++f)
    bytes += row_bytes(prospect, f) * (prospect.trace.fields[f].updated ? 2 : 1);
  return bytes;
}

double array_bytes(const Prospect& prospect) {
  double bytes = 0;
  for (int f = 0; f < count(prospect.in_memory); ++f) bytes += prospect.in_memory[f] ? row_bytes(prospect, f) : 0;
  return bytes * static_cast<double>(prospect.shape[0]);
}

double host_allowance(const Crew& crew) {
  if (crew.options.memory_bytes == 0) return std::numeric_limits<double>::infinity();
  std::int64_t bytes = crew.options.memory_bytes;
  for (const Member& member : crew.members) bytes -= member.device->hardware().driver_bytes;
  return static_cast<double>(bytes);
}

bool limit_allows_residence(const Crew& crew, const Prospect& prospect) {
  if (crew.options.memory_bytes == 0) return true;
  const double arrays = array_bytes(prospect);
  const double slabs =
      bytes_per_row(prospect.trace, prospect.step, prospect.shape) * static_cast<double>(prospect.shape[0]);
  // The first member on the host works in the arrays themselves. While a border moves, the others hold two slabs.
  const auto hosts = std::ranges::count_if(crew.members, on_host);
  return (hosts == 0 ? arrays : hosts == 1 ? slabs : 2 * slabs + arrays) <= host_allowance(crew);
}

bool may_choose_to_stream(const Crew& crew, const Shape& shape) {
  constexpr std::int64_t least_cells = 4 << 20;
  const TeamOptions& options = crew.options;
  return options.way == Way::automatic && options.balance == Balance::dynamic && options.shares.empty() &&
         std::ranges::any_of(crew.members, [](const Member& one) { return one.device->hardware().overlaps_copies; }) &&
         cell_count(shape) >= least_cells;
}

std::optional<plan::StreamPlan> choose_stream(Crew& crew, const Prospect& prospect) {
  const plan::StreamJob job = describe_job(crew, prospect);
  std::vector<plan::Streamer> streamers;
  streamers.reserve(crew.members.size());
  for (int m = 0; m < count(crew.members); ++m) {
    plan::Streamer& member = streamers.emplace_back(describe_member(crew, prospect, m));
    // It gives up even a fixed share.
    if (!member.direct && member.bytes < plan::least_stream_bytes(job, member)) member.rate = 0;
  }
  return plan::plan_stream(job, streamers);
}

void refuse_stream(Crew& crew, const Prospect& prospect) {
  const plan::StreamJob job = describe_job(crew, prospect);
  const double arrays = array_bytes(prospect);
  const double least = arrays + plan::least_stream_bytes(job, {.on_host = true});
  const auto limit = static_cast<double>(crew.options.memory_bytes);
  const double drivers = limit > 0 ? limit - host_allowance(crew) : 0;
  std::vector<std::string> rooms;
  for (int m = 0; m < count(crew.members); ++m) {
    rooms.push_back(fmt::format("{} has {}", crew.members[m].device->hardware().name,
                                in_units(static_cast<double>(crew.free_bytes(m)))));
  }
  const bool limited = limit > 0 && arrays + job.host_bytes >= host_allowance(crew) - 1;
  throw InputError(fmt::format(
      "a grid of {} cannot fit in memory: even a few rows at a time, the job needs {}{}, and {}",
      to_string(prospect.shape), in_units(least + drivers),
      drivers > 0 ? fmt::format(" ({} for GPU drivers)", in_units(drivers)) : "",
      limited ? "the limit leaves it " + in_units(limit) : fmt::format("{} free", fmt::join(rooms, " and "))));
}

bool beats_residence(const Crew& crew, const plan::StreamPlan& plan, double resident_seconds) {
  constexpr double margin = 1.1;
  bool remote = false;
  for (int m = 0; m < count(plan.portions); ++m)
    remote = remote || (plan.portions[m].chunk_rows > 0 && !on_host(crew.members[m]));
  return remote && margin * plan.seconds < resident_seconds;
}

}  // namespace inspan::runtime
