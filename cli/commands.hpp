#pragma once

#include "arguments.hpp"

namespace inspan::cli {

// Each throws InputError at bad input, and Error if the job fails.

void run(const TextCommand& command);
void run(const DevicesCommand& command);
void run(const BenchCommand& command);
void run(const HeatCommand& command);
void run(const CaseCommand& command);
void run(const DenoiseCommand& command);
void run(const DcCommand& command);
void run(const EmitCommand& command);

}  // namespace inspan::cli
