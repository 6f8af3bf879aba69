#include "runtime/residence.hpp"

namespace inspan::runtime {
namespace {

double copy_seconds(const Device& device, double bytes) {
  constexpr double latency_seconds = 20e-6;
  return bytes > 0 ? latency_seconds + bytes / device.hardware().link_bytes_per_s : 0;
}

double bringing(const Residence& residence, const Device& device, Range rows, bool in_hosts_arrays) {
  return copy_seconds(device, static_cast<double>(residence.bytes_to_bring(device, rows, in_hosts_arrays)));
}

double returning(const Residence& residence, const Device& device, Range rows, bool in_hosts_arrays) {
  return in_hosts_arrays ? 0 : copy_seconds(device, residence.returned_row_bytes * static_cast<double>(rows.size()));
}

double for_all(const Crew& crew, const Residence& residence, const plan::Split& split, decltype(bringing) seconds) {
  const int first = first_on_host(crew, split);
  if (is_pooled(crew, split))
    return seconds(residence, *crew.members[keeper_of(crew, split)].device, {0, split.back().hi}, true);
  double total = 0;
  for (const int m : plan::working(split)) total += seconds(residence, *crew.members[m].device, split[m], m == first);
  return total;
}

}  // namespace

int first_on_host(const Crew& crew, const plan::Split& split) {
  for (int m = 0; m < count(split); ++m) {
    if (!split[m].empty() && crew.members[m].device->hardware().host_memory) return m;
  }
  return -1;
}

bool is_pooled(const Crew& crew, const plan::Split& split) {
  const plan::Members team = plan::working(split);
  return count(team) > 1 && std::ranges::all_of(team, [&](int m) { return crew.pools(m); });
}

int keeper_of(const Crew& crew, const plan::Split& split) {
  return std::ranges::max(plan::working(split), {},
                          [&](int m) { return crew.members[m].device->hardware().row_alignment; });
}

double bring_seconds(const Crew& crew, const Residence& residence, const plan::Split& split) {
  return for_all(crew, residence, split, bringing);
}

double return_seconds(const Crew& crew, const Residence& residence, const plan::Split& split) {
  return for_all(crew, residence, split, returning);
}

double entry_seconds(const Device& device, const Residence& residence, std::int64_t rows) {
  const bool on_host = device.hardware().host_memory;
  return bringing(residence, device, {0, rows}, on_host) + returning(residence, device, {0, rows}, on_host);
}

double bytes_per_cell(const ir::FieldInfo& field, int rank) {
  const double finer = 1 << rank;
  return size_of(field.type) * (field.scale == Scale::fine ? finer : field.scale == Scale::coarse ? 1 / finer : 1);
}

double bytes_per_row(const ir::Trace& trace, const Step& step, const Shape& shape) {
  double bytes = 0;
  for (int f = 0; f < count(trace.fields); ++f) {
    const ir::FieldInfo& field = trace.fields[f];
    const auto needs_back = [&](const auto& pass) { return pass->stored_channel(f) >= 0 && !pass->in_place(f); };
    bytes +=
        bytes_per_cell(field, count(shape)) * (std::any_of(step.passes.begin(), step.passes.end(), needs_back) ? 2 : 1);
  }
  return bytes * static_cast<double>(cell_count({shape.begin() + 1, shape.end()}));
}

std::vector<std::int64_t> capacities(Crew& crew, std::int64_t rows, const Residence& residence) {
  constexpr double trivial_bytes = 32e6;
  std::vector<std::int64_t> result;
  for (int m = 0; m < count(crew.members); ++m) {
    const Device& device = *crew.members[m].device;
    const double whole = residence.row_bytes * static_cast<double>(rows);
    const auto held = static_cast<double>(residence.bytes_on(device));
    const double room = whole - held < trivial_bytes ? whole : held + 0.97 * static_cast<double>(crew.free_bytes(m));
    // A part of the grid comes with spare rows.
    result.push_back(room >= whole ? std::numeric_limits<std::int64_t>::max()
                                   : static_cast<std::int64_t>(room / residence.row_bytes / 1.07));
    // One that pools must reach all of an array.
    const double most_rows = static_cast<double>(device.hardware().largest_allocation) / residence.widest_row_bytes;
    if (most_rows < static_cast<double>(rows))
      result.back() =
          device.hardware().pools ? 0 : std::min(result.back(), static_cast<std::int64_t>(most_rows / 1.07));
  }
  return result;
}

}  // namespace inspan::runtime
