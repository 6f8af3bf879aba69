#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>
#include <span>
#include <string>

#include "lower/pipeline.hpp"
#include "lower/products.hpp"

namespace inspan::emit {

/// Source text. Lines are indented by their braces.
class Text {
 public:
  template <class... Arg>
  void operator()(fmt::format_string<Arg...> format, Arg&&... args) {
    line(fmt::format(format, std::forward<Arg>(args)...));
  }
  void line(std::string_view text);
  void verbatim(std::string_view text) { text_ += text; }

  /// Declares a constant and returns its name.
  std::string let(Type type, std::string_view expression, bool scalar = false);

  std::string take() { return std::move(text_); }

 private:
  std::string text_;
  int indent_ = 0;
  int names_ = 0;
};

/// The type's name in generated code, where it is a vector or a scalar as the dialect has it.
/// A map's code for a CPU also has `scalar` twins of its vectors, whose names start with an s.
std::string_view type_name(Type type, bool scalar = false);

/// A constant of that type, exact to the bit.
std::string literal(Type type, ir::Bits bits, bool scalar = false);

/// An arithmetic node, given its operands' names. An empty spelling stands for the table's.
std::string spell(const ir::Graph& graph, const ir::Node& node, const std::array<std::string_view, 3>& operands,
                  std::string_view spelling, bool scalar = false);

/// A GPU's spelling of a division, or an empty one.
std::string_view gpu_division(const ir::Graph& graph, const ir::Node& node);

/// The declarations that every dialect starts with, given its names for the scalars of 64 bits.
std::string shared_declarations(std::string_view wide = "long long", std::string_view wide_float = "double");

/// One of the unrolled copies of a body: a CPU's vector, or a GPU thread's cell.
struct Cell {
  int row = 0;
  int column = 0;
  int plane = 0;
  auto operator<=>(const Cell&) const = default;
};

/// Prints a body's arithmetic, each node once for each cell. A dialect says where values come from.
class Printer {
 public:
  virtual ~Printer() = default;

 protected:
  Printer(Text& text, const lower::Body& body, int cells_per_column)
      : text_(text), body_(body), products_(body.graph, body.values), lanes_(cells_per_column) {}

  /// Prints what a node still needs, an operation at a time for all the cells.
  void compute(ir::Id root, std::span<const Cell> cells);
  /// The name of a stage that has been computed.
  const std::string& value(int stage, Cell cell) const { return name(body_.values[stage], cell); }
  /// Prints `expression()` unless something with that key has been printed, and returns its name.
  std::string once(const std::string& key, Type type, const std::function<std::string()>& expression);

  /// A channel's entering row.
  virtual std::string carried(int channel, Cell cell) = 0;
  virtual std::string tap(const ir::Node& node, Cell cell) = 0;
  /// Of the first cell of the row `lag` ticks old: its position, and how many cells lie beyond it on one side.
  virtual std::string position(int axis, int lag) = 0;
  virtual std::string room(int axis, int side, int lag) = 0;
  /// Whether an Op::edge is false at this cell wherever its value matters.
  virtual bool never_holds(const ir::Node& /*edge*/, Cell /*cell*/) const { return false; }
  /// A spelling to use instead of the table's, or an empty one.
  virtual std::string_view respell(const ir::Node& /*node*/) const { return {}; }

  struct ProductStyle {
    int sums = 0;              ///< That stay in registers and leave some for the operands.
    std::string_view space{};  ///< Of the weights.
    /// Whether to tell the compiler that the arrays have changed, so that it does not follow each value through them.
    bool forgets = false;
    std::string_view unroll = "#pragma unroll 2";  ///< For the loop over inputs.
  };
  virtual ProductStyle product_style() const { return {}; }
  /// Prints a product whose inputs need no other.
  virtual void multiply(const lower::Product& product, std::span<const Cell> cells);
  /// Returns the name of an array, which has yet to be declared, with a row for each result and a column for each cell.
  std::string name_results(const lower::Product& product, std::span<const Cell> cells);
  std::string start_of(const lower::Product& product, std::span<const Cell> cells);
  const std::string& name(ir::Id id, Cell cell) const {
    return names_.at({id, body_.graph.uniform(id) ? Cell{} : cell});
  }

  Text& text_;
  const lower::Body& body_;
  lower::Products products_;

 private:
  bool is_computed(ir::Id id, Cell cell) const {
    return names_.contains({id, body_.graph.uniform(id) ? Cell{} : cell});
  }
  /// Prints the products that a node still needs.
  void multiply_for(ir::Id root, std::span<const Cell> cells);
  void print_loops(const lower::Product& product, const std::string& start, int cells, const std::string& out);
  std::string print(const ir::Node& node, Cell cell);
  std::string arithmetic(const ir::Node& node, Cell cell) const;
  int distance(int axis, Cell cell) const {
    return axis == X ? cell.column * lanes_ : axis == Y ? cell.row : cell.plane;
  }

  int lanes_;
  int multiplied_ = 0;
  std::map<std::pair<ir::Id, Cell>, std::string> names_;
  std::map<std::string, std::string> printed_;
};

}  // namespace inspan::emit
