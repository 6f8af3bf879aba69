// A map's one step. Its members do not meet, but for a scan's, which take turns.
#include <fmt/format.h>

#include <bit>
#include <deque>

#include "runtime/executor.hpp"
#include "runtime/failure.hpp"
#include "runtime/meter.hpp"

namespace inspan::runtime {
namespace {

using device::Queue;
using device::Tally;
using lower::MapUniforms;

/// One member's items.
class Stint {
 public:
  Stint(const Job& job, const Epoch& epoch, Shift& shift, Timeline& timeline)
      : shift(shift),
        items(job.items_for(shift.rows)),
        job_(job),
        device_(*shift.device),
        uniforms_(job.map.uniforms),
        meter_(timeline, shift.member, device_) {
    launch.inputs.resize(job.fields.size());
    launch.region.extent = internal_extent(job.shape);
    launch.spare_cores = epoch.spare_cores;
  }

  /// `go_on` is asked between launches.
  void run(ir::Bits& carry, const std::function<bool()>& go_on) {
    constexpr double launch_seconds = 0.2;
    open();
    const ir::Sink* scan = job_.trace.routine->scan();
    Code& code = shift.code.front();
    const Index3 size{1, 1, items.size()};
    const auto launches =
        1 + static_cast<std::int64_t>(code.estimate(size, 1, shift.compiled).seconds / launch_seconds);
    const std::int64_t most = round_up(ceil_div(items.size(), launches),
                                       scan != nullptr ? ir::ScanTree::tile(job_.trace.fields[scan->slot].type)
                                       : device_.hardware().host_memory ? 64
                                                                        : 1024);
    device::Program& program = code.program(size, 1, shift.compiled);
    for (std::int64_t first = items.lo; first < items.hi && tally().fault == 0 && (first == items.lo || go_on());
         first += most) {
      tally() = {.carry = carry};
      if (scan != nullptr) give_tag(ceil_div(most, ir::ScanTree::tile(job_.trace.fields[scan->slot].type)));
      launch.region.output = {{{0, 1}, {0, 1}, Range{first, first + most} & items}};
      const auto tally_bytes = static_cast<std::int64_t>(tally_word() * sizeof words_[0] + sizeof(Tally));
      device_.copy(Queue::compute,
                   {device::Copy::Way::to_device, memory_, host(), first == items.lo ? bytes() : tally_bytes});
      Timer timer{device_.record(Queue::compute)};
      program.launch(launch);
      timer.end = device_.record(Queue::compute);
      device_.copy(Queue::compute,
                   {device::Copy::Way::to_host, host(), memory_, first + most >= items.hi ? bytes() : tally_bytes});
      device_.record(Queue::compute)->finish();
      shift.round_seconds[0] += meter_.read(Activity::compute, timer);
      carry = tally().carried;
    }
  }

  void report(Findings& findings, const Span& time) {
    meter_.close(time);
    if (const auto slot = static_cast<int>(tally().fault - 1); slot >= 0) {
      if (slot == ir::Routine::key_slot) throw InputError("reduce_by_key: a key is neither -1 nor the number of a bin");
      throw InputError(fmt::format("the map reads {} at an index that is out of range on axis {}; its shape is {}",
                                   array_in(job_.trace, slot / 2), slot % 2,
                                   to_string(job_.fields[slot / 2]->shape())));
    }
    for (int i = 0; i < count(findings.totals); ++i)
      findings.totals[i].merge(reinterpret_cast<const ir::Accumulator*>(host())[i]);
    const auto* copy = reinterpret_cast<const std::uint64_t*>(&tally() + 1);
    for (std::int64_t copies = 0; copies < tables_; ++copies, copy += job_.map.table_words) {
      for (auto table = job_.map.tables.begin(); table != job_.map.tables.end(); ++table) {
        const std::int64_t end = table + 1 == job_.map.tables.end() ? job_.map.table_words : table[1].first_word;
        for (std::int64_t i = table->first_word; i < end; ++i) {
          const auto word = static_cast<std::uint64_t>(findings.tables[i]);
          findings.tables[i] = static_cast<std::int64_t>(
              table->sink->how == Reduction::Kind::sum ? word + copy[i] : std::max(word, copy[i]));
        }
      }
    }
  }

  Shift& shift;
  Range items;
  device::Launch launch;

 private:
  std::size_t tally_word() const { return std::size_t{ir::Accumulator::size} * shift.code.front().pass().reductions(); }
  Tally& tally() { return *reinterpret_cast<Tally*>(&words_[tally_word()]); }
  std::byte* host() { return reinterpret_cast<std::byte*>(words_.data()); }
  std::int64_t bytes() const { return static_cast<std::int64_t>(words_.size() * sizeof words_[0]); }

  /// Each of a CPU's threads has its own copy of the keyed tables. A GPU has a few, so that fewer atomics collide.
  void open() {
    const device::Hardware& hardware = device_.hardware();
    const std::int64_t table = job_.map.table_words;
    const bool threads = hardware.style <= device::Style::vectors;
    const std::int64_t affordable = threads ? std::min<std::int64_t>(items.size() * 16, 1 << 27) : 1 << 13;
    tables_ = std::clamp<std::int64_t>(affordable / std::max<std::int64_t>(table, 1), 1, threads ? hardware.units : 32);
    words_.resize(tally_word() + sizeof(Tally) / sizeof words_[0] + tables_ * table);
    // An empty array has no slab, and an index into it reads here before it is refused.
    std::int64_t room = bytes();
    for (const Storage* array : job_.fields) room = std::max(room, array->bytes() == 0 ? array->row_bytes() + 64 : 0);
    memory_ = shift.reserve->get(device_, room, device::Memory::device);
    for (int f = 0; f < count(job_.fields); ++f) {
      if (launch.inputs[f].base == nullptr) launch.inputs[f] = {.base = memory_, .extent = job_.fields[f]->extent()};
    }
    launch.outputs = launch.inputs;
    launch.accumulators = reinterpret_cast<ir::Accumulator*>(memory_);
    uniforms_[MapUniforms::columns] = job_.map.columns, uniforms_[MapUniforms::tables] = tables_,
    uniforms_[MapUniforms::table_words] = table;
    launch.uniforms = uniforms_;
  }

  void give_tag(std::int64_t tiles) {
    static std::atomic<std::uint32_t> launches;
    if (device_.hardware().style <= device::Style::vectors) return;
    const auto wanted =
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(4 * tiles * sizeof words_[0])));
    const bool is_new = wanted > shift.scans->bytes();
    std::byte* memory = shift.scans->get(device_, wanted, device::Memory::device);
    if (is_new) {
      const std::vector<std::byte> zeros(wanted);
      device_.copy(Queue::compute, {device::Copy::Way::to_device, memory, zeros.data(), wanted});
      device_.record(Queue::compute)->finish();
    }
    launch.series = reinterpret_cast<double*>(memory);
    uniforms_[MapUniforms::tag] = std::max(++launches, 1U);
  }

  const Job& job_;
  Device& device_;
  std::vector<ir::Bits> uniforms_;
  Meter meter_;
  std::vector<std::int64_t> words_;  ///< The accumulators, the tally and the tables.
  std::int64_t tables_ = 1;
  std::byte* memory_ = nullptr;
};

/// Places one array, which may be several fields.
void place_for_map(const Job& job, Storage& array, std::deque<Stint>& stints) {
  const std::vector<lower::Channel>& channels = stints[0].shift.code.front().pass().channels;
  std::vector<Need> needs;
  std::vector<Range> written;
  for (const Stint& stint : stints) {
    Need& need = needs.emplace_back(stint.shift.device);
    for (int f = 0; f < count(job.fields); ++f) {
      if (job.fields[f] == &array && channels[f].entry >= 0) need.read = need.read | job.rows_for(f, stint.items);
      if (job.fields[f] == &array && channels[f].stored) need.written = stint.items;
    }
    written.push_back(need.written);
  }
  if (array.bytes() == 0 || (needs[0].read | needs[0].written).empty()) return;
  std::vector<double> seconds(needs.size());
  const std::vector<Slab*> slabs = array.place(needs, seconds);
  for (int m = 0; m < count(stints); ++m) {
    stints[m].shift.bring_seconds += seconds[m];
    for (int f = 0; f < count(job.fields); ++f) {
      if (job.fields[f] == &array)
        stints[m].launch.inputs[f] = array.view(*slabs[m], slabs[m]->front.get(), slabs[m]->stored);
    }
  }
  if (!written[0].empty()) array.written(written);
}

}  // namespace

ir::Bits first_carry(const Job& job) {
  const ir::Sink* scan = job.trace.routine->scan();
  return scan != nullptr ? ir::ScanTree::identity(scan->how, ir::ScanTree::carry(job.trace.fields[scan->slot].type))
                         : 0;
}

void Executor::run_map(const Job& job, Epoch& epoch, Timeline& timeline) {
  const double start = now();
  std::deque<Stint> stints;
  for (Shift& shift : epoch.shifts) {
    shift.round_seconds = {0}, shift.fused_steps = 1;
    if (!job.items_for(shift.rows).empty() && job.map.columns > 0)
      blaming(*shift.device, [&] { stints.emplace_back(job, epoch, shift, timeline); });
  }
  if (stints.empty()) return;
  for (auto field = job.fields.begin(); field != job.fields.end(); ++field) {
    if (std::find(job.fields.begin(), field, *field) == field) place_for_map(job, **field, stints);
  }
  epoch.bring_seconds = now() - start;

  const ir::Sink* scan = job.trace.routine->scan();
  std::vector<ir::Bits> carries(stints.size(), epoch.carry.value_or(first_carry(job)));
  std::vector<std::exception_ptr> failures(stints.size());
  std::atomic<bool> failed = false;
  feeders(count(stints)).run(count(stints), scan != nullptr ? 1 : count(stints), [&](std::int64_t m, int worker) {
    Device& device = *stints[m].shift.device;
    try {
      if (!failed)
        blaming(device, [&] {
          stints[m].run(carries[scan != nullptr ? 0 : m],
                        [&] { return (worker > 0 || (epoch.poll(), true)) && !failed; });
        });
    } catch (...) {
      failures[m] = std::current_exception(), failed = true;
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  epoch.carry = carries[0];
  for (Stint& stint : stints) stint.report(epoch.findings, {start + epoch.bring_seconds, now()});
}

}  // namespace inspan::runtime
