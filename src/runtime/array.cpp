#include "inspan/array.hpp"

#include <fmt/format.h>

#include "base/system.hpp"
#include "inspan/error.hpp"
#include "runtime/storage.hpp"

namespace inspan {
namespace {

double checked_bytes(Type type, const Shape& shape) {
  if (shape.empty() || shape.size() > max_rank) {
    throw InputError(fmt::format("an array has 1 to {} axes, not {}", max_rank, shape.size()));
  }
  if (type == Type::boolean) throw InputError("an array cannot hold bool; use int32");
  return static_cast<double>(cell_count(shape)) * size_of(type);
}

std::shared_ptr<runtime::Storage> zeros(Type type, Shape shape) {
  const double bytes = checked_bytes(type, shape);
  const auto memory = static_cast<double>(bytes > system::trivial_bytes ? system::total_memory() : 0);
  if (bytes > system::trivial_bytes && bytes > memory) {
    throw InputError(fmt::format("an array of {} {} cannot fit: it needs {:.1f} GB, and the memory is {:.1f} GB",
                                 to_string(shape), name_of(type), bytes / 1e9, memory / 1e9));
  }
  return std::make_shared<runtime::Storage>(type, std::move(shape), nullptr);
}

}  // namespace

AnyArray::AnyArray(Type type, Shape shape) : storage_(zeros(type, std::move(shape))) {}

AnyArray AnyArray::borrow(Type type, void* cells, Shape shape) {
  const double bytes = checked_bytes(type, shape);
  if ((cells == nullptr && bytes > 0) || reinterpret_cast<std::uintptr_t>(cells) % size_of(type) != 0) {
    throw InputError(fmt::format("borrow: {} is no address of a {}", cells, name_of(type)));
  }
  return AnyArray(std::make_shared<runtime::Storage>(type, std::move(shape), cells));
}

AnyArray AnyArray::view(Type type, const void* cells, Shape shape) {
  AnyArray array = borrow(type, const_cast<void*>(cells), std::move(shape));
  array.storage_->freeze();
  return array;
}

AnyArray AnyArray::from_rows(Type type, Shape shape, RowSource source) {
  const double bytes = checked_bytes(type, shape);
  if (!source) throw InputError("from_rows: the source is an empty function");
  if (bytes == 0) return {type, std::move(shape)};
  return AnyArray(std::make_shared<runtime::Storage>(type, std::move(shape), std::move(source)));
}

Type AnyArray::type() const { return storage_->type(); }
const Shape& AnyArray::shape() const { return storage_->shape(); }
std::int64_t AnyArray::size() const { return cell_count(shape()); }

bool AnyArray::in_memory() const { return storage_->in_memory(); }
bool AnyArray::borrowed() const { return storage_->borrowed(); }
bool AnyArray::on_host() const { return storage_->at_home() != nullptr; }

bool AnyArray::spread() const { return storage_->is_spread(); }

const void* AnyArray::read_bytes() const {
  storage_->set_last_used_by_host(true);
  return storage_->bring_home();
}

void* AnyArray::write_bytes() {
  if (storage_->frozen()) throw InputError("a view is read-only; borrow the cells, or copy them");
  read_bytes();
  storage_->forget_copies();
  return storage_->bring_home();
}

void AnyArray::leave_devices() {
  storage_->leave_devices();
  storage_->set_last_used_by_host(true);
}

RowSource AnyArray::rows() const { return std::bind_front(&runtime::Storage::read_rows, storage_); }

void AnyArray::visit(const std::function<void(std::int64_t, std::span<const std::byte>)>& look) const {
  if (!in_memory() || spread()) return copy_rows(type(), shape(), rows(), look);
  look(0, std::span(storage_->bring_home(), storage_->bytes()));
}

void AnyArray::visit_own(const std::function<void(std::int64_t, std::span<const std::byte>)>& look) const {
  if (!spread()) return visit(look);
  const Range own = storage_->own_rows();
  Shape part = shape();
  part[0] = own.size();
  const auto read = [&](std::int64_t first, std::span<std::byte> cells) {
    storage_->copy_held(Range{0, std::ssize(cells) / storage_->row_bytes()}.moved(own.lo + first), cells.data());
  };
  copy_rows(type(), part, read, [&](std::int64_t first, std::span<std::byte> cells) { look(own.lo + first, cells); });
}

void AnyArray::fill_parts(const Ranks& ranks, std::int64_t first_row, std::int64_t rows, const RowSource& source) {
  ranks.together([&] {
    const std::vector<Range> parts = ranks.gather(Range{first_row, first_row + rows});
    bool in_order = true;
    Range all;
    for (const Range some : parts) {
      in_order = in_order && (some.empty() || all.grown(0, 1).contains(some.lo));
      all = all | some;
    }
    if (!in_order || all.hi != shape()[0] || borrowed() || storage_->frozen() || !source)
      throw InputError(
          fmt::format("fill_parts: it takes an array that has its own cells, and sources for rows 0 to {} in order",
                      shape()[0] - 1));
    if (size() == 0) return;
    storage_->set_source(source);
    ranks.are_several() ? storage_->begin_spread(ranks, parts) : void(read_bytes());
  });
}

void AnyArray::transform(const std::function<void(std::int64_t, std::span<std::byte>)>& change) {
  if (in_memory()) return change(0, std::span(static_cast<std::byte*>(write_bytes()), storage_->bytes()));
  storage_->set_source([source = storage_->source(), change](std::int64_t first_row, std::span<std::byte> cells) {
    source(first_row, cells);
    change(first_row, cells);
  });
}

void copy_rows(Type type, const Shape& shape, const RowSource& source, const RowSink& sink) {
  constexpr std::int64_t block_bytes = 1 << 20;
  if (checked_bytes(type, shape) == 0) return;
  const std::int64_t row_bytes = cell_count(shape) / shape[0] * size_of(type);
  const std::int64_t rows = std::min(ceil_div(block_bytes, row_bytes), shape[0]);
  const auto block = system::allocate(rows * row_bytes);
  for (std::int64_t first = 0; first < shape[0]; first += rows) {
    const std::span cells(block.get(), std::min(rows, shape[0] - first) * row_bytes);
    source(first, cells);
    sink(first, cells);
  }
}

void AnyArray::require_type(Type wanted) const {
  if (type() != wanted) throw InputError(fmt::format("the array holds {}, not {}", name_of(type()), name_of(wanted)));
}

}  // namespace inspan
