#include "runtime/ranks/post.hpp"

#include <fmt/format.h>

#include <cstring>
#include <thread>

#include "base/system.hpp"
#include "inspan/error.hpp"

namespace inspan::runtime {
namespace {

constexpr int letter_tag = 0, alarm_tag = 1;
/// MPI counts in an int.
constexpr std::int64_t most_in_a_message = 1 << 27;

/// For what MPI may use until the process ends.
void keep_for_good(std::shared_ptr<void> memory) {
  static std::mutex mutex;
  static auto* const kept = new std::vector<std::shared_ptr<void>>;
  const std::scoped_lock lock(mutex);
  kept->push_back(std::move(memory));
}

/// Calls `post(first, count)` for each message that so many items need, and adds what it returns to `requests`.
void in_messages(std::int64_t items, std::vector<Mpi::Handle>& requests, const auto& post) {
  for (std::int64_t first = 0; first < items; first += most_in_a_message)
    post(first, static_cast<int>(std::min(items - first, most_in_a_message)), &requests.emplace_back());
}

template <class T>
std::shared_ptr<std::vector<std::remove_const_t<T>>> copy_for_mpi(std::span<T> items) {
  return std::make_shared<std::vector<std::remove_const_t<T>>>(items.begin(), items.end());
}

}  // namespace

Letter::Letter(int rank, std::int64_t bytes, std::shared_ptr<std::byte> cells)
    : rank(rank), bytes(bytes), data(std::move(cells)) {
  if (data) return;
  const auto memory = std::make_shared_for_overwrite<std::byte[]>(bytes);  // NOLINT(*-avoid-c-arrays)
  data = {memory, memory.get()};
}

Post::Post(Mpi::Handle communicator, bool ends_mpi) : ends_mpi_(ends_mpi) {
  // It is never freed, as an unread alarm could then reach the next one to get its number.
  mpi_.Comm_dup(communicator, &communicator_);
  mpi_.Comm_rank(communicator_, &rank_);
  mpi_.Comm_size(communicator_, &size_);
  listen();
}

/// MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF, so a rank that ends early still tells the others.
std::shared_ptr<Post> Post::open(Mpi::Handle communicator, bool ends_mpi) {
  const auto post = std::make_shared<Post>(communicator, ends_mpi);
  Mpi::Farewell* farewell = [](Mpi::Handle, int, void* value, void*) {
    const std::unique_ptr<std::weak_ptr<Post>> weak(static_cast<std::weak_ptr<Post>*>(value));
    if (const auto alive = weak->lock()) alive->leave();
    return 0;
  };
  // Open MPI's own MPI_COMM_NULL_COPY_FN.
  int (*no_copy)(Mpi::Handle, int, void*, void*, void*, int*) = [](Mpi::Handle, int, void*, void*, void*, int* copied) {
    return *copied = 0;
  };
  int key = 0;
  post->mpi_.Comm_create_keyval(reinterpret_cast<void*>(no_copy), farewell, &key, nullptr);
  post->mpi_.Comm_set_attr(post->mpi_.self(), key, new std::weak_ptr(post));
  return post;
}

Post::~Post() {
  leave();
  if (ends_mpi_) mpi_.Finalize();
}

void Post::leave() {
  if (listening_ == nullptr) return;
  send(alarm(true, false, "it has left the job"));
  mpi_.Cancel(&listening_);
  mpi_.Request_free(&listening_);
  keep_for_good(arriving_);
  listening_ = nullptr;
}

void Post::listen() {
  mpi_.Irecv(arriving_.get(), sizeof(Alarm), mpi_.byte(), Mpi::any_source, alarm_tag, communicator_, &listening_);
}

Post::Alarm Post::alarm(bool is_final, bool is_input_error, std::string_view cause) const {
  Alarm made{exchanges_, is_final, is_input_error};
  fmt::format_to_n(made.cause.data(), made.cause.size() - 1, "rank {}: {}", rank_, cause);
  return made;
}

void Post::send(const Alarm& alarm) {
  const auto kept = std::make_shared<Alarm>(alarm);
  keep_for_good(kept);
  for (int other = 0; other < size_; ++other) {
    if (other == rank_) continue;
    Mpi::Handle request = nullptr;
    mpi_.Isend(kept.get(), sizeof(Alarm), mpi_.byte(), other, alarm_tag, communicator_, &request);
    mpi_.Request_free(&request);
  }
}

void Post::raise(bool is_input_error, std::string_view cause) {
  if (listening_ != nullptr && !broken_ && failed_at_.insert(exchanges_).second)
    send(alarm(false, is_input_error, cause));
}

void Post::heed_alarms() {
  for (int came = 1; mpi_.Test(&listening_, &came, nullptr), came != 0; listen()) heard_.push_back(*arriving_);
  std::erase_if(heard_, [&](const Alarm& one) { return !one.is_final && failed_at_.contains(one.exchanges); });
  const auto due = std::ranges::find_if(heard_, [&](const Alarm& one) { return one.exchanges <= exchanges_; });
  if (due == heard_.end()) return;
  due->is_final = true;
  // The rank that failed may have gone on, and be waiting for this one.
  if (!std::exchange(broken_, true)) send(*due);
  if (due->is_input_error) throw InputError(due->cause.data());
  throw Error(due->cause.data());
}

void Post::begin() {
  if (listening_ == nullptr) throw InputError("the ranks cannot be used after MPI_Finalize");
  heed_alarms();
}

/// A rank that waits long gives up its core, which a compiler may need. It yields sooner only to another rank, since
/// any other program would keep the core for milliseconds.
void Post::finish(std::vector<Mpi::Handle> requests, Buffers buffers, std::int64_t bytes) try {
  // Long messages move only while MPI is being called.
  constexpr double slow_bytes_per_s = 0.5e9;
  const double eager_seconds = 5e-3 + static_cast<double>(bytes) / slow_bytes_per_s;
  const double start = now();
  for (int done = 0; mpi_.Testall(count(requests), requests.data(), &done, nullptr), done == 0;) {
    heed_alarms();
    if (now() - start > eager_seconds) std::this_thread::sleep_for(std::chrono::microseconds(20));
    if (shares_cores) std::this_thread::yield();
  }
  ++exchanges_;
} catch (...) {
  keep_for_good(std::make_shared<Buffers>(std::move(buffers)));
  throw;
}

void Post::trade(const std::vector<Letter>& outgoing, const std::vector<Letter>& incoming) {
  begin();
  std::vector<Mpi::Handle> requests;
  Buffers buffers;
  std::int64_t all_bytes = 0;
  const auto post_all = [&](const std::vector<Letter>& letters, auto call) {
    for (const Letter& letter : letters) {
      buffers.push_back(letter.data);
      all_bytes += letter.bytes;
      in_messages(letter.bytes, requests, [&](std::int64_t first, int bytes, Mpi::Handle* request) {
        call(letter.data.get() + first, bytes, mpi_.byte(), letter.rank, letter_tag, communicator_, request);
      });
    }
  };
  post_all(incoming, mpi_.Irecv);
  post_all(outgoing, mpi_.Isend);
  finish(std::move(requests), std::move(buffers), all_bytes);
}

std::vector<std::byte> Post::gather(std::span<const std::byte> own) {
  begin();
  const auto sent = copy_for_mpi(own);
  const auto all = std::make_shared<std::vector<std::byte>>(own.size() * size_);
  Mpi::Handle request = nullptr;
  mpi_.Iallgather(sent->data(), count(own), mpi_.byte(), all->data(), count(own), mpi_.byte(), communicator_, &request);
  finish({request}, {sent, all});
  return std::move(*all);
}

void Post::broadcast(std::span<std::byte> bytes) {
  begin();
  const auto copy = copy_for_mpi(bytes);
  Mpi::Handle request = nullptr;
  mpi_.Ibcast(copy->data(), count(bytes), mpi_.byte(), 0, communicator_, &request);
  finish({request}, {copy});
  std::ranges::copy(*copy, bytes.begin());
}

void Post::combine(std::span<std::int64_t> words, bool sum) {
  begin();
  const auto own = copy_for_mpi(words), all = copy_for_mpi(words);
  std::vector<Mpi::Handle> requests;
  in_messages(std::ssize(words), requests, [&](std::int64_t first, int some, Mpi::Handle* request) {
    mpi_.Iallreduce(&(*own)[first], &(*all)[first], some, mpi_.uint64(), sum ? mpi_.sum() : mpi_.max(), communicator_,
                    request);
  });
  finish(std::move(requests), {own, all});
  std::ranges::copy(*all, words.begin());
}

}  // namespace inspan::runtime
