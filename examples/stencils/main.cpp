#include <functional>
#include <map>

#include "box.hpp"
#include "brightness.hpp"
#include "conductivity.hpp"
#include "fdtd.hpp"
#include "gray_scott.hpp"
#include "heat.hpp"
#include "perona_malik.hpp"
#include "wave.hpp"

int main(int argc, char** argv) {
  const std::map<std::string, std::function<void(inspan::Team&)>> all{
      {"heat1d", [](auto& team) { examples::heat(team, 1); }},
      {"heat2d", [](auto& team) { examples::heat(team, 2); }},
      {"heat3d", [](auto& team) { examples::heat(team, 3); }},
      {"conductivity", examples::conductivity},
      {"box9", [](auto& team) { examples::box(team, 2); }},
      {"box27", [](auto& team) { examples::box(team, 3); }},
      {"wave", examples::wave},
      {"gray-scott", examples::gray_scott},
      {"fdtd", examples::fdtd},
      {"perona-malik", examples::perona_malik},
      {"brightness", examples::brightness},
  };
  if (argc < 2 || argc > 3 || !all.contains(argv[1])) {
    std::cerr << "usage: stencil_examples NAME [DEVICES]\nnames:";
    for (const auto& [name, example] : all) std::cerr << ' ' << name;
    std::cerr << '\n';
    return 2;
  }
  try {
    inspan::Team team(std::string(argc == 3 ? argv[2] : ""));
    all.at(argv[1])(team);
  } catch (const std::exception& error) {
    std::cerr << "stencil_examples: " << error.what() << '\n';
    return 1;
  }
}
