#pragma once

#include <fmt/format.h>

#include <array>
#include <limits>
#include <memory>
#include <utility>

#include "inspan/error.hpp"
#include "inspan/thermal_case.hpp"

namespace inspan::thermal {

/// Along x, y and z. The solver has all three, and one cell on an axis that the case lacks.
using Point = std::array<double, 3>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

template <class... Arg>
[[noreturn]] void refuse(const Origin& origin, std::string_view key, fmt::format_string<Arg...> cause,
                         Arg&&... values) {
  throw InputError(origin.of(key) + fmt::format(cause, std::forward<Arg>(values)...));
}

/// What a value may be.
struct Limits {
  double least = -std::numeric_limits<double>::max();
  double most = std::numeric_limits<double>::max();
  std::string_view wording = "a finite number";
  /// The names that its formula may use, of t, T, x, y and z.
  std::string_view variables = "txyz";

  Limits in(std::string_view names) const { return {least, most, wording, names}; }
};
inline constexpr Limits positive{1e-100, 1e100, "a number above 0"}, not_negative{0, 1e100, "0 or more"};

/// Throws InputError unless it is given and within the limits.
double checked(const Origin& origin, std::string_view key, const std::optional<double>& value, const Limits& limits);

/// A Value, ready to evaluate. Threads need a copy each.
class Function {
 public:
  /// Zero.
  Function();
  /// Without a value it is zero too.
  Function(const Origin& origin, std::string_view key, const MaybeValue& value, const Limits& limits);
  Function(const Function& other);
  Function& operator=(const Function& other);
  ~Function();

  /// At a jump it has the later value. Throws InputError if the result is beyond its limits.
  double operator()(double time, const Point& at = {}, double temperature = 0) const {
    return rule_->variables.empty() ? rule_->constant : evaluate(time, at, temperature);
  }

  bool given() const { return rule_->given; }
  /// Whether it depends on any of these variables.
  bool uses(std::string_view names) const { return rule_->variables.find_first_of(names) != std::string::npos; }
  bool is_straight_between_stops() const { return !uses("t") || rule_->formula.empty(); }
  /// Adds the times at which it jumps, bends or turns, which a step must not pass over.
  void add_stops(double end, const Point& at, std::vector<double>& stops) const;

 private:
  struct Rule {
    bool given = false;
    double constant = 0;
    std::string variables{}, formula{}, name{};
    std::vector<double> knots{}, values{};
    bool hold = false;
    Limits limits{};
  };
  struct Parser;

  static void read_table(Rule& rule, const Table& table);
  double evaluate(double time, const Point& at, double temperature) const;
  double locate_jump(double before, double after, const Point& at) const;

  std::shared_ptr<const Rule> rule_;
  mutable std::unique_ptr<Parser> parser_;
};

}  // namespace inspan::thermal
