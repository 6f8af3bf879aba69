#include "json.hpp"

#include <nlohmann/json.hpp>

namespace inspan::cli {
namespace {

using Json = nlohmann::ordered_json;

Json encode(const DeviceReport& device) {
  return {{"name", device.name},
          {"share", device.share},
          {"compute_seconds", device.compute_seconds},
          {"copy_seconds", device.copy_seconds},
          {"wait_seconds", device.wait_seconds},
          {"fused_steps", device.fused_steps},
          {"note", device.note}};
}

Json encode(const DevicePlan& device) {
  return {{"name", device.name},   {"share", device.share}, {"gcells_per_s", device.gcells_per_s},
          {"limit", device.limit}, {"bytes", device.bytes}, {"fused_steps", device.fused_steps},
          {"strip", device.strip}};
}

Json encode(const DeviceStatus& device) {
  return {{"name", device.name},     {"description", device.description},         {"memory_bytes", device.memory_bytes},
          {"usable", device.usable}, {"in_default_team", device.in_default_team}, {"problem", device.problem}};
}

template <class Device>
Json encode_each(const std::vector<Device>& devices) {
  Json list = Json::array();
  for (const Device& device : devices) list.push_back(encode(device));
  return list;
}

Json encode(const Report& report) {
  Json parameters = Json::object();
  for (const auto& [name, parameter] : report.parameters) {
    parameters[name] = std::visit([](const auto& value) { return Json(value); }, parameter);
  }
  return {{"seconds", report.seconds},
          {"gcells_per_s", report.gcells_per_s()},
          {"cell_updates", report.cell_updates},
          {"passes", report.passes},
          {"parameters", parameters},
          {"devices", encode_each(report.devices)}};
}

Json encode(const Plan& plan) {
  return {{"predicted_seconds", plan.seconds},
          {"transfer_seconds", plan.transfer_seconds},
          {"host_bytes", plan.host_bytes},
          {"scratch_bytes", plan.scratch_bytes},
          {"passes", plan.passes},
          {"devices", encode_each(plan.devices)}};
}

Json encode(const thermal::Readings& readings) {
  const auto regions = [](const std::vector<thermal::Region>& all, const char* size, bool flows) {
    Json named = Json::object();
    for (const thermal::Region& one : all) {
      named[one.name] = {{"mean", one.mean}, {"min", one.min}, {"max", one.max}, {size, one.size}};
      if (flows) named[one.name]["flow"] = one.flow;
    }
    return named;
  };
  Json probes = Json::object();
  for (const auto& [name, value] : readings.probes) probes[name] = value;
  return {{"time", readings.time},
          {"probes", probes},
          {"parts", regions(readings.parts, "volume", false)},
          {"sources", regions(readings.sources, "volume", true)},
          {"boundaries", regions(readings.boundaries, "area", true)}};
}

Json encode(const thermal::Result& result) {
  Json json{{"temperature_unit", result.field.unit}};
  json.update(encode(static_cast<const thermal::Readings&>(result)));
  const thermal::Energy& energy = result.energy;
  json["energy"] = {{"generated", energy.generated},
                    {"entered", energy.entered},
                    {"stored", energy.stored},
                    {"imbalance", energy.imbalance}};
  if (result.coarser) json["coarser"] = encode(*result.coarser);
  json["edges"] = result.field.edges;
  return json;
}

Json encode(const Path& path) { return path.empty() ? Json() : Json(path.string()); }

Json encode(const Item& item, const Json& outcome) {
  Json json{{"input", encode(item.input)}, {"output", encode(item.output)}, {"shape", item.info.shape},
            {"axes", item.info.axes},      {"alpha", item.info.alpha},      {"type", name_of(item.info.sample)}};
  if (item.info.calibration.has_spacing())
    json["spacing"] = item.info.spacing(), json["unit"] = item.info.calibration.unit;
  json.update(outcome);
  return json;
}

std::string print(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

}  // namespace

std::string report_json(const std::vector<Item>& items) {
  Json json = encode(total_report(items));
  if (items[0].answer) json.update(encode(items[0].answer->value()));
  for (const Item& item : items) json["files"].push_back(encode(item, encode(item.report)));
  return print(json);
}

std::string plan_json(const std::vector<Item>& items) {
  Json json = encode(total_plan(items));
  for (const Item& item : items) json["files"].push_back(encode(item, encode(item.plan)));
  return print(json);
}

std::string devices_json(const std::vector<DeviceStatus>& devices) { return print(encode_each(devices)); }

std::string timings_json(const std::vector<Timing>& timings) {
  Json list = Json::array();
  for (const Timing& timing : timings) {
    list.push_back({{"job", timing.job}, {"shape", timing.shape}, {"team", timing.devices}, {"joules", timing.joules}});
    list.back().update(encode(timing.report));
  }
  return print(list);
}

}  // namespace inspan::cli
