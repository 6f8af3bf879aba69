#include <fmt/format.h>

#include "inspan/error.hpp"
#include "inspan/image.hpp"
#include "inspan/output_file.hpp"
#include "io/text.hpp"
#include "io/thermal/outputs.hpp"

namespace inspan::thermal {
namespace {

constexpr std::int64_t longest_series = 10'000;

std::string ending(const Path& path) { return io::lower_case(path.extension().string()); }

Path member(const Path& index, std::int64_t number) {
  return Path(index).replace_filename(fmt::format("{}_{:04}.vtr", index.stem().string(), number));
}

/// Each heading starts with a word of ours, so that no spreadsheet takes a name for a formula.
void write_history(const Path& path, const Result& result) {
  OutputFile file(path);
  const auto write_row = [&](const Readings& readings, bool headings) {
    std::string row = headings ? "time" : fmt::format("{:.12g}", readings.time);
    const auto add = [&](std::string_view kind, const std::string& name, std::string_view measure, double value) {
      std::string heading;
      for (const char letter : fmt::format("{} {}{}", kind, name, measure))
        heading.append(letter == '"' ? 2 : 1, letter);
      row += headings ? ",\"" + heading + '"' : fmt::format(",{}", value);
    };
    for (const auto& [name, value] : readings.probes) add("probe", name, "", value);
    for (const Region& part : readings.parts)
      add("part", part.name, " mean", part.mean), add("part", part.name, " max", part.max);
    for (const auto& [kind, regions] : {std::pair("source", &readings.sources), {"boundary", &readings.boundaries}}) {
      for (const Region& one : *regions)
        add(kind, one.name, " mean", one.mean), add(kind, one.name, " max", one.max),
            add(kind, one.name, " flow", one.flow);
    }
    file.write(io::bytes_of(row + '\n'));
  };
  write_row(result, true);
  if (result.history.empty()) write_row(result, false);
  for (const Readings& readings : result.history) write_row(readings, false);
  file.commit();
}

std::pair<int, double> parse_slice(std::string_view text, const std::vector<std::vector<double>>& edges) {
  const std::size_t equals = std::min(text.find('='), text.size()),
                    axis = place_of(io::trimmed(text.substr(0, equals)), {"x", "y", "z"});
  const std::optional<double> position = io::number_in<double>(text.substr(std::min(equals + 1, text.size())));
  if (axis == 3 || !position || edges.size() != 3)
    throw InputError(fmt::format("a slice is a plane of a 3D case, such as z=0.001, and not '{}'", text));
  if (!(*position >= edges[axis].front() && *position <= edges[axis].back()))
    throw InputError(fmt::format("the slice {} is not in the solid, which lies from {:g} to {:g} m", text,
                                 edges[axis].front(), edges[axis].back()));
  return {static_cast<int>(axis), *position};
}

}  // namespace

Writer::Writer(Options options, const std::vector<std::vector<double>>& edges, std::int64_t times)
    : options_(std::move(options)), times_(times) {
  const std::vector<std::string> endings{".npy", ".vtr", ".pvd", ".png", ".csv"};
  for (const Path& path : options_.outputs) {
    if (!std::ranges::contains(endings, ending(path)))
      throw InputError(
          fmt::format("cannot write {}: a case's outputs end in {}", path.string(), fmt::join(endings, ", ")));
    OutputFile::require_creatable(path);
  }
  if (wants_series() && (times == 0 || times > longest_series))
    throw InputError(
        fmt::format("a .pvd holds 1 to {} readings of a transient, and the case has {}; write one field as .vtr",
                    longest_series, times));
  if (options_.slice.empty()) return;
  if (!std::ranges::contains(options_.outputs, ".png", ending))
    throw InputError("a slice is for a heat map; add an output that ends in .png");
  slice_ = parse_slice(options_.slice, edges);
}

bool Writer::wants_series() const { return std::ranges::contains(options_.outputs, ".pvd", ending); }

std::vector<Path> Writer::files() const {
  std::vector<Path> all = options_.outputs;
  for (const Path& path : options_.outputs) {
    for (std::int64_t i = 0; i < times_ && ending(path) == ".pvd"; ++i) all.push_back(member(path, i));
  }
  return all;
}

void Writer::add_to_series(double time, const Field& field) {
  for (const Path& path : options_.outputs) {
    if (ending(path) == ".pvd") write_vtk(member(path, std::ssize(series_)), field);
  }
  series_.push_back(time);
}

void Writer::finish(const Result& result) const {
  for (const Path& path : options_.outputs) {
    if (ending(path) == ".npy") write_array(path, result.field.temperature);
    if (ending(path) == ".vtr") write_vtk(path, result.field);
    if (ending(path) == ".png") write_heat_map(path, result.field, slice_);
    if (ending(path) == ".csv") write_history(path, result);
    if (ending(path) != ".pvd") continue;
    std::vector<std::pair<double, Path>> files;
    for (const double time : series_) files.emplace_back(time, member(path, std::ssize(files)));
    write_collection(path, files);
  }
}

}  // namespace inspan::thermal
