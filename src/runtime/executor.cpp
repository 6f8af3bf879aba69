#include "runtime/executor.hpp"

#include <bit>
#include <deque>

#include "runtime/failure.hpp"
#include "runtime/feeder.hpp"

namespace inspan::runtime {
namespace {

/// For each member and each field.
using Holdings = std::vector<std::vector<Holding>>;

Need need_of(const Job& job, const Epoch& epoch, const Shift& shift, int field) {
  const bool alone = epoch.has_lone_member();
  const int steps = alone ? 1 : static_cast<int>(std::min(epoch.round_steps, epoch.steps));
  Need need{shift.device};
  for (const Code& code : shift.code) {
    const lower::Pass& pass = code.pass();
    need.read = need.read | plan::rows_read(pass, field, shift.rows, steps, job.shape[0], job.fields[field]->rows(),
                                            alone, job.indices[field][split_axis(pass.rank)]);
    if (pass.stored_channel(field) < 0) continue;
    need.written = need.written | plan::rows_computed(pass, shift.rows, steps - 1, job.shape[0]);
    need.back = need.back || !pass.in_place(field);
  }
  return need;
}

/// Places one array, which may be read as several fields.
void place(const Job& job, Epoch& epoch, Storage& array, Holdings& holdings) {
  std::vector<Need> needs;
  for (int m = 0; m < count(epoch.shifts); ++m) {
    Need& all = needs.emplace_back(Need{epoch.shifts[m].device});
    for (int f = 0; f < count(job.fields); ++f) {
      if (job.fields[f] != &array) continue;
      const Need one = need_of(job, epoch, epoch.shifts[m], f);
      holdings[m][f].read = one.read;
      all = {all.device, all.read | one.read, all.written | one.written, all.back || one.back};
    }
  }
  if ((needs[0].read | needs[0].written).empty()) return;
  std::vector<double> seconds(needs.size());
  const std::vector<Slab*> slabs = array.place(needs, seconds);
  std::vector<Range> owned;
  for (int m = 0; m < count(epoch.shifts); ++m) {
    epoch.shifts[m].bring_seconds += seconds[m];
    owned.push_back(epoch.shifts[m].rows);
    for (int f = 0; f < count(job.fields); ++f) {
      if (job.fields[f] == &array) holdings[m][f].slab = slabs[m];
    }
  }
  // Its halos stay valid for the first round, but not for what comes after this epoch.
  if (!needs[0].written.empty()) array.written(owned);
}

void place_all(const Job& job, Epoch& epoch, Holdings& holdings) {
  for (auto field = job.fields.begin(); field != job.fields.end(); ++field) {
    if (std::find(job.fields.begin(), field, *field) == field) place(job, epoch, **field, holdings);
  }
}

/// Members that pool each get a copy of the one slab, since each swaps its buffers by itself.
void pool(const Job& job, Epoch& epoch, Holdings& holdings, std::deque<Slab>& copies) {
  Epoch whole{.steps = epoch.steps, .shifts = {epoch.shifts[epoch.keeper]}};
  whole.shifts[0].rows = {0, job.shape[0]};
  Holdings kept(1, holdings[0]);
  place_all(job, whole, kept);
  epoch.shifts[epoch.keeper].bring_seconds = whole.shifts[0].bring_seconds;
  for (int f = 0; f < count(job.fields); ++f) {
    Slab* slab = kept[0][f].slab;
    if (slab == nullptr) continue;
    for (const Shift& shift : epoch.shifts) job.fields[f]->adopt(*slab, *shift.device);
    for (int m = 0; m < count(holdings); ++m)
      holdings[m][f] = {m == epoch.keeper ? slab : &copies.emplace_back(*slab), kept[0][f].read};
  }
}

struct Halo {
  int field;
  int to;
  plan::Transfer transfer;
};

std::vector<Halo> halos_of(const Job& job, const Epoch& epoch, const Holdings& holdings) {
  std::vector<Range> owned;
  owned.reserve(epoch.shifts.size());
  for (const Shift& shift : epoch.shifts) owned.push_back(shift.rows);
  std::vector<Halo> halos;
  for (int f = 0; f < count(job.fields); ++f) {
    for (int m = 0; job.trace.fields[f].updated && m < count(owned); ++m) {
      for (const Range side : plan::missing(holdings[m][f].read, owned[m])) {
        for (const plan::Transfer& transfer : plan::transfers(owned, side, job.shape[0]))
          halos.push_back({f, m, transfer});
      }
    }
  }
  return halos;
}

std::deque<Mailbox> connect(const Job& job, const Epoch& epoch, Reserve& staging, Holdings& holdings) {
  std::deque<Mailbox> boxes;
  if (epoch.keeper >= 0 || (!epoch.keeps_halos && epoch.steps <= epoch.round_steps && epoch.shifts[0].code.size() == 1))
    return boxes;
  const std::vector<Halo> halos = halos_of(job, epoch, holdings);
  const auto bytes = [&](const Halo& halo) {
    return round_up(2 * halo.transfer.rows.size() * job.fields[halo.field]->row_bytes(), 64);
  };
  std::int64_t total = 0;
  for (const Halo& halo : halos) total += bytes(halo);
  const auto remote = std::find_if(epoch.shifts.begin(), epoch.shifts.end(),
                                   [](const Shift& shift) { return !shift.device->hardware().host_memory; });
  Device& keeper = *(remote != epoch.shifts.end() ? *remote : epoch.shifts[0]).device;
  // Rounds grow, and pinned memory is slow to come by.
  const auto room = total > 0 ? static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(total))) : 0;
  std::byte* slots = blaming(keeper, [&] { return staging.get(keeper, room, device::Memory::staging); });
  for (const Halo& halo : halos) {
    Holding& from = holdings[halo.transfer.from][halo.field];
    Holding& to = holdings[halo.to][halo.field];
    from.outgoing.push_back(&boxes.emplace_back(*job.fields[halo.field], *from.slab, *to.slab, halo.transfer, slots));
    to.incoming.push_back(&boxes.back());
    slots += bytes(halo);
  }
  return boxes;
}

void validate_halos(const Holdings& holdings) {
  for (const std::vector<Holding>& fields : holdings) {
    for (const Holding& field : fields) {
      if (!field.incoming.empty()) field.slab->valid = field.slab->valid | field.read;
    }
  }
}

/// No memory may be freed while a device still works, even if the epoch has failed.
std::exception_ptr feed(Feeder& feeder, Device& device, std::deque<Mailbox>& boxes, Meeting& meeting) {
  std::exception_ptr failure;
  try {
    blaming(device, [&] { feeder.run(); });
    return nullptr;
  } catch (const Mailbox::Abandoned&) {  // NOLINT(*-empty-catch): another member has the cause
  } catch (...) {
    failure = std::current_exception();
  }
  for (Mailbox& box : boxes) box.abandon();
  meeting.abandon();
  try {
    feeder.drain();
  } catch (const std::exception&) {  // NOLINT(*-empty-catch): the first failure is the one to tell
  }
  return failure;
}

}  // namespace

std::byte* Reserve::get(Device& device, std::int64_t bytes, device::Memory kind) {
  if (bytes > bytes_ || (bytes > 0 && device_ != &device)) {
    memory_ = device.allocate(bytes, kind);
    bytes_ = bytes;
    device_ = &device;
  }
  return memory_.get();
}

ThreadPool& Executor::feeders(int members) {
  if (!feeders_ || feeders_->size() < members) feeders_ = std::make_unique<ThreadPool>(members);
  return *feeders_;
}

void Executor::run(const Job& job, Epoch& epoch, Timeline& timeline) {
  if (job.trace.routine) return run_map(job, epoch, timeline);
  const double start = now();
  const int members = count(epoch.shifts);
  Holdings holdings(members, std::vector<Holding>(job.fields.size()));
  std::deque<Slab> pooled_slabs;
  epoch.keeper < 0 ? place_all(job, epoch, holdings) : pool(job, epoch, holdings, pooled_slabs);
  Meeting meeting(members);
  std::deque<Mailbox> boxes = connect(job, epoch, staging_, holdings);

  epoch.bring_seconds = now() - start;

  std::deque<Feeder> feeders;
  for (int m = 0; m < members; ++m) {
    Shift& shift = epoch.shifts[m];
    blaming(*shift.device, [&] { feeders.emplace_back(job, epoch, shift, holdings[m], meeting, timeline); });
  }
  std::vector<std::exception_ptr> failures(members);
  // This thread starts before the others wake, so it takes the member that can least afford to wait.
  const auto leader = std::ranges::max_element(epoch.shifts, {}, [](const Shift& shift) { return shift.rows.size(); }) -
                      epoch.shifts.begin();
  this->feeders(members).run(members, members, [&](std::int64_t item, int /*worker*/) {
    const std::int64_t m = (item + leader) % members;
    failures[m] = feed(feeders[m], *epoch.shifts[m].device, boxes, meeting);
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  for (Feeder& feeder : feeders) feeder.report(epoch, {start + epoch.bring_seconds, now()});
  if (epoch.keeps_halos) validate_halos(holdings);
}

}  // namespace inspan::runtime
