#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace inspan {

/// What a kernel computes with. Arrays hold every type but `boolean`.
enum class Type : std::uint8_t { boolean, int32, int64, float32, float64 };

template <class T>
concept Element =
    std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::int32_t> || std::same_as<T, std::int64_t>;

template <class T>
concept Number = std::integral<T> || std::floating_point<T>;

template <Number T>
inline constexpr Type type_of = std::same_as<T, bool>    ? Type::boolean
                                : std::same_as<T, float> ? Type::float32
                                : std::floating_point<T> ? Type::float64
                                : sizeof(T) <= 4         ? Type::int32
                                                         : Type::int64;

constexpr bool is_float(Type type) { return type == Type::float32 || type == Type::float64; }
constexpr int size_of(Type type) { return type == Type::int64 || type == Type::float64 ? 8 : 4; }
std::string_view name_of(Type type);

/// Extents in NumPy's axis order: the last axis is contiguous.
using Shape = std::vector<std::int64_t>;

inline constexpr int max_rank = 3;

/// Throws InputError if an extent is negative or the count passes 2^56.
std::int64_t cell_count(const Shape& shape);

/// "480x640"
std::string to_string(const Shape& shape);

}  // namespace inspan
