// OME-XML, through pugixml. Several images of one form, such as a stage's positions, follow one another as frames.
#include <fmt/core.h>

#include <pugixml.hpp>
#include <sstream>

#include "inspan/error.hpp"
#include "io/info.hpp"
#include "io/text.hpp"
#include "io/tiff/descriptions.hpp"

namespace inspan::io::tiff {
namespace {

using Node = pugi::xml_node;

/// A file may give its elements a namespace's prefix.
std::string_view prefix_of(Node node) {
  const std::string_view name = node.name();
  return name.substr(0, name.find(':') + 1);
}

std::vector<Node> children(Node parent, std::string_view name) {
  std::vector<Node> found;
  for (const Node child : parent) {
    if (std::string_view(child.name()).substr(prefix_of(child).size()) == name) found.push_back(child);
  }
  return found;
}

Node child(Node parent, std::string_view name) {
  const std::vector<Node> found = children(parent, name);
  return found.empty() ? Node() : found.front();
}

std::string named_like(Node sibling, std::string_view name) { return fmt::format("{}{}", prefix_of(sibling), name); }

template <class Value>
void set(Node node, const std::string& name, const Value& value) {
  pugi::xml_attribute attribute = node.attribute(name.c_str());
  (attribute ? attribute : node.append_attribute(name.c_str())).set_value(fmt::format("{}", value).c_str());
}

std::string key(std::string_view start, char axis, std::string_view end = "") {
  return fmt::format("{}{}{}", start, static_cast<char>(axis - 'a' + 'A'), end);
}

std::int64_t count_in(Node node, const std::string& name, std::int64_t otherwise) {
  const pugi::xml_attribute attribute = node.attribute(name.c_str());
  const auto count = attribute ? number_in<std::int32_t>(attribute.value()) : std::optional<std::int32_t>(otherwise);
  if (count.value_or(-1) < 0) throw InputError(fmt::format("its OME-XML has no valid {}", name));
  return *count;
}

/// The axes that count one image's planes, the fastest first.
struct Planes {
  std::vector<std::pair<char, std::int64_t>> axes;
  std::int64_t count = 1;

  Planes(Node pixels, std::int64_t samples) {
    const std::string order = lower_case(pixels.attribute("DimensionOrder").value());
    if (!order.starts_with("xy") || !std::ranges::is_permutation(order, std::string_view("xyzct")))
      throw InputError("its OME-XML has no valid DimensionOrder");
    for (const char axis : order.substr(2)) {
      const std::int64_t size = count_in(pixels, key("Size", axis), -1), extent = axis == 'c' ? size / samples : size;
      if (extent < 1 || extent > INT32_MAX / count)
        throw InputError(fmt::format("its OME-XML has no valid {}", key("Size", axis)));
      axes.emplace_back(axis, extent);
      count *= extent;
    }
  }

  std::int64_t first_of(Node data) const {
    std::int64_t plane = 0, stride = 1;
    for (const auto& [axis, extent] : axes) {
      plane += stride * std::min(count_in(data, key("First", axis), 0), extent);
      stride *= extent;
    }
    return plane;
  }
};

void read_calibration(Node pixels, Calibration& calibration) {
  std::array<double, 3> spacing{};
  std::optional<std::string> common;
  for (const char axis : {'x', 'y', 'z'}) {
    const double size =
        known(number_in<double>(pixels.attribute(key("PhysicalSize", axis).c_str()).value()).value_or(0));
    if (size == 0) continue;
    const std::string unit = usual_unit(pixels.attribute(key("PhysicalSize", axis, "Unit").c_str()).as_string("µm"));
    if (!common) common = unit;
    spacing[place_of(axis)] = unit == *common ? size : known(size * metres_in(unit) / metres_in(*common));
  }
  // The resolution that goes with OME-XML is often a mere default.
  calibration.spacing = spacing;
  calibration.unit = common.value_or("");
  calibration.frame_seconds = known(number_in<double>(pixels.attribute("TimeIncrement").value()).value_or(0) *
                                    seconds_in(pixels.attribute("TimeIncrementUnit").as_string("s")));
}

void add_runs(Node root, Node pixels, const Planes& planes, std::int64_t before, std::int64_t pages,
              std::vector<PlaneRun>& runs) {
  const std::vector<Node> all = children(pixels, "TiffData");
  if (all.empty()) runs.push_back({"", before, before, planes.count});
  for (const Node data : all) {
    const Node uuid = child(data, "UUID");
    // A file that has been renamed still knows itself.
    const bool own = !uuid || trimmed(uuid.child_value()) == root.attribute("UUID").value();
    const std::int64_t first = planes.first_of(data);
    const std::int64_t count =
        count_in(data, "PlaneCount", count_in(data, "NumPlanes", data.attribute("IFD") ? 1 : pages));
    runs.push_back({own ? "" : uuid.attribute("FileName").value(), before + first, count_in(data, "IFD", 0),
                    std::min(count, planes.count - first)});
  }
}

/// XML has no way to spell most control characters.
std::string xml_text(std::string_view text) {
  std::string valid = recoded(text, "UTF-8", "UTF-8");
  std::ranges::replace_if(valid, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t' && c != '\r'; }, ' ');
  return valid;
}

void write_calibration(Node pixels, const Calibration& wanted) {
  Calibration old;
  read_calibration(pixels, old);
  for (const char axis : {'x', 'y', 'z'}) {
    const double size = wanted.spacing[place_of(axis)];
    if (size == 0 || (size == old.spacing[place_of(axis)] && wanted.unit == old.unit)) continue;
    set(pixels, key("PhysicalSize", axis), size);
    set(pixels, key("PhysicalSize", axis, "Unit"),
        metres_in(wanted.unit) == 0 ? "reference frame"
        : wanted.unit == "inch"     ? "in"
                                    : wanted.unit);
  }
  if (wanted.frame_seconds == 0 || wanted.frame_seconds == old.frame_seconds) return;
  set(pixels, "TimeIncrement", wanted.frame_seconds);
  set(pixels, "TimeIncrementUnit", "s");
}

/// Returns whether the sizes were these already.
bool write_sizes(Node pixels, const ImageInfo& info, std::string_view page_axes, std::int64_t images) {
  const auto sizes = [&] {
    std::string text;
    for (const char axis : std::string_view("xyzct"))
      text += pixels.attribute(key("Size", axis).c_str()).value() + std::string(",");
    return text;
  };
  const std::string before = sizes();
  std::string order(page_axes.rbegin(), page_axes.rend());
  if (order.find('c') == std::string::npos) order.insert(0, "c");
  for (const char axis : {'z', 't'}) order += order.find(axis) == std::string::npos ? std::string(1, axis) : "";
  set(pixels, "DimensionOrder", key("XY", order[0]) + key("", order[1]) + key("", order[2]));
  set(pixels, "Type", ome_type(info.sample));
  for (const char axis : std::string_view("xyzct"))
    set(pixels, key("Size", axis), info.extent(axis) / (axis == 't' ? images : 1));
  return sizes() == before;
}

void write_channels(Node pixels, const ImageInfo& info, std::string_view page_axes) {
  const std::int64_t channels = page_axes.find('c') != std::string_view::npos ? info.channels() : 1;
  const std::vector<Node> old = children(pixels, "Channel");
  if (std::ssize(old) == channels) return;
  for (const Node channel : old) pixels.remove_child(channel);
  for (std::int64_t c = channels; c-- > 0;) {
    const Node channel = pixels.prepend_child(named_like(pixels, "Channel").c_str());
    set(channel, "ID", fmt::format("Channel:{}:{}", pixels.attribute("ID").value(), c));
    set(channel, "SamplesPerPixel", info.channels() / channels);
  }
}

}  // namespace

bool is_ome(std::string_view description) { return trimmed(description).ends_with("OME>"); }

std::string_view ome_type(Sample sample) {
  if (sample == Sample::float32 || sample == Sample::float64) return sample == Sample::float32 ? "float" : "double";
  return sample >= Sample::uint8 && sample <= Sample::int32 ? name_of(sample) : "";
}

OmeLayout read_ome(std::string_view description, std::int64_t pages, ImageInfo& info) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(description.data(), description.size());
  if (!parsed) throw InputError(fmt::format("its OME-XML is damaged: {}", parsed.description()));
  const Node root = document.document_element();
  const std::vector<Node> images = children(root, "Image");
  info.description = images.empty() ? "" : child(images[0], "Description").child_value();
  if (images.empty()) {
    stack_unnamed(info, pages);
    const std::string_view other = child(root, "BinaryOnly").attribute("MetadataFile").value();
    return {.remark = other.empty() ? "" : fmt::format("one part of a set, which {} describes", other)};
  }
  const Node first = child(images[0], "Pixels");
  const Planes planes(first, info.channels());
  OmeLayout layout;
  for (std::int64_t i = 0; i < std::ssize(images); ++i) {
    const Node pixels = child(images[i], "Pixels");
    if (Planes(pixels, info.channels()).axes != planes.axes)
      throw InputError(fmt::format("it holds {} images that differ in size; save each as a file", images.size()));
    add_runs(root, pixels, planes, i * planes.count, pages, layout.runs);
  }
  read_calibration(first, info.calibration);
  for (const auto& [axis, extent] : planes.axes) {
    if (axis == 'c' && extent > 1 && info.channels() > 1)
      throw InputError("each of its channels has several samples; save each as a file");
    stack(info, axis, extent);
  }
  if (images.size() == 1) return layout;
  layout.remark = fmt::format("{} images, one after another as frames", images.size());
  if (info.frames() == 1) {
    stack(info, 't', std::ssize(images));
  } else if (info.axes[0] == 't') {
    info.shape[0] *= std::ssize(images);
  } else {
    throw InputError("it holds several images whose slowest axis is not time; save each as a file");
  }
  return layout;
}

std::string write_ome(const ImageInfo& info, std::string_view page_axes, std::int64_t pages, bool big_endian) {
  pugi::xml_document document;
  const std::string_view old = description_read(info);
  if (is_ome(old)) document.load_buffer(old.data(), old.size(), pugi::parse_full);
  if (!child(document.document_element(), "Image")) {
    document.load_string(
        R"(<?xml version="1.0" encoding="UTF-8"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">)"
        R"(<Image ID="Image:0"><Pixels ID="Pixels:0"/></Image></OME>)",
        pugi::parse_full);
  }
  Node root = document.document_element();
  // The new file is not the old one, nor a part of its set.
  root.remove_attribute("UUID");
  std::vector<Node> images = children(root, "Image");
  const std::int64_t frames_each = count_in(child(images[0], "Pixels"), "SizeT", 1);
  for (; info.frames() != frames_each * std::ssize(images) && images.size() > 1; images.pop_back())
    root.remove_child(images.back());
  for (std::int64_t i = 0; i < std::ssize(images); ++i) {
    Node pixels = child(images[i], "Pixels");
    const bool same_planes = write_sizes(pixels, info, page_axes, std::ssize(images));
    set(pixels, "BigEndian", big_endian);
    if (!is_as_read(info)) write_calibration(pixels, info.calibration);
    write_channels(pixels, info, page_axes);
    for (const char* name : {"TiffData", "BinData", "MetadataOnly", same_planes ? "" : "Plane"}) {
      for (const Node stale : children(pixels, name)) pixels.remove_child(stale);
    }
    const Node data =
        pixels.insert_child_after(named_like(pixels, "TiffData").c_str(), children(pixels, "Channel").back());
    set(data, "IFD", i * pages / std::ssize(images));
    set(data, "PlaneCount", pages / std::ssize(images));
  }
  if (Node note = child(images[0], "Description"); info.description != note.child_value()) {
    if (!note)
      note = images[0].insert_child_before(named_like(root, "Description").c_str(), child(images[0], "Pixels"));
    note.text().set(xml_text(info.description).c_str());
  }
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

}  // namespace inspan::io::tiff
