#include "arguments.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "inspan/error.hpp"
#include "values.hpp"

namespace inspan::cli {
namespace {

template <class T>
using Names = std::vector<std::pair<std::string, T>>;

template <class T>
Names<T> named(const std::vector<T>& values) {
  Names<T> names;
  for (const T value : values) names.emplace_back(name_of(value), value);
  return names;
}

template <class T>
Names<T> named(std::initializer_list<T> values) {
  return named(std::vector(values));
}

/// Declares a command's flags under one heading of its help.
class Flags {
 public:
  Flags(CLI::App& app, std::string heading) : app_(app), heading_(std::move(heading)) {}

  CLI::Option* toggle(const std::string& name, bool& target, const std::string& help) {
    return app_.add_flag(name, target, help)->group(heading_);
  }

  template <class Target, class Parse>
  CLI::Option* value(const std::string& name, const std::string& kind, Target& target, Parse parse,
                     const std::string& help) {
    return add(name, kind, help, [&target, parse](const std::string& text) { target = parse(text); });
  }

  template <class Target, class T>
  CLI::Option* choice(const std::string& name, Target& target, const Names<T>& names, const std::string& help) {
    std::string kind;
    for (const auto& entry : names) kind += (kind.empty() ? "" : "|") + entry.first;
    const auto parse = [names, kind](const std::string& text) {
      for (const auto& entry : names) {
        if (entry.first == text) return entry.second;
      }
      throw InputError(fmt::format("expected {}, not '{}'", kind, text));
    };
    return value(name, kind, target, parse, help);
  }

 private:
  CLI::Option* add(const std::string& name, const std::string& kind, const std::string& help,
                   const std::function<void(const std::string&)>& store) {
    const auto store_or_name_flag = [name, store](const std::string& text) {
      try {
        store(text);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", name.substr(name.find("--")), error.what()));
      }
    };
    return app_.add_option_function<std::string>(name, store_or_name_flag, help)->type_name(kind)->group(heading_);
  }

  CLI::App& app_;
  std::string heading_;
};

int parse_small_count(std::string_view text) {
  return static_cast<int>(std::min<std::int64_t>(parse_count(text), std::numeric_limits<int>::max()));
}

Names<Type> precisions() { return {{"32", Type::float32}, {"64", Type::float64}}; }

void declare_boundary(Flags& flags, HeatBoundary& boundary) {
  flags.choice("--boundary", boundary, named({HeatBoundary::fixed, HeatBoundary::insulated, HeatBoundary::periodic}),
               "What happens at the edges (default: fixed)");
}

void declare_model(Flags& flags, std::optional<Model>& model, std::optional<EdgeStop>& edge_stop,
                   std::string_view otherwise) {
  flags.choice("--model", model, named(std::vector(std::from_range, models)),
               "The model (default: " + std::string(otherwise) + ")");
  flags.choice("--edge-stop", edge_stop, named({EdgeStop::exponential, EdgeStop::rational, EdgeStop::tukey}),
               "perona-malik: how diffusion falls off at an edge");
}

void declare_job(CLI::App& app, JobFlags& job, const std::string& output_help) {
  Flags out(app, "Output");
  out.value("-o,--output", "PATH", job.output, parse_text, output_help);
  out.toggle("--overwrite", job.overwrite, "Let the output replace the input");
  out.value("--report", "FILE.json", job.report, parse_text, "Write times, shares and parameters as JSON");
  auto* trace =
      out.value("--trace", "FILE.json", job.trace, parse_text, "Write what each device did when, for ui.perfetto.dev");
  out.toggle("--explain", job.explain, "Print the plan and its predicted cost, and run nothing")->excludes(trace);
  out.toggle("-q,--quiet", job.quiet, "Print no progress and no summary");

  Flags room(app, "Long and large jobs");
  auto* checkpoint = room.value("--checkpoint", "FILE", job.checkpoint.path, parse_text,
                                "Keep the job's progress there until it is done");
  room.toggle("--resume", job.checkpoint.resume, "Go on from the checkpoint, if there is one")->needs(checkpoint);
  room.value("--checkpoint-every", "S", job.checkpoint.every_seconds, parse_number,
             "Seconds between two (default: 10, or more for a large grid)")
      ->needs(checkpoint);
  room.value("--memory", "SIZE", job.memory_bytes, parse_bytes, "The most of the host's memory to use, such as 2G");
  room.value("--scratch", "FOLDER", job.scratch, parse_text,
             "For a grid that does not fit (default: the output's folder)");

  Flags team(app, "Team");
  team.value("--devices", "LIST", job.team.devices, parse_text, "Such as cpu,cuda:0 (default: all that pay)");
  team.value("--fpga-binary", "FILE", job.team.fpga_binary, parse_text,
             "Built from the source of inspan emit, for the FPGA among the devices");
  const Names<Balance> balances{
      {"dynamic", Balance::dynamic}, {"static", Balance::measured}, {"equal", Balance::equal}};
  auto* balance = team.choice("--balance", job.team.balance, balances, "How to split the work (default: dynamic)");
  team.value("--shares", "LIST", job.team.shares, parse_numbers, "A fixed split, such as 0.3,0.7")->excludes(balance);
  team.choice("--precision", job.precision, precisions(),
              "Bits to compute in (default: 32, but 64 for a case or an input that needs it)");
  team.toggle("--fast-math", job.team.fast_math, "Give up equal bits on every device, for speed");
  team.toggle("--alone", job.alone, "Under mpirun, do not join the other ranks");
  team.toggle("--tune", job.team.tune, "Search for the fastest schedule, and remember it");
}

void declare_bench(CLI::App& app, BenchCommand& bench) {
  Flags flags(app, "Options");
  flags.value("--devices", "LIST", bench.devices, parse_text, "Such as cpu,cuda:0 (default: all)");
  flags.value("--size", "SHAPE", bench.size, parse_size, "The grid (default: 8192x8192, or 16384x16384 with a GPU)");
  flags.value("--seconds", "S", bench.seconds, parse_number, "The length of each timed run (default: up to 2)");
  flags.toggle("--json", bench.json, "Print JSON");
}

void declare_heat(CLI::App& app, HeatCommand& heat, CaseCommand& problem) {
  Flags engineered(app, "A case: parts, materials, watts and boundaries");
  app.add_option("CASE", problem.file, "A case file, in TOML")->type_name("FILE");
  engineered.toggle("--refine", problem.options.refine, "Solve it again with every cell halved, and report the change");
  engineered.value("--slice", "PLANE", problem.options.slice, parse_text,
                   "Of a 3D heat map, such as z=0.001 (default: through the hottest cell)");

  Flags flags(app, "Or a bare grid");
  auto* init = flags.value("--init", "FILE", heat.init, parse_text, "The starting temperatures");
  flags.value("--size", "SHAPE", heat.size, parse_size, "Start from a built-in field, such as 4096x4096")
      ->excludes(init);
  flags.value("--steps", "N", heat.options.steps, parse_count,
              fmt::format("Time steps (default: {})", heat.options.steps));
  flags.value("--fourier", "R", heat.options.fourier, parse_number,
              "Diffusivity * time step / spacing^2 (default: 0.8 of the stable limit)");
  declare_boundary(flags, heat.options.boundary);
  const Names<Underflow> underflows{
      {"automatic", Underflow::automatic}, {"keep", Underflow::keep}, {"flush", Underflow::flush}};
  flags.choice("--underflow", heat.options.underflow, underflows,
               "Whether vanishingly small values become zero (default: automatic)");
  declare_job(app, heat.job,
              "The temperatures as .npy; for a case also .vtr, .pvd, .png or .csv, and any number of them");
  app.get_option("--output")->take_last();
}

Command checked(const CLI::App& app, const HeatCommand& heat, CaseCommand problem) {
  const std::vector<std::string>& outputs = app.get_option("--output")->results();
  const bool has_case = app.count("CASE") > 0;
  const std::vector<std::string> unused =
      has_case ? std::vector<std::string>{"--init",      "--size",       "--steps",   "--fourier",  "--boundary",
                                          "--underflow", "--checkpoint", "--scratch", "--overwrite"}
               : std::vector<std::string>{"--refine", "--slice"};
  for (const std::string& flag : unused) {
    if (app.count(flag) > 0)
      throw InputError(
          fmt::format("{} is for {}", flag, has_case ? "a bare grid, and not for a case file" : "a case file"));
  }
  if (!has_case && outputs.size() > 1) throw InputError("a bare grid has one output");
  if (!has_case) return heat;
  problem.job = heat.job;
  problem.job.output.clear();
  problem.options.outputs.assign(outputs.begin(), outputs.end());
  problem.options.precision = heat.job.precision.value_or(Type::float64);
  return problem;
}

void declare_denoise(CLI::App& app, DenoiseCommand& denoise) {
  const auto store_inputs = [&](const std::vector<std::string>& names) {
    denoise.inputs.assign(names.begin(), names.end());
  };
  app.add_option_function<std::vector<std::string>>("IN", store_inputs, "Pictures, volumes, or folders of slices")
      ->type_name("FILE")
      ->required();

  DenoiseOptions& options = denoise.options;
  Flags flags(app, "Model (what is not given follows from the noise; a list has a value for each channel)");
  declare_model(flags, options.model, options.edge_stop, "learned, or else the first that takes the other flags");
  flags.value("--sigma", "S", options.sigma, parse_numbers, "The noise's standard deviation, in the image's units");
  flags.value("--steps", "N", options.steps, parse_counts, "Time steps; for tv, passes of Chambolle's method");
  flags.value("--dt", "T", options.dt, parse_numbers, "The time step");
  flags.value("--kappa", "K", options.kappa, parse_numbers, "perona-malik: the edge threshold, in the image's units");
  flags.value("--chroma-steps", "N", options.chroma_steps, parse_count, "brightness: time steps for the colour");
  flags.value("--conductance", "C", options.conductance, parse_numbers,
              "gradient: the edge threshold over the mean gradient");
  flags.value("--update-interval", "N", options.update_interval, parse_count,
              "gradient: steps between two means (default: 1)");
  flags.value("--weight", "W", options.weight, parse_numbers, "tv: the weight of the variation, in the image's units");
  flags.value("--iterations", "N", options.iterations, parse_counts, "tv: iterations of the default method");

  Flags learned(app, "The learned model");
  learned.choice("--quality", options.quality, named({Quality::fast, Quality::best}),
                 "For grey pictures (default: fast)");
  learned.value("--strength", "F", options.strength, parse_number, "Scales the noise's level (default: 1)");
  learned.value("--gain", "G", options.gain, parse_numbers,
                "A sample s has the variance G * (s - D), as counts of photons have");
  learned.value("--dark", "D", options.dark, parse_numbers, "The sample that has no noise");
  learned.value("--correlation", "R", options.correlation, parse_numbers,
                "Of the noise between neighbours, from 0 to 0.8");
  learned.value("--slice-correlation", "R", options.slice_correlation, parse_numbers,
                "The same from one slice to the next");
  learned.choice("--colours", options.colours, named({Colours::together, Colours::apart}), "Of an RGB picture");

  ReadOptions& reading = denoise.reading;
  Flags input(app, "Input (what the file does not say)");
  input.value("--axes", "LETTERS", reading.axes, parse_text,
              "Such as zyx or tyx: z, y, x space; t frames; c channels; a channels with alpha");
  input.value("--spacing", "LIST", reading.spacing, parse_numbers,
              "Between cells on each axis of space, such as 2,0.5,0.5");
  input.value("--unit", "NAME", reading.unit, parse_text, "Of the spacing, such as um or mm");
  input.value("--shape", "SHAPE", reading.shape, parse_shape, "Of a file of bare samples, such as 100x512x512");
  input.value("--dtype", "TYPE", reading.dtype, parse_text,
              "Of bare samples, such as uint16, or uint16be for big-endian");
  input.value("--offset", "BYTES", reading.offset, parse_count, "Before bare samples");

  Flags part(app, "Parts and previews");
  part.value("--mask", "FILE", denoise.job.mask, parse_text, "Denoise only where it is not zero");
  part.value("--crop", "RANGES", options.crop, parse_text,
             "Only this region, with the settings of the whole: 0:64,100:300 or t=0,y=100:300");
  part.value("--compare", "FILE.png", denoise.job.compare, parse_text, "Draw before, after and what was removed");
  declare_job(app, denoise.job, "The result; a folder if there are several inputs");
}

void declare_dc(CLI::App& app, DcCommand& dc) {
  app.add_option("NETLIST", dc.file, "Resistors and sources, in SPICE's format")->type_name("FILE")->required();
  declare_job(app, dc.job, "A line for each node, with its voltage");
  for (const char* unused : {"--overwrite", "--explain", "--resume", "--checkpoint-every", "--checkpoint", "--memory",
                             "--scratch", "--fpga-binary", "--precision", "--tune"})
    app.remove_option(app.get_option(unused));
}

Flags declare_emit(CLI::App& app, EmitCommand& emit) {
  EmitOptions& options = emit.options;
  Flags flags(app, "Options");
  flags.choice("--target", options.target, named({Target::fpga, Target::opencl, Target::cuda, Target::c}),
               "The language (default: fpga)");
  flags.value("-o,--output", "FILE", emit.output, parse_text, "Where the source goes (default: standard output)");
  flags.value("--rank", "N", emit.rank, parse_small_count, "The grid's axes (default: 2)");
  flags.choice("--precision", emit.precision, precisions(), "Bits to compute in (default: 32)");
  flags.toggle("--fast-math", options.fast_math, "Give up equal bits on every device, for speed");
  flags.value("--fused-steps", "N", options.fused_steps, parse_small_count,
              "The most steps in a pass (default: the fastest)");
  Flags fpga(app, "What an FPGA has to spare");
  fpga.value("--on-chip", "SIZE", options.on_chip_bytes, parse_bytes, "Of on-chip memory (default: 3M)");
  fpga.value("--multipliers", "N", options.multipliers, parse_small_count,
             fmt::format("Arithmetic blocks (default: {})", options.multipliers));
  return flags;
}

EmitCommand checked(const CLI::App& app, EmitCommand emit) {
  emit.heat = app.got_subcommand("heat");
  const CLI::App& solver = *app.get_subcommands().front();
  if (emit.options.target != Target::fpga && solver.count("--on-chip") + solver.count("--multipliers") > 0)
    throw InputError("--on-chip and --multipliers are for --target fpga");
  return emit;
}

}  // namespace

Command parse_arguments(int argc, const char* const* argv) {
  CLI::App app("Runs heat diffusion and image denoising on all of a machine's processors at once.", "inspan");
  app.set_version_flag("--version", "inspan " INSPAN_VERSION);
  app.require_subcommand(0, 1);

  DevicesCommand devices;
  BenchCommand bench;
  HeatCommand heat;
  DenoiseCommand denoise;
  app.add_subcommand("devices", "List the devices, and why any cannot be used")
      ->add_flag("--json", devices.json, "Print JSON");
  declare_bench(*app.add_subcommand("bench", "Time each device alone, and the team"), bench);
  CaseCommand problem;
  declare_heat(*app.add_subcommand("heat", "Solve a case of heat conduction, or diffuse heat on a bare grid"), heat,
               problem);
  declare_denoise(*app.add_subcommand("denoise", "Remove noise from pictures or volumes"), denoise);
  DcCommand dc;
  declare_dc(*app.add_subcommand("dc", "Find the voltages in a power grid"), dc);
  EmitCommand emit;
  CLI::App& emitter =
      *app.add_subcommand("emit", "Write a solver's source, as for an FPGA's compiler")->require_subcommand(1);
  Flags heat_source = declare_emit(*emitter.add_subcommand("heat", "The heat solver"), emit);
  declare_boundary(heat_source, emit.boundary);
  Flags denoise_source = declare_emit(*emitter.add_subcommand("denoise", "A denoising model"), emit);
  declare_model(denoise_source, emit.model, emit.edge_stop, "perona-malik");

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return TextCommand{app.help()};
  } catch (const CLI::CallForVersion& version) {
    return TextCommand{fmt::format("{}\n", version.what())};
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see --help", error.what()));
  }
  if (app.got_subcommand("devices")) return devices;
  if (app.got_subcommand("bench")) return bench;
  if (app.got_subcommand("heat")) return checked(*app.get_subcommand("heat"), heat, problem);
  if (app.got_subcommand("denoise")) return denoise;
  if (app.got_subcommand("dc")) return dc;
  if (app.got_subcommand("emit")) return checked(emitter, emit);
  throw InputError("give a command: devices, bench, heat, denoise, dc or emit; see --help");
}

}  // namespace inspan::cli
