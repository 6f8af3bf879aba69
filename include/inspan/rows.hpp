#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "inspan/types.hpp"

// Grids that need not fit in memory. A row is one position on the first axis: a plane in 3D, and a cell in 1D.
// Sources and sinks get whole rows in C order. They may be called on any thread. Within a run, no two sources are
// called at once, nor two sinks, but a source and a sink may be. An exception from either ends the run.
namespace inspan {

/// Where a job's arrays are: in memory, or made by AnyArray::from_rows with their results going to sinks.
enum class Home : std::uint8_t { memory, rows };

/// Fills `cells` with the rows from `first_row` on. It may be asked for any rows, more than once, and gives the same.
using RowSource = std::function<void(std::int64_t first_row, std::span<std::byte> cells)>;

/// Takes each row once, in order. It may use `cells` as scratch space. It must not change what a source gives.
using RowSink = std::function<void(std::int64_t first_row, std::span<std::byte> cells)>;

/// A source or a sink, from a function that takes its cells as a `std::span<T>`.
template <Element T, std::invocable<std::int64_t, std::span<T>> Function>
RowSource rows_of(Function function) {
  return [function = std::move(function)](std::int64_t first_row, std::span<std::byte> cells) mutable {
    function(first_row, std::span<T>(reinterpret_cast<T*>(cells.data()), cells.size() / sizeof(T)));
  };
}

/// Passes all rows of a grid from a source to a sink, a few at a time.
void copy_rows(Type type, const Shape& shape, const RowSource& source, const RowSink& sink);

}  // namespace inspan
