#pragma once

#include <condition_variable>
#include <list>

#include "base/thread_pool.hpp"
#include "runtime/storage.hpp"

namespace inspan::runtime {

/// The rows of an array in memory as they were when a pass began, while the pass stores its results over them. Rows
/// that some chunk may still read are copied aside just before they change. Any thread may call it.
class Originals {
 public:
  /// A chunk reads `margin` rows on either side. With `rereads` it may be read again until it is stored, by another
  /// member; otherwise it is read once.
  Originals(const Storage& array, std::int64_t margin, bool periodic, bool rereads, ThreadPool& copiers);

  struct Piece {
    Range rows;
    std::byte* cells;
    std::shared_ptr<std::byte> owner{};
  };
  /// Where the rows `wanted` are, in order. They may lie beyond a periodic end. The cells stay as they are until the
  /// result is dropped. This is all that the chunk `own` reads.
  std::shared_ptr<const std::vector<Piece>> read(Range wanted, Range own);

  /// These rows' new values are safe on the host, so nobody will compute them again.
  void secure(Range rows);

  /// Waits until nobody reads these rows, and returns where their new values go. The caller must then store them.
  std::byte* release(Range rows);

 private:
  void settle(Range rows);
  /// The parts of `rows` that an unsettled chunk reads.
  std::vector<Range> wanted_of(Range rows) const;
  void keep(Range rows);

  const Storage& array_;
  std::byte* cells_;
  std::int64_t margin_;
  bool periodic_;
  bool rereads_;
  ThreadPool& copiers_;

  std::mutex mutex_;
  std::condition_variable reading_ended_;
  std::vector<Range> unsettled_;  ///< The rows whose chunks may yet be read.
  std::list<std::vector<Range>> readings_;
  std::vector<Piece> kept_;
  std::vector<Piece> spare_;  ///< Fresh memory would cost more than the copy.
};

}  // namespace inspan::runtime
