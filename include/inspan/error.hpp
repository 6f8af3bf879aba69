#pragma once

#include <cstdint>
#include <stdexcept>

namespace inspan {

/// A job failed. The message is one line that names the cause, followed by a compiler's log if there is one.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller asked for something wrong or impossible. Nothing was changed.
class InputError : public Error {
 public:
  using Error::Error;
};

/// TeamOptions::cancel stopped a run.
class Cancelled : public Error {
 public:
  explicit Cancelled(std::int64_t steps) : Error("the run was cancelled"), steps_(steps) {}

  /// The steps of that run whose result its arrays hold.
  std::int64_t steps() const { return steps_; }

 private:
  std::int64_t steps_;
};

}  // namespace inspan
