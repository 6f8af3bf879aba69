#include <numeric>

#include "emit/cpu_kernel.hpp"
#include "emit/printer.hpp"
#include "ir/evaluate.hpp"

namespace inspan::emit {
namespace {

constexpr std::string_view common = R"(#define INLINE static inline __attribute__((always_inline))
#define convert __builtin_convertvector
#define truth(x) convert(x, mask)
#define all_mask(x) ((lane)(x) + (mask){})
#define not_mask(x) (~(x))
#define select_mask(m, a, b) ((m & a) | (~m & b))
#define row_under(room, limit) opaque(all_mask(-((room) < (limit))))
#define rising_under(room, limit) opaque(all_mask(room) + iota < all_mask(limit))
#define falling_under(room, limit) opaque(all_mask(room) - iota < all_mask(limit))
#define opaque_pointer(x) ({ char* p = (x); __asm__("" : "+r"(p)); p; })
#define ramp(x) (all_i64(x) + convert(iota, i64))
)";

// A mask that the compiler keeps as it is, where it would rebuild it at each use or branch on it.
constexpr std::string_view opaque = R"(#define opaque(x) ({{ mask m = (x); __asm__("" : "+{}"(m)); m; }})
)";

// {0} is the type, {1} its scalar, {2} the signed integer of its size and {3} its bytes.
constexpr std::string_view any_type = R"(typedef {1} {0} __attribute__((vector_size({3})));
typedef {1} {0}_unaligned __attribute__((vector_size({3}), aligned(4)));
#define all_{0}(x) (({1})(x) - ({0}){{}})
#define select_{0}(m, a, b) (({0})blend_{2}(convert(m, {2}), ({2})a, ({2})b))
)";

// {0} is the integer type, {1} the float of its size, {2} is ps or pd and {3} the builtin's width.
constexpr std::string_view bitwise_blend = "#define blend_{0}(m, a, b) ((m & a) | (~m & b))\n";
// Where a mask is a constant, the compiler folds only the first form.
constexpr std::string_view avx2_blend = R"(INLINE {0} blend_{0}({0} m, {0} a, {0} b) {{
  return __builtin_constant_p(m[0]) ? (m & a) | (~m & b) : ({0})__builtin_ia32_blendv{2}{3}(({1})b, ({1})a, ({1})m);
}}
)";

// {0} is the type, {1} its unsigned scalar, {2} its bytes and {3} the float of its size.
constexpr std::string_view integer_type = R"(typedef {1} u{0} __attribute__((vector_size({2})));
#define add_{0}(a, b) (({0})((u{0})a + (u{0})b))
#define sub_{0}(a, b) (({0})((u{0})a - (u{0})b))
#define mul_{0}(a, b) (({0})((u{0})a * (u{0})b))
#define shl_{0}(a, b) (({0})((u{0})a << (u{0})b))
#define not_{0}(a) (~a)
#define bits_{0}(a) (({3})a)
#define canonical_{0}(a) a
)";

// {0} is the type, {1} the integer of its size, {2} all bits but the sign and {3} the canonical NaN.
constexpr std::string_view float_type = R"(#define bits_{0}(a) (({1})a)
#define abs_{0}(a) (({0})(({1})a & {2}))
#define canonical_{0}(a) select_{0}(truth(a != a), {3}, a)
)";

// {0} is the type, {1} is ps or pd, {2} the builtin's width and {3} its further arguments.
// Only the builtins for fma are spelt alike by gcc and clang.
constexpr std::string_view x86_float = R"(#define fma_{0}(a, b, c) __builtin_ia32_vfmadd{1}{2}(a, b, c{3})
INLINE {0} sqrt_{0}({0} a) {{ __asm__("vsqrt{1} %0, %0" : "+v"(a)); return a; }}
INLINE {0} min_{0}({0} a, {0} b) {{ {0} r; __asm__("vmin{1} %1, %2, %0" : "=v"(r) : "v"(a), "v"(b)); return r; }}
INLINE {0} max_{0}({0} a, {0} b) {{ {0} r; __asm__("vmax{1} %1, %2, %0" : "=v"(r) : "v"(a), "v"(b)); return r; }}
)";

// Lanes of two adjacent vectors. For a shuffle gcc takes a permute, which needs an index and destroys an operand.
constexpr std::string_view avx512_window = R"(#define window(low, high, first) \
  ({{ mask r; __asm__("valign{} %3, %1, %2, %0" : "=v"(r) : "v"(low), "v"(high), "i"(first)); r; }})
)";

// {0} is the type and {1} its arrangement.
constexpr std::string_view neon_float =
    R"(INLINE {0} fma_{0}({0} a, {0} b, {0} c) {{ __asm__("fmla %0.{1}, %1.{1}, %2.{1}" : "+w"(c) : "w"(a), "w"(b)); return c; }}
INLINE {0} sqrt_{0}({0} a) {{ __asm__("fsqrt %0.{1}, %0.{1}" : "+w"(a)); return a; }}
#define min_{0}(a, b) select_{0}(truth(b < a), b, a)
#define max_{0}(a, b) select_{0}(truth(a < b), b, a)
)";

std::string declare_size(Isa isa, int lanes, int size) {
  const bool wide = size == 8;
  const Type integer = wide ? Type::int64 : Type::int32;
  const Type real = wide ? Type::float64 : Type::float32;
  const std::string_view i = type_name(integer);
  const std::string_view f = type_name(real);
  const int bytes = lanes * size;
  std::string text = fmt::format(any_type, i, wide ? "long long" : "int", i, bytes);
  text += fmt::format(any_type, f, wide ? "double" : "float", i, bytes);
  text += fmt::format(fmt::runtime(isa == Isa::avx2 ? avx2_blend : bitwise_blend), i, f, wide ? "pd" : "ps",
                      bytes == 32 ? "256" : "");
  text += fmt::format(integer_type, i, wide ? "unsigned long long" : "unsigned", bytes, f);
  text += fmt::format(float_type, f, i, wide ? "0x7fffffffffffffffll" : "0x7fffffff",
                      literal(real, ir::canonical_nan(real)));
  if (isa == Isa::neon) return text + fmt::format(neon_float, f, fmt::format("{}{}", lanes, wide ? 'd' : 's'));
  return text + fmt::format(x86_float, f, wide ? "pd" : "ps",
                            bytes == 64   ? "512_mask"
                            : bytes == 32 ? "256"
                                          : "",
                            bytes == 64 ? ", -1, 4" : "");
}

}  // namespace

int vector_bytes(Isa isa) { return isa == Isa::avx512 ? 64 : isa == Isa::avx2 ? 32 : 16; }

std::string vector_dialect(Isa isa, int widest) {
  const int lanes = vector_bytes(isa) / widest;
  std::vector<int> iota(lanes);
  std::iota(iota.begin(), iota.end(), 0);
  std::string text = shared_declarations() + sweep_types + '\n' + std::string(common) + declare_size(isa, lanes, 4);
  if (isa == Isa::avx512) text += fmt::format(avx512_window, widest == 8 ? 'q' : 'd');
  text += fmt::format(opaque, isa == Isa::neon ? 'w' : 'v');
  if (widest == 8) text += declare_size(isa, lanes, 8);
  return text + fmt::format("typedef {} lane;\ntypedef {} mask;\n#define iota ((mask){{{}}})\n",
                            widest == 8 ? "long long" : "int", widest == 8 ? "i64" : "i32", fmt::join(iota, ", "));
}

}  // namespace inspan::emit
