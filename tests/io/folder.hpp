#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "inspan/error.hpp"
#include "inspan/image.hpp"

namespace inspan {

/// A test with an empty folder of its own.
class InFolder : public ::testing::Test {
 protected:
  InFolder() {
    std::string name = std::filesystem::temp_directory_path() / "inspan-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw Error("cannot create " + name);
    folder = name;
  }
  ~InFolder() override { std::filesystem::remove_all(folder); }

  std::filesystem::path save(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return folder / name;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) found.push_back(entry.path().filename());
    return found;
  }

  std::filesystem::path folder;
};

inline std::string load(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

/// The message of the InputError that the action throws.
template <class Action>
std::string refusal(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "nothing was refused";
}

inline std::vector<double> cells_of(const Image& image, Layer layer = {}) {
  std::vector<double> cells(cell_count(image.info().grid()));
  image.widen(layer, cells);
  return cells;
}

inline bool same_samples(const Image& a, const Image& b) {
  return to_string(a.info()) == to_string(b.info()) && std::ranges::equal(a.bytes(), b.bytes());
}

/// Its bytes count up, modulo a prime.
inline Image counting_image(const ImageInfo& info) {
  Image image(info);
  int count = 0;
  for (std::byte& byte : image.bytes()) byte = static_cast<std::byte>(count++ % 251);
  return image;
}

}  // namespace inspan
