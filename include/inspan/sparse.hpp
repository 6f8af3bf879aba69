#pragma once

#include "inspan/array.hpp"

namespace inspan {

/// Compressed rows, under SciPy's names. Row i has the entries from indptr[i] up to indptr[i + 1]. A row's columns may
/// be in any order, and entries in one place add up.
struct SparseMatrix {
  Array<std::int64_t> indptr;
  Array<std::int32_t> indices;
  AnyArray data;
  std::int64_t columns = 0;

  std::int64_t rows() const { return indptr.size() - 1; }
  Shape shape() const { return {rows(), columns}; }

  /// Throws InputError, which starts with `what`, unless the arrays describe a matrix.
  void check(std::string_view what) const;
  /// Of one that passes check(). Its rows have their columns in order. Without its data it is quicker, and all values
  /// are 0.
  SparseMatrix transposed(bool with_data = true) const;
};

}  // namespace inspan
