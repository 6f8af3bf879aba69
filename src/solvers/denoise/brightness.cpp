// A curvature flow of a picture's brightness, and diffusion of its chromaticity, along the last two axes of space.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "inspan/maths.hpp"
#include "solvers/denoise/flow.hpp"
#include "solvers/denoise/pieces.hpp"

namespace inspan {
namespace solvers {
namespace {

using std::numbers::sqrt3;

/// The flow's scale runs from `black` to `black + full_scale`. Only differences enter it, and with black above zero
/// they cannot get small enough for their cubes to be subnormal.
constexpr double black = 1, full_scale = 255;
/// The flow has no linear limit. Beyond this step, faint noise was seen to grow instead of fading.
constexpr double largest_dt = 0.5;
constexpr double default_dt = 0.25, chroma_dt = 0.2;

/// M_t = cbrt(M_xx M_y^2 - 2 M_x M_y M_xy + M_yy M_x^2) / (1 + |grad M|)
Kernel record_brightness(Form form) {
  Tracer tracer;
  const Expr m = tracer.field(form.type, Boundary::clamp);
  const Expr dt = tracer.param(form.type);
  const Space space(tracer, form);
  const int y = form.rank - 2, x = form.rank - 1;
  const auto first2 = [&](const Expr& u, int axis) { return space.over_spacing(space.across(u, axis), axis); };
  const auto second = [&](int axis) { return space.over_area(fma(-2.0, m, space.beside(m, axis)), axis); };
  const Expr m_x2 = first2(m, x), m_y2 = first2(m, y), m_xy4 = first2(m_y2, x), m_xx = second(x), m_yy = second(y);
  const Expr xx4 = square(m_x2), yy4 = square(m_y2);
  const Expr bend4 = fma(m_xx, yy4, fma(m_yy, xx4, -0.5 * m_x2 * m_y2 * m_xy4));
  const Expr speed = cbrt(bend4) * fast_reciprocal(fma(0.5, sqrt(xx4 + yy4), 1.0));
  constexpr double cbrt_of_quarter = 0.6299605249474366;
  tracer.phase({space.if_inside(fma(cbrt_of_quarter * dt, speed, m), m)});
  return tracer.finish();
}

/// C_t = Laplacian(C) + C |grad C|^2, and then back to unit length.
Kernel record_chromaticity(Form form) {
  Tracer tracer;
  std::vector<Expr> c;
  for (int colour = 0; colour < 3; ++colour) c.push_back(tracer.field(form.type, Boundary::clamp));
  const Expr dt = tracer.param(form.type);
  const Space space(tracer, form);
  const auto over_colours = [&](const auto& term) { return term(c[0]) + term(c[1]) + term(c[2]); };
  const auto over_axes = [&](const auto& term) {
    return space.over_area(term(form.rank - 1), form.rank - 1) + space.over_area(term(form.rank - 2), form.rank - 2);
  };
  const Expr gradient4 =
      over_colours([&](const Expr& u) { return over_axes([&](int axis) { return square(space.across(u, axis)); }); });
  const Expr own_weight = fma(0.25, gradient4, over_axes([&](int) { return cast(-2.0, form.type); }));
  for (Expr& u : c)
    u = space.if_inside(fma(dt, fma(own_weight, u, over_axes([&](int axis) { return space.beside(u, axis); })), u), u);
  const Expr inverse_length = fast_rsqrt(over_colours(square));
  for (Expr& u : c) u *= inverse_length;
  tracer.phase(c);
  return tracer.finish();
}

/// Turns samples into M = |(R, G, B)| / sqrt(3), which has the flow's range, and C = (R, G, B) / |(R, G, B)|.
template <class T>
void split_colour(std::array<AnyArray, 3>& c, AnyArray& brightness, const Units levels) {
  // Far below any step of the samples, this makes black grey with no branch.
  constexpr double trace = 1e-12;
  const std::array planes{Array<T>(c[0]).write(), Array<T>(c[1]).write(), Array<T>(c[2]).write()};
  in_pieces(Array<T>(brightness).write(), [&](std::int64_t first, std::span<T> m) {
    T *r = &planes[0][first], *g = &planes[1][first], *b = &planes[2][first];
    for (std::size_t i = 0; i < m.size(); ++i) {
      const auto red = static_cast<T>(levels.cell(r[i]) + trace), green = static_cast<T>(levels.cell(g[i]) + trace),
                 blue = static_cast<T>(levels.cell(b[i]) + trace);
      const T length = std::sqrt(red * red + green * green + blue * blue);
      r[i] = red / length;
      g[i] = green / length;
      b[i] = blue / length;
      m[i] = static_cast<T>(black + length * std::numbers::inv_sqrt3);
    }
  });
}

template <class T>
void join_colour(const AnyArray& colour, const AnyArray& brightness, const Units levels) {
  const std::span<const T> m = Array<T>(brightness).read();
  in_pieces(Array<T>(colour).write(), [&](std::int64_t first, std::span<T> c) {
    for (std::size_t i = 0; i < c.size(); ++i)
      c[i] = static_cast<T>(levels.sample((m[first + i] - black) * sqrt3 * c[i]));
  });
}

Survey merge_colours(std::span<const Survey> c) {
  const bool constant = std::ranges::all_of(c, &Survey::constant);
  const double low = std::min({c[0].low, c[1].low, c[2].low});
  const double high = constant ? low : std::max({c[0].high, c[1].high, c[2].high});
  return {.low = low,
          .high = high,
          .sigma = std::hypot(c[0].sigma, c[1].sigma, c[2].sigma) / sqrt3,
          .detail = (c[0].detail + c[1].detail + c[2].detail) / 3};
}

class Brightness final : public Flow {
 public:
  explicit Brightness(const Job& job) : Flow(job) {
    require_rank("brightness", job.rank(), 2);
    require_stable(largest_dt);
    require_count("denoise", "chroma steps", job.options.chroma_steps.value_or(0));
    if (job.options.chroma_steps && !colour_)
      throw InputError(
          "denoise: brightness has no use for chroma steps here; leave them out, or use an image with three colours");
    if (colour_ && std::max(job.options.steps.values().size(), job.options.dt.values().size()) > 1)
      throw InputError("denoise: brightness takes the three colours together; give one value of steps and of dt");
  }

  int colours_together() const override { return colour_ ? 3 : 1; }

  /// The times are near the best PSNR on the synthetic pictures that Perona-Malik's defaults come from. The flow's
  /// speed hardly depends on the contrast, so they grow with the noise. The floor serves a range that a few outliers
  /// stretch.
  Settings choose(std::span<const Survey> channels, std::int64_t group) const override {
    const Survey survey = colour_ ? merge_colours(channels) : channels[0];
    const double sigma = survey.constant() ? 0 : full_scale * std::min(survey.sigma / survey.range(), 0.5);
    const double brightness_sigma = colour_ ? sigma / sqrt3 : sigma;
    const double detail = colour_ ? 3 * survey.detail : survey.detail;
    const double time =
        std::max(1.55 * brightness_sigma / std::pow(detail + 0.15, 0.2), std::min(30 * brightness_sigma, 1.5));
    const std::int64_t chroma_steps =
        colour_ && job_.options.steps.of(group) != 0 ? std::llround(0.07 * sigma / chroma_dt) : 0;
    return stepping({.survey = survey, .chroma_steps = job_.options.chroma_steps.value_or(chroma_steps)}, group, time,
                    default_dt);
  }

  Parameters describe(const Settings& settings) const override {
    Parameters parameters{{"dt", settings.dt}, {"steps", settings.steps}};
    if (colour_) parameters["chroma_steps"] = settings.chroma_steps;
    return parameters;
  }
  bool changes(const Settings& settings) const override { return settings.steps > 0 || settings.chroma_steps > 0; }

  Shape reach(const Settings& settings) const override {
    Shape reach(job_.rank(), std::max(settings.steps, settings.chroma_steps));
    if (job_.rank() == 3) reach[0] = 0;
    return reach;
  }
  /// Colours are split and joined in memory.
  bool needs_memory() const override { return colour_; }
  int grids() const override { return colour_ ? 8 : 2; }
  std::int64_t runs(const Settings& /*settings*/) const override { return colour_ ? 2 : 1; }

  std::vector<std::pair<std::string, Kernel>> kernels() const override {
    std::vector<std::pair<std::string, Kernel>> all{{"brightness", recorded_once<record_brightness>(job_.form)}};
    if (colour_) all.emplace_back("chromaticity", recorded_once<record_chromaticity>(job_.form));
    return all;
  }

  Report run(Team& team, Patch& patch, const Settings& settings) const override {
    const Survey& survey = settings.survey;
    Units levels{full_scale / survey.range(), survey.range() / full_scale, survey.low, 0, {survey.low, survey.high}};
    if (colour_) return run_colour(team, patch, settings, levels);
    levels.bias = black;
    const AnyArray m = patch.load(levels, 0, survey.low);
    const Report report = flow(team, patch, m, settings);
    patch.store(m, levels);
    return report;
  }

 private:
  Report flow(Team& team, const Patch& patch, const AnyArray& m, const Settings& settings) const {
    if (job_.options.checkpoint.skip_runs(1)) return {};
    return iterate(team, recorded_once<record_brightness>(job_.form), settings.steps,
                   patch.arguments({m, settings.dt}));
  }

  Report run_colour(Team& team, Patch& patch, const Settings& settings, const Units& levels) const {
    const bool single = job_.form.type == Type::float32;
    std::array c{patch.load({}, 0, levels.zero), patch.load({}, 1, levels.zero), patch.load({}, 2, levels.zero)};
    AnyArray m = patch.zeros();
    (single ? split_colour<float> : split_colour<double>)(c, m, levels);
    Report report = flow(team, patch, m, settings);
    report += job_.options.checkpoint.run(team, recorded_once<record_chromaticity>(job_.form),
                                          {.steps = settings.chroma_steps},
                                          patch.arguments({c[0], c[1], c[2], chroma_dt}), {m});
    for (int colour = 0; colour < 3; ++colour) {
      (single ? join_colour<float> : join_colour<double>)(c[colour], m, levels);
      patch.store(c[colour], {}, colour);
    }
    return report;
  }

  bool colour_ = job_.info.colours() == 3;
};

}  // namespace

std::unique_ptr<Flow> brightness_flow(const Job& job) { return std::make_unique<Brightness>(job); }

}  // namespace solvers

const Kernel& brightness_kernel(Type type, int rank) {
  using namespace solvers;
  return recorded_once<record_brightness>(checked_form(Model::brightness, type, rank, 2));
}

const Kernel& chromaticity_kernel(Type type, int rank) {
  using namespace solvers;
  return recorded_once<record_chromaticity>(checked_form(Model::brightness, type, rank, 2));
}

}  // namespace inspan
