#pragma once

#include <algorithm>
#include <filesystem>
#include <vector>

#include "loads.hpp"

namespace bench {

struct Settings {
  int runs = 1;                  ///< Of which each figure is the median.
  std::filesystem::path traces;  ///< A folder for the traces of the dynamic teams, if any.
};

// Each prints a table in Markdown.

/// Teams of cores: two equal ones, with and without `busy` on the second, and three against one.
void print_cores(const Settings& settings, const Load& busy);
/// What the CPU adds to a GPU on long runs.
void print_long_runs(const Settings& settings);
/// The CPU and a GPU that another process uses too.
void print_shared_gpu(const Settings& settings, const Load& other);
/// The default team against the better of the CPU and the GPU, from host array to host array.
void print_host_to_host(const Settings& settings);

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace bench
