#include "inspan/sparse.hpp"

#include <atomic>
#include <numeric>
#include <ranges>

#include "inspan/parallel.hpp"
#include "solvers/common.hpp"

namespace inspan {

void SparseMatrix::check(std::string_view what) const {
  const auto refuse = [&](const std::string& why) { throw InputError(fmt::format("{} {}", what, why)); };
  if (std::max(rows(), columns) > INT32_MAX || std::min(rows(), columns) < 0)
    refuse(fmt::format("cannot be {}", to_string(shape())));
  if (indptr.shape().size() > 1 || indices.shape().size() > 1 || data.shape() != indices.shape())
    refuse(fmt::format("has {} indices and {} values", to_string(indices.shape()), to_string(data.shape())));
  const std::span offsets = indptr.read();
  if (offsets.front() != 0 || offsets.back() != indices.size() || !std::ranges::is_sorted(offsets))
    refuse(fmt::format("has an indptr that does not rise from 0 to its {} entries", indices.size()));
  const std::span places = indices.read();
  const auto pieces = places | std::views::chunk(1 << 20);
  std::atomic<std::uint32_t> outside = 0;
  in_parallel(std::ssize(pieces), [&, last = static_cast<std::uint32_t>(columns) - 1](std::int64_t piece) {
    std::uint32_t signs = 0;
    for (const std::int32_t place : pieces[piece]) signs |= place | (last - place);
    outside |= signs;
  });
  if (outside >> 31 == 0) return;
  const auto bad = std::ranges::find_if(places, [&](std::int32_t place) { return place < 0 || place >= columns; });
  refuse(fmt::format("has the index {} in row {}, but has {} columns", *bad,
                     std::ranges::upper_bound(offsets, bad - places.begin()) - offsets.begin() - 1, columns));
}

/// A counting sort, in which each thread counts and then places the entries of some rows.
SparseMatrix SparseMatrix::transposed(bool with_data) const {
  const std::int64_t entries = indices.size();
  SparseMatrix turned{Array<std::int64_t>({columns + 1}), Array<std::int32_t>({entries}),
                      AnyArray(data.type(), {entries}), rows()};
  const std::span offsets = indptr.read();
  const std::span places = indices.read();
  const std::int64_t parts = std::clamp<std::int64_t>(entries / (columns + 100'000), 1, host_cores());
  const auto each_entry = [&](std::int64_t part, const auto& visit) {
    const auto first_row = [&](std::int64_t of) {
      return std::ranges::lower_bound(offsets, entries * of / parts) - offsets.begin();
    };
    for (std::int64_t row = first_row(part), end = first_row(part + 1); row < end; ++row) {
      for (std::int64_t entry = offsets[row]; entry < offsets[row + 1]; ++entry) visit(row, entry);
    }
  };
  std::vector<std::vector<std::int64_t>> next(parts);
  in_parallel(parts, [&](std::int64_t part) {
    next[part].resize(columns);
    each_entry(part,
               [&, counts = next[part].data()](std::int64_t /*row*/, std::int64_t entry) { ++counts[places[entry]]; });
  });
  const std::span starts = turned.indptr.write();
  for (std::int64_t column = 0, placed = 0; column < columns; starts[++column] = placed) {
    for (std::vector<std::int64_t>& own : next) placed += std::exchange(own[column], placed);
  }
  const std::span new_places = turned.indices.write();
  const auto move = [&]<class Word>(Word) {
    const auto* from = static_cast<const Word*>(data.read_bytes());
    auto* to = static_cast<Word*>(turned.data.write_bytes());
    in_parallel(parts, [&](std::int64_t part) {
      each_entry(part, [&, own = next[part].data()](std::int64_t row, std::int64_t entry) {
        const std::int64_t at = own[places[entry]]++;
        new_places[at] = static_cast<std::int32_t>(row);
        if (with_data) to[at] = from[entry];
      });
    });
  };
  size_of(data.type()) == 4 ? move(0) : move(std::int64_t{0});
  return turned;
}

}  // namespace inspan
