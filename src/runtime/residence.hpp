#pragma once

#include "runtime/crew.hpp"

namespace inspan::runtime {

/// What a row of the grid takes of a device's memory, and what moving to a split costs.
struct Residence {
  double row_bytes = 0;
  double widest_row_bytes = 0;    ///< In one buffer.
  double returned_row_bytes = 0;  ///< That must be back on the host after the run.
  std::function<std::int64_t(const Device&)> bytes_on;
  /// What must cross a device's link for it to work on some rows.
  std::function<std::int64_t(const Device&, Range, bool in_hosts_arrays)> bytes_to_bring;
};

/// The first working member that shares the host's memory works in the host's arrays. -1 if there is none.
int first_on_host(const Crew& crew, const plan::Split& split);
/// Whether several members work, all in the same buffers. These are laid out for the keeper, which is the most
/// particular.
bool is_pooled(const Crew& crew, const plan::Split& split);
int keeper_of(const Crew& crew, const plan::Split& split);

/// To bring a split's members their rows, and to take the results home.
double bring_seconds(const Crew& crew, const Residence& residence, const plan::Split& split);
double return_seconds(const Crew& crew, const Residence& residence, const plan::Split& split);
/// Both, for one device that takes all rows.
double entry_seconds(const Device& device, const Residence& residence, std::int64_t rows);

/// Bytes of a field's array for each cell of the grid.
double bytes_per_cell(const ir::FieldInfo& field, int rank);

/// Bytes for each row of the grid, with the second buffers that the step needs.
double bytes_per_row(const ir::Trace& trace, const Step& step, const Shape& shape);

/// The most rows that each member can hold.
std::vector<std::int64_t> capacities(Crew& crew, std::int64_t rows, const Residence& residence);

}  // namespace inspan::runtime
