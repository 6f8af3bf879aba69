#pragma once

#include <memory>
#include <span>
#include <string>

namespace inspan {

/// XXH3's 128 bits, of all the bytes that it has been given.
class Hash {
 public:
  static constexpr std::size_t digits = 32;

  Hash();
  Hash& add(std::span<const std::byte> bytes);
  Hash& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }
  /// In lower-case hexadecimal.
  std::string text() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace inspan
