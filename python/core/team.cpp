// A team, and all that runs on one. Python's lock is free meanwhile.
#include "crew.hpp"
#include "inspan/denoise.hpp"
#include "inspan/heat.hpp"

namespace inspan::python {
namespace {

Checkpoint or_none(const Checkpoint* checkpoint) { return checkpoint != nullptr ? *checkpoint : Checkpoint(); }
Home home_of(bool in_memory) { return in_memory ? Home::memory : Home::rows; }
RowSink sink_of(const Cells& cells, const nb::callable& take) {
  return rows_through(cells.get().type(), cells.get().shape(), take);
}

void bind_options(nb::module_& module) {
  nb::enum_<Balance>(module, "Balance")
      .value("dynamic", Balance::dynamic)
      .value("static", Balance::measured)
      .value("equal", Balance::equal);
  nb::enum_<Way>(module, "Way")
      .value("automatic", Way::automatic)
      .value("resident", Way::resident)
      .value("streamed", Way::streamed);
  nb::enum_<Underflow>(module, "Underflow")
      .value("automatic", Underflow::automatic)
      .value("keep", Underflow::keep)
      .value("flush", Underflow::flush);
  nb::class_<Ranks>(module, "Ranks")
      .def("__init__",
           [](Ranks* self, std::uintptr_t communicator) {
             new (self) Ranks(reinterpret_cast<void*>(communicator));  // NOLINT(*-int-to-ptr)
           })
      .def_prop_ro("is_first", &Ranks::is_first);
  nb::class_<TeamOptions>(module, "TeamOptions")
      .def(nb::init<>())
      .def_rw("devices", &TeamOptions::devices)
      .def_rw("balance", &TeamOptions::balance)
      .def_rw("shares", &TeamOptions::shares)
      .def_rw("fast_math", &TeamOptions::fast_math)
      .def_rw("tune", &TeamOptions::tune)
      .def_rw("wait_for_compiler", &TeamOptions::wait_for_compiler)
      .def_rw("fused_steps", &TeamOptions::fused_steps)
      .def_rw("trace", &TeamOptions::trace)
      .def_rw("memory_bytes", &TeamOptions::memory_bytes)
      .def_rw("scratch_folder", &TeamOptions::scratch_folder)
      .def_rw("ranks", &TeamOptions::ranks)
      .def_rw("way", &TeamOptions::way)
      .def_rw("fpga_binary", &TeamOptions::fpga_binary);
  nb::class_<Checkpoint>(module, "Checkpoint")
      .def("__init__",
           [](Checkpoint* self, const std::filesystem::path& path, bool resume, std::optional<double> every_seconds,
              const Ranks& ranks) { new (self) Checkpoint({path, resume, every_seconds, ranks}); })
      .def("finish", &Checkpoint::finish);
  nb::class_<Run>(module, "Run")
      .def("__init__",
           [](Run* self, std::int64_t steps, std::int64_t first_step) { new (self) Run{steps, first_step}; })
      .def("add_source", [](Run& self, int field, const Shape& cell,
                            const std::vector<double>& values) { self.sources.push_back({{field, cell}, values}); })
      .def("add_probe", [](Run& self, int field, const Shape& cell) { self.probes.push_back({field, cell}); })
      .def("add_sink", [](Run& self, int field, const Cells& cells,
                          const nb::callable& take) { self.sinks.push_back({field, sink_of(cells, take)}); })
      .def_rw("snapshot_every", &Run::snapshot_every)
      .def_rw("snapshot", &Run::snapshot);
  nb::class_<HeatOptions>(module, "HeatOptions")
      .def("__init__",
           [](HeatOptions* self, std::int64_t steps, std::optional<double> fourier, std::string_view boundary,
              Underflow underflow) {
             new (self) HeatOptions{
                 steps, fourier, named("boundary", boundary, HeatBoundary::fixed, HeatBoundary::periodic), underflow};
           })
      .def("set_sink",
           [](HeatOptions& self, const Cells& cells, const nb::callable& take) { self.sink = sink_of(cells, take); });
}

void bind_jobs(nb::class_<Crew>& type) {
  const auto progress = "progress"_a.none();
  const auto checkpoint = "checkpoint"_a.none();
  type.def(
      "run",
      [](Crew& self, const Kernel& kernel, const Run& run, const nb::list& given, nb::handle progress,
         const Checkpoint* checkpoint) {
        const std::vector<Argument> arguments = arguments_of(given);
        return self.run(progress, [&](Team& team) { return or_none(checkpoint).run(team, kernel, run, arguments); });
      },
      "kernel"_a, "run"_a, "arguments"_a, progress, checkpoint);
  type.def(
      "heat",
      [](Crew& self, const Cells& grid, HeatOptions options, nb::handle progress, const Checkpoint* checkpoint) {
        options.checkpoint = or_none(checkpoint);
        return self.run(progress, [&](Team& team) { return heat(team, grid.get(), options); });
      },
      "grid"_a, "options"_a, progress, checkpoint);
  type.def(
      "denoise",
      [](Crew& self, Image& image, DenoiseOptions options, nb::handle progress, const Checkpoint* checkpoint) {
        options.checkpoint = or_none(checkpoint);
        return self.run(progress, [&](Team& team) { return denoise(team, image, options); });
      },
      "image"_a, "options"_a, progress, checkpoint);
  type.def(
      "denoise_store",
      [](Crew& self, const ImageStore& input, const std::filesystem::path& output, DenoiseOptions options,
         nb::handle progress, const Checkpoint* checkpoint) {
        options.checkpoint = or_none(checkpoint);
        return self.run(progress, [&](Team& team) { return denoise(team, input, output, options); });
      },
      "input"_a, "output"_a, "options"_a, progress, checkpoint);

  type.def("explain", [](Crew& self, const Kernel& kernel, std::int64_t steps, const Shape& shape, bool in_memory) {
    return self.run(nb::none(), [&](Team& team) { return team.explain(kernel, steps, shape, home_of(in_memory)); });
  });
  type.def("explain_heat",
           [](Crew& self, std::string_view name, const Shape& shape, const HeatOptions& options, bool in_memory) {
             return self.run(nb::none(), [&](Team& team) {
               return explain_heat(team, type_named(name), shape, options, home_of(in_memory));
             });
           });
  type.def("explain_store", [](Crew& self, const ImageStore& input, const DenoiseOptions& options) {
    return self.run(nb::none(), [&](Team& team) { return explain_denoise(team, input, options); });
  });
  type.def("explain_denoise", [](Crew& self, std::string_view sample, const Shape& shape, std::string_view axes,
                                 const DenoiseOptions& options) {
    return self.run(nb::none(), [&](Team& team) {
      return explain_denoise(team, array_info(sample_named(sample), shape, axes), options);
    });
  });
}

void bind_cases(nb::class_<Crew>& type) {
  using Paths = std::vector<std::filesystem::path>;
  type.def(
      "solve_case",
      [](Crew& self, nb::handle given, std::string_view precision, bool refine, const Paths& outputs,
         const std::string& slice, nb::handle progress) {
        const thermal::Case problem = case_of(given);
        return parts_of(self.run(progress, [&](Team& team) {
          return solve(team, problem, {type_named(precision), refine, outputs, slice});
        }));
      },
      "case"_a, "precision"_a, "refine"_a, "outputs"_a, "slice"_a, "progress"_a.none());
  type.def("explain_case", [](Crew& self, nb::handle given, std::string_view precision, bool refine,
                              const Paths& outputs, const std::string& slice) {
    const thermal::Case problem = case_of(given);
    return self.run(nb::none(), [&](Team& team) {
      return explain(team, problem, {type_named(precision), refine, outputs, slice}).plan;
    });
  });
}

/// Arrays come as DLPack capsules, which their library has ordered before the default stream.
void bind_gpu_arrays(nb::class_<Crew>& type) {
  using OnGpu = Dense<nb::ro, nb::device::cuda>;
  const auto gpu = [](int ordinal) { return fmt::format("cuda:{}", ordinal); };
  type.def(
      "copy_from_gpu",
      [=](Crew& self, std::string_view name, const OnGpu& array) {
        return Cells(self.run(nb::none(), [&](Team& team) {
          return team.copy_from_gpu(gpu(array.device_id()), type_named(name), array.data(), shape_of(array));
        }));
      },
      "type"_a, "array"_a.noconvert(), nb::sig("def copy_from_gpu(self, type: str, array: object) -> Cells"));
  type.def(
      "copy_to_gpu",
      [=](Crew& self, const Cells& cells, const Dense<nb::device::cuda>& array) {
        self.run(nb::none(),
                 [&](Team& team) { return team.cells_on_gpu(gpu(array.device_id()), cells.get(), array.data()); });
      },
      "cells"_a, "array"_a.noconvert(), nb::sig("def copy_to_gpu(self, cells: Cells, array: object) -> None"));
  type.def(
      "release_on_gpu",
      [=](Crew& self, const Cells& cells, int ordinal) {
        using Memory = Unforked<std::shared_ptr<void>>;
        auto* memory =
            new Memory(self.run(nb::none(), [&](Team& team) { return team.cells_on_gpu(gpu(ordinal), cells.get()); }));
        const nb::capsule owner(memory, [](void* owned) noexcept { delete static_cast<Memory*>(owned); });
        return view<nb::array_api>(cells.get().type(), cells.get().shape(), memory->get().get(), owner,
                                   nb::device::cuda::value, ordinal);
      },
      nb::sig("def release_on_gpu(self, cells: Cells, ordinal: int, /) -> object"));
}

}  // namespace

std::vector<Argument> arguments_of(const nb::list& given) {
  std::vector<Argument> arguments;
  arguments.reserve(given.size());
  for (const nb::handle value : given) {
    if (nb::isinstance<Cells>(value)) {
      arguments.emplace_back(nb::cast<Cells&>(value).get());
    } else if (nb::isinstance<nb::tuple>(value)) {
      arguments.emplace_back(nb::cast<Cells&>(value[0]).get(), Indices(nb::cast<Indices::Axes>(value[1])));
    } else if (std::int64_t whole = 0; nb::isinstance<nb::int_>(value) && nb::try_cast(value, whole)) {
      arguments.emplace_back(whole);
    } else if (nb::isinstance<nb::list>(value)) {
      arguments.emplace_back(nb::cast<std::vector<double>>(value));
    } else {
      arguments.emplace_back(nb::cast<double>(value));
    }
  }
  return arguments;
}

void bind_team(nb::module_& module) {
  bind_options(module);
  nb::class_<Crew> type(module, "Team");
  type.def(nb::init<TeamOptions>())
      .def("set_shares",
           [](Crew& self, const std::vector<double>& shares) {
             self.run(nb::none(), [&](Team& team) { return team.set_shares(shares), 0; });
           })
      .def("pin",
           [](Crew& self, const Cells& cells) {
             self.run(nb::none(), [&](Team& team) { return team.pin(cells.get()), 0; });
           })
      .def("trace", [](Crew& self) { return self.run(nb::none(), [](Team& team) { return team.trace(); }); });
  bind_jobs(type);
  bind_cases(type);
  bind_workloads(type);
  bind_gpu_arrays(type);
}

}  // namespace inspan::python
