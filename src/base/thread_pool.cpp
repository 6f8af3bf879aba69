#include "base/thread_pool.hpp"

#include <algorithm>

#include "base/geometry.hpp"
#include "base/system.hpp"

namespace inspan {

namespace {

/// Linux may wake a thread on its waker's core, and then leave the two taking turns there while another core idles.
void leave_core() {
  const std::vector<int> allowed = system::allowed_cores();
  std::vector<int> others = allowed;
  std::erase(others, system::current_core());
  if (others.empty()) return;
  system::run_on(others);
  system::run_on(allowed);
}

}  // namespace

ThreadPool::~ThreadPool() {
  job_ = -1;
  job_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::take_items(int worker) {
  const int workers = workers_;
  for (int turn = 0; turn < workers; ++turn) {
    std::atomic<std::int64_t>& next = queues_[(worker + turn) % workers].next;
    for (std::int64_t item = 0; next < items_ && (item = next.fetch_add(workers)) < items_;) (*work_)(item, worker);
  }
}

void ThreadPool::serve(int worker) {
  if (!cores_.empty()) system::run_on({cores_[worker]});
  for (int seen = 0; seen >= 0;) {
    await(job_, [&](int job) { return std::exchange(seen, job) != job; });
    int places = worker < workers_ ? places_.load() : 0;
    while (places > 0 && !places_.compare_exchange_weak(places, places - 1)) {
    }
    if (cores_.empty() && system::current_core() == callers_core_) leave_core();
    if (places <= 0) continue;
    take_items(worker);
    ++finished_;
    finished_.notify_one();
  }
}

void ThreadPool::run(std::int64_t items, int workers, const std::function<void(std::int64_t, int)>& work) {
  const std::lock_guard lock(turn_);
  const int helpers =
      static_cast<int>(std::clamp<std::int64_t>(std::min(workers, size_), 1, std::max<std::int64_t>(items, 1))) - 1;
  while (count(threads_) < helpers) threads_.emplace_back(&ThreadPool::serve, this, count(threads_) + 1);
  const std::vector<int> callers_cores = cores_.empty() ? cores_ : system::allowed_cores();
  const bool moves = !cores_.empty() && callers_cores != std::vector{cores_[0]};
  if (moves) system::run_on({cores_[0]});

  work_ = &work;
  items_ = items;
  workers_ = helpers + 1;
  for (int worker = 0; worker <= helpers; ++worker) queues_[worker].next = worker;
  finished_ = 0;
  if (helpers > 0) {
    callers_core_ = system::current_core();
    places_ = helpers;
    job_ = job_ % (1 << 30) + 1;
    job_.notify_all();
  }
  take_items(0);
  const int joined = helpers - places_.exchange(0);
  await(finished_, [&](int finished) { return finished == joined; });
  if (moves) system::run_on(callers_cores);
}

}  // namespace inspan
