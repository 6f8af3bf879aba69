// Joining ranks, and sharing out each machine among those on it.
#include "inspan/ranks.hpp"

#include <fmt/ranges.h>

#include "base/hash.hpp"
#include "base/system.hpp"
#include "inspan/error.hpp"
#include "runtime/ranks/post.hpp"

namespace inspan {
namespace {

/// This rank's place among those that give the same text.
device::Turn place_among(const Ranks& ranks, const std::string& text) {
  std::array<char, Hash::digits> digest{};
  std::ranges::copy(Hash().add(text).text(), digest.begin());
  const auto all = ranks.gather(digest);
  return {static_cast<int>(std::count(all.begin(), all.begin() + ranks.rank(), digest)),
          static_cast<int>(std::ranges::count(all, digest))};
}

/// Ranks that a launcher has given cores or GPUs of their own keep them.
void share_machine(const Ranks& ranks, runtime::Post& post) {
  const std::string machine = system::machine_name() + '\n';
  const std::vector<int> cores = system::allowed_cores();
  const device::Turn turn = place_among(ranks, fmt::format("{}{}", machine, cores));
  const Range own = part({0, count(cores)}, turn.place, turn.count);
  post.lot.cores = own.empty() ? std::vector{cores[turn.place % cores.size()]}
                               : std::vector(cores.begin() + own.lo, cores.begin() + own.hi);
  post.shares_cores = turn.count > count(cores);
  post.lot.gpus = place_among(ranks, machine + system::visible_gpus());
  post.on_machine = place_among(ranks, machine).count;
}

}  // namespace

Ranks::Ranks(void* communicator) {
  const runtime::Mpi& mpi = runtime::Mpi::get();
  int initialised = 0, finalised = 0, size = 0;
  mpi.Initialized(&initialised), mpi.Finalized(&finalised);
  if (initialised == 0 || finalised != 0 || communicator == nullptr)
    throw InputError("ranks need a communicator of Open MPI, between MPI_Init and MPI_Finalize");
  mpi.Comm_size(communicator, &size);
  if (size == 1) return;
  post_ = runtime::Post::open(communicator, false);
  share_machine(*this, *post_);
}

Ranks Ranks::launched() {
  Ranks ranks;
  const system::Launch launch = system::launch();
  if (launch.has_a_default_core) system::run_on(system::parents_cores());
  if (launch.ranks <= 1) return ranks;
  if (!launch.by_open_mpi)
    throw InputError("these ranks were not started by Open MPI; use its mpirun, or add --alone to run each by itself");
  const runtime::Mpi& mpi = runtime::Mpi::get();
  int provided = 0;
  mpi.Init_thread(nullptr, nullptr, runtime::Mpi::thread_serialized, &provided);
  ranks.post_ = runtime::Post::open(mpi.world(), true);
  share_machine(ranks, *ranks.post_);
  system::run_on(ranks.post_->lot.cores);
  return ranks;
}

int Ranks::rank() const { return post_ ? post_->rank() : 0; }
int Ranks::size() const { return post_ ? post_->size() : 1; }
int Ranks::on_machine() const { return post_ ? post_->on_machine : 1; }

std::vector<std::byte> Ranks::gather_bytes(std::span<const std::byte> own) const {
  return post_ ? post_->gather(own) : std::vector(own.begin(), own.end());
}

void Ranks::broadcast_bytes(std::span<std::byte> bytes) const {
  if (post_) post_->broadcast(bytes);
}

void Ranks::raise(const std::exception_ptr& error) const try {
  if (post_) std::rethrow_exception(error);
} catch (const InputError& cause) {
  post_->raise(true, cause.what());
} catch (const std::exception& cause) {
  post_->raise(false, cause.what());
} catch (...) {
  post_->raise(false, "an exception ended its work");
}

}  // namespace inspan
