#pragma once

#include "inspan/array.hpp"

namespace inspan::cli {

/// A starting field that is the same on every machine and in both precisions: a rough background between 1 and 2,
/// and a block that is 4 hotter over the middle half of each axis.
AnyArray hot_block(Type type, const Shape& shape, Home home = Home::memory);

}  // namespace inspan::cli
