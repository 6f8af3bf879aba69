#include <fmt/core.h>

#include <csignal>
#include <cstdio>
#include <new>

#include "commands.hpp"
#include "inspan/error.hpp"
#include "inspan/output_file.hpp"

namespace {

constexpr int job_failed = 1;
constexpr int bad_input = 2;

void discard_files_and_stop(int signal) {
  inspan::OutputFile::discard_all();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void handle_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    // A signal that the parent ignores, as nohup does, stays ignored.
    if (std::signal(signal, discard_files_and_stop) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  // Passing a limit on file size becomes an error from write(), as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
}

/// The first rank hears of any other's failure.
int fail(const inspan::Ranks& ranks, int status, const char* cause) {
  if (ranks.is_first()) std::fprintf(stderr, "inspan: %s\n", cause);
  return status;
}

void join(inspan::cli::JobFlags& job, inspan::Ranks& ranks) {
  if (!job.alone) job.team.ranks = job.checkpoint.ranks = ranks = inspan::Ranks::launched();
  job.quiet = job.quiet || !ranks.is_first();
}

}  // namespace

void inspan::cli::run(const TextCommand& command) { fmt::print("{}", command.text); }

int main(int argc, char** argv) {
  handle_signals();
  inspan::Ranks ranks;
  try {
    const auto run = [&](auto command) {
      if constexpr (requires { command.job; }) join(command.job, ranks);
      ranks.together([&] { inspan::cli::run(command), ranks.meet(); });
    };
    std::visit(run, inspan::cli::parse_arguments(argc, argv));
    return std::fflush(stdout) == 0 ? 0 : fail(ranks, job_failed, "cannot write to standard output");
  } catch (const inspan::InputError& error) {
    return fail(ranks, bad_input, error.what());
  } catch (const std::bad_alloc&) {
    return fail(ranks, job_failed, "out of memory");
  } catch (const std::exception& error) {
    return fail(ranks, job_failed, error.what());
  }
}
