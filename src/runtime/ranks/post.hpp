#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "device/discovery.hpp"
#include "runtime/ranks/mpi.hpp"

namespace inspan::runtime {

struct Letter {
  int rank;  ///< At the other end.
  std::int64_t bytes;
  std::shared_ptr<std::byte> data;  ///< After a failure, MPI may use it until the process ends.

  /// Without `cells`, it has memory of its own.
  Letter(int rank, std::int64_t bytes, std::shared_ptr<std::byte> cells = nullptr);
};

/// All that passes between ranks. Every rank takes part in every *exchange*, if only with nothing to send, so all count
/// them alike. A rank that fails sends an alarm with its count, and whoever waits in a later exchange throws its cause.
class Post {
 public:
  /// With `ends_mpi`, it finalises MPI when it goes.
  static std::shared_ptr<Post> open(Mpi::Handle communicator, bool ends_mpi);
  Post(Mpi::Handle communicator, bool ends_mpi);
  Post(const Post&) = delete;
  Post& operator=(const Post&) = delete;
  ~Post();

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Letters between two ranks arrive in order.
  void trade(const std::vector<Letter>& outgoing, const std::vector<Letter>& incoming);
  std::vector<std::byte> gather(std::span<const std::byte> own);
  void broadcast(std::span<std::byte> bytes);
  /// Word by word, as unsigned numbers: the sum of all ranks', or else the largest.
  void combine(std::span<std::int64_t> words, bool sum);

  void raise(bool is_input_error, std::string_view cause);

  int on_machine = 1;
  bool shares_cores = true;  ///< With another rank.
  device::Lot lot;

 private:
  struct Alarm {
    std::int64_t exchanges = 0;  ///< That its sender has finished.
    bool is_final = false;       ///< If not, those that failed at the same count go on with it.
    bool is_input_error = false;
    std::array<char, 1000> cause{};
  };
  /// What MPI may still write or read after an exchange has been given up.
  using Buffers = std::vector<std::shared_ptr<void>>;

  void begin();
  void finish(std::vector<Mpi::Handle> requests, Buffers buffers, std::int64_t bytes = 0);
  void listen();
  void heed_alarms();
  Alarm alarm(bool is_final, bool is_input_error, std::string_view cause) const;
  void send(const Alarm& alarm);
  void leave();

  const Mpi& mpi_ = Mpi::get();
  Mpi::Handle communicator_ = nullptr;
  bool ends_mpi_;
  int rank_ = 0;
  int size_ = 1;
  std::int64_t exchanges_ = 0;
  std::set<std::int64_t> failed_at_;
  std::shared_ptr<Alarm> arriving_ = std::make_shared<Alarm>();
  Mpi::Handle listening_ = nullptr;  ///< Null once it has left.
  std::vector<Alarm> heard_;
  bool broken_ = false;
};

}  // namespace inspan::runtime
