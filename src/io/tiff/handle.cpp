#include "io/tiff/handle.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace inspan::io::tiff {

Medium reading(const InputFile& file) {
  const auto read = [&file](std::int64_t offset, std::span<std::byte> bytes) {
    const std::int64_t count = offset < 0 ? 0 : std::clamp<std::int64_t>(file.size() - offset, 0, std::ssize(bytes));
    file.read_at(offset, bytes.first(count));
    return count;
  };
  return {.read = read,
          .end = [&file] { return file.size(); },
          .fail = [&file](const std::string& cause) { file.fail("the TIFF is damaged or of a rare kind: " + cause); }};
}

/// An exception waits until libtiff has returned.
template <class Action>
tmsize_t Handle::guarded(thandle_t self, Action action) {
  auto& handle = *static_cast<Handle*>(self);
  try {
    const std::int64_t count = action(handle.medium_, handle.position_);
    handle.position_ += count;
    return count;
  } catch (...) {
    handle.failure_ = std::current_exception();
    return -1;
  }
}

Handle::Handle(Medium medium, const char* mode) : medium_(std::move(medium)) {
  const auto read = [](thandle_t self, void* bytes, tmsize_t size) {
    return guarded(self, [=](Medium& from, std::int64_t at) {
      return from.read(at, {static_cast<std::byte*>(bytes), static_cast<std::size_t>(size)});
    });
  };
  const auto write = [](thandle_t self, void* bytes, tmsize_t size) {
    return guarded(self, [=](Medium& to, std::int64_t at) {
      return to.write(at, {static_cast<std::byte*>(bytes), static_cast<std::size_t>(size)}), size;
    });
  };
  const auto seek = [](thandle_t self, toff_t offset, int whence) -> toff_t {
    auto& handle = *static_cast<Handle*>(self);
    offset += whence == SEEK_END ? handle.medium_.end() : whence == SEEK_CUR ? handle.position_ : 0;
    return handle.position_ = static_cast<std::int64_t>(offset);
  };
  const auto size = [](thandle_t self) -> toff_t { return static_cast<Handle*>(self)->medium_.end(); };
  const auto complain = [](TIFF*, void* self, const char*, const char* format, va_list values) {
    std::array<char, 200> text{};
    std::vsnprintf(text.data(), text.size(), format, values);
    auto& handle = *static_cast<Handle*>(self);
    if (!std::exchange(handle.complained_, true)) handle.complaint_ = text.data();
    return 1;
  };
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), complain, this);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  tiff_ = TIFFClientOpenExt(
      "it", mode, this, read, write, seek, [](thandle_t) { return 0; }, size, nullptr, nullptr, options.get());
  check(tiff_ != nullptr);
}

Handle::~Handle() { TIFFCleanup(tiff_); }

void Handle::check(bool succeeded) {
  const bool complained = has_complained();
  if (succeeded) return;
  if (failure_) std::rethrow_exception(failure_);
  std::ranges::replace(complaint_, '\n', ' ');
  medium_.fail(complained ? complaint_ : "libtiff gives no cause");
}

bool Handle::has_complained() { return std::exchange(complained_, false); }

}  // namespace inspan::io::tiff
