// What Inspan tells of a job and a machine: read-only objects that print and pickle.
#include "inspan/summary.hpp"
#include "module.hpp"

namespace inspan::python {
namespace {

template <class T, class Value>
struct Member {
  const char* name;
  Value T::* pointer;
  const char* doc = "";
};
template <class T, class Value>
Member(const char*, Value T::*, const char* = "") -> Member<T, Value>;

template <class T, class... Value>
nb::class_<T> record(nb::module_& module, const char* name, const char* doc, Member<T, Value>... members) {
  nb::class_<T> type(module, name, doc);
  (type.def_prop_ro(
       members.name, [pointer = members.pointer](const T& self) { return self.*pointer; }, members.doc),
   ...);
  const auto state = [=](const T& self) {
    nb::dict values;
    ((values[members.name] = nb::cast(self.*members.pointer, nb::rv_policy::copy)), ...);
    return values;
  };
  type.def("__getstate__", state);
  type.def("__setstate__", [=](T& self, const nb::dict& values) {
    T restored;
    ((restored.*members.pointer = nb::cast<Value>(values[members.name])), ...);
    new (&self) T(std::move(restored));
  });
  type.def("__repr__", [=](const T& self) {
    if constexpr (std::same_as<T, Report>) {
      std::string text = (self.parameters.empty() ? "" : describe(self.parameters)) + describe(self);
      return text.erase(text.size() - 1);
    } else if constexpr (requires { describe(self); }) {
      std::string text;
      if constexpr (std::same_as<T, Plan>) {
        for (const DevicePlan& device : self.devices) text += describe(device);
      }
      text += describe(self);
      return text.erase(text.size() - 1);
    } else {
      return fmt::format("{}({})", name, nb::repr(state(self)).c_str());
    }
  });
  return type;
}

}  // namespace

#define MEMBER(name, ...) \
  Member { #name, &T::name __VA_OPT__(, ) __VA_ARGS__ }

void bind_records(nb::module_& module) {
  {
    using T = DeviceReport;
    record(module, "DeviceReport", "What one device did.", MEMBER(name), MEMBER(share, "Of the cell updates."),
           MEMBER(compute_seconds), MEMBER(copy_seconds), MEMBER(wait_seconds),
           MEMBER(fused_steps, "The most steps that it took in one pass over memory."),
           MEMBER(note, "Why it did less than it might have."));
  }
  {
    using T = Report;
    record(module, "Report", "What a job did.", MEMBER(seconds), MEMBER(cell_updates), MEMBER(steps), MEMBER(devices),
           MEMBER(parameters, "A solver's settings, given or chosen."),
           MEMBER(reductions, "The kernel's, at the last step."),
           MEMBER(probes, "For each probe, its value after each step."),
           MEMBER(passes, "How often the grid was streamed through the devices."))
        .def_prop_ro("gcells_per_s", &Report::gcells_per_s, "Billions of cell updates a second.");
  }
  {
    using T = Progress;
    record(module, "Progress", "How far a job has come.", MEMBER(fraction), MEMBER(seconds_left),
           MEMBER(devices, "With their present shares."));
  }
  {
    using T = DevicePlan;
    record(module, "DevicePlan", "How one device would run a job.", MEMBER(name), MEMBER(share), MEMBER(fused_steps),
           MEMBER(strip), MEMBER(gcells_per_s), MEMBER(limit, "The resource that bounds its rate."), MEMBER(bytes),
           MEMBER(chunk_rows));
  }
  {
    using T = Plan;
    record(module, "Plan", "What the cost model expects of a job.",
           MEMBER(seconds, "With the data on the devices and the code compiled."), MEMBER(transfer_seconds),
           MEMBER(host_bytes), MEMBER(devices), MEMBER(passes), MEMBER(pass_steps), MEMBER(scratch_bytes));
  }
  {
    using T = DeviceStatus;
    record(module, "DeviceStatus", "A device of this machine, or a kind of device that could not be used.",
           MEMBER(name, "As `devices=` takes it."), MEMBER(description), MEMBER(memory_bytes), MEMBER(usable),
           MEMBER(in_default_team), MEMBER(problem, "The cause and the remedy, if it is unusable, left out or slow."));
  }
  {
    using T = EmittedKernel;
    record(module, "EmittedKernel", "One kernel of a source, and what it would take of an FPGA.", MEMBER(fused_steps),
           MEMBER(strip), MEMBER(on_chip_bytes), MEMBER(multipliers));
  }
  {
    using T = Emitted;
    record(module, "Emitted", "Generated code.", MEMBER(source), MEMBER(kernels));
  }
  module.def("devices", devices, nb::call_guard<nb::gil_scoped_release>(),
             "Lists this machine's devices. It opens every driver, which can take a good part of a second.");
  module.def("parse_bytes", parse_bytes);
}

}  // namespace inspan::python
