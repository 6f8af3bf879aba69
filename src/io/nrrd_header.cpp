#include "io/nrrd_header.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>
#include <vector>

#include "io/text.hpp"

namespace inspan::io {
namespace {

std::string one_line(const char* text, std::string_view unwanted = "\r\n") {
  std::string line = text != nullptr ? text : "";
  std::ranges::replace_if(line, [&](char letter) { return unwanted.contains(letter); }, ' ');
  return line;
}

std::string quoted(const char* text) { return '"' + one_line(text, "\r\n\"\\") + '"'; }

std::string vector_of(const double* values, unsigned count) {
  return std::isfinite(values[0]) ? fmt::format("({})", fmt::join(values, values + count, ",")) : "none";
}

/// A field may be spelt without its blanks.
std::string key_of(std::string_view field) {
  std::string key = lower_case(field);
  std::erase(key, ' ');
  return key;
}

}  // namespace

std::string nrrd_header(const Nrrd& nrrd, std::string_view older, bool gzip) {
  std::string text = "NRRD0005\n";
  std::set<std::string> replaced{"lineskip", "byteskip", "number", "blocksize"};
  const auto add = [&](std::string_view field, const std::string& value) {
    replaced.insert(key_of(field));
    if (!value.empty()) text += fmt::format("{}: {}\n", field, value);
  };
  // Nothing if every axis has the blank value.
  const auto each_axis = [&](std::string_view blank, const auto& value) {
    std::vector<std::string> values;
    for (const NrrdAxisInfo& axis : std::span(nrrd.axis, nrrd.dim)) values.push_back(fmt::format("{}", value(axis)));
    return std::ranges::count(values, blank) == nrrd.dim ? "" : fmt::format("{}", fmt::join(values, " "));
  };
  using Axis = const NrrdAxisInfo&;
  const auto real = [](double value) { return std::isnan(value) ? "nan" : fmt::format("{}", value); };
  add("type", airEnumStr(nrrdType, nrrd.type));
  add("dimension", std::to_string(nrrd.dim));
  add("space", nrrd.space != nrrdSpaceUnknown ? airEnumStr(nrrdSpace, nrrd.space) : "");
  add("space dimension", nrrd.space == nrrdSpaceUnknown && nrrd.spaceDim > 0 ? std::to_string(nrrd.spaceDim) : "");
  add("sizes", each_axis("", [](Axis axis) { return axis.size; }));
  add("spacings", each_axis("nan", [&](Axis axis) { return real(axis.spacing); }));
  add("axis mins", each_axis("nan", [&](Axis axis) { return real(axis.min); }));
  add("axis maxs", each_axis("nan", [&](Axis axis) { return real(axis.max); }));
  add("kinds", each_axis("???", [](Axis axis) {
        return axis.kind != nrrdKindUnknown ? airEnumStr(nrrdKind, axis.kind) : "???";
      }));
  add("units", each_axis("\"\"", [](Axis axis) { return quoted(axis.units); }));
  if (nrrd.spaceDim > 0) {
    std::vector<std::string> units;
    for (const char* unit : std::span(nrrd.spaceUnits, nrrd.spaceDim)) units.push_back(quoted(unit));
    add("space directions",
        each_axis("none", [&](Axis axis) { return vector_of(axis.spaceDirection, nrrd.spaceDim); }));
    add("space origin", std::isfinite(nrrd.spaceOrigin[0]) ? vector_of(nrrd.spaceOrigin, nrrd.spaceDim) : "");
    add("space units", airStrlen(nrrd.spaceUnits[0]) > 0 ? fmt::format("{}", fmt::join(units, " ")) : "");
  }
  add("content", std::string(trimmed(one_line(nrrd.content))));
  add("endian", "little");
  add("encoding", gzip ? "gzip" : "raw");
  for (take_line(older); !older.empty();) {
    const std::string_view line = take_line(older);
    if (!replaced.contains(key_of(line.substr(0, line.find(": "))))) text += std::string(line) + '\n';
  }
  return text;
}

}  // namespace inspan::io
