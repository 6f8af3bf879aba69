#include "runtime/recovery/journal.hpp"

#include <fmt/format.h>

#include <cstring>

#include "inspan/error.hpp"

namespace inspan::runtime {
namespace {

constexpr std::size_t most_slots = 1024;
constexpr std::size_t most_spare_bytes = 32 << 20;
/// The work between two backups takes this many times as long as bringing the arrays home does.
constexpr double work_for_a_backup = 150;

using Table = std::vector<double>;

void append(Table& table, const Table& all, Range steps) {
  table.insert(table.end(), all.begin() + steps.lo, all.begin() + steps.hi);
}

Table from_step(std::int64_t first, Table table) {
  table.insert(table.begin(), first, 0);
  return table;
}

}  // namespace

void Journal::admit(Storage& array, const std::shared_ptr<Seat>& seat) {
  const std::shared_ptr<Backup> backup = array.lend_host();
  const std::lock_guard lock(mutex_);
  seat->slot = count(slots_);
  slots_.push_back({seat, array.type(), array.shape(), backup->bytes(), backup});
  // The backups of arrays that have left are kept only for the sake of the others.
  std::int64_t excess = 0;
  for (const Slot& slot : slots_) excess += slot.seat.expired() ? slot.bytes : -slot.bytes / 2;
  overgrown_ = overgrown_ || slots_.size() >= most_slots || std::cmp_greater(excess, most_spare_bytes);
}

void Journal::set_devices(std::vector<std::shared_ptr<Device>> devices, const std::set<const Device*>& unfit) {
  const std::lock_guard lock(mutex_);
  excused_.insert(unfit.begin(), unfit.end());
  devices_ = std::move(devices);
}

Journal::Entry Journal::entry_for(const Job& job, std::int64_t first_step) {
  Entry entry{job.kernel, {first_step, first_step}};
  for (const Argument& argument : job.arguments) {
    const Argument::Value& value = argument.value();
    if (const auto* array = std::get_if<AnyArray>(&value)) {
      entry.arguments.emplace_back(std::pair(array->storage()->seat()->slot, argument.indices()));
    } else {
      entry.arguments.emplace_back(std::holds_alternative<Table>(value) ? Table() : value);
    }
  }
  for (const Source& source : job.run.sources) entry.sources.push_back({source.point});
  for (int f = 0; f < count(job.fields); ++f) {
    Slot& slot = slots_[job.fields[f]->seat()->slot];
    if (job.trace.fields[f].updated && !std::exchange(slot.updated, true))
      updated_bytes_ += static_cast<double>(slot.bytes);
  }
  entry_bytes_ +=
      sizeof entry + entry.arguments.size() * sizeof entry.arguments[0] + entry.sources.size() * sizeof(Source);
  return entry;
}

void Journal::record(const Job& job, Range steps, double seconds, bool goes_on) {
  const std::lock_guard lock(mutex_);
  if (!goes_on) entries_.push_back(entry_for(job, steps.lo));
  Entry& entry = entries_.back();
  entry.steps.hi = steps.hi;
  std::size_t tables = entry.sources.size();
  for (int i = 0; i < count(job.arguments); ++i) {
    const auto* table = std::get_if<Table>(&job.arguments[i].value());
    if (table == nullptr) continue;
    append(std::get<Table>(std::get<Argument::Value>(entry.arguments[i])), *table, steps);
    ++tables;
  }
  for (int i = 0; i < count(entry.sources); ++i) append(entry.sources[i].values, job.run.sources[i].values, steps);
  entry_bytes_ += tables * steps.size() * sizeof(double);
  seconds_ += seconds;
}

bool Journal::is_due(double least_seconds) const {
  const std::lock_guard lock(mutex_);
  double bytes_per_s = std::numeric_limits<double>::infinity();
  for (const auto& device : devices_) {
    if (!device->hardware().host_memory || device->hardware().pools)
      bytes_per_s = std::min(bytes_per_s, device->hardware().link_bytes_per_s);
  }
  return replayed_ || overgrown_ || static_cast<double>(entry_bytes_) > most_spare_bytes + updated_bytes_ / 8 ||
         seconds_ > std::max(least_seconds, work_for_a_backup * updated_bytes_ / bytes_per_s);
}

/// A device that is listed twice is likely lost twice.
std::string Journal::survivors() const {
  std::vector<std::string> names;
  std::vector<std::string> doubtful;
  for (const auto& device : devices_) {
    const std::string& name = device->hardware().name;
    const auto is_lost_twin = [&](const auto& other) { return other->is_lost() && other->hardware().name == name; };
    if (!device->is_lost() && !excused_.contains(device.get()))
      (std::ranges::any_of(devices_, is_lost_twin) ? doubtful : names).push_back(name);
  }
  if (names.empty() && doubtful.empty()) throw Error("an array was lost with the last device of its team");
  return fmt::format("{}", fmt::join(names.empty() ? doubtful : names, ","));
}

void Journal::repeat(Team& team, const Entry& entry, const std::vector<AnyArray>& arrays) {
  Run run{.steps = entry.steps.size(), .first_step = entry.steps.lo, .sources = entry.sources};
  for (Source& source : run.sources) source.values = from_step(run.first_step, source.values);
  std::vector<Argument> arguments;
  for (const auto& argument : entry.arguments) {
    const auto* value = std::get_if<Argument::Value>(&argument);
    if (value == nullptr) {
      const auto& [slot, indices] = std::get<0>(argument);
      arguments.emplace_back(arrays[slot], indices);
    } else if (const auto* table = std::get_if<Table>(value)) {
      arguments.emplace_back(from_step(run.first_step, *table));
    } else {
      std::visit([&](const auto& scalar) { arguments.emplace_back(scalar); }, *value);
    }
  }
  team.run(entry.kernel, run, arguments);
}

void Journal::replay(const std::function<void()>& poll) {
  const std::lock_guard lock(mutex_);
  if (replayed_) return;
  TeamOptions options{.devices = survivors(), .fast_math = fast_math_};
  if (poll) options.progress = [&](const Progress&) { poll(); };
  Team team(options);
  std::vector<AnyArray> arrays;
  for (const Slot& slot : slots_)
    slot.backup->copy_to(static_cast<std::byte*>(arrays.emplace_back(slot.type, slot.shape).write_bytes()));
  for (const Entry& entry : entries_) repeat(team, entry, arrays);
  for (int i = 0; i < count(slots_); ++i) {
    if (slots_[i].seat.expired()) continue;
    arrays[i].storage()->leave_devices();
    slots_[i].result = arrays[i];
  }
  for (Slot& slot : slots_) slot.backup.reset();
  entries_.clear();
  replayed_ = true;
}

void Journal::restore(int slot, std::span<std::byte> cells) {
  replay();
  const std::lock_guard lock(mutex_);
  std::memcpy(cells.data(), std::exchange(slots_[slot].result, std::nullopt).value().read_bytes(), cells.size());
}

}  // namespace inspan::runtime
