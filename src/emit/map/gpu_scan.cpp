// A scan in one pass. A tile publishes its total, looks back to the nearest tile that has published its carry, and adds
// the totals in between in their order, so the bits are those of a chain through all tiles.
#include "emit/map/gpu_printer.hpp"

namespace inspan::emit {
namespace {

// A value is published as two words, each with the launch's tag, so no fence is needed. Tiles are taken by ticket, so
// one waits only for those that have started. A whole warp adds up the carry, as PoCL gets that loop wrong in one
// thread.
constexpr std::string_view scan_opening = R"(#define padded(i) ((i) + (i) / RUN)
#define each(i, n) for (int i = THREAD_X; i < n; i += BLOCK)
#define publish(p, value) put_word(p, tag | (u32)raw(value)), put_word(p + 1, tag | (u64)raw(value) >> 32)
LOCAL Carry* const seen = (LOCAL Carry*)shared;
LOCAL Value* const cells = (LOCAL Value*)(seen + RUNS);
LOCAL Value* const runs = cells + RUNS * (RUN + 1);
LOCAL Value* const groups = runs + RUNS;
LOCAL u32* const notes = (LOCAL u32*)(groups + 2 * GROUP);
for (int left = (end_item - first_item + RUN * RUNS - 1) / (RUN * RUNS) - block(); left > 0; left -= blocks()) {
if (THREAD_X == 0) notes[0] = add_at((GLOBAL u32*)(counts + 1), 1u), notes[1] = 0;
sync_block();
const int ticket = notes[0];
const wide tile_first = first_item + (wide)ticket * (RUN * RUNS);
const int filled = min_i64(end_item - tile_first, (wide)(RUN * RUNS));
GLOBAL u64* const state = (GLOBAL u64*)given(series) + 4 * (wide)ticket;
)";

constexpr std::string_view scan_tree = R"(sync_block();
each(r, RUNS) {
  Value all = NONE;
  unroll(24) for (int i = 0; i < RUN; ++i) {
    if (r * RUN + i < filled) all = join(all, cells[r * (RUN + 1) + i]);
    cells[r * (RUN + 1) + i] = all;
  }
  runs[r] = all;
}
sync_block();
#define fold_before(values, all) Value all = NONE; \
  unroll(16) for (int i = 0; i < GROUP; ++i) { const Value next = (values)[i]; (values)[i] = all; all = join(all, next); }
each(g, GROUP) {
  fold_before(runs + g * GROUP, all)
  groups[g] = all;
}
sync_block();
if (THREAD_X == 0) {
  fold_before(groups, all)
  groups[GROUP] = all;
  publish(state, (Carry)all);
}
each(back, RUNS) {
  u64 low = counts[2], high = low >> 32;
  int is_carry = back == ticket;
  for (int ready = back >= ticket; !ready;) {
    GLOBAL u64* const other = state - 4 * (back + 1);
    const u64 total_low = get_word(other), total_high = get_word(other + 1);
    low = get_word(other + 2), high = get_word(other + 3);
    ready = is_carry = ((low ^ tag) | (high ^ tag)) >> 32 == 0;
    if (!ready && back < RUNS - 1) low = total_low, high = total_high, ready = ((low ^ tag) | (high ^ tag)) >> 32 == 0;
  }
  seen[back] = cooked((i64)(high << 32 | (u32)low));
  if (is_carry) max_at(notes + 1, (u32)(RUNS - back));
}
sync_block();
Carry carry = seen[RUNS - notes[1]];
unroll(16) for (int back = BLOCK < 256 || THREAD_X < 32 ? RUNS - 1 - notes[1] : -1; back >= 0; --back)
  carry = join_carries(carry, seen[back]);
if (THREAD_X == 0) {
  const Carry carried = join_carries(carry, (Carry)groups[GROUP]);
  publish(state + 2, carried);
  groups[GROUP + 1] = (Value)carry;
  if (tile_first + filled == end_item) counts[3] = raw(carried);
}
each(r, RUNS) runs[r] = join(groups[r / GROUP], runs[r]);
sync_block();
const Value before = groups[GROUP + 1];
unroll(8) each(i, filled) {
  const Value before_run = join(before, runs[i / RUN]), result = join(before_run, cells[padded(i)]);
  store(tile_first + i, result);
}
sync_block();
}
)";

}  // namespace

void GpuMapPrinter::print_scan(const ir::Sink& sink) {
  using ir::ScanTree;
  const Type type = graph_[sink.values[0]].type, carry = ScanTree::carry(type);
  const auto join = [&](Type of) {
    if (sink.how == Reduction::Kind::sum)
      return is_float(of) ? "((x) + (y))" : fmt::format("add_{}(x, y)", type_name(of));
    return fmt::format("{}_{}(x, y)", sink.how == Reduction::Kind::min ? "min" : "max", type_name(of));
  };
  text_("typedef {} Value; typedef {} Carry;", type_name(type), type_name(carry));
  text_("enum {{ RUN = {}, GROUP = {}, RUNS = {} }};", ScanTree::run(type), ScanTree::group, ScanTree::runs);
  text_("#define NONE {}", literal(type, ScanTree::identity(sink.how, type)));
  text_("#define join(x, y) {}\n#define join_carries(x, y) {}", join(type), join(carry));
  text_("#define raw(x) {}(x)\n#define cooked(x) {}(x)", is_float(type) ? "bits_f64" : "",
        is_float(type) ? "bits_i64" : "");
  text_("#define store(item, value) *(GLOBAL Value*)({}) = canonical_{}(value)", address(sink.slot, "item"),
        type_name(type));
  text_("const u64 tag = (u64){} << 32;", setting(lower::MapUniforms::tag));
  text_.verbatim(scan_opening);
  text_("unroll({}) each(g, RUN * RUNS / PATCH) {{", routine_.loops.empty() ? 3 : 1);
  print_patch("tile_first", "g");
  text_.line("}");
  text_.verbatim(scan_tree);
}

}  // namespace inspan::emit
