#pragma once

#include "ir/evaluate.hpp"
#include "lower/pipeline.hpp"
#include "lower/products.hpp"

namespace inspan::device {

/// A pass as a list of whole-tile operations on numbered buffers. All buffers have one layout, so a shift is
/// only an offset.
struct Tape {
  /// The tape for tiles that may touch the rim of the axes `edges`.
  Tape(const lower::Pass& pass, lower::Axes edges);

  struct Operand {
    int buffer = 0;
    bool uniform = true;  ///< Then it is one of the short buffers, which are filled with one value each.
    int size = 4;
    ir::Offset offset{};
  };
  struct Instruction {
    ir::Node node;
    ir::Loop loop = nullptr;  ///< Null for a leaf.
    Operand result;
    std::array<Operand, 3> operands{};
    lower::Sides margin{};  ///< How far beyond the tile the result is read.
    int product = -1;       ///< If so, it stands for all of that one's results, and its first operand is the start.
  };
  struct Multiplication {
    lower::Product product;
    std::vector<Operand> inputs, results;
  };

  std::vector<Instruction> instructions;
  std::vector<Multiplication> products;
  std::vector<Operand> exits;  ///< For each channel.
  int buffers = 0;
  int uniforms = 0;
  lower::Sides margin{};  ///< The largest.
};

}  // namespace inspan::device
