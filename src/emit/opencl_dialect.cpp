#include "emit/opencl_dialect.hpp"

#include <numeric>

#include "emit/gpu_common.hpp"
#include "emit/handwritten.hpp"
#include "emit/pipeline_kernel.hpp"
#include "ir/accumulator.hpp"
#include "ir/evaluate.hpp"

namespace inspan::emit {
namespace {

using Kind = OpenCl::Kind;
using Shuffles = OpenCl::Shuffles;

constexpr std::string_view float64 = R"(#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define WIDE_FLOAT double
#else
#define WIDE_FLOAT long
#endif
)";

constexpr std::string_view opencl_interface = R"(#define GLOBAL __global
#define LOCAL __local
#define given(pointer) given_##pointer
#define given_tiles ((GLOBAL const Tile*)(table + a.launch.tiles))
#define given_marks ((GLOBAL const Mark*)(table + a.launch.marks))
#define given_series ((GLOBAL Sample*)(samples + a.launch.series))
#define given_accumulators (totals + a.launch.accumulators)
#define origin(slot) (array##slot + a.arrays[slot].origin)
)";

// OpenCL's operators serve scalars and vectors alike. LANES is empty for scalars. A loose vector need not be aligned;
// PoCL would cut a vload into pieces.
constexpr std::string_view arithmetic = R"(#define INLINE static inline __attribute__((always_inline))
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define mask JOIN(int, LANES)
#define i32 JOIN(int, LANES)
#define i64 JOIN(long, LANES)
#define u32 JOIN(uint, LANES)
#define u64 JOIN(ulong, LANES)
#define f32 JOIN(float, LANES)
#define f64 JOIN(double, LANES)
#define convert(x, T) JOIN(convert_, T)(x)
#define AS(T, x) JOIN(as_, T)(x)
#define truth(x) convert(x, mask)
#define all_mask(x) ((mask)(x) != 0)
#define not_mask(a) (!(a))
#define select_mask select_i32
#define reciprocal_f32(a) div_f32(all_f32(1.0f), a)
#define row_under(room, limit) all_mask((room) < (limit))
#define rising_under(room, limit) ((room) + IOTA < (limit))
#define falling_under(room, limit) ((room) - IOTA < (limit))
#define ramp(x) ((x) + convert(IOTA, i64))
#define loose(T, p) ((struct __attribute__((packed)) { T cells; }*)(p))->cells
#define far_loose(T, p) ((GLOBAL struct __attribute__((packed)) { T cells; }*)(p))->cells
#define ex2_approx native_exp2
#define lg2_approx native_log2
#define rcp_approx native_recip
#define rsqrt_approx native_rsqrt
)";

// {0} is the type, {1} the signed integer of its size, and {2} what a bit cast makes of it.
constexpr std::string_view opencl_any_type = R"(#define all_{0}(x) (({0})(x))
#define select_{0}(m, a, b) (convert(m, {1}) ? (a) : (b))
#define min_{0}(a, b) ((b) < (a) ? (b) : (a))
#define max_{0}(a, b) ((a) < (b) ? (b) : (a))
#define bits_{0}(a) AS({2}, a)
)";

// {0} is the type and {1} its unsigned twin.
constexpr std::string_view opencl_integer_type = R"(#define add_{0}(a, b) AS({0}, AS({1}, a) + AS({1}, b))
#define sub_{0}(a, b) AS({0}, AS({1}, a) - AS({1}, b))
#define mul_{0}(a, b) AS({0}, AS({1}, a) * AS({1}, b))
#define shl_{0}(a, b) AS({0}, AS({1}, a) << AS({1}, b))
#define not_{0}(a) (~(a))
#define canonical_{0}(a) (a)
)";

// {0} is the type and {1} its canonical NaN.
constexpr std::string_view opencl_float_type = R"(#define fma_{0} fma
#define abs_{0} fabs
#define canonical_{0}(a) ((a) != (a) ? {1} : (a))
)";

constexpr std::string_view exact_division = R"(#define div_f32(a, b) ((a) / (b))
#define sqrt_f32 sqrt
#define sqrt_f64 sqrt
)";

// A float64 has over twice the digits, so rounding twice does no harm.
constexpr std::string_view wider_division = R"(#define div_f32(a, b) convert(convert(a, f64) / convert(b, f64), f32)
#define sqrt_f32(a) convert(sqrt(convert(a, f64)), f32)
#define sqrt_f64 sqrt
)";

constexpr std::string_view many_items = R"(#define block() ((int)get_group_id(0))
#define blocks() ((int)get_num_groups(0))
#define sync_block() barrier(CLK_LOCAL_MEM_FENCE)
#define settle() mem_fence(CLK_GLOBAL_MEM_FENCE)
#define add_at atomic_add
#define max_at atomic_max
#define swap_at atomic_xchg
#define add_word(p, value) ADD_HALVES((GLOBAL uint*)(p), value)
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
#define max_word(p, value) atom_max(p, (ulong)(value))
#define put_word atom_xchg
#define get_word(p) atom_add(p, 0ul)
)";

// A kernel that never asks for its place is a single work-item, which an FPGA's compiler turns into a pipeline.
constexpr std::string_view one_item = R"(#define block() 0
#define blocks() 1
#define own_thread() 0
#define sync_block()
#define settle()
#define add_at(p, value) ((*(p) += (value)) - (value))
#define swap_at(p, value) ({ const uint old_ = *(p); *(p) = (value); old_; })
#define max_at(p, value) swap_at(p, max(*(p), value))
#define add_word(p, value) *(p) += (value)
#define max_word(p, value) *(p) = max(*(p), (ulong)(value))
#define put_word(p, value) (*(p) = (value))
#define get_word(p) (*(p))
)";

// A brick's work-group may have more threads than the brick. The rest store nothing.
constexpr std::string_view threads = R"(#define THREAD_X (own_thread() % (uint)ACROSS)
#define THREAD_Y (own_thread() / (uint)ACROSS)
#define thread(axis) (int)(axis == 2 ? own_thread() % (uint)across : axis == 1 ? own_thread() / (uint)across % (uint)down : own_thread() / (uint)(across * down))
#define threads(axis) (axis == 2 ? across : down)
#define follow_earlier_launch()
#define Pack(T, N) Pack##N(T)
#define Pack1(T) T
#define Pack2(T) JOIN(T, 2)
#define Pack4(T) JOIN(T, 4)
#define pack_of(T, N, values) ((Pack(T, N))values)
#define item(N, pack, i) item##N(pack, i)
#define item1(pack, i) pack
#define item2(pack, i) pack.s##i
#define item4(pack, i) pack.s##i
#define spread2(to, pack) (to)[0] = pack.s0, (to)[1] = pack.s1
#define spread4(to, pack) spread2(to, pack), (to)[2] = pack.s2, (to)[3] = pack.s3
#define gather2(from) ((from)[0], (from)[1])
#define gather4(from) ((from)[0], (from)[1], (from)[2], (from)[3])
#define read_cell(T, p) (*(GLOBAL const T*)(p))
#define read_fresh(T, N, p) read_cell(Pack(T, N), p)
#define read_pack(T, N, to, p) do { const Pack(T, N) pack_ = read_fresh(T, N, p); spread##N(to, pack_); } while (0)
#define take_pack(T, N, to, p) do { const Pack(T, N) pack_ = *(LOCAL Pack(T, N)*)(p); spread##N(to, pack_); } while (0)
#define put_pack(T, N, p, from) *(LOCAL Pack(T, N)*)(p) = (Pack(T, N))gather##N(from)
#define write_if(T, N, wanted, p, values) write##N(T, wanted, p, pack_of(T, N, values))
#define write1(T, wanted, p, value) if (wanted) *(GLOBAL T*)(p) = value
#define write2(T, wanted, p, pack) write_bits(wanted, p, as_int4(pack))
#define write4 write2
#define from_lane_mask from_lane_i32
#define from_lane_f32(value, lanes) as_float(from_lane_i32(as_int(value), lanes))
#define from_lane_f64(value, lanes) as_double(from_lane_i64(as_long(value), lanes))
)";

constexpr std::string_view without_ptx = R"(#define write_bits(wanted, p, bits) if (wanted) *(GLOBAL int4*)(p) = bits
#define may_retire(done)
#define min_nonzero min_f32
#define max_nonzero max_f32
)";

// Two places in turn, so that one barrier serves.
constexpr std::string_view through_local_memory = R"(#define own_thread() ((int)get_local_id(0))
INLINE long trade(LOCAL long* places, int threads, long value, int lanes) {
  places[own_thread()] = value;
  sync_block();
  return places[clamp(own_thread() + lanes, 0, threads - 1)];
}
#define from_lane_i64(value, lanes) trade(trades[side ^= 1], THREADS, value, lanes)
#define from_lane_i32 (int)from_lane_i64
)";

constexpr std::string_view through_sub_groups = R"(#ifdef cl_intel_subgroups
#pragma OPENCL EXTENSION cl_intel_subgroups : enable
#define sub_group_shuffle intel_sub_group_shuffle
#endif
#define own_thread() (int)(get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id())
#define from_lane_i32(value, lanes) \
  sub_group_shuffle((int)(value), (get_sub_group_local_id() + (lanes)) & (get_max_sub_group_size() - 1))
#define from_lane_i64(value, lanes) \
  upsample(from_lane_i32((value) >> 32, lanes), (uint)from_lane_i32(value, lanes))
)";

// NVIDIA's OpenCL has no sub-groups, but takes PTX. A branch would keep its compiler from scheduling across it.
constexpr std::string_view through_ptx = R"(#define own_thread() ((int)get_local_id(0))
INLINE int from_lane_i32(int value, int lanes) {
  if (lanes < 0) __asm__ volatile("shfl.sync.up.b32 %0, %0, %1, 0, -1;" : "+r"(value) : "r"(-lanes));
  else __asm__ volatile("shfl.sync.down.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(lanes));
  return value;
}
#define from_lane_i64(value, lanes) \
  as_long((int2)(from_lane_i32(as_int2(value).s0, lanes), from_lane_i32(as_int2(value).s1, lanes)))
#define IF(instruction) "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p " instruction "; }"
INLINE void write_bits(int wanted, GLOBAL char* p, int4 v) {
  __asm__ volatile(IF("st.global.v4.b32 [%1], {%2, %3, %4, %5}") :: "r"(wanted), "l"((ulong)p), "r"(v.s0), "r"(v.s1), "r"(v.s2), "r"(v.s3));
}
#define FETCH(level, bytes, wanted, to, p) __asm__ volatile(IF("cp.async." level ".shared.global [%2], [%1], " bytes) \
  :: "r"((int)(wanted)), "l"((ulong)(p)), "r"((uint)(ulong)(to)) : "memory")
#define fetch_if(bytes, wanted, to, p) fetch##bytes(wanted, to, p)
#define fetch4(wanted, to, p) FETCH("ca", "4", wanted, to, p)
#define fetch8(wanted, to, p) FETCH("ca", "8", wanted, to, p)
#define fetch16(wanted, to, p) FETCH("cg", "16", wanted, to, p)
#define end_fetches() __asm__ volatile("cp.async.commit_group;")
#define await_fetches(pending) __asm__ volatile("cp.async.wait_group " #pending ";" ::: "memory")
#define sync_lanes() __asm__ volatile("bar.warp.sync -1;" ::: "memory")
#define may_retire(done) if (done) return
INLINE float min_nonzero(float a, float b) { __asm__("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
INLINE float max_nonzero(float a, float b) { __asm__("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
)";

std::string types(Type integer, Type real, std::string_view natural) {
  const std::string_view i = type_name(integer);
  const std::string_view f = type_name(real);
  return fmt::format(opencl_any_type, i, i, f) + fmt::format(opencl_any_type, f, i, i) +
         fmt::format(opencl_integer_type, i, natural) +
         fmt::format(opencl_float_type, f, literal(real, ir::canonical_nan(real)));
}

/// What any number of kernels share.
std::string prelude(const lower::Pass& pass, const OpenCl& dialect) {
  std::string text =
      fmt::format("{}#define POINTER(T) long\ntypedef struct Tile Tile;\ntypedef struct Mark Mark;\n{}\n{}\n{}{}",
                  shared_declarations("long", "WIDE_FLOAT"), lower::tile_types, gpu_types, opencl_interface,
                  dialect.kind == Kind::fpga ? one_item : many_items);
  if (pass.handwritten) return text;
  text += fmt::format("#pragma OPENCL FP_CONTRACT {}\n{}{}{}{}{}", pass.fast_math ? "ON" : "OFF", arithmetic,
                      types(Type::int32, Type::float32, "u32"), types(Type::int64, Type::float64, "u64"),
                      dialect.exact_division || pass.fast_math ? exact_division : wider_division, position_functions);
  if (dialect.kind == Kind::cpu) text += "#define own_thread() 0\n";
  if (dialect.kind == Kind::gpu || pass.routine) text += threads;
  if (dialect.kind == Kind::gpu) {
    text += std::array{through_local_memory, through_sub_groups, through_ptx}.at(static_cast<int>(dialect.shuffles));
  }
  if (dialect.shuffles != Shuffles::ptx) text += without_ptx;
  return fmt::format("{}{}{}", text, accumulator_layout(), opencl_totals);
}

std::string attributes(const lower::Schedule& schedule, const OpenCl& dialect) {
  if (dialect.kind == Kind::fpga) return "__attribute__((max_global_work_dim(0)))";
  std::string text = fmt::format("__attribute__((reqd_work_group_size({}, 1, 1)))", schedule.threads());
  // The hint keeps a compiler from vectorising what is already vectors.
  if (dialect.kind == Kind::cpu) return text + " __attribute__((vec_type_hint(float16)))";
  return dialect.shuffles == Shuffles::sub_groups ? text + " SUB_GROUP_SIZE" : text;
}

std::string parameters(const lower::Pass& pass, bool by_value) {
  const ArraySlots slots(pass);
  const bool apart =
      !pass.routine && std::ranges::none_of(slots.written, [&](int field) { return pass.in_place(field); });
  std::string text = fmt::format(
      "{}, int across, int down, int tile_count, GLOBAL const char* restrict table, GLOBAL char* samples, GLOBAL char* "
      "totals",
      by_value ? "const Arguments a" : "__constant Arguments* restrict arguments");
  for (int slot = 0; slot < slots.size(); ++slot)
    text += fmt::format(", GLOBAL {}char* {}array{}", slot < count(slots.read) ? "const " : "",
                        apart ? "restrict " : "", slot);
  return text;
}

std::string local_memory(const lower::Pass& pass, const lower::Schedule& schedule, const OpenCl& dialect) {
  std::string text;
  if (pass.reductions() > 0) text += fmt::format("LOCAL uint tally[{}][2 * total_words]; ", pass.reductions());
  if ((dialect.kind != Kind::gpu && !pass.routine) || pass.handwritten) return text;
  if (dialect.shuffles == Shuffles::local_memory && !schedule.bricks() && !pass.routine)
    text += "LOCAL long trades[2][THREADS]; int side = 0; ";
  return text + fmt::format("LOCAL int4 room[{}]; LOCAL char* const shared = (LOCAL char*)room",
                            gpu_shared_bytes(pass, schedule) / 16 + 1);
}

}  // namespace

bool OpenCl::passes_by_value(const lower::Pass& pass, const lower::Schedule& schedule) const {
  constexpr int other_parameters = 6;
  const std::size_t others = sizeof(void*) * (other_parameters + ArraySlots(pass).size());
  return kind != Kind::fpga && gpu_argument_bytes(pass, schedule.depth) + others <= most_argument_bytes;
}

std::string opencl_kernel_name(const lower::Pass& pass, const lower::Schedule& schedule, const OpenCl& dialect) {
  return dialect.kind == Kind::fpga && !pass.handwritten && !pass.routine ? pipeline_name(pass, schedule) : "walk";
}

int opencl_spare_bytes(const lower::Pass& pass, const lower::Schedule& schedule, bool shuffles) {
  return 64 + pass.reductions() * static_cast<int>(sizeof(ir::Accumulator)) +
         (shuffles || schedule.bricks() ? 0 : 16 * schedule.threads());
}

std::string opencl_source(const lower::Pass& pass, const lower::Schedule& schedule, OpenCl dialect) {
  if (pass.routine && dialect.kind == Kind::cpu) dialect.kind = Kind::gpu;
  const bool pipeline = dialect.kind != Kind::gpu && !pass.handwritten && !pass.routine;
  const bool by_value = dialect.passes_by_value(pass, schedule);
  const std::string name = opencl_kernel_name(pass, schedule, dialect);
  Text text;
  text.verbatim(fmt::format("#ifndef INSPAN\n#define INSPAN\n{}{}{}#endif\n", float64,
                            pass.handwritten ? handwritten_opening(pass, pass.handwritten->opencl, "long") : "",
                            prelude(pass, dialect)));
  if (dialect.shuffles == Shuffles::sub_groups) {
    text(
        "#ifdef cl_intel_required_subgroup_size\n#define SUB_GROUP_SIZE "
        "__attribute__((intel_reqd_sub_group_size({})))\n#else\n#define SUB_GROUP_SIZE\n#endif",
        dialect.lanes);
  }
  std::vector<int> iota(pipeline ? schedule.cells : 1);
  std::iota(iota.begin(), iota.end(), 0);
  std::vector<std::pair<std::string, std::string>> macros{
      {"LANES", pipeline ? std::to_string(schedule.cells) : ""},
      {"IOTA", fmt::format("((mask)({}))", fmt::join(iota, ", "))},
      {"THREADS", std::to_string(schedule.threads())},
      {"ACROSS", pass.rank == 3 ? std::to_string(schedule.width / schedule.cells) : "THREADS"},
      {"Arguments", name + "_arguments"},
      {"KERNEL(threads, resident)",
       fmt::format("__kernel {} void {}({})", attributes(schedule, dialect), name, parameters(pass, by_value))},
      {"OPEN_KERNEL", local_memory(pass, schedule, dialect)}};
  if (!by_value) macros.emplace_back("a", "(*arguments)");
  for (const auto& [macro, value] : macros) text("#define {} {}", macro, value);
  text.verbatim(pipeline ? pipeline_kernel(pass, schedule, dialect.kind == Kind::fpga) : gpu_kernel(pass, schedule));
  for (const auto& [macro, value] : macros) text("#undef {}", macro.substr(0, macro.find('(')));
  return text.take();
}

}  // namespace inspan::emit
