#pragma once

#include "case.hpp"
#include "inspan/team.hpp"

namespace bench {

/// A field starts as noise in [low, low + span).
struct Range {
  double low = 0;
  double span = 1;
};

/// A kernel and its arguments. bench/harness/suite.py gives the peers the same ones.
struct Member {
  int rank = 0;
  inspan::Kernel kernel;
  std::vector<Range> fields;
  std::vector<double> params{};
};

/// Throws InputError at an unknown member, or a rule or a number of axes that it does not take.
Member member_of(const Case& job);

/// A kernel that fills one field from its index. Its arguments are the array, the field's number, `low` and `span`.
/// The noise is a multiple of 1/1024, so every implementation makes the same bits.
inspan::Kernel noise_kernel(inspan::Type type, int rank);

/// The member's fields, filled on the devices, and then its params.
std::vector<inspan::Argument> arguments_of(inspan::Team& team, const Case& job, const Member& member);

/// The case's steps, with a source and a square of receivers near the top if it has any.
inspan::Run run_of(const Case& job);

}  // namespace bench
