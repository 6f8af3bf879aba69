#pragma once

#include <memory>
#include <span>

#include "inspan/ranks.hpp"
#include "inspan/rows.hpp"

namespace inspan {

namespace runtime {
class Storage;
}

/// An Array whose element type is known at run time. It is a handle: copies refer to the same cells.
/// One thread at a time may use those cells.
class AnyArray {
 public:
  /// Zeros, with 1 to 3 axes. They stay on the devices between runs, and come home when the host reads them.
  /// Throws InputError if the array could never fit in the host's memory.
  AnyArray(Type type, Shape shape);

  /// The caller's own C-ordered memory, which must outlive the array. Each run reads it and leaves its result there.
  static AnyArray borrow(Type type, void* cells, Shape shape);

  /// The same for cells that do not change while the array lasts, so that devices may keep their copies. It is
  /// read-only.
  static AnyArray view(Type type, const void* cells, Shape shape);

  /// An array that need not fit in memory. Runs stream it, and keep its new values in a scratch file unless they go
  /// to a sink. The source must work until then. read_bytes() and write_bytes() load all of it, for good.
  static AnyArray from_rows(Type type, Shape shape, RowSource source);

  Type type() const;
  const Shape& shape() const;
  std::int64_t size() const;
  bool in_memory() const;
  bool borrowed() const;
  /// Whether the host has its present values, so that reading them copies nothing.
  bool on_host() const;
  /// Whether ranks each hold only some of its rows, as they do after a run that wrote it. Then all must read it
  /// together: read_bytes() gives each the whole, and each may ask rows() for different rows, or for none.
  bool spread() const;

  /// The cells in C order, to read. The pointer is good until the next run that uses the array.
  const void* read_bytes() const;
  /// The same, to read and change. The devices drop their copies.
  void* write_bytes();
  /// Brings the cells home, and frees its buffers on the devices.
  void leave_devices();
  /// Gives the array's rows as they are when it is called, without loading one that is not in memory.
  RowSource rows() const;
  /// Shows all rows in order: at once, or a few at a time if the array is not in memory.
  void visit(const std::function<void(std::int64_t first_row, std::span<const std::byte> cells)>& look) const;
  /// The same, but of a spread array each row is shown only on one rank that has it, and nothing travels.
  void visit_own(const std::function<void(std::int64_t first_row, std::span<const std::byte> cells)>& look) const;
  /// Gives it new values, of which each rank supplies some: its source is asked only for `rows` from `first_row`,
  /// during this call. Throws InputError unless those follow the ranks' order and leave none out, or if the cells are
  /// yours.
  void fill_parts(const Ranks& ranks, std::int64_t first_row, std::int64_t rows, const RowSource& source);
  /// Changes all rows: at once, or whenever they are read if the array is not in memory.
  void transform(const std::function<void(std::int64_t first_row, std::span<std::byte> cells)>& change);

  const std::shared_ptr<runtime::Storage>& storage() const { return storage_; }

 protected:
  void require_type(Type wanted) const;

 private:
  explicit AnyArray(std::shared_ptr<runtime::Storage> storage) : storage_(std::move(storage)) {}

  std::shared_ptr<runtime::Storage> storage_;
};

template <Element T>
class Array : public AnyArray {
 public:
  explicit Array(Shape shape) : AnyArray(type_of<T>, std::move(shape)) {}
  explicit Array(std::initializer_list<std::int64_t> shape) : Array(Shape(shape)) {}
  /// Throws InputError if the type differs.
  explicit Array(const AnyArray& array) : AnyArray(array) { require_type(type_of<T>); }

  static Array borrow(T* cells, Shape shape) { return Array(AnyArray::borrow(type_of<T>, cells, std::move(shape))); }

  static Array view(const T* cells, Shape shape) { return Array(AnyArray::view(type_of<T>, cells, std::move(shape))); }

  /// `fill(first_row, cells)` takes a `std::span<T>`.
  template <class Fill>
  static Array from_rows(Shape shape, Fill fill) {
    return Array(AnyArray::from_rows(type_of<T>, std::move(shape), rows_of<T>(std::move(fill))));
  }

  std::span<const T> read() const { return {static_cast<const T*>(read_bytes()), static_cast<std::size_t>(size())}; }
  std::span<T> write() { return {static_cast<T*>(write_bytes()), static_cast<std::size_t>(size())}; }
};

/// The bytes that this process could still take without swapping.
double free_memory();
/// Throws InputError, naming `what` and both sizes, unless the host has this much memory to spare.
void require_memory(double bytes, std::string_view what);

}  // namespace inspan
