#include "io/text.hpp"

#include <iconv.h>

#include <cstdint>

namespace inspan::io {

std::string recoded(std::string_view text, const char* from, const char* to) {
  std::string result(2 * text.size(), '\0');
  char* in = const_cast<char*>(text.data());
  char* out = result.data();
  std::size_t in_left = text.size(), out_left = result.size();
  iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return {};
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  result.resize(result.size() - out_left);
  return result;
}

}  // namespace inspan::io
