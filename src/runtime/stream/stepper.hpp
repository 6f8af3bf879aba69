#pragma once

#include "runtime/stream/tour.hpp"

namespace inspan::runtime {

/// A chunk in a member's memory.
struct Cargo {
  Range own;
  std::vector<Slab> slabs;  ///< By field. Their valid rows are those that the chunk reads. They have no back buffers.
  std::byte* findings = nullptr;
  Findings found{};  ///< On the host.
};

/// Queues the launches that take a tour's steps on one chunk after another. One thread at a time may use it.
class Stepper {
 public:
  /// `backs` has a second buffer for each field that needs one, which changes places with those of the chunks.
  Stepper(Tour& tour, Device& device, std::span<Code> code, std::vector<std::shared_ptr<std::byte>> backs,
          int spare_cores);

  /// What Cargo::findings must have room for.
  static std::int64_t findings_bytes(const Findings& blank);

  /// The chunk and what it found are ready when the compute queue has passed them.
  void take_steps(Cargo& cargo);

  int fused_steps() const { return fused_steps_; }

 private:
  void move_findings(device::Copy::Way way, Cargo& cargo);
  std::int64_t displacement(const Cargo& cargo) const;
  void aim(const lower::Pass& pass, const Cargo& cargo, std::int64_t done, int depth);
  void launch(device::Program& program, Range rows, ir::Accumulator* totals);
  void keep_pace();

  Tour& tour_;
  const Job& job_;
  Device& device_;
  std::span<Code> code_;
  std::vector<std::shared_ptr<std::byte>> backs_;
  int axis_;
  bool movable_;
  std::int64_t displacement_ = 0;
  device::Launch launch_;
  std::vector<ir::Bits> uniforms_;
  std::int64_t launches_ = 0;
  std::shared_ptr<device::Event> milestone_;
  int fused_steps_ = 0;
};

}  // namespace inspan::runtime
