#include "runtime/mailbox.hpp"

#include "runtime/failure.hpp"

namespace inspan::runtime {
namespace {

using Way = device::Copy::Way;
constexpr int abandoned = -1 << 30;

}  // namespace

Mailbox::Mailbox(const Storage& array, Slab& from, Slab& to, const plan::Transfer& transfer, std::byte* slots)
    : array_(array), from_(from), to_(to), transfer_(transfer), slots_(slots) {}

Rows Mailbox::slot(const Side& side) const {
  return array_.dense(slots_ + side.started % 2 * rows().size() * array_.row_bytes());
}

void Mailbox::send(Meter& meter) {
  pass(sent_, received_, meter, array_.copy(Way::to_host, slot(sent_), array_.at(from_, rows().lo), rows().size()));
}

void Mailbox::receive(Meter& meter) {
  pass(received_, sent_, meter,
       array_.copy(Way::to_device, array_.at(to_, transfer_.held_at), slot(received_), rows().size()));
}

/// A copy follows the other side's last one with the same slot, which followed this side's.
void Mailbox::pass(Side& side, const Side& other, Meter& meter, const device::Copy& copy) {
  const bool sends = &side == &sent_;
  const int number = side.started++;
  if (const int follows = sends ? number - 2 : number; follows >= 0) {
    await(other.done, [&](int done) { return done < 0 || done > follows; });
    if (other.done < 0) throw Abandoned{};
    blaming(*(sends ? to_ : from_).device, [&] { other.timers.at(number % 2).end->finish(); });
  }
  Timer& timer = side.timers.at(number % 2);
  read(side, timer, meter);
  Device& device = *(sends ? from_ : to_).device;
  const device::Queue queue = sends ? device::Queue::download : device::Queue::copy;
  timer.start = device.record(queue);
  device.copy(queue, copy);
  timer.end = device.record(queue);
  ++side.done;
  side.done.notify_one();
}

void Mailbox::abandon() {
  for (Side* side : {&sent_, &received_}) {
    side->done = abandoned;
    side->done.notify_all();
  }
}

void Mailbox::read(Side& side, const Timer& timer, Meter& meter) const {
  if (timer.end) side.seconds += meter.read(side.activity, timer, rows().size() * array_.row_bytes());
}

double Mailbox::close(Side& side, Meter& meter) const {
  for (const Timer& timer : side.timers) read(side, timer, meter);
  return side.seconds;
}

}  // namespace inspan::runtime
