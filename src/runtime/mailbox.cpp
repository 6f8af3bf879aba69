#include "runtime/mailbox.hpp"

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

void Mailbox::send() {
  pass(sent_, received_, 2, *from_.device,
       array_.copy(Way::to_host, slot(sent_), array_.at(from_, rows().lo), rows().size()));
}

void Mailbox::receive() {
  pass(received_, sent_, 0, *to_.device,
       array_.copy(Way::to_device, array_.at(to_, transfer_.held_at), slot(received_), rows().size()));
}

/// This side's copy number n follows the other side's number n - lead, which used the same slot.
void Mailbox::pass(Side& side, const Side& other, int lead, Device& device, const device::Copy& copy) {
  const int number = side.started++;
  if (number >= lead) {
    await(other.done, [&](int done) { return done < 0 || done > number - lead; });
    if (other.done < 0) throw Abandoned{};
    other.events.at(number % 2)[1]->finish();
  }
  auto& [before, after] = side.events.at(number % 2);
  before = device.record(device::Queue::copy);
  device.copy(device::Queue::copy, copy);
  after = device.record(device::Queue::copy);
  ++side.done;
  side.done.notify_one();
}

void Mailbox::abandon() {
  for (Side* side : {&sent_, &received_}) {
    side->done = abandoned;
    side->done.notify_all();
  }
}

/// All copies are alike, so the first slot's last one stands for them.
double Mailbox::seconds(const Side& side) {
  const auto& [before, after] = side.events[0];
  return after ? side.started * after->seconds_since(*before) : 0;
}

}  // namespace inspan::runtime
