// tests/cli checks these files against NumPy itself.

#include <cmath>

#include "folder.hpp"

namespace inspan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::string_literals;

std::string npy(const std::string& header, const std::string& samples = "") {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + samples;
}

std::string header(const std::string& descr, const std::string& shape) {
  return "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }\n";
}

using Npy = InFolder;

TEST_F(Npy, EverySampleTypeSurvivesWritingAndReading) {
  for (int sample = 0; sample <= static_cast<int>(Sample::float64); ++sample) {
    const Image image = counting_image({static_cast<Sample>(sample), {2, 5, 7}, "zyx"});
    write_image(folder / "a.NPY", image);
    EXPECT_TRUE(same_samples(read_image(folder / "a.NPY"), image)) << name_of(image.info().sample);
  }
}

TEST_F(Npy, ReadsAHeaderInAnotherWritersSpelling) {
  const auto path =
      save("a.npy", npy(R"({"shape":(2L,3L),"fortran_order":True,"descr":">u2"})", "\0\1\0\2\0\3\0\4\0\5\1\0"s));
  EXPECT_THAT(cells_of(read_image(path)), ElementsAre(1, 3, 5, 2, 4, 256));
}

TEST_F(Npy, SuggestsAxesFromTheShape) {
  const auto described = [&](const std::string& shape, const std::string& axes = "") {
    return to_string(read_info(save("a.npy", npy(header("'|u1'", shape), std::string(2000, 0))), axes));
  };
  EXPECT_EQ(described("(5,)"), "5 uint8 (axes x)");
  EXPECT_EQ(described("(5, 6, 7)"), "5x6x7 uint8 (axes zyx)");
  EXPECT_EQ(described("(5, 6, 3)"), "5x6 uint8, 3 channels (axes yxc)");
  EXPECT_EQ(described("(5, 6, 4)"), "5x6 uint8, 3 channels and alpha (axes yxc)");
  EXPECT_EQ(described("(5, 6, 4)", "yxc"), "5x6 uint8, 4 channels (axes yxc)");
  EXPECT_EQ(described("(5, 6, 3)", "tyx"), "6x3 uint8, 5 frames (axes tyx)");
  EXPECT_THAT(refusal([&] { described("(2, 5, 6, 7)"); }), HasSubstr("'tzyx'"));
}

TEST_F(Npy, RefusesBadHeadersWithTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {npy(header("'|O'", "(2,)")), "Python objects"},
      {npy(header("'<c8'", "(2,)")), "'<c8'"},
      {npy(header("[('a', '<f4')]", "(2,)")), "records"},
      {npy(header("'<f4'", "(-2,)")), "'shape'"},
      {npy(header("'<f4'", "(99999999999999999999,)")), "'shape'"},
      {npy(header("'<f4'", "(4294967296, 4294967296)")), "truncated"},
      {npy(header("'<f4'", "(0, 3)")), "no values"},
      {npy(header("'<f4'", "()"), "1234"), "no axes"},
      {npy("{'descr': '<f4', 'shape': (1,)}", "1234"), "'fortran_order'"},
      {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "claims 4294967295 bytes"},
      {"\x93NUMPY\4\0\0\0"s, "version is 4"},
      {"1,2,3\n4,5,6\n", "not a NumPy"},
      {"", "empty"},
  };
  for (const auto& [bytes, cause] : cases) {
    const auto path = save("bad.npy", bytes);
    EXPECT_THAT(refusal([&] { read_image(path); }), testing::AllOf(HasSubstr("bad.npy"), HasSubstr(cause)));
  }
}

TEST_F(Npy, RefusesAFileCutAnywhere) {
  write_image(folder / "a.npy", counting_image({Sample::int16, {3, 3}, "yx"}));
  const std::string whole = load(folder / "a.npy");
  for (std::size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(refusal([&] { read_info(save("cut.npy", whole.substr(0, size))); }), HasSubstr("truncated")) << size;
  }
}

TEST_F(Npy, ArraysKeepEveryAxisAsSpaceAndChangePrecision) {
  Array<float> array{1, 2, 3};
  std::ranges::copy(std::vector{0.1F, 2.0F, 3.0F, 4.0F, 5.0F, 6.0F}, array.write().begin());
  write_array(folder / "a.npy", array);
  const Array<float> same(read_array(folder / "a.npy", Type::float32));
  EXPECT_EQ(same.shape(), array.shape());
  EXPECT_TRUE(std::ranges::equal(same.read(), array.read()));
  EXPECT_TRUE(std::ranges::equal(Array<double>(read_array(folder / "a.npy", Type::float64)).read(), array.read()));
}

TEST_F(Npy, AnArrayWithNaNIsRefusedInEitherPrecision) {
  Array<float> array{2, 3};
  array.write()[4] = NAN;
  write_array(folder / "a.npy", array);
  for (const Type type : {Type::float32, Type::float64}) {
    EXPECT_THAT(refusal([&] { read_array(folder / "a.npy", type); }), HasSubstr("a.npy: the value at (1, 1) is NaN"));
  }
}

}  // namespace
}  // namespace inspan
