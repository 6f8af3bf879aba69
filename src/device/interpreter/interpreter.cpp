#include "device/interpreter/interpreter.hpp"

#include <cstring>
#include <numeric>
#include <ranges>

#include "device/interpreter/multiply.hpp"
#include "device/interpreter/tape.hpp"
#include "lower/footprint.hpp"

namespace inspan::device {
namespace {

using ir::Op;

/// Cells in one call of a loop, and so in a uniform's buffer.
constexpr int chunk = 512;
constexpr int widest = 8;

/// The layout that a launch's buffers share: a tile, what it reads around it, and room for reads that go unused.
struct Layout {
  Layout(const lower::Pass& pass, const Box& output, int threads)
      : tile(pass.rank == 3   ? Index3{6, 10, 64}
             : pass.rank == 2 ? Index3{16, 1, 256}
                              : Index3{1, 1, 2048}) {
    Index3 padded{};
    for (int axis = X; axis >= Z; --axis) {
      const int reach = pass.reach[axis][0] + pass.reach[axis][1];
      // What a short axis leaves unused goes to the one before it.
      if (axis > Z) tile[Z] *= std::max<std::int64_t>(tile[axis] / (output[axis].size() + reach), 1);
      // Every thread gets a tile.
      if (axis == Z) tile[Z] = std::min(tile[Z], ceil_div(output[Z].size(), ceil_div(threads, tiles[Y] * tiles[X])));
      tiles[axis] = ceil_div(output[axis].size(), std::max<std::int64_t>(tile[axis], 2L * reach));
      tile[axis] = ceil_div(output[axis].size(), tiles[axis]);
      padded[axis] = tile[axis] + reach;
    }
    stride = {padded[Y] * padded[X], padded[X], 1};
  }

  std::int64_t flat(const Index3& at) const { return at[Z] * stride[Z] + at[Y] * stride[Y] + at[X]; }
  std::int64_t flat(const lower::Sides& sides, int side) const {
    return flat({sides[Z][side], sides[Y][side], sides[X][side]});
  }

  Index3 tile;
  Index3 tiles{};
  Index3 stride{};
  std::int64_t before = 0;  ///< Cells of a buffer before the tile's first.
  std::int64_t cells = 0;
};

void fill(std::byte* to, std::int64_t cells, int size, ir::Bits bits) {
  if (size == 4) std::fill_n(reinterpret_cast<std::uint32_t*>(to), cells, static_cast<std::uint32_t>(bits));
  if (size == 8) std::fill_n(reinterpret_cast<std::uint64_t*>(to), cells, bits);
}

class TileRun {
 public:
  TileRun(const lower::Pass& pass, const Tape& tape, const Layout& layout, const Launch& launch, const Box& tile,
          std::byte* scratch)
      : pass_(pass),
        tape_(tape),
        layout_(layout),
        launch_(launch),
        tile_(tile),
        scratch_(scratch),
        cells_(layout.flat(Index3{tile[Z].size() - 1, tile[Y].size() - 1, tile[X].size()})) {}

  void run(ir::Accumulator* totals) {
    for (const Tape::Instruction& instruction : tape_.instructions)
      instruction.product >= 0      ? compute_product(instruction)
      : instruction.loop != nullptr ? compute(instruction)
                                    : set_leaf(instruction);
    for (int c = 0; c < count(pass_.channels); ++c) {
      if (pass_.channels[c].leaves()) store(pass_.channels[c], tape_.exits[c], totals);
    }
    for (int column = 0; pass_.points && column < count(launch_.sites); ++column)
      apply(launch_.sites[column], launch_.series[column]);
  }

 private:
  std::byte* at(const Tape::Operand& operand, std::int64_t flat) const {
    if (operand.uniform)
      return scratch_ + (tape_.buffers * layout_.cells + std::int64_t{operand.buffer} * chunk) * widest;
    const auto [z, y, x] = operand.offset;
    return scratch_ + (operand.buffer * layout_.cells + layout_.before) * widest +
           (flat + layout_.flat(Index3{z, y, x})) * operand.size;
  }

  /// Calls `visit(z, y, flat)` for each row of a box, with the place of its first cell.
  template <class Visit>
  void each_row(const Box& box, Visit visit) const {
    for (std::int64_t z = box[Z].lo; z < box[Z].hi; ++z) {
      for (std::int64_t y = box[Y].lo; y < box[Y].hi; ++y)
        visit(z, y, layout_.flat(Index3{z - tile_[Z].lo, y - tile_[Y].lo, box[X].lo - tile_[X].lo}));
    }
  }

  void compute(const Tape::Instruction& instruction) const {
    const auto& [a, b, c] = instruction.operands;
    const Range cells = instruction.result.uniform ? Range{0, chunk}
                                                   : Range{round_down(-layout_.flat(instruction.margin, 0), 16),
                                                           cells_ + layout_.flat(instruction.margin, 1)};
    for (std::int64_t first = cells.lo; first < cells.hi; first += chunk) {
      instruction.loop(at(instruction.result, first), at(a, first), at(b, first), at(c, first),
                       static_cast<int>(std::min<std::int64_t>(chunk, cells.hi - first)));
    }
  }

  void compute_product(const Tape::Instruction& instruction) const {
    const auto& [product, inputs, results] = tape_.products[instruction.product];
    const std::int64_t first = round_down(-layout_.flat(instruction.margin, 0), 16);
    const auto pointers = [&](const std::vector<Tape::Operand>& operands) {
      return operands | std::views::transform([&](const auto& operand) { return at(operand, first); }) |
             std::ranges::to<std::vector>();
    };
    ir::Bits start = ir::to_bits(-0.0, instruction.node.type);
    if (product.start != ir::none) std::memcpy(&start, at(instruction.operands[0], 0), size_of(instruction.node.type));
    multiply(product, instruction.node.type, start, launch_.uniforms, pointers(inputs), pointers(results),
             cells_ + layout_.flat(instruction.margin, 1) - first);
  }

  void set_leaf(const Tape::Instruction& instruction) const {
    const ir::Node& node = instruction.node;
    if (instruction.result.uniform) {
      return fill(at(instruction.result, 0), chunk, size_of(node.type),
                  node.op == Op::constant ? node.bits : launch_.uniforms[node.slot]);
    }
    Box box{};
    for (int axis = 0; axis < 3; ++axis) box[axis] = tile_[axis].grown(pass_.reach[axis][0], pass_.reach[axis][1]);
    each_row(box, [&](std::int64_t z, std::int64_t y, std::int64_t flat) {
      std::byte* row = at(instruction.result, flat);
      if (node.op == Op::edge) return set_edge(node, {z, y, box[X].lo}, box[X].size(), row);
      if (node.op == Op::index) return set_index(node, {z, y, box[X].lo}, box[X].size(), row);
      const lower::Channel& channel = pass_.channels[node.slot];
      gather(channel, launch_.inputs[channel.input.field], z, y, box[X], row);
    });
  }

  void set_edge(const ir::Node& node, const Index3& first, std::int64_t cells, std::byte* row) const {
    const int axis = node.slot / 2;
    const bool low = node.slot % 2 == 0;
    const std::int64_t change = (low ? node.offset[0] : launch_.region.extent[axis] - node.offset[0]) - first[axis];
    const std::int64_t before = axis == X ? std::clamp<std::int64_t>(change, 0, cells) : change > 0 ? cells : 0;
    std::memset(row, low ? 0xff : 0, before * 4);
    std::memset(row + before * 4, low ? 0 : 0xff, (cells - before) * 4);
  }

  static void set_index(const ir::Node& node, const Index3& first, std::int64_t cells, std::byte* row) {
    auto* values = reinterpret_cast<std::int64_t*>(row);
    const std::int64_t value = first[node.slot] + node.offset[node.slot];
    node.slot == X ? std::iota(values, values + cells, value) : std::fill(values, values + cells, value);
  }

  void store(const lower::Channel& channel, const Tape::Operand& value, ir::Accumulator* totals) const {
    each_row(tile_, [&](std::int64_t z, std::int64_t y, std::int64_t flat) {
      for (std::int64_t x = 0; x < tile_[X].size(); x += chunk) {
        const auto cells = static_cast<int>(std::min<std::int64_t>(chunk, tile_[X].size() - x));
        if (channel.reduction) {
          totals[channel.reduction_slot].add(*channel.reduction, channel.type, at(value, flat + x), cells);
        } else {
          ir::copy_canonical(channel.type, launch_.outputs[channel.input.field].cell({z, y, tile_[X].lo + x}),
                             at(value, flat + x), cells);
        }
      }
    });
  }

  void apply(const lower::Site& site, double& sample) const {
    lower::for_each_image(pass_, launch_.region.extent, site.cell, tile_, [&](const Index3& position) {
      const Type type = pass_.channels[pass_.stored_channel(site.field)].type;
      std::byte* cell = launch_.outputs[site.field].cell(position);
      ir::Bits value = 0;
      std::memcpy(&value, cell, size_of(type));
      apply_site(type, site.adds, reinterpret_cast<std::byte*>(&value), sample);
      ir::copy_canonical(type, cell, &value, 1);
    });
  }

  const lower::Pass& pass_;
  const Tape& tape_;
  const Layout& layout_;
  const Launch& launch_;
  Box tile_;
  std::byte* scratch_;
  std::int64_t cells_;  ///< From the tile's first to its last, as they lie in a buffer.
};

class Interpreter : public Program {
 public:
  Interpreter(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass)
      : workers_(std::move(workers)), pass_(std::move(pass)) {
    for (const lower::Axes edges : {0U, 1U << X, lower::all_axes}) tapes_.emplace_back(*pass_, edges);
  }

  void launch(const Launch& launch) override {
    const Box& output = launch.region.output;
    const int threads = workers_->useful(launch, 4.0 * static_cast<double>(volume(output)) * pass_->graph.size());
    Layout layout(*pass_, output, threads);
    lower::Sides margin = pass_->reach;
    int buffers = 0;
    int uniforms = 1;
    for (const Tape& tape : tapes_) {
      lower::include(margin, tape.margin);
      buffers = std::max(buffers, tape.buffers);
      uniforms = std::max(uniforms, tape.uniforms);
    }
    layout.before = round_up(layout.flat(margin, 0) + 16, 16);
    layout.cells = round_up(layout.before + layout.flat(layout.tile) + layout.flat(margin, 1) + multiply_block, 16) | 8;
    workers_->run(*pass_, launch, layout.tiles[Z] * layout.tiles[Y] * layout.tiles[X], threads,
                  (buffers * layout.cells + std::int64_t{uniforms} * chunk) * widest,
                  [&](std::int64_t item, const Workers::Own& own) {
                    Box tile{};
                    for (int axis = X; axis >= Z; item /= layout.tiles[axis--])
                      tile[axis] = part(output[axis], item % layout.tiles[axis], layout.tiles[axis]);
                    TileRun(*pass_, tape_for(tile, launch.region.extent), layout, launch, tile, own.scratch)
                        .run(own.accumulators);
                  });
  }

 private:
  const Tape& tape_for(const Box& tile, const Index3& extent) const {
    const auto meets = [&](int axis) {
      return !pass_->interior(axis, extent[axis]).contains(pass_->needed(axis, tile[axis], 1, extent[axis]));
    };
    return tapes_[meets(Z) || meets(Y) ? 2 : meets(X) ? 1 : 0];
  }

  std::shared_ptr<Workers> workers_;
  std::shared_ptr<const lower::Pass> pass_;
  std::vector<Tape> tapes_;  ///< For the interior, for the ends of X, and for anywhere.
};

}  // namespace

std::shared_ptr<Program> make_interpreter(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass) {
  return std::make_shared<Interpreter>(std::move(workers), std::move(pass));
}

}  // namespace inspan::device
