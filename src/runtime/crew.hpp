#pragma once

#include <deque>
#include <list>

#include "plan/balancer.hpp"
#include "runtime/executor.hpp"
#include "runtime/timeline.hpp"

namespace inspan::runtime {

class DeviceFailure;
class Journal;

struct Member {
  std::shared_ptr<Device> device;
  Reserve reserve{};
  Reserve scans{};
  // For streamed runs: in its own memory, and on the host.
  Reserve chunks{};
  Reserve pieces{};

  /// Why it is slower than it could be, or has been given up.
  std::string note() const;
};

/// A kernel's step on one member.
struct Rendition {
  std::vector<Code> code;  ///< For each pass.

  void request(std::int64_t steps, Code::Effort effort);
  bool compiled(std::int64_t steps);
  /// By the cost model alone.
  double seconds(const Index3& size, std::int64_t steps, bool compiled);
  /// Why it has no compiled code; empty if it has or may yet.
  std::string failure() const;
  bool refused() const { return std::ranges::any_of(code, &Code::refused); }
};

/// The cost model errs differently on small grids and on large ones, so only grids of like size share a balancer.
int size_class(const Shape& shape);

/// A kernel's step, lowered for one kind of run.
struct Step {
  std::vector<std::shared_ptr<const lower::Pass>> passes;
  std::deque<Rendition> members;
  /// Of all its runs so far. Work that keeps coming repays compilers and moves that no single run would.
  double seconds = 0;
  double updates = 0;
  std::map<int, plan::Balancer> balancers{};
  std::map<int, plan::Balancer> rank_balancers{};

  plan::Balancer& balancer(const Shape& shape) { return balancers[size_class(shape)]; }
};

/// The work that Team::expect announced.
struct Expectation {
  double updates = 0;
  double done = 0;
  double left() const { return std::max(updates - done, 0.0); }
};

/// A team's devices, and what it remembers from run to run.
class Crew {
 public:
  explicit Crew(TeamOptions given);

  void set_shares(std::vector<double> shares);

  /// Whether Balance::measured has found the split that it keeps.
  bool has_measured() const;

  /// The default team opens its accelerators only when a job calls for them, and does not wait unless told to.
  void call_accelerators(bool wait);
  bool has_called_accelerators() const { return called_; }
  /// Waits for those that are opening, if any are.
  void await_accelerators();
  /// Makes members of those that have opened since.
  void admit_accelerators();

  std::vector<std::shared_ptr<Device>> devices() const;
  /// The members' names and notes, or else the ranks'.
  std::vector<DeviceReport> roll() const;
  /// Whether a member works in the same buffers as the others of which this is true, when only those work.
  bool pools(int member) const;
  /// The members that have not been given up.
  int living() const;
  /// Gives the failed member no more work. False if it is the last one, or none of this team's.
  bool give_up(const DeviceFailure& failure);
  /// Of a member's memory. One that cannot tell is given up, and has none.
  std::int64_t free_bytes(int member);

  /// The step for a grid of this shape. It stays valid until the next call.
  Step& step(const Kernel& kernel, const Shape& shape, bool reductions, bool points, const lower::MapVariant& map = {});

  TeamOptions options;
  std::deque<Member> members;
  Executor executor;
  std::unique_ptr<ThreadPool> copiers;  ///< For streamed runs.
  Timeline timeline{options.trace};
  Expectation expectation;
  /// The last split, as weights. The next run starts from it.
  std::vector<double> weights;
  // With several ranks: their fixed split, their last one for each size of grid, and this one's part of the memory.
  std::vector<double> rank_shares;
  std::map<int, std::vector<double>> rank_weights;
  double rank_bytes = 0;
  /// With Balance::measured, the part of the trial that is over.
  double measured = 0;
  std::weak_ptr<Journal> journal;
  BackupMemory backup_memory;
  /// The least work between two backups of an array.
  double backup_seconds = 10;
  std::recursive_mutex turn;
  bool running = false;

 private:
  struct Known {
    std::shared_ptr<const ir::Trace> trace;
    int rank;
    lower::StreamingLimits limits;
    std::map<lower::Variant, Step> steps{};
  };

  device::Lot lot() const;

  bool called_ = false;
  std::future<std::vector<std::shared_ptr<Device>>> accelerators_;
  std::list<Known> known_;  ///< The one last used comes first.
};

Report execute(Crew& crew, const Job& job);
Plan explain(Crew& crew, const Kernel& kernel, std::int64_t steps, const Shape& shape, Home home);

}  // namespace inspan::runtime
