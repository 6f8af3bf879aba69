#pragma once

#include "runtime/stream/stepper.hpp"

namespace inspan::runtime {

/// One member's work on a tour. Each of its lanes is a thread that takes a chunk, loads it, steps it and stores it. The
/// lanes take turns at each of the three, so that all three go on at once.
class Conveyor {
 public:
  /// Allocates, and throws DeviceFailure if it cannot.
  Conveyor(Tour& tour, Crew& crew, int member, const plan::Portion& portion, int spare_cores);

  int member() const { return member_; }
  int lanes() const { return count(lanes_); }

  /// Returns when the tour has no more for this member, and the lane's part of the device is idle. If the device
  /// fails, the tour gets back what was not stored, and halts.
  void run_lane(int lane);

  /// Once the lanes have ended.
  Work work() const;
  /// A DeviceFailure, or null.
  std::exception_ptr failure() const { return failure_; }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Mark = std::shared_ptr<device::Event>;

  /// Where a piece of a chunk arrives on the host.
  struct Outbox {
    std::vector<std::byte*> cells{};  ///< By field.
    Range waiting{};                  ///< Rows that have yet to go over their old values.
  };

  int outboxes_wanted(const TeamOptions& options) const;
  void allocate(Member& member);
  void convey(Cargo& cargo, plan::Chunk& chunk, Lock& loading);
  void fail(const plan::Chunk& chunk);

  void load(Cargo& cargo, Lock& loading);
  Range take_carried(int field, const Slab& slab);
  void carry(int field, const Slab& slab);
  void load_from_source(int field, const Slab& slab, Range rows);
  void upload(int field, std::byte* from, const Slab& slab, Range rows);

  void compute(Cargo& cargo, plan::Chunk& chunk);

  void store(const Cargo& cargo, plan::Chunk& chunk);
  void store_from_host(const Cargo& cargo, plan::Chunk& chunk);
  void store_into_pinned(const Cargo& cargo, Range rows);
  void store_through_buffers(const Cargo& cargo, plan::Chunk& chunk);
  void empty(Outbox& outbox);
  void download(int field, const Cargo& cargo, Range rows, std::byte* to);
  void stored(plan::Chunk& chunk, std::int64_t rows);

  /// Waits for the end, and enters the time between.
  void account(Activity activity, const device::Event& start, const device::Event& end, std::int64_t bytes = 0);

  Tour& tour_;
  const Job& job_;
  int member_;
  Device& device_;
  plan::Portion portion_;
  bool on_host_;
  std::vector<int> written_;  ///< Fields.
  bool stores_directly_;
  Timeline& timeline_;
  std::optional<DeviceClock> clock_;

  std::vector<Cargo> lanes_;
  std::vector<std::int64_t> capacity_;  ///< The rows of each field's buffers.
  std::vector<std::shared_ptr<std::byte>> backs_;

  std::mutex loading_;
  std::vector<Slab> carried_;
  std::byte* inbox_ = nullptr;

  std::mutex computing_;
  std::optional<Stepper> stepper_;

  std::mutex storing_;
  std::vector<Outbox> outboxes_;
  std::size_t next_outbox_ = 0;

  std::mutex books_;
  Work work_;
  std::exception_ptr failure_;
};

}  // namespace inspan::runtime
