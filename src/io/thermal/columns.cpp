// Tables of numbers as people save them: from spreadsheets, and HotSpot's floorplans and power traces.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "inspan/error.hpp"
#include "inspan/thermal_case.hpp"
#include "io/text_file.hpp"

namespace inspan::thermal {
namespace {

using Words = std::vector<std::string>;

/// The lines of a file that say anything, cut into words.
class Sheet {
 public:
  explicit Sheet(const std::filesystem::path& path) : path_(path), text_(io::read_text(path, 500)), rest_(text_) {
    if (!text_.contains('\n')) std::ranges::replace(text_, '\r', '\n');
    // The last line is data, whatever the first ones are.
    std::string_view last;
    for (std::string_view rest = rest_; !rest.empty();) {
      if (const std::string_view line = io::trimmed(io::take_line(rest)); says_something(line)) last = line;
    }
    const bool tabbed = last.contains('\t') && !last.contains(",\t");
    separator_ = last.contains(';')                                      ? ';'
                 : tabbed && (last.contains(',') || !last.contains(' ')) ? '\t'
                 : last.contains(',')                                    ? ','
                                                                         : ' ';
  }

  /// Empty at the end.
  Words next() {
    while (!rest_.empty()) {
      ++line_;
      if (const std::string_view line = io::take_line(rest_); says_something(io::trimmed(line))) return split(line);
    }
    return {};
  }

  std::optional<double> number(std::string word) {
    const std::size_t comma = word.find(','), digits = word.find_first_not_of("+-");
    if (comma != std::string::npos) word[comma] = '.';
    const std::optional<double> value =
        io::number_in<double>(std::string_view(word).substr(word.starts_with('+') ? 1 : 0));
    if (!value || !std::isfinite(*value)) return {};
    if (comma == std::string::npos) return points_ = points_ || word.contains('.'), value;
    if (comma_line_ == 0) comma_line_ = line_;
    decimal_commas_ =
        decimal_commas_ || separator_ == ';' || word.size() != comma + 4 || comma > digits + 3 || word[digits] == '0';
    return value;
  }

  void finish() {
    line_ = comma_line_;
    if (comma_line_ > 0 && (points_ || !decimal_commas_))
      refuse("a comma here may mark decimals or thousands; save the numbers with a decimal point and nothing else");
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("{}:{}: {}", path_.string(), line_, cause));
  }

 private:
  /// A spreadsheet's errors, such as #DIV/0! and #N/A, are no comments.
  static bool says_something(std::string_view line) {
    const std::string_view first = line.substr(0, line.find_first_of(" \t,;"));
    if (line.starts_with('#')) return first.ends_with('!') || first.ends_with('?') || first == "#N/A";
    return line.find_first_not_of(" \t,;\"") != std::string_view::npos;
  }

  Words split(std::string_view line) const {
    // Only tabs can set apart headings that have spaces, but typed columns may mix the two.
    const bool spaces = separator_ == ' ' ||
                        (separator_ == '\t' &&
                         (!line.contains('\t') || io::number_in<double>(line.substr(line.find_last_of(" \t") + 1))));
    Words words(1);
    bool quoted = false;
    for (const char letter : line) {
      if (letter == '"') {
        quoted = !quoted;
      } else if (!quoted && (letter == separator_ || (spaces && (letter == ' ' || letter == '\t')))) {
        words.emplace_back();
      } else {
        words.back() += letter;
      }
    }
    for (std::string& word : words) word = std::string(io::trimmed(word));
    // A cell that is missing leaves its row too short, which is refused.
    std::erase(words, "");
    return words;
  }

  std::filesystem::path path_;
  std::string text_;
  std::string_view rest_;
  char separator_ = ',';
  int line_ = 0, comma_line_ = 0;
  bool points_ = false, decimal_commas_ = false;
};

}  // namespace

Columns read_columns(const std::filesystem::path& path) {
  Sheet sheet(path);
  Columns columns;
  std::vector<Words> above;
  for (Words words; !(words = sheet.next()).empty();) {
    std::vector<double> row;
    for (const std::string& word : words) {
      if (const std::optional<double> number = sheet.number(word)) row.push_back(*number);
    }
    if (columns.rows.empty() && (row.empty() || (2 * row.size() < words.size()))) {
      above.push_back(words);
      continue;
    }
    // Remarks may follow the numbers.
    while (row.size() > 1 && words.size() > row.size() && !sheet.number(words.back())) words.pop_back();
    if (row.size() < words.size())
      sheet.refuse(fmt::format("'{}' is not a number", *std::ranges::find_if(words, [&](const std::string& word) {
                                 return !sheet.number(word);
                               })));
    if (!columns.rows.empty() && row.size() != columns.rows[0].size())
      sheet.refuse(fmt::format("this row has {} numbers, and the first has {}", row.size(), columns.rows[0].size()));
    columns.rows.push_back(std::move(row));
  }
  if (columns.rows.empty())
    sheet.refuse("it has no row of numbers with commas, semicolons, tabs or spaces between them");
  sheet.finish();
  for (const Words& words : above) {
    if (words.size() >= columns.rows[0].size())
      columns.names.assign_range(std::span(words).first(columns.rows[0].size()));
  }
  return columns;
}

std::vector<Block> read_floorplan(const std::filesystem::path& path) {
  Sheet sheet(path);
  std::vector<Block> blocks;
  std::set<std::string> names;
  for (Words cells; !(cells = sheet.next()).empty();) {
    std::vector<double> numbers;
    for (const std::string& word : std::span(cells).subspan(1)) {
      if (const std::optional<double> number = sheet.number(word)) numbers.push_back(*number);
    }
    if (blocks.empty() && numbers.size() < 2) continue;
    if (numbers.size() == 6)
      sheet.refuse("a block's own heat capacity and resistivity are not read; make it a part, and remove them here");
    if (cells.size() != 5 || numbers.size() != 4 || numbers[0] <= 0 || numbers[1] <= 0)
      sheet.refuse("a block is a name, a width, a height, a left x and a bottom y, in metres");
    if (!names.insert(cells[0]).second) sheet.refuse(fmt::format("there is a block '{}' already", cells[0]));
    blocks.push_back({cells[0], numbers[0], numbers[1], numbers[2], numbers[3]});
  }
  if (blocks.empty()) sheet.refuse("it has no block");
  sheet.finish();
  return blocks;
}

}  // namespace inspan::thermal
