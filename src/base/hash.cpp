#include "base/hash.hpp"

#define XXH_INLINE_ALL
#include <fmt/core.h>
#include <xxhash.h>

namespace inspan {

struct Hash::State {
  XXH3_state_t sums;
};

Hash::Hash() : state_(std::make_shared<State>()) { XXH3_128bits_reset(&state_->sums); }

Hash& Hash::add(std::span<const std::byte> bytes) {
  XXH3_128bits_update(&state_->sums, bytes.data(), bytes.size());
  return *this;
}

std::string Hash::text() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(&state_->sums);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace inspan
