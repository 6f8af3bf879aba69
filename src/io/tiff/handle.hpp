#pragma once

#include <tiffio.h>

#include <exception>
#include <functional>

#include "io/format.hpp"

namespace inspan::io::tiff {

/// The bytes that libtiff works on. The functions may throw.
struct Medium {
  /// Returns how many bytes there were.
  std::function<std::int64_t(std::int64_t offset, std::span<std::byte>)> read;
  std::function<void(std::int64_t offset, std::span<const std::byte>)> write;
  /// Where libtiff adds a strip or a directory.
  std::function<std::int64_t()> end;
  /// Throws, with libtiff's words.
  std::function<void(const std::string& cause)> fail;
};

/// The file outlives the result.
Medium reading(const InputFile& file);

/// libtiff's state for one file, for one thread at a time.
class Handle {
 public:
  Handle(Medium medium, const char* mode);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  operator TIFF*() const { return tiff_; }

  /// Throws if a call has failed.
  void check(bool succeeded);
  /// Whether libtiff has reported an error since this was last asked.
  bool has_complained();

  template <class T>
  T get(std::uint32_t tag, T otherwise = {}) const {
    TIFFGetFieldDefaulted(tiff_, tag, &otherwise);
    return otherwise;
  }
  template <class... Value>
  void set(std::uint32_t tag, Value... values) {
    check(TIFFSetField(tiff_, tag, values...) != 0);
  }

 private:
  template <class Action>
  static tmsize_t guarded(thandle_t self, Action action);

  Medium medium_;
  std::int64_t position_ = 0;
  std::exception_ptr failure_;
  std::string complaint_;
  bool complained_ = false;
  TIFF* tiff_ = nullptr;
};

}  // namespace inspan::io::tiff
