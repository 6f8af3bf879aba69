#include <fmt/core.h>

#include "base/system.hpp"
#include "inspan/array.hpp"
#include "inspan/error.hpp"

namespace inspan {

double free_memory() { return static_cast<double>(system::available_memory()); }

void require_memory(double bytes, std::string_view what) {
  if (bytes <= system::trivial_bytes) return;
  const double available = free_memory();
  if (bytes > available) {
    throw InputError(fmt::format("{} cannot fit in memory: it needs {:.1f} GB, and {:.1f} GB is free", what,
                                 bytes / 1e9, available / 1e9));
  }
}

}  // namespace inspan
