#pragma once

#include "io/format.hpp"

// TIFF and BigTIFF, through libtiff.
namespace inspan::io::tiff {

std::unique_ptr<Reader> open(InputFile file);

}  // namespace inspan::io::tiff
