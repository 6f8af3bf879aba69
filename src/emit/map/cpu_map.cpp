// A map on a CPU. The items lie across the lanes, so a block of own rows is turned on its side first.
#include <ranges>
#include <set>

#include "emit/cpu_kernel.hpp"
#include "emit/map/map.hpp"
#include "emit/map/printer.hpp"
#include "ir/evaluate.hpp"

namespace inspan::emit {
namespace {

constexpr std::string_view cpu_interface = R"(#define GLOBAL
#define KERNEL(threads, resident) void run(const Arguments* arguments, struct MapTask* task)
#define OPEN_KERNEL const Arguments a = *arguments
#define origin(slot) a.arrays[slot].origin
#define PRAGMA(text) _Pragma(#text)
#define unroll(turns) PRAGMA(GCC unroll turns)
#define each_lane for (int at = 0; at < valid; ++at)
#define own_item (first + at)
#define lane_of(T, array) ((cell_##T*)array)[at]
#define checked(i, n, code) (__builtin_expect((unsigned long long)(i) < (unsigned long long)(n), 1) ? (i) : (fault = code, 0))
#define read_cell(T, p) (*(const T*)(p))
#define soon(p) __builtin_prefetch(p, 0, 2)
#define add_word(p, value) (*(p) += (value))
#define max_word(p, value) if (*(p) < (unsigned long long)(value)) *(p) = (value)
#define sconvert(x, T) ((T)(x))
#define struth(x) (x)
#define all_smask(x) ((x) != 0)
#define not_smask(x) (!(x))
#define select_smask(m, a, b) ((m) ? (a) : (b))
typedef int smask;
typedef lane cell_mask;
#define SCALAR(T, C, Other) typedef C s##T, cell_##T; \
  INLINE C all_s##T(C x) { return x; } \
  INLINE C select_s##T(smask m, C a, C b) { return m ? a : b; } \
  INLINE C min_s##T(C a, C b) { return b < a ? b : a; } \
  INLINE C max_s##T(C a, C b) { return a < b ? b : a; } \
  INLINE Other bits_s##T(C a) { return (union { C from; Other to; }){a}.to; }
#define INTEGER(T, C, Other) SCALAR(T, C, Other) \
  INLINE C add_s##T(C a, C b) { return (unsigned C)a + (unsigned C)b; } \
  INLINE C sub_s##T(C a, C b) { return (unsigned C)a - (unsigned C)b; } \
  INLINE C mul_s##T(C a, C b) { return (unsigned C)a * (unsigned C)b; } \
  INLINE C shl_s##T(C a, C b) { return (unsigned C)a << b; } \
  INLINE C not_s##T(C a) { return ~a; }
#define REAL(T, C, Other, F) SCALAR(T, C, Other) \
  INLINE C fma_s##T(C a, C b, C c) { return __builtin_fma##F(a, b, c); } \
  INLINE C abs_s##T(C a) { return __builtin_fabs##F(a); } \
  INLINE C sqrt_s##T(C a) { return __builtin_sqrt##F(a); }
INTEGER(i32, int, float) INTEGER(i64, long long, double) REAL(f32, float, int, f) REAL(f64, double, long long, )

static __attribute__((noinline)) void copy_bytes(void* to, const void* from, wide bytes) {
  for (wide i = 0; i < bytes; i += 4) *(volatile int*)((char*)to + i) = *(const int*)((const char*)from + i);
}
/* A vector, of which only what lies before `end` is there. */
#define take(T, p, end) ({ T v_; const char* p_ = (p); \
  if (__builtin_expect(p_ + sizeof v_ <= (end), 1)) v_ = *(const T##_unaligned*)p_; \
  else { T w_ = {}; copy_bytes(&w_, p_, (end) - p_); v_ = w_; } v_; })
#define put(T, p, v, cells) if (__builtin_expect((cells) >= LANES, 1)) *(T##_unaligned*)(p) = v; \
  else { const T w_ = v; copy_bytes(p, &w_, (cells) * (wide)sizeof(cell_##T)); }
)";

// {0} is the type, and {1} the statements that transpose `v`.
constexpr std::string_view turning =
    R"(static void turn_in_{0}({0}* to, const char* rows, wide stride, wide columns, int valid, const char* end) {{
  for (int u = 0; u < PATCH; ++u, rows += LANES * stride, valid -= LANES) {{
    for (wide k = 0; k < columns; k += LANES) {{
      {0} v[LANES];
      const char* p = rows + k * sizeof(cell_{0});
      if (valid >= LANES && p + (LANES - 1) * stride + sizeof *v <= end) {{
        unroll(16) for (int i = 0; i < LANES; ++i, p += stride) v[i] = *(const {0}_unaligned*)p;
        if (columns <= 512) unroll(16) for (int i = 0; i < LANES; i += 64 / sizeof *v) soon(rows + (PATCH * LANES + 16) * stride + (k + i) * sizeof *v);
      }} else {{
        {0} w[LANES];
        unroll(1) for (int i = 0; i < LANES; ++i, p += stride) w[i] = take({0}, p, i < valid ? end : p);
        unroll(16) for (int i = 0; i < LANES; ++i) v[i] = w[i];
      }}
      {1}
      unroll(16) for (int i = 0; i < LANES; ++i) to[(k + i) * PATCH + u] = v[i];
    }}
  }}
}}
static void turn_out_{0}(const {0}* from, char* rows, wide stride, wide columns, int valid) {{
  for (int u = 0; valid > 0 && u < PATCH; ++u, rows += LANES * stride, valid -= LANES) {{
    for (wide k = 0; k < columns; k += LANES) {{
      {0} v[LANES];
      char* p = rows + k * sizeof(cell_{0});
      if (k + LANES > columns || valid < LANES) {{
        for (int i = 0; i < LANES && i < valid; ++i, p += stride)
          for (wide c = k; c < k + LANES && c < columns; ++c) ((volatile cell_{0}*)p)[c - k] = ((const cell_{0}*)(from + c * PATCH + u))[i];
        continue;
      }}
      unroll(16) for (int i = 0; i < LANES; ++i) v[i] = from[(k + i) * PATCH + u];
      {1}
      unroll(16) for (int i = 0; i < LANES; ++i, p += stride) *({0}_unaligned*)p = v[i];
    }}
  }}
}}
)";

std::string transposition(Type type, int lanes) {
  std::string text;
  for (int apart = lanes / 2; apart > 0; apart /= 2) {
    std::vector<int> low, high;
    for (int i = 0; i < lanes; ++i) {
      low.push_back((i & apart) != 0 ? lanes + i - apart : i);
      high.push_back((i & apart) != 0 ? lanes + i : i + apart);
    }
    text += fmt::format(
        "unroll(16) for (int i = 0; i < LANES; ++i) if (!(i & {1})) {{ const {0} x = v[i], y = v[i | {1}]; v[i] = "
        "__builtin_shufflevector(x, y, {2}), v[i | {1}] = __builtin_shufflevector(x, y, {3}); }}\n",
        type_name(type), apart, fmt::join(low, ", "), fmt::join(high, ", "));
  }
  return text;
}

std::string lane_functions(Isa isa) {
  if (isa == Isa::neon)
    return "#define stream(to, v) *(to) = v\nINLINE int any_lane(mask m) { return (__int128)m != 0; }\n";
  return std::string(
             R"(#define stream(to, v) if (sizeof v >= 16) __asm__("vmovntps %1, %0" : "=m"(*(to)) : "v"(v)); else *(to) = v
INLINE int any_lane(mask m) { int any; __asm__()") +
         (isa == Isa::avx2 ? R"("vmovmskps %1, %0" : "=r"(any) : "x"(m))"
                           : R"("vpmovd2m %1, %%k7; kmovw %%k7, %0" : "=r"(any) : "v"(m) : "k7")") +
         "); return any; }\n";
}

/// The most values that an innermost loop carries.
int most_carried(const ir::Routine& routine) {
  int most = 1;
  for (const auto [l, loop] : std::views::enumerate(routine.loops)) {
    if (loop.kind == ir::CountedLoop::Kind::ordered &&
        !std::ranges::contains(routine.loops, l, &ir::CountedLoop::parent))
      most = std::max(most, count(loop.carried));
  }
  return most;
}

class CpuMapPrinter : MapPrinter {
 public:
  /// With as many sums as leave a few registers for the operands.
  CpuMapPrinter(const lower::Pass& pass, Isa isa) : MapPrinter(pass, true, 2, 1), isa_(isa) {
    const int sums = isa == Isa::avx2 ? 12 : 24, carried = most_carried(routine_);
    patch_ = 2 * carried > sums ? 1 : 2;
    tile_ = std::clamp(sums / (patch_ * carried), 1, 8);
  }

  std::string source() {
    print_sinks();
    const std::string body = std::exchange(text_, {}).take();
    const int lanes = vector_bytes(isa_) / widest_;
    text_.verbatim(fmt::format(
        "{}#define POINTER(T) T*\ntypedef struct Tile Tile;\ntypedef struct Mark Mark;\n{}\n{}\n#define LANES "
        "{}\n#define PATCH {}\n{}{}",
        vector_dialect(isa_, widest_), gpu_types, task_type, lanes, patch_, cpu_interface, lane_functions(isa_)));
    std::set<Type> turned;
    for (const int field : turned_) turned.insert(pass_.channels[field].type);
    for (const Type type : turned) text_.verbatim(fmt::format(turning, type_name(type), transposition(type, lanes)));
    print_opening(text_, pass_, {});
    text_.line("const wide end = task->end, first_column = task->first_column, end_column = task->end_column;");
    text_.line("unsigned long long* const bins = task->table;");
    text_("int fault = 0, pooled[{}] = {{0}};", pass_.reductions() + 1);
    for (int f = 0; f < count(pass_.scales); ++f) print_ends(f);
    text_.line("for (wide first = task->first; first < end; first += PATCH * LANES) {");
    text_.line("const int valid = end - first < PATCH * LANES ? end - first : PATCH * LANES;");
    print_prefetches();
    print_turning(false);
    text_.verbatim(body);
    print_turning(true);
    text_.line("}");
    for (int slot = 0; slot < pass_.reductions(); ++slot) text_("task->flush(task, {0}, pooled[{0}]);", slot);
    text_.line("if (fault) task->fault = fault;");
    text_.line("}");
    return text_.take();
  }

 private:
  void print_ends(int f) {
    const lower::Channel& channel = pass_.channels[f];
    const std::string width = setting(lower::MapUniforms::length(2 * f + 1));
    if (turned_.contains(f)) text_("{0}* const rows{1} = ({0}*)task->rows[{1}];", type_name(channel.type), f);
    if (channel.entry < 0) return;
    const std::string rows = pass_.scales[f] == Scale::whole ? setting(lower::MapUniforms::length(2 * f)) : "end";
    text_("const char* const end{} = {};", f,
          routine_.ranks[f] == 1 ? address(f, rows) : address(f, rows + " - 1", width));
  }

  /// A core's own prefetchers fall behind while it turns rows or adds up a pool.
  void print_prefetches() {
    for (int f = 0; f < count(pass_.scales); ++f) {
      const int size = size_of(pass_.channels[f].type), ahead = 4096 / size;
      const Scale scale = pass_.scales[f];
      if (pass_.channels[f].entry < 0) continue;
      if (scale == Scale::same || scale == Scale::offsets)
        text_("unroll(2) for (int i = 0; i < PATCH * LANES; i += {}) soon({});", 64 / size,
              address(f, fmt::format("first + i + {}", ahead)));
      if (scale != Scale::entries) continue;
      const auto entry = [&](const std::string& item) {
        return address(f, fmt::format("read_cell(wide, {}) + {}",
                                      address(f - (pass_.scales[f - 1] == scale ? 2 : 1), item), ahead));
      };
      text_("for (const char* p = {}; p < {}; p += 64) soon(p);", entry("first"), entry("first + valid"));
    }
  }

  void print_turning(bool out) {
    for (const int f : turned_) {
      const lower::Channel& channel = pass_.channels[f];
      if (channel.stored != out) continue;
      const auto sink = std::ranges::find_if(
          routine_.sinks, [&](const ir::Sink& one) { return one.kind == ir::Sink::Kind::row && one.slot == f; });
      const bool dealt = out && routine_.dealt_loop() >= 0;
      const std::size_t group = out ? sink->values.size() : 1;
      text_("turn_{}_{}(rows{}, {}, {}.stride[0], {}, valid{});", out ? "out" : "in", type_name(channel.type), f,
            address(f, "first", dealt ? fmt::format("first_column * {}", group) : "0"),
            array_name(ArraySlots(pass_).slot(channel, out)),
            dealt ? fmt::format("(end_column - first_column) * {}", group)
                  : setting(lower::MapUniforms::length(2 * f + 1)),
            out ? "" : fmt::format(", end{}", f));
    }
  }

  static std::string first_of(int u) { return fmt::format("first + {} * LANES", u); }

  Names items(Type type) override {
    return several(type, [&](int u) {
      return fmt::format("add_{0}(all_{0}({1}), convert(iota, {0}))", type_name(type), first_of(u));
    });
  }

  Names load(Id id) override {
    const ir::Node& node = graph_[id];
    const auto [row, column, unused] = node.args;
    const auto run = [&](const auto& place) {
      return several(node.type, [&](int u) {
        return fmt::format("take({}, {}, end{})", type_name(node.type), place(first_of(u)), node.slot);
      });
    };
    if (node.op == ir::Op::load || (node.bits == 1 && routine_.is_item(row)))
      return run([&](const std::string& item) { return address(node.slot, item); });
    if (routine_.is_item(column) && !varies(row)) {
      // It likely walks down the rows, and the next blocks will too.
      const std::string own = scalar(row);
      text_("soon({}), soon({});", address(node.slot, own + " + 16", "first"),
            address(node.slot, own, "first + 2 * PATCH * LANES"));
      return run([&](const std::string& item) { return address(node.slot, own, item); });
    }
    if (pass_.scales[node.slot] != Scale::row || varies(column)) return by_lanes(id);
    turned_.insert(node.slot);
    return several(node.type, [&, own = scalar(column)](int u) {
      return fmt::format("rows{}[{} * PATCH + {}]", node.slot, own, u);
    });
  }

  void print_sink(const ir::Sink& sink) override {
    const Type type = graph_[sink.values[0]].type;
    const std::string_view name = type_name(type);
    const std::string column = sink.loop < 0 ? "0"
                                             : scalar(routine_.loops[sink.loop].counter) +
                                                   (sink.loop == routine_.dealt_loop() ? " - first_column" : "");
    for (const auto [place, id] : std::views::enumerate(sink.values)) {
      Names values = spread(id);
      if (sink.kind <= ir::Sink::Kind::row)
        values = several(type, [&](int u) { return fmt::format("canonical_{}({})", name, values[u]); });
      for (const auto [u, value] : std::views::enumerate(values)) {
        const std::string item = first_of(static_cast<int>(u));
        if (sink.kind == ir::Sink::Kind::cell) {
          text_("if (task->streams && valid == PATCH * LANES) {{ stream(({}*)({}), {}); }}", name,
                address(sink.slot, item), value);
          text_("else put({}, {}, {}, valid - {} * LANES)", name, address(sink.slot, item), value, u);
        } else if (sink.kind == ir::Sink::Kind::row) {
          turned_.insert(sink.slot);
          text_("rows{}[(({}) * {} + {}) * PATCH + {}] = {};", sink.slot, column, sink.values.size(), place, u, value);
        } else if (sink.kind == ir::Sink::Kind::scan) {
          text_("*({}*)(task->scanned + ({} - task->first) * {}) = {};", name, item, size_of(type), value);
        } else {
          text_("(({}_unaligned*)(task->pool + {} + pooled[{}] * {}))[{}] = {};", name, sink.slot * pool_bytes,
                sink.slot, size_of(type), u, value);
        }
      }
    }
    if (sink.kind == ir::Sink::Kind::reduction)
      text_("if ((pooled[{0}] += valid) >= {1}) task->flush(task, {0}, pooled[{0}]), pooled[{0}] = 0;", sink.slot,
            pool_values);
  }

  Isa isa_;
  std::set<int> turned_;  ///< Fields.
};

}  // namespace

std::string cpu_map_source(const lower::Pass& pass, Isa isa) { return CpuMapPrinter(pass, isa).source(); }

}  // namespace inspan::emit
