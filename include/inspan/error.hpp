#pragma once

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

}  // namespace inspan
