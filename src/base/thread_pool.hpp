#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/processor.hpp"

namespace inspan {

/// Returns when `done(counter)` holds. It spins briefly first, since launches follow one another closely.
template <class Done>
void await(const std::atomic<int>& counter, Done done) {
  constexpr int spins = 4000;
  for (int spin = 0;; ++spin) {
    const int value = counter.load(std::memory_order_acquire);
    if (done(value)) return;
    if (spin < spins) {
      relax();
    } else {
      counter.wait(value, std::memory_order_acquire);
    }
  }
}

/// Threads that start when they are first needed, and help the caller with one job at a time.
class ThreadPool {
 public:
  /// With `cores`, the caller works on the first and one thread on each of the others.
  explicit ThreadPool(int size, std::vector<int> cores = {}) : size_(size), cores_(std::move(cores)), queues_(size) {}
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return size_; }

  /// Calls `work(item, worker)` for each item, on up to `workers` threads. No two calls at once share a worker.
  /// `work` must not throw. A late or descheduled thread holds up only the item that it has taken.
  /// Items are dealt out in turn, and change hands only to keep a worker busy, so a job that is repeated finds its
  /// data in the same caches.
  void run(std::int64_t items, int workers, const std::function<void(std::int64_t, int)>& work);

 private:
  void serve(int worker);
  void take_items(int worker);

  int size_;
  std::vector<int> cores_;
  std::vector<std::thread> threads_;
  std::mutex turn_;

  const std::function<void(std::int64_t, int)>* work_ = nullptr;
  std::int64_t items_ = 0;
  struct alignas(128) Queue {
    std::atomic<std::int64_t> next{0};
  };
  std::vector<Queue> queues_;
  std::atomic<int> workers_{0};  ///< Of the current job.
  std::atomic<int> callers_core_{-1};
  std::atomic<int> job_{0};       ///< Counts jobs; -1 ends the threads.
  std::atomic<int> places_{0};    ///< How many more threads may join the current job.
  std::atomic<int> finished_{0};  ///< Threads that joined it and have left.
};

}  // namespace inspan
