// The part of SPICE's netlists that a DC analysis of a power grid needs.
#include <fmt/format.h>

#include <cmath>
#include <ranges>
#include <unordered_map>

#include "inspan/circuit.hpp"
#include "inspan/error.hpp"
#include "inspan/output_file.hpp"
#include "io/text_file.hpp"

namespace inspan {
namespace {

using Words = std::vector<std::string_view>;
using Kind = Circuit::Element::Kind;

/// Letters after the suffix are a unit, as in 10mA.
std::optional<double> spice_number(std::string_view word) {
  static constexpr std::array<std::pair<std::string_view, double>, 13> suffixes{{{"meg", 1e6},
                                                                                 {"mil", 25.4e-6},
                                                                                 {"t", 1e12},
                                                                                 {"g", 1e9},
                                                                                 {"k", 1e3},
                                                                                 {"m", 1e-3},
                                                                                 {"u", 1e-6},
                                                                                 {"\u00b5", 1e-6},
                                                                                 {"\u03bc", 1e-6},
                                                                                 {"n", 1e-9},
                                                                                 {"p", 1e-12},
                                                                                 {"f", 1e-15},
                                                                                 {"", 1}}};
  if (word.starts_with('+')) word.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  const std::string_view rest(end, word.end());
  if (error != std::errc() || !std::isfinite(value) || rest.find_first_of("0123456789.,+-*/") != std::string_view::npos)
    return {};
  return value *
         std::ranges::find_if(suffixes, [&](const auto& suffix) { return rest.starts_with(suffix.first); })->second;
}

class Netlist {
 public:
  explicit Netlist(const std::filesystem::path& path) : path_(path), text_(io::read_text(path, 8000)) {
    if (!text_.contains('\n')) std::ranges::replace(text_, '\r', '\n');
    rest_ = lower_ = io::lower_case(text_);
    numbers_.reserve(text_.size() / 64);
  }

  Circuit read() {
    // The first line is a title. One that reads as an element of this circuit shows that there is none.
    std::string_view lines = text_;
    circuit_.title = io::trimmed(io::take_line(lines));
    Words first, words;
    split(io::take_line(rest_), first);
    while (next(words) && words[0] != ".end") {
      if (words[0] != ".control") add(words);
      if (words[0] == ".control")
        while (next(words) && words[0] != ".endc") {
        }
    }
    card_ = 1;
    const auto is_known = [&](std::string_view node) { return numbers_.contains(node); };
    if (first.size() >= 4 && first[0][0] != '.' && (is_known(first[1]) || is_known(first[2])) &&
        (spice_number(first[3]) || first[3] == "dc"))
      add(first), circuit_.title.clear();
    if (circuit_.elements.empty())
      throw InputError(fmt::format("cannot read {}: it has no resistor or source", path_.string()));
    return std::move(circuit_);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(fmt::format("{}:{}: {}", path_.string(), card_, cause));
  }
  std::string_view as_written(std::string_view word) const {
    return std::string_view(text_).substr(word.data() - lower_.data(), word.size());
  }

  /// Without its comment.
  static void split(std::string_view line, Words& words) {
    const auto is_gap = [](char letter) { return static_cast<unsigned char>(letter) <= ' ' || letter == '='; };
    line = io::trimmed(line.substr(0, line.find(';')));
    if (line.starts_with('*')) return;
    for (const char* at = line.begin() + (line.starts_with('+') ? 1 : 0);
         (at = std::find_if_not(at, line.end(), is_gap)) != line.end();) {
      const std::string_view word(at, std::find_if(at, line.end(), is_gap));
      if (word == "$" || (word[0] == '$' && words.size() != 1 && words.size() != 2)) return;
      words.push_back(word), at = word.end();
    }
  }

  /// A line and its continuations.
  bool next(Words& words) {
    for (words.clear(); !rest_.empty(); ++line_) {
      std::string_view after = rest_;
      const std::string_view line = io::trimmed(io::take_line(after));
      if (!words.empty() && !line.empty() && !std::string_view("+*;$").contains(line[0])) break;
      if (words.empty()) card_ = line_;
      split(line, words);
      rest_ = after;
    }
    return !words.empty();
  }

  std::int32_t node(std::string_view name) {
    const auto [entry, is_new] = numbers_.try_emplace(name, static_cast<std::int32_t>(circuit_.nodes.size()));
    if (is_new) circuit_.nodes.emplace_back(as_written(name));
    return entry->second;
  }

  void add(const Words& words) {
    static constexpr std::array harmless{".op",      ".option", ".options", ".opt",     ".print", ".plot", ".probe",
                                         ".save",    ".title",  ".width",   ".tran",    ".ac",    ".dc",   ".ic",
                                         ".nodeset", ".global", ".meas",    ".measure", ".temp"};
    const std::string_view name = as_written(words[0]);
    const char letter = words[0][0];
    if (std::ranges::contains(harmless, words[0])) return;
    if (!std::string_view("rvicl").contains(letter))
      fail(fmt::format("{} is not supported; a DC analysis takes R, V, I, C and L lines", name));
    const bool is_source = letter == 'v' || letter == 'i';
    const std::size_t at = words.size() > 3 && (words[3] == (is_source ? "dc" : words[0].substr(0, 1))) ? 4 : 3;
    if (words.size() <= at) fail(fmt::format("{} needs two nodes and a value", name));
    const std::optional<double> value = spice_number(words[at]);
    if (!value)
      fail(fmt::format("{} has the value '{}'; give a number such as 4.7k, before any waveform", name,
                       as_written(words[at])));
    // A source's waveform and its AC part do not count.
    const auto is_waveform = [](std::string_view word) {
      return word == "ac" || word.contains('(') || word == "pulse" || word == "pwl" || word == "sin" || word == "exp";
    };
    if (words.size() > at + 1 && (letter == 'r' || (is_source && !is_waveform(words[at + 1]))))
      fail(fmt::format("{} has '{}' after its value, which is not supported", name, as_written(words[at + 1])));
    if (letter == 'r' && *value < 0) fail(fmt::format("{} has a negative resistance", name));
    // An inductor is a short, and a capacitor is open.
    circuit_.elements.push_back({letter == 'r' || letter == 'l' ? Kind::resistor
                                 : letter == 'v'                ? Kind::voltage
                                                                : Kind::current,
                                 node(words[1]), node(words[2]), letter == 'l' || letter == 'c' ? 0 : *value,
                                 std::string(name)});
  }

  const std::filesystem::path& path_;
  std::string text_, lower_;
  std::string_view rest_;
  std::int64_t line_ = 2, card_ = 1;
  std::unordered_map<std::string_view, std::int32_t> numbers_{{"0", 0}, {"gnd", 0}};
  Circuit circuit_;
};

}  // namespace

Circuit read_spice(const std::filesystem::path& path) { return Netlist(path).read(); }

void write_voltages(const std::filesystem::path& path, const Circuit& circuit, std::span<const double> volts) {
  std::string text;
  for (const auto [name, value] : std::views::zip(circuit.nodes, volts) | std::views::drop(1))
    fmt::format_to(std::back_inserter(text), "{}  {:.8e}\n", name, value + 0.0);
  OutputFile file(path);
  file.write(io::bytes_of(text));
  file.commit();
}

}  // namespace inspan
