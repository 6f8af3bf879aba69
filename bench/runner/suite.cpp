#include "suite.hpp"

#include <fmt/core.h>

#include "inspan/denoise.hpp"
#include "inspan/error.hpp"
#include "inspan/heat.hpp"
#include "stencils/box.hpp"
#include "stencils/conductivity.hpp"
#include "stencils/fdtd.hpp"
#include "stencils/gray_scott.hpp"
#include "stencils/wave.hpp"

namespace bench {
namespace {

using inspan::Boundary;
using inspan::InputError;

constexpr Range unit{0.25, 0.5};

Member heat(const Case& job, int rank) {
  const auto with = [&](inspan::HeatBoundary boundary) {
    return Member{rank, inspan::heat_kernel(job.type, rank, boundary), {unit}, {0.125}};
  };
  if (job.rule == Boundary::fixed) return with(inspan::HeatBoundary::fixed);
  if (job.rule == Boundary::clamp) return with(inspan::HeatBoundary::insulated);
  if (job.rule == Boundary::periodic) return with(inspan::HeatBoundary::periodic);
  throw InputError("heat takes the rules fixed, clamp and periodic; box9 and box27 take any");
}

Member denoiser(const Case& job, Member member) {
  if (job.rule != Boundary::clamp) throw InputError(fmt::format("{} takes only the rule clamp", job.member));
  return member;
}

template <class T>
Member find(const Case& job) {
  const auto& name = job.member;
  if (name == "heat1d") return heat(job, 1);
  if (name == "heat2d" || name == "hot-spot" || name == "warm-plate") return heat(job, 2);
  if (name == "heat3d") return heat(job, 3);
  if (name == "conductivity") return {2, examples::conductivity_kernel<T>(job.rule), {unit, unit}, {0.25}};
  if (name == "box9") return {2, examples::box9_kernel<T>(job.rule), {unit}};
  if (name == "box27") return {3, examples::box27_kernel<T>(job.rule), {unit}};
  if (name == "wave") return {3, examples::wave_kernel<T>(job.rule), {unit, unit, {0.25, 0.125}}};
  if (name == "gray-scott") {
    return {2, examples::gray_scott_kernel<T>(job.rule), {unit, {0.125, 0.25}}, {0.04, 0.05}};
  }
  if (name == "fdtd") return {2, examples::fdtd_kernel<T>(job.rule), {unit, unit, unit}, {0.5}};
  if (name == "perona-malik") return denoiser(job, {2, inspan::perona_malik_kernel(job.type, 2), {unit}, {0.2, 0.2}});
  if (name == "brightness") return denoiser(job, {2, inspan::brightness_kernel(job.type), {{64, 128}}, {0.25}});
  throw InputError(fmt::format("unknown member '{}': bench/README.md lists them", name));
}

}  // namespace

Member member_of(const Case& job) {
  auto member = job.type == inspan::Type::float32 ? find<float>(job) : find<double>(job);
  if (std::ssize(job.shape) != member.rank) {
    throw InputError(fmt::format("{} takes {} axes, not {}", job.member, member.rank, job.shape.size()));
  }
  return member;
}

inspan::Kernel noise_kernel(inspan::Type type, int rank) {
  constexpr int period = 61;
  inspan::Tracer tracer;
  tracer.field(type, Boundary::clamp);
  auto n = tracer.param(inspan::Type::int64) + 1;
  const auto low = tracer.param(type), span = tracer.param(type);
  for (int axis = 0; axis < rank; ++axis) n = n * period + inspan::index(axis) % period;
  const auto noise = ((n * n * 1640531) >> 14) & 1023;
  tracer.phase({low + span * cast(noise, type) / 1024});
  return tracer.finish();
}

std::vector<inspan::Argument> arguments_of(inspan::Team& team, const Case& job, const Member& member) {
  const auto noise = noise_kernel(job.type, member.rank);
  std::vector<inspan::Argument> arguments;
  for (const auto& [low, span] : member.fields) {
    const inspan::AnyArray field(job.type, job.shape);
    team.iterate(noise, 1, field, std::ssize(arguments), low, span);
    arguments.emplace_back(field);
  }
  arguments.insert(arguments.end(), member.params.begin(), member.params.end());
  return arguments;
}

inspan::Run run_of(const Case& job) {
  inspan::Run run{.steps = job.steps};
  if (job.receivers == 0) return run;
  const auto& shape = job.shape;
  if (shape.size() != 3) throw InputError("receivers need a grid of 3 axes");
  run.sources = {
      {.point = {.cell = {shape[0] / 4, shape[1] / 2, shape[2] / 2}}, .values = examples::ricker(job.steps)}};
  const auto side = static_cast<std::int64_t>(std::ceil(std::sqrt(job.receivers)));
  for (std::int64_t i = 0; i < job.receivers; ++i) {
    const auto along = [&](int axis, std::int64_t place) { return (2 * place + 1) * shape[axis] / (2 * side); };
    run.probes.push_back({.cell = {shape[0] / 16, along(1, i / side), along(2, i % side)}});
  }
  return run;
}

}  // namespace bench
