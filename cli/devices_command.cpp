#include <fmt/core.h>

#include "commands.hpp"
#include "json.hpp"
#include "summary.hpp"

namespace inspan::cli {

void run(const DevicesCommand& command) {
  const std::vector<DeviceStatus> found = devices();
  fmt::print("{}", command.json ? devices_json(found) : describe_devices(found));
}

}  // namespace inspan::cli
