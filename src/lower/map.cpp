#include "lower/pass.hpp"

namespace inspan::lower {

std::shared_ptr<const Pass> lower_map(const ir::Trace& trace, const Variant& variant) {
  const ir::Routine& routine = *trace.routine;
  Pass pass{
      .rank = 1, .fast_math = variant.fast_math, .graph = routine.graph, .routine = trace.routine, .map = variant.map};
  pass.map.turns.resize(routine.loops.size(), -1);
  for (int f = 0; const ir::FieldInfo& field : trace.fields) {
    pass.scales.push_back(field.scale);
    pass.channels.push_back(
        {.type = field.type, .entry = routine.reads(f) ? 0 : -1, .input = {f++}, .stored = field.updated});
  }
  for (const ir::Sink& sink : routine.sinks) {
    const Type type = routine.graph[sink.values[0]].type;
    if (sink.kind == ir::Sink::Kind::reduction)
      pass.channels.push_back({.type = type, .reduction = sink.how, .reduction_slot = sink.slot});
    // So that a device without that type refuses.
    if (sink.kind == ir::Sink::Kind::scan) pass.graph.constant(0, ir::ScanTree::carry(type));
  }
  pass.uniforms.assign(MapUniforms::param(count(trace.fields), count(trace.params)),
                       pass.hoisted.constant(0, Type::int64));
  return std::make_shared<const Pass>(std::move(pass));
}

}  // namespace inspan::lower
