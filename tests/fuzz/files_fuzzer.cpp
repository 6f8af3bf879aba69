// Reads each input as a file whose name ends with INSPAN_FUZZ_ENDING, and writes it back, whole and changed.
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "inspan/error.hpp"
#include "inspan/image_store.hpp"
#include "inspan/thermal_case.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace inspan;
  static const std::string start = std::to_string(getpid()), ending = std::getenv("INSPAN_FUZZ_ENDING");
  const std::string input = start + "-in" + ending, output = start + "-out" + ending;
  std::ofstream(input, std::ios::binary).write(data, static_cast<std::streamsize>(size));
  try {
    if (ending == ".toml") return thermal::read_case(input), 0;
    if (ending == ".csv") return thermal::read_columns(input), 0;
    if (ending == ".flp") return thermal::read_floorplan(input), 0;
    ImageStore store = ImageStore::open(input);
    if (store.info().bytes() > 4e6 || store.buffer_bytes() > 64e6) return 0;
    Image& image = store.load();
    write_image(output, image);
    ImageInfo changed = amended(image.info(), {.spacing = {0.5}, .unit = "um"});
    changed.calibration.first_cell = {1, 2, 3};
    image.set_info(changed);
    write_image(output, image);
    write_image(start + "-out.tif", image);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
