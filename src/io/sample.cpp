#include "io/sample.hpp"

#include <fmt/format.h>

#include <array>

#include "inspan/error.hpp"

namespace inspan {

int size_of(Sample sample) {
  int size = 0;
  io::visit(sample, [&](auto value) { size = sizeof(value); });
  return size;
}

std::string_view name_of(Sample sample) {
  static constexpr std::array names{"bool",  "uint8",  "int8",  "uint16",  "int16",   "uint32",
                                    "int32", "uint64", "int64", "float16", "float32", "float64"};
  return names.at(static_cast<std::size_t>(sample));
}

namespace io {

Half::operator double() const {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double magnitude = std::ldexp(exponent == 0 ? fraction : 1024 + fraction, std::max(exponent, 1) - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 == 0 ? magnitude : -magnitude;
}

Half Half::nearest(double value) {
  if (std::isnan(value)) return {0x7e00};
  const double magnitude = std::min(std::abs(value), 65504.0);
  const int exponent = std::max(std::ilogb(magnitude), -14);
  // The leading bit of a normal number, and any carry from rounding, add to the exponent's field.
  const auto significand = static_cast<int>(std::rint(std::ldexp(magnitude, 10 - exponent)));
  return {static_cast<std::uint16_t>((std::signbit(value) ? 0x8000 : 0) + ((exponent + 14) << 10) + significand)};
}

void swap_bytes(Sample sample, std::span<std::byte> samples) {
  visit(sample, [&](auto value) {
    for (std::size_t at = 0; at < samples.size(); at += sizeof value) {
      std::reverse(samples.data() + at, samples.data() + at + sizeof value);
    }
  });
}

void refuse_value(double value, std::int64_t index, const Shape& shape, const Shape& origin) {
  Shape position(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  for (std::size_t axis = 0; axis < origin.size(); ++axis) position[axis] += origin[axis];
  const std::string subject = fmt::format("the value at ({}) is", fmt::join(position, ", "));
  if (std::isfinite(value)) {
    throw InputError(fmt::format("{} {:g}, which is too large for float32; use precision 64", subject, value));
  }
  throw InputError(fmt::format("{} {}; replace it with a finite one", subject, std::isnan(value) ? "NaN" : "infinite"));
}

}  // namespace io
}  // namespace inspan
