#pragma once

#include <teem/nrrd.h>

#include <string>

namespace inspan::io {

/// The lines for little-endian samples, followed by those of an older header that are about anything else.
/// Teem 1.12's own writer overruns its buffers on the fields for units.
std::string nrrd_header(const Nrrd& nrrd, std::string_view older, bool gzip);

}  // namespace inspan::io
