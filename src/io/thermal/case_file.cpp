// Case files. A record's own list of keys says what its table may hold.
#include <fmt/format.h>
#include <toml++/toml.h>

#include "inspan/error.hpp"
#include "inspan/thermal_case.hpp"
#include "io/text_file.hpp"

namespace inspan::thermal {
namespace {

constexpr int format_version = 1;

class Reader {
 public:
  explicit Reader(std::filesystem::path path) : path_(std::move(path)) {}

  [[noreturn]] void refuse(const toml::source_region& where, std::string_view cause) const {
    throw InputError(fmt::format("{}:{}: {}", path_.string(), where.begin.line, cause));
  }

  template <Record T>
  void read(const toml::node& node, std::string_view name, T& record) const {
    if (!node.is_table()) expected(node, name, "a table");
    std::vector<std::string> keys;
    record.keys([&]<class Member>(const char* key, Member&) {
      keys.emplace_back(std::same_as<Member, std::optional<AnyArray>> ? "" : key);
    });
    record.origin = {path_.string(), {{"", node.source().begin.line}}};
    for (const auto& [key, value] : *node.as_table()) {
      const std::size_t place = place_of(key, keys);
      if (std::same_as<T, Case> && place_of(key, {"version"}) == 0) continue;
      if (place == keys.size() || key.empty())
        refuse(key.source(), fmt::format("there is no key '{}' in {}{}", key.str(), name, nearest_name(key, keys)));
      if (!record.origin.lines.emplace(keys[place], key.source().begin.line).second)
        refuse(key.source(), fmt::format("{} is given twice", keys[place]));
      record.keys([&](const char* one, auto& member) {
        if (one == keys[place]) read(value, one, member);
      });
    }
  }

 private:
  [[noreturn]] void expected(const toml::node& node, std::string_view key, std::string_view wanted) const {
    refuse(node.source(), fmt::format("{} must be {}", key, wanted));
  }

  void read(const toml::node& node, std::string_view key, double& number) const {
    if (!node.is_number()) expected(node, key, "a number in SI units, with no quotes");
    number = node.is_integer() ? static_cast<double>(node.as_integer()->get()) : node.as_floating_point()->get();
  }
  void read(const toml::node& node, std::string_view key, bool& truth) const {
    if (!node.is_boolean()) expected(node, key, "true or false");
    truth = node.as_boolean()->get();
  }
  void read(const toml::node& node, std::string_view key, std::string& text) const {
    if (!node.is_string()) expected(node, key, "text in quotes");
    text = node.as_string()->get();
  }
  void read(const toml::node& node, std::string_view key, std::filesystem::path& path) const {
    std::string text;
    read(node, key, text);
    if (std::ranges::any_of(text, [](unsigned char letter) { return letter < ' '; }))
      expected(node, key, "in single quotes if it has a backslash");
    std::ranges::replace(text, '\\', '/');
    path = path_.parent_path() / text;
  }
  void read(const toml::node& node, std::string_view key, Value& value) const {
    if (node.is_string()) return read(node, key, value.emplace<std::string>());
    if (node.is_table()) return read(node, key, value.emplace<Table>());
    if (!node.is_number())
      expected(node, key, "a number, a formula in quotes, or a table such as { time = [0, 1], values = [20, 80] }");
    read(node, key, value.emplace<double>());
  }
  /// A file has no such key.
  static void read(const toml::node& /*node*/, std::string_view /*key*/, std::optional<AnyArray>& /*cells*/) {}
  template <class T>
  void read(const toml::node& node, std::string_view key, std::optional<T>& value) const {
    read(node, key, value.emplace());
  }
  /// One item needs no brackets.
  template <class T>
  void read(const toml::node& node, std::string_view key, std::vector<T>& items) const {
    if constexpr (Record<T>) {
      if (!node.is_array()) expected(node, key, fmt::format("written [[{}]], once for each", key));
    }
    if (!node.is_array()) return read(node, key, items.emplace_back());
    for (const toml::node& item : *node.as_array()) read(item, key, items.emplace_back());
  }

  std::filesystem::path path_;
};

}  // namespace

Case read_case(const std::filesystem::path& path) {
  const Reader reader(path);
  toml::table root;
  try {
    root = toml::parse(io::read_text(path, 50));
  } catch (const toml::parse_error& error) {
    reader.refuse(error.source(), fmt::format("this is not TOML in UTF-8: {}", error.description()));
  }
  const auto version =
      std::ranges::find_if(root, [](const auto& entry) { return place_of(entry.first, {"version"}) == 0; });
  if (version == root.end())
    reader.refuse(root.source(), fmt::format("a case file starts with version = {}", format_version));
  if (version->second.value<int>() != format_version)
    reader.refuse(version->second.source(),
                  fmt::format("this release reads only case files of version = {}", format_version));
  Case problem;
  reader.read(root, "a case", problem);
  return problem;
}

}  // namespace inspan::thermal
