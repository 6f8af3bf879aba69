#include "inspan/team.hpp"

#include <fmt/format.h>

#include <cmath>

#include "inspan/error.hpp"
#include "runtime/crew.hpp"

namespace inspan {
namespace {

/// Holds a team for one call.
class Turn {
 public:
  explicit Turn(runtime::Crew& crew) : lock_(crew.turn), crew_(crew) {
    if (std::exchange(crew.running, true))
      throw InputError("a team cannot be used from its own callback; use another team there");
  }
  ~Turn() { crew_.running = false; }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  std::lock_guard<std::recursive_mutex> lock_;
  runtime::Crew& crew_;
  FloatMode mode_;
};

std::shared_ptr<device::Device> ready_gpu(runtime::Crew& crew, const std::string& name) {
  crew.call_accelerators(true);
  for (const auto& device : crew.devices()) {
    if (!name.starts_with("cuda:") || !(device->hardware().name + ':').starts_with(name + ':')) continue;
    device->finish_default_stream();
    return device;
  }
  throw InputError(fmt::format("the cells are on '{}', which is not an NVIDIA GPU of this team", name));
}

}  // namespace

Team::Team(TeamOptions options)
    : crew_(options.ranks.together([&] { return std::make_unique<runtime::Crew>(options); })) {}
Team::Team(Team&&) noexcept = default;
Team& Team::operator=(Team&&) noexcept = default;
Team::~Team() = default;

Report Team::run(const Kernel& kernel, const Run& run, const std::vector<Argument>& arguments) {
  const Turn turn(*crew_);
  return options().ranks.together([&] { return runtime::execute(*crew_, runtime::Job(kernel, run, arguments)); });
}

Report Team::apply(const Kernel& map, const Arguments& arguments, const std::vector<AnyArray>& into) {
  return options().ranks.together([&] { return run(map, {}, runtime::with_results(map, arguments.all, into)); });
}

std::int64_t Team::width() {
  const Turn turn(*crew_);
  std::int64_t items = 0;
  for (const auto& device : crew_->devices())
    items += std::int64_t{device->hardware().units} * (device->hardware().style == device::Style::warps ? 1024 : 64);
  return std::ranges::fold_left(options().ranks.gather(items), std::int64_t{0}, std::plus());
}

void Team::set_shares(std::vector<double> shares) {
  const Turn turn(*crew_);
  crew_->set_shares(std::move(shares));
}

void Team::set_memory(std::int64_t bytes) {
  const Turn turn(*crew_);
  crew_->options.memory_bytes = bytes;
}

const TeamOptions& Team::options() const { return crew_->options; }

std::vector<DeviceReport> Team::members() {
  const Turn turn(*crew_);
  return crew_->roll();
}

void Team::pin(const AnyArray& array) {
  const Turn turn(*crew_);
  crew_->call_accelerators(true);
  for (const runtime::Member& member : crew_->members) {
    if (!member.device->hardware().host_memory && !member.device->is_lost()) array.storage()->pin(*member.device);
  }
}

AnyArray Team::copy_from_gpu(const std::string& gpu, Type type, const void* cells, Shape shape) {
  const Turn turn(*crew_);
  AnyArray array(type, std::move(shape));
  array.storage()->copy_from(ready_gpu(*crew_, gpu), static_cast<const std::byte*>(cells));
  return array;
}

std::shared_ptr<void> Team::cells_on_gpu(const std::string& gpu, const AnyArray& array, void* cells) {
  const Turn turn(*crew_);
  return array.storage()->dense_on(ready_gpu(*crew_, gpu), static_cast<std::byte*>(cells));
}

void Team::expect(double cell_updates, double fraction_done) {
  const Turn turn(*crew_);
  if (!std::isfinite(cell_updates) || cell_updates < 0) {
    throw InputError(fmt::format("expect: {} is no number of cell updates", cell_updates));
  }
  if (!(fraction_done >= 0 && fraction_done < 1))
    throw InputError(fmt::format("expect: {} is no fraction below 1", fraction_done));
  const double whole = cell_updates / (1 - fraction_done);
  crew_->expectation = {whole, whole * fraction_done};
}

Plan Team::explain(const Kernel& kernel, std::int64_t steps, const Shape& shape, Home home) {
  const Turn turn(*crew_);
  runtime::check_rank(*kernel.trace(), count(shape));
  if (kernel.trace()->routine)
    throw InputError("explain: it is for stencils, since a map's work depends on its arrays");
  if (steps < 0) throw InputError(fmt::format("cannot take {} steps", steps));
  if (!options().ranks.are_several()) return runtime::explain(*crew_, kernel, steps, shape, home);
  Shape share = shape;
  share[0] = ceil_div(share[0], options().ranks.size());
  return runtime::explain(*crew_, kernel, steps, share, Home::memory);
}

std::string Team::trace() {
  const Turn turn(*crew_);
  if (!crew_->timeline.on()) throw InputError("trace: this team records none; set TeamOptions::trace");
  std::vector<std::string> names;
  names.reserve(crew_->members.size());
  for (const runtime::Member& member : crew_->members) names.push_back(member.device->hardware().name);
  return crew_->timeline.to_json(names);
}

std::string Team::source(const Kernel& kernel, int rank) {
  const Turn turn(*crew_);
  runtime::check_rank(*kernel.trace(), rank);
  const device::Device& device = *crew_->members.front().device;
  if (device.hardware().style == device::Style::interpreted) {
    throw InputError(
        fmt::format("{} compiles nothing; Kernel::to_string shows what it interprets", device.hardware().name));
  }
  const Shape large(rank, 1024);
  std::string text;
  for (runtime::Code& code :
       crew_->step(kernel, large, !runtime::reduction_kinds(*kernel.trace()).empty(), false).members.front().code) {
    text += code.source();
  }
  return text;
}

double Team::only_reduction(const Report& report) {
  if (report.reductions.size() != 1) {
    throw InputError(
        fmt::format("reduce: the kernel returns {} reductions, not one; use iterate() and Report::reductions",
                    report.reductions.size()));
  }
  return report.reductions[0];
}

}  // namespace inspan
