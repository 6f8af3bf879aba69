#include "item.hpp"

#include <algorithm>

namespace inspan::cli {

Report total_report(const std::vector<Item>& items) {
  Report total;
  for (const Item& item : items) total += item.report;
  std::erase_if(total.parameters, [&](const auto& parameter) {
    return std::ranges::any_of(items, [&](const Item& item) {
      return !item.skipped && std::ranges::count(item.report.parameters, parameter) == 0;
    });
  });
  return total;
}

Plan total_plan(const std::vector<Item>& items) {
  Plan total;
  for (const Item& item : items) total += item.plan;
  return total;
}

}  // namespace inspan::cli
