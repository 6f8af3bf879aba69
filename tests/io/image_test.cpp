#include <cmath>
#include <cstring>
#include <limits>

#include "folder.hpp"

namespace inspan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<double> stored_as(Sample sample, const std::vector<double>& values) {
  Image image({sample, {std::ssize(values)}, "x"});
  image.narrow({}, values);
  return cells_of(image);
}

TEST(Image, FindsAGridAmongChannelsAndFrames) {
  EXPECT_THAT(cells_of(counting_image({Sample::uint8, {2, 2, 3}, "yxc"}), {.channel = 1}), ElementsAre(1, 4, 7, 10));
  EXPECT_THAT(cells_of(counting_image({Sample::uint8, {3, 2, 2}, "cyx"}), {.channel = 1}), ElementsAre(4, 5, 6, 7));
  EXPECT_THAT(cells_of(counting_image({Sample::uint8, {2, 2, 2, 1, 2}, "tzcyx"}), {.frame = 1, .channel = 1}),
              ElementsAre(10, 11, 14, 15));
}

TEST(Image, NarrowingLeavesOtherChannelsAlone) {
  Image image = counting_image({Sample::uint8, {1, 2, 2}, "yxc", true});
  image.narrow({}, std::vector<float>{50, 60});
  EXPECT_THAT(cells_of(image), ElementsAre(50, 60));
  EXPECT_THAT(cells_of(image, {.channel = 1}), ElementsAre(1, 3));
}

TEST(Image, NarrowingRoundsAndSaturates) {
  EXPECT_THAT(stored_as(Sample::uint8, {-3, 0.5, 1.5, 2.6, 254.5, 300}), ElementsAre(0, 0, 2, 3, 254, 255));
  EXPECT_THAT(stored_as(Sample::int8, {-200, -1.5, 127.9}), ElementsAre(-128, -2, 127));
  EXPECT_THAT(stored_as(Sample::uint16, {-1, 7e4}), ElementsAre(0, 65535));
  EXPECT_THAT(stored_as(Sample::int32, {-1e300, 1e300}), ElementsAre(-0x1p31, 0x1p31 - 1));
  EXPECT_THAT(stored_as(Sample::int64, {-1e300, 0x1p63}), ElementsAre(-0x1p63, 0x1p63));
  EXPECT_THAT(stored_as(Sample::uint64, {-1, 1e300}), ElementsAre(0, 0x1p64));
  EXPECT_THAT(stored_as(Sample::boolean, {-1, 0.4, 0.6, 9}), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(stored_as(Sample::float32, {1e300}), ElementsAre(std::numeric_limits<float>::max()));
  EXPECT_THAT(stored_as(Sample::float16, {2049, 2051, -1e9, 0x1.8p-25, 2047.9}),
              ElementsAre(2048, 2052, -65504, 0x1p-24, 2048));
}

TEST(Image, EveryFiniteHalfSurvivesWideningAndNarrowing) {
  std::vector<std::uint16_t> halves;
  for (int bits = 0; bits < 0x10000; ++bits) {
    if ((bits & 0x7c00) != 0x7c00) halves.push_back(bits);
  }
  Image image({Sample::float16, {std::ssize(halves)}, "x"});
  std::memcpy(image.bytes().data(), halves.data(), image.bytes().size());
  Image copy(image.info());
  copy.narrow({}, cells_of(image));
  EXPECT_TRUE(same_samples(image, copy));
  EXPECT_EQ(cells_of(image)[0x3c00], 1);
}

TEST(Image, WideningRefusesWhatIsNotFiniteWithItsPosition) {
  const auto refusal_of = [](double value) {
    Image image({Sample::float64, {2, 3, 2}, "yxc"});
    std::memcpy(&image.bytes()[11 * sizeof value], &value, sizeof value);
    std::vector<float> cells(6);
    return refusal([&] { image.widen({.channel = 1}, cells); });
  };
  EXPECT_THAT(refusal_of(NAN), HasSubstr("(1, 2, 1) is NaN"));
  EXPECT_THAT(refusal_of(-INFINITY), HasSubstr("(1, 2, 1) is infinite"));
  EXPECT_THAT(refusal_of(1e300), HasSubstr("too large for float32"));
}

TEST(Image, RefusesMisuse) {
  for (const char* axes : {"x", "zyx", "xx", "yq", "tc"}) {
    EXPECT_THAT(refusal([&] { return Image({Sample::uint8, {2, 3}, axes}); }), HasSubstr("do not fit")) << axes;
  }
  EXPECT_THAT(refusal([] { return Image({Sample::uint8, {0, 3}, "yx"}); }), HasSubstr("no values"));
  EXPECT_THROW(Image({Sample::float64, {1 << 24, 1 << 24}, "yx"}), InputError);
  Image image({Sample::uint8, {2, 3}, "yx"});
  EXPECT_THAT(refusal([&] { image.narrow({}, std::vector<float>(5)); }), HasSubstr("5 cells"));
  EXPECT_THAT(refusal([&] { cells_of(image, {.channel = 1}); }), HasSubstr("channel 1"));
}

}  // namespace
}  // namespace inspan
