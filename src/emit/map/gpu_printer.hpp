#pragma once

#include "emit/map/map.hpp"
#include "emit/map/printer.hpp"

namespace inspan::emit {

/// A map on a GPU. Each of its schedules defines item_at(u) and is_valid(u), for a thread's patch.
class GpuMapPrinter : MapPrinter {
 public:
  GpuMapPrinter(const lower::Pass& pass, const lower::Schedule& schedule);
  std::string kernel();

 private:
  /// Threads that do not meet. Those of a warp take adjacent items.
  void print_apart();
  void print_patch(std::string_view first, std::string_view thread);
  /// A block takes a tile of a scan, and its carry from the tiles before it.
  void print_scan(const ir::Sink& sink);
  /// See GpuMapShape::square.
  void print_stored_square();
  void print_folded_squares();
  void define_square();
  /// For the square at `top` and `left`, of rows below `end_item` and `columns`.
  void print_square_sums(const std::vector<std::vector<Names>>& sums);
  void print_square_turn(const std::vector<std::vector<Names>>& sums);

  Names items(Type type) override;
  Names load(Id id) override;
  std::string read_shared(Id gather) override;
  void print_sink(const ir::Sink& sink) override;
  void print_turns(int loop, const std::string& begin, const std::string& end, const Action& turn) override;
  void print_tiles(int loop, int inner, const std::string& begin, const std::string& end, const Action& turn) override;
  std::string read(Id gather, const std::string& row, const std::string& column);
  void hold_own_rows();

  const lower::Schedule& schedule_;
  GpuMapShape shape_;
  /// Four turns of a loop that are printed in a row, so that they share their loads along rows.
  struct Quad {
    Id counter = ir::none;
    std::string first{};
    int turn = 0;
    std::map<std::string, std::string> packs{};
  } quad_;
};

/// The turns of the tiled loop that shared memory holds at once.
inline constexpr int square_depth_bytes = 32;

}  // namespace inspan::emit
