#pragma once

#include "inspan/input_file.hpp"
#include "io/text.hpp"

namespace inspan::io {

/// Without its byte-order mark.
inline std::string read_text(const std::filesystem::path& path, std::int64_t most_megabytes) {
  InputFile file(path);
  if (file.size() > most_megabytes * 1'000'000)
    file.fail("it is larger than " + std::to_string(most_megabytes) + " MB");
  std::string text(file.size(), '\0');
  file.read(std::as_writable_bytes(std::span(text)));
  if (text.contains('\0')) file.fail("it is UTF-16, or not text at all; save it as UTF-8");
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

}  // namespace inspan::io
