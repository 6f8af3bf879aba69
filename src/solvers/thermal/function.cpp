#include "solvers/thermal/function.hpp"

#include <muParser.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace inspan::thermal {
namespace {

bool within(double value, const Limits& limits) { return value >= limits.least && value <= limits.most; }

}  // namespace

double checked(const Origin& origin, std::string_view key, const std::optional<double>& value, const Limits& limits) {
  if (!value) refuse(origin, "", "{} is missing; give {}", key, limits.wording);
  if (!within(*value, limits)) refuse(origin, key, "{} is {}; give {}", key, *value, limits.wording);
  return *value;
}

struct Function::Parser {
  static constexpr std::string_view names = "tTxyz";
  std::array<double, names.size()> values{};
  mu::Parser parser;

  explicit Parser(std::string formula) {
    for (std::size_t i = 0; i < names.size(); ++i) parser.DefineVar(std::string(1, names[i]), &values[i]);
    parser.DefineConst("pi", std::numbers::pi);
    parser.DefineFun("floor", +[](double value) { return std::floor(value); });
    parser.DefineFun("mod", +[](double value, double period) { return value - period * std::floor(value / period); });
    for (std::size_t at = 0; (at = formula.find("**")) != std::string::npos;) formula.replace(at, 2, "^");
    parser.SetExpr(formula);
  }
};

Function::Function() : rule_(std::make_shared<Rule>()) {}
Function::Function(const Function& other) : rule_(other.rule_) {}
Function::~Function() = default;

Function& Function::operator=(const Function& other) {
  if (this != &other) rule_ = other.rule_, parser_.reset();
  return *this;
}

Function::Function(const Origin& origin, std::string_view key, const MaybeValue& value, const Limits& limits) {
  const auto rule = std::make_shared<Rule>(
      Rule{.given = value.has_value(), .name = origin.of(key) + std::string(key), .limits = limits});
  rule_ = rule;
  if (!value) return;
  if (const auto* number = std::get_if<double>(&*value)) rule->constant = checked(origin, key, *number, limits);
  if (const auto* table = std::get_if<Table>(&*value)) read_table(*rule, *table);
  if (const auto* formula = std::get_if<std::string>(&*value)) {
    try {
      Parser parsed(rule->formula = *formula);
      const double any = parsed.parser.Eval();
      if (parsed.parser.GetNumResults() != 1) refuse(origin, key, "{} has a comma; write decimals with a point", key);
      for (const auto& [name, place] : parsed.parser.GetUsedVar()) rule->variables += name;
      if (rule->variables.empty()) rule->constant = checked(origin, key, any, limits);
    } catch (const mu::ParserError& error) {
      refuse(origin, key, "{} is not a number in SI units, nor a formula: {}", key, error.GetMsg());
    }
  }
  for (const char variable : rule->variables) {
    if (!limits.variables.contains(variable))
      refuse(origin, key, "{} may depend on {}, but not on {}", key, fmt::join(limits.variables, ", "), variable);
  }
}

void Function::read_table(Rule& rule, const Table& table) {
  const Origin& origin = table.origin;
  const bool in_file = !table.file.empty();
  if (int{in_file} + int{!table.time.empty()} + int{!table.temperature.empty()} != 1 ||
      (in_file && !table.values.empty()))
    refuse(origin, "", "a table takes values with time or with temperature, or else a file");
  rule.variables = (in_file ? rule.limits.variables.contains('T') : table.time.empty()) ? "T" : "t";
  rule.knots = table.time.empty() ? table.temperature : table.time;
  rule.values = table.values;
  rule.hold = table.hold;
  if (!in_file && !table.column.empty()) refuse(origin, "column", "a column is of a file");
  if (in_file) {
    const Columns columns = read_columns(table.file);
    const std::size_t width = columns.rows[0].size();
    if (width < 2) refuse(origin, "file", "{} has one column, and a table needs two", table.file.string());
    if (table.column.empty() && width > 2)
      refuse(origin, "file", "{} has {} columns; name one with column = \"...\"", table.file.string(), width);
    const auto is_key = [&](const std::string& name) {
      return place_of(name.substr(0, 4), {rule.variables == "t" ? "time" : "temp"}) == 0;
    };
    const auto named = std::ranges::find_if(columns.names, is_key);
    const std::size_t key = named == columns.names.end() ? 0 : named - columns.names.begin();
    const std::size_t column = table.column.empty() ? 1 - key : place_of(table.column, columns.names);
    if (!table.column.empty() && column == columns.names.size())
      refuse(origin, "column", "{} has no column '{}'{}", table.file.string(), table.column,
             nearest_name(table.column, columns.names));
    for (const auto& row : columns.rows) rule.knots.push_back(row[key]), rule.values.push_back(row[column]);
  }
  if (rule.knots.size() != rule.values.size())
    refuse(origin, "values", "the table has {} values at {} points", rule.values.size(), rule.knots.size());
  for (std::size_t i = 0; i < rule.knots.size(); ++i) {
    if (!std::isfinite(rule.knots[i]) || (i > 0 && rule.knots[i] < rule.knots[i - 1]))
      refuse(origin, "", "the points of a table must rise, and number {} is {}", i + 1, rule.knots[i]);
    if (!within(rule.values[i], rule.limits))
      throw InputError(
          fmt::format("{} is {} at {}; give {}", rule.name, rule.values[i], rule.knots[i], rule.limits.wording));
  }
}

double Function::evaluate(double time, const Point& at, double temperature) const {
  const Rule& rule = *rule_;
  if (rule.formula.empty()) {
    const double where = rule.variables[0] == 't' ? time : temperature;
    const auto next = std::ranges::upper_bound(rule.knots, where) - rule.knots.begin();
    if (next == 0) return rule.values.front();
    if (rule.hold || next == std::ssize(rule.knots)) return rule.values[next - 1];
    return std::lerp(rule.values[next - 1], rule.values[next],
                     (where - rule.knots[next - 1]) / (rule.knots[next] - rule.knots[next - 1]));
  }
  if (!parser_) parser_ = std::make_unique<Parser>(rule.formula);
  parser_->values = {time, temperature, at[0], at[1], at[2]};
  const double value = parser_->parser.Eval();
  if (within(value, rule.limits)) return value;
  std::string place;
  for (const char name : rule.variables)
    place += fmt::format(", {} = {:g}", name, parser_->values[Parser::names.find(name)]);
  throw InputError(
      fmt::format("{} is {:g} at{}; it must be {}", rule.name, value, place.substr(1), rule.limits.wording));
}

/// The first time with the later value, or -1 if the change is gradual.
double Function::locate_jump(double before, double after, const Point& at) const {
  const auto change = [&](double from, double to) { return std::abs((*this)(to, at) - (*this)(from, at)); };
  const double whole = change(before, after);
  while (change(before, after) > whole / 8) {
    const double middle = std::midpoint(before, after);
    if (middle == before || middle == after) return after;
    (change(before, middle) > change(middle, after) ? after : before) = middle;
  }
  return -1;
}

void Function::add_stops(double end, const Point& at, std::vector<double>& stops) const {
  if (!uses("t")) return;
  if (rule_->formula.empty()) return stops.append_range(rule_->knots);
  constexpr int samples = 100'000;
  const auto time = [&](int i) { return end * i / samples; };
  // The temperature is a guess, at which a conductivity need not be valid.
  Function lenient = *this;
  const auto rule = std::make_shared<Rule>(*rule_);
  rule->limits = {};
  lenient.rule_ = rule;
  double last = lenient(0, at), slope = 0;
  for (int i = 0; i < samples; ++i) {
    const double value = lenient(time(i + 1), at), rise = value - std::exchange(last, value);
    const double earlier = std::exchange(slope, rise);
    const double jump = std::abs(rise) > 2 * std::abs(earlier) ? lenient.locate_jump(time(i), time(i + 1), at) : -1;
    if (jump >= 0) {
      stops.push_back(jump), slope = 0;
    } else if ((rise * earlier < 0 || earlier == 0) && std::abs(rise - earlier) > 1e-14 * std::abs(value)) {
      stops.push_back(time(i));
    }
  }
}

}  // namespace inspan::thermal
