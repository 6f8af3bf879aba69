#include <fmt/format.h>

#include "base/geometry.hpp"
#include "inspan/error.hpp"
#include "ir/trace.hpp"

namespace inspan {
namespace {

void check(const Handwritten& code) {
  constexpr std::int64_t longest_tile = 1 << 30;
  const auto require = [](bool holds, const std::string& otherwise) {
    if (!holds) throw InputError("handwritten: " + otherwise);
  };
  require(!code.updated.empty(), "it must update a field");
  require(code.reach >= 0, fmt::format("the reach is {}; give 0 or more", code.reach));
  require(code.threads >= 1 && code.threads <= 1024, fmt::format("{} threads are not 1 to 1024", code.threads));
  require(count(code.tile) == code.rank &&
              std::ranges::all_of(code.tile, [](std::int64_t cells) { return cells > 0 && cells <= longest_tile; }),
          fmt::format("the tile is {}, but must have {} positive extents", to_string(code.tile), code.rank));
  require(!(code.c + code.cuda + code.opencl).empty(), "it has no source in any language");
}

}  // namespace

/// The graph reads what the code may, so that the planner and the executor need not know the difference.
Kernel handwritten(Handwritten code) {
  if (code.rank < 1 || code.rank > max_rank)
    throw InputError(fmt::format("handwritten: a grid has 1 to {} axes, not {}", max_rank, code.rank));
  if (code.tile.empty()) code.tile = std::vector<Shape>{{4096}, {16, 256}, {4, 8, 128}}[code.rank - 1];
  check(code);
  Tracer tracer;
  std::vector<Expr> fields;
  for (const auto& types : {code.updated, code.read}) {
    for (const Type type : types) fields.push_back(tracer.field(type, Boundary::clamp));
  }
  for (const Type type : code.params) tracer.param(type);
  std::vector<Expr> values;
  for (const Type type : code.updated) {
    Expr value = cast(1, type);
    for (const Expr& field : fields)
      value += cast(field.shift(0, -code.reach) + field + field.shift(0, code.reach), type);
    values.push_back(value);
  }
  tracer.phase(values);
  auto trace = std::make_shared<ir::Trace>(*tracer.finish().trace());
  trace->rank = code.rank;
  trace->handwritten = std::make_shared<const Handwritten>(std::move(code));
  return Kernel(trace);
}

}  // namespace inspan
