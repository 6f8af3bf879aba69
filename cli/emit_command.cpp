#include <fmt/core.h>

#include "commands.hpp"
#include "inspan/error.hpp"
#include "inspan/output_file.hpp"
#include "inspan/summary.hpp"

namespace inspan::cli {
namespace {

std::vector<std::pair<std::string, Kernel>> kernels_of(const EmitCommand& command) {
  const Type type = command.precision;
  if (command.heat) return {{"heat", heat_kernel(type, command.rank, command.boundary)}};
  if (command.edge_stop && command.model.value_or(Model::perona_malik) != Model::perona_malik)
    throw InputError("--edge-stop is for the model perona-malik");
  return denoising_kernels(
      {.model = command.model.value_or(Model::perona_malik), .edge_stop = command.edge_stop, .precision = type},
      command.rank);
}

}  // namespace

void run(const EmitCommand& command) {
  const auto named = kernels_of(command);
  std::vector<Kernel> kernels;
  kernels.reserve(named.size());
  for (const auto& [name, kernel] : named) kernels.push_back(kernel);
  const Emitted emitted = emit_source(kernels, command.rank, command.options);
  if (command.output.empty()) {
    fmt::print("{}", emitted.source);
  } else {
    OutputFile file(command.output);
    file.write(std::as_bytes(std::span(emitted.source)));
    file.commit();
  }
  std::FILE* summary = command.output.empty() ? stderr : stdout;
  for (std::size_t i = 0; i < named.size(); ++i) {
    const EmittedKernel& kernel = emitted.kernels.at(i);
    fmt::print(summary, "{}: {} step{} in each pass; {}", named[i].first, kernel.fused_steps,
               kernel.fused_steps == 1 ? "" : "s", kernel.strip);
    if (command.options.target == Target::fpga)
      fmt::print(summary, "; about {} of on-chip memory and {} multipliers",
                 format_bytes(static_cast<double>(kernel.on_chip_bytes)), kernel.multipliers);
    fmt::print(summary, "\n");
  }
}

}  // namespace inspan::cli
