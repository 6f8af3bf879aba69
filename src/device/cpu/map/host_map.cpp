#include "device/cpu/map/host_map.hpp"

#include "device/tiled_program.hpp"

namespace inspan::device {
namespace {

using lower::MapUniforms;

/// Of the longest block of vectors.
constexpr std::int64_t block_items = 32;

class HostMap : public TiledProgram {
 public:
  HostMap(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass, const Hardware& hardware,
          MapCode code)
      : TiledProgram(std::move(pass), {.width = 1}, 1),
        workers_(std::move(workers)),
        caches_(hardware.cache_bytes),
        code_(std::move(code)) {}

 private:
  /// How a launch is cut into tasks, and a thread's scratch memory into buffers.
  struct Deal {
    int threads;
    std::int64_t items, columns;
    std::vector<std::int64_t> rows{};
    std::int64_t scanned = 0, bytes = 0;
  };
  struct Totals {
    const lower::Pass& pass;
    ir::Accumulator* accumulators;
  };

  std::shared_ptr<std::byte> send(std::span<const std::byte> /*bytes*/) override { return nullptr; }

  static std::int64_t setting(const Launch& launch, int slot) {
    return static_cast<std::int64_t>(launch.uniforms[slot]);
  }

  /// What a task's columns read of the Whole arrays should stay in L2, unless turning the own rows again costs more.
  std::int64_t columns_in_a_task(const Launch& launch, int threads) const {
    constexpr double turning_operations = 600, most = 2048;
    const auto columns = static_cast<double>(setting(launch, MapUniforms::columns));
    double shared = 1, own = 0;
    for (int f = 0; f < count(pass_->scales); ++f) {
      const View& view = launch.inputs[f];
      if (pass_->channels[f].entry < 0) continue;
      if (pass_->scales[f] == Scale::whole) shared += static_cast<double>(volume(whole(view.extent)) * view.stride[X]);
      if (pass_->scales[f] == Scale::row) own += static_cast<double>(view.extent[X]);
    }
    const double cached = static_cast<double>(caches_[1]) / 2 / shared,
                 repaid = turning_operations * own / pass_->map.operations;
    const double fair =
        static_cast<double>(ceil_div(launch.region.output[X].size(), block_items)) / (threads > 1 ? 4 * threads : 1);
    const auto chunk =
        static_cast<std::int64_t>(std::clamp(columns * std::min({std::max(cached, repaid), fair, 1.0}), 1.0, most));
    return chunk > 24 ? round_up(chunk, 24) : chunk;
  }

  Deal deal(const Launch& launch) const {
    const std::int64_t items = launch.region.output[X].size();
    int threads = workers_->useful(launch, static_cast<double>(items) * (pass_->map.operations + pass_->map.bytes));
    if (setting(launch, MapUniforms::table_words) > 0)
      threads = std::min(threads, static_cast<int>(setting(launch, MapUniforms::tables)));
    const std::int64_t columns = columns_in_a_task(launch, threads),
                       all_columns = std::max<std::int64_t>(setting(launch, MapUniforms::columns), 1);
    const std::int64_t runs = ceil_div(threads > 1 ? 16 * threads : 1, ceil_div(all_columns, columns));
    const std::int64_t least = std::min(code_.least_items, ceil_div(items, threads));
    Deal deal{threads, round_up(std::clamp<std::int64_t>(ceil_div(items, runs), least, 1 << 16), block_items), columns};
    deal.bytes = std::int64_t{emit::pool_bytes} * pass_->reductions();
    for (int f = 0; f < count(pass_->scales); ++f) {
      deal.rows.push_back(deal.bytes);
      const std::int64_t width = launch.inputs[f].extent[X];
      if (pass_->scales[f] == Scale::row)
        deal.bytes +=
            ((pass_->channels[f].stored ? width / all_columns * deal.columns : width) + 16) * emit::most_block_bytes;
    }
    if (const ir::Sink* scan = pass_->routine->scan()) {
      const Type type = pass_->channels[scan->slot].type;
      deal.items = std::int64_t{4} * ir::ScanTree::tile(type);
      deal.scanned = std::exchange(deal.bytes, deal.bytes + deal.items * size_of(type) + emit::most_block_bytes);
    }
    return deal;
  }

  /// Large results that the map does not also read.
  bool streams(const Launch& launch) const {
    const Range items = launch.region.output[X];
    for (int f = 0; f < count(pass_->scales); ++f) {
      if (!pass_->channels[f].stored || pass_->scales[f] != Scale::same) continue;
      const View& view = launch.inputs[f];
      if (view.address({0, 0, items.lo}) % 64 != 0 || std::ranges::count(launch.inputs, view.base, &View::base) > 1)
        return false;
    }
    return static_cast<double>(items.size()) * pass_->map.bytes > static_cast<double>(caches_[2]);
  }

  static void flush(emit::MapTask* task, int slot, int values) {
    const auto& [pass, accumulators] = *static_cast<Totals*>(task->context);
    const lower::Channel& channel = pass.channels[pass.scales.size() + slot];
    accumulators[slot].add(channel.reduction.value(), channel.type,
                           task->pool + std::ptrdiff_t{slot} * emit::pool_bytes, values);
  }

  void start(const Launch& launch, const Table& /*table*/, std::span<std::byte> arguments) override {
    const Deal plan = deal(launch);
    const Range items = launch.region.output[X];
    const std::int64_t columns = setting(launch, MapUniforms::columns), runs = ceil_div(items.size(), plan.items);
    auto* tally = reinterpret_cast<Tally*>(launch.accumulators + pass_->reductions());
    const ir::Sink* scan = pass_->routine->scan();
    const bool streaming = streams(launch);
    std::atomic<std::int64_t> tickets = 0;
    std::atomic<int> turn = 0;
    tally->carried = tally->carry;
    workers_->run(*pass_, launch, runs * ceil_div(columns, plan.columns), plan.threads, plan.bytes,
                  [&](std::int64_t number, const Workers::Own& own) {
                    // A scan's task waits for the one before it, which must have started.
                    if (scan != nullptr) number = tickets++;
                    char* const scratch = reinterpret_cast<char*>(own.scratch);
                    std::vector<char*> rows;
                    for (const std::int64_t offset : plan.rows) rows.push_back(scratch + offset);
                    Totals totals{*pass_, own.accumulators};
                    const std::int64_t first = items.lo + number % runs * plan.items,
                                       column = number / runs * plan.columns;
                    emit::MapTask task{first,
                                       std::min(first + plan.items, items.hi),
                                       column,
                                       std::min(column + plan.columns, columns),
                                       rows.data(),
                                       scratch,
                                       scratch + plan.scanned,
                                       reinterpret_cast<unsigned long long*>(tally + 1) +
                                           own.worker * setting(launch, MapUniforms::table_words),
                                       flush,
                                       &totals,
                                       0,
                                       streaming ? 1 : 0};
                    code_.run(launch, arguments.data(), task);
                    if (task.fault != 0) std::atomic_ref(tally->fault) = task.fault;
                    if (scan != nullptr) {
                      scan_tiles(scan->how, pass_->channels[scan->slot].type, task.scanned, task.end - first,
                                 launch.inputs[scan->slot].cell({0, 0, first}), streaming, [&](const auto& go_on) {
                                   await(turn, [&](int now) { return now == number; });
                                   go_on(tally->carried);
                                   ++turn;
                                   turn.notify_all();
                                 });
                    }
                    if (streaming) fence_streaming_stores();
                  });
  }

  std::shared_ptr<Workers> workers_;
  std::array<std::int64_t, 3> caches_;
  MapCode code_;
};

}  // namespace

std::shared_ptr<Program> make_host_map(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass,
                                       const Hardware& hardware, MapCode code) {
  return std::make_shared<HostMap>(std::move(workers), std::move(pass), hardware, std::move(code));
}

}  // namespace inspan::device
