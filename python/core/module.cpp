#include "module.hpp"

#include <pthread.h>

namespace {

int fork_count = 0;

}  // namespace

int inspan::python::forks() { return fork_count; }

NB_MODULE(_core, module) {  // NOLINT(*-unnecessary-value-param)
  using namespace inspan;
  using namespace inspan::python;
  // Kernels and teams live in modules' globals until the process ends.
  nb::set_leak_warnings(false);
  pthread_atfork(nullptr, nullptr, [] { ++fork_count; });
  module.attr("version") = INSPAN_VERSION;

  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  error.doc() = "A job failed. The message names the cause.";
  const nb::exception<InputError> bad_input(module, "InputError", nb::make_tuple(error, nb::handle(PyExc_ValueError)));
  bad_input.doc() = "The caller asked for something wrong or impossible.";

  bind_records(module);
  bind_language(module);
  bind_arrays(module);
  bind_team(module);
  bind_thermal(module);
}
