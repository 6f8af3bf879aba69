#pragma once

#include <chrono>

#include "module.hpp"

namespace inspan::python {

using Clock = std::chrono::steady_clock;

/// One call from Python, as the team's callbacks on the same thread find it.
class Call {
 public:
  explicit Call(nb::handle progress) : progress_(progress), outer_(std::exchange(present, this)) {}
  ~Call() { present = outer_; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  template <class Work>
  auto run(Work work) {
    try {
      const nb::gil_scoped_release unlocked;
      return work();
    } catch (const Cancelled&) {
      if (!stop_) throw Error("another rank stopped the job");
      std::rethrow_exception(stop_);
    }
  }

  static void tell(const Progress& progress) {
    if (present->progress_.is_none()) return;
    present->attend([&] { present->progress_(nb::cast(progress, nb::rv_policy::copy)); });
  }

  static bool must_stop() {
    using namespace std::chrono_literals;
    if (Clock::now() > present->checked_ + 50ms) {
      present->attend([] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
      });
      present->checked_ = Clock::now();
    }
    return present->stop_ != nullptr;
  }

  /// An exception from the last progress has had no step left to stop.
  void finish() const {
    if (stop_) std::rethrow_exception(stop_);
  }

 private:
  /// What Python raises cancels the job, which leaves whole steps in the arrays.
  template <class Action>
  void attend(Action action) {
    const nb::gil_scoped_acquire locked;
    try {
      if (!stop_) action();
    } catch (const nb::python_error&) {
      stop_ = std::current_exception();
    }
  }

  static inline thread_local Call* present = nullptr;
  nb::handle progress_;
  Call* outer_;
  Clock::time_point checked_ = Clock::now();
  std::exception_ptr stop_;
};

/// In a forked child it starts afresh.
class Crew {
 public:
  explicit Crew(TeamOptions options) : options_(with_callbacks(std::move(options))), team_(open()) {}

  template <class Work>
  auto run(nb::handle progress, Work work) {
    if (team_.is_inherited()) team_ = open();
    Call call(progress);
    auto result = call.run([&] { return work(team_.get()); });
    call.finish();
    return result;
  }

 private:
  static TeamOptions with_callbacks(TeamOptions options) {
    options.progress = Call::tell;
    options.cancel = Call::must_stop;
    return options;
  }
  Unforked<Team> open() const {
    const nb::gil_scoped_release unlocked;
    return Unforked(Team(options_));
  }

  TeamOptions options_;
  Unforked<Team> team_;
};

std::vector<Argument> arguments_of(const nb::list& given);
void bind_workloads(nb::class_<Crew>& type);

}  // namespace inspan::python
