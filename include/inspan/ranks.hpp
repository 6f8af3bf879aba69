#pragma once

#include <cstring>
#include <exception>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "inspan/types.hpp"

namespace inspan {

namespace runtime {
class Post;
}

/// The MPI processes that work on a job together. All make the same calls in the same order, on one thread at a time.
/// Open MPI is loaded when it is first needed. This is a handle: copies share their state.
class Ranks {
 public:
  /// This process alone, without MPI.
  Ranks() = default;
  /// Those of an MPI_Comm, which all make this call. It works on a duplicate, which lasts until MPI_Finalize.
  /// Throws InputError unless Open MPI has been initialised.
  explicit Ranks(void* communicator);
  /// For a program that does not use MPI itself: all that mpirun started, or else this process alone. It starts MPI,
  /// ends it with the last copy, and keeps the calling thread and those that it starts to this rank's cores.
  static Ranks launched();

  int rank() const;
  int size() const;
  /// How many share this machine's memory, with this one.
  int on_machine() const;
  bool is_first() const { return rank() == 0; }
  /// The first and the end of this rank's part of some rows, if all get equal ones.
  std::pair<std::int64_t, std::int64_t> equal_share(std::int64_t rows) const {
    return {rows * rank() / size(), rows * (rank() + 1) / size()};
  }
  bool are_several() const { return post_ != nullptr; }

  /// Every rank's bytes, in order. All give equally many.
  std::vector<std::byte> gather_bytes(std::span<const std::byte> own) const;
  /// Gives all the first rank's bytes.
  void broadcast_bytes(std::span<std::byte> bytes) const;
  /// Returns when all have called it.
  void meet() const { gather(char{}); }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> gather(const T& own) const {
    const std::vector<std::byte> bytes = gather_bytes(std::as_bytes(std::span(&own, 1)));
    std::vector<T> all(size(), own);
    std::memcpy(static_cast<void*>(all.data()), bytes.data(), bytes.size());
    return all;
  }
  template <class T>
    requires std::is_trivially_copyable_v<T>
  T from_first(T value) const {
    broadcast_bytes(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  /// Returns `work()`. If that throws, any rank that waits for this one throws too, with the cause, and from then on
  /// all calls do. An error that all ranks meet at the same place leaves them able to go on.
  decltype(auto) together(auto&& work) const {
    try {
      return work();
    } catch (...) {
      raise(std::current_exception());
      throw;
    }
  }

  const std::shared_ptr<runtime::Post>& post() const { return post_; }

 private:
  void raise(const std::exception_ptr& error) const;

  std::shared_ptr<runtime::Post> post_;
};

}  // namespace inspan
