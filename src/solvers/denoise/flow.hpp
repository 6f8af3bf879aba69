#pragma once

#include "solvers/common.hpp"
#include "solvers/denoise/patch.hpp"

namespace inspan::solvers {

/// How a model treats one channel, or the colours that it takes together.
struct Settings {
  Survey survey;
  std::int64_t steps = 0;
  double dt = 0;        ///< In the options' units.
  double strength = 0;  ///< Kappa, the conductance or the weight, in the options' units.
  std::int64_t chroma_steps = 0;
  /// The learned model's: each channel with the noise that it is taken to have, and whether they go in one run.
  std::vector<Survey> channels{};
  bool together = false;
};

/// What a model reports of its settings. Each value is a count or a real number.
using Parameters = std::map<std::string, Parameter>;
/// One value if the channels agree, or else all of them with commas between.
Parameter for_channels(const std::vector<Parameter>& values);

/// A denoising model, for one job. Its constructor throws InputError at a setting that it cannot work with.
class Flow {
 public:
  explicit Flow(const Job& job) : job_(job) {}
  virtual ~Flow() = default;

  virtual int colours_together() const { return 1; }
  /// What the options leave open follows from the surveys. `group` counts the channels that are treated apart.
  virtual Settings choose(std::span<const Survey> channels, std::int64_t group) const = 0;
  virtual Parameters describe(const Settings& settings) const = 0;
  virtual bool changes(const Settings& settings) const { return settings.steps > 0; }

  /// On each axis, how far a cell's value can spread.
  virtual Shape reach(const Settings& settings) const { return Shape(job_.rank(), settings.steps); }
  /// How many arrays of the grid's shape its runs hold on a CPU, without the mask.
  virtual int grids() const { return 2; }
  /// Whether those cannot stream through the team.
  virtual bool needs_memory() const { return false; }
  virtual double updates_per_cell(const Settings& settings) const {
    return static_cast<double>(settings.steps) + static_cast<double>(settings.chroma_steps);
  }
  /// For one patch.
  virtual Plan explain(Team& team, const Settings& settings, const Shape& grid, Home home) const;
  /// Its calls of Checkpoint::run for one patch.
  virtual std::int64_t runs(const Settings& /*settings*/) const { return 1; }

  /// The first is the one that takes Settings::steps, and the second Settings::chroma_steps.
  virtual std::vector<std::pair<std::string, Kernel>> kernels() const = 0;
  virtual Report run(Team& team, Patch& patch, const Settings& settings) const = 0;

 protected:
  /// Gives the settings the steps and dt that reach `time`, in steps of at most `default_dt`, unless the options say.
  Settings stepping(Settings settings, std::int64_t group, double time, double default_dt) const;
  /// Throws InputError, naming the limit, if the options' dt is not within (0, limit].
  void require_stable(double limit) const;
  Report iterate(Team& team, const Kernel& kernel, std::int64_t steps, const std::vector<Argument>& arguments) const {
    return job_.options.checkpoint.run(team, kernel, {.steps = steps}, arguments);
  }

  const Job& job_;
};

std::unique_ptr<Flow> perona_malik_flow(const Job& job);
std::unique_ptr<Flow> brightness_flow(const Job& job);
std::unique_ptr<Flow> curvature_flow(const Job& job);
std::unique_ptr<Flow> gradient_flow(const Job& job);
std::unique_ptr<Flow> tv_flow(const Job& job);
std::unique_ptr<Flow> learned_flow(const Job& job);

/// For a model's public kernel.
Form checked_form(Model model, Type type, int rank, int least_rank = 1);

}  // namespace inspan::solvers
