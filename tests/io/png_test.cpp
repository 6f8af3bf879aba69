// tests/cli checks these files against Pillow.

#include <map>

#include "folder.hpp"

namespace inspan {
namespace {

using testing::HasSubstr;

using Png = InFolder;

std::multimap<std::string, std::vector<unsigned char>> tags_of(const Image& image) {
  std::multimap<std::string, std::vector<unsigned char>> tags;
  for (const Tag& tag : image.info().metadata) tags.emplace(tag.name, tag.bytes);
  return tags;
}

TEST_F(Png, EveryLayoutSurvivesWritingAndReading) {
  for (const Sample sample : {Sample::uint8, Sample::uint16}) {
    for (const ImageInfo& info : {ImageInfo{sample, {5, 7}, "yx"}, ImageInfo{sample, {5, 7, 2}, "yxc", true},
                                  ImageInfo{sample, {5, 7, 3}, "yxc"}, ImageInfo{sample, {1, 1, 4}, "yxc", true},
                                  ImageInfo{sample, {1, 1'000'001}, "yx"}}) {
      const Image image = counting_image(info);
      write_image(folder / "a.Png", image);
      EXPECT_TRUE(same_samples(read_image(folder / "a.Png"), image)) << to_string(info);
    }
  }
}

TEST_F(Png, NamesAFormatThatCanHoldWhatItCannot) {
  const auto objection = [&](const ImageInfo& info) {
    return refusal([&] { write_image(folder / "a.png", Image(info)); });
  };
  EXPECT_THAT(objection({Sample::float32, {2, 2}, "yx"}), HasSubstr("not float32; use .tif"));
  EXPECT_THAT(objection({Sample::uint8, {2, 2, 3}, "zyx"}), HasSubstr("(axes zyx); use .tif"));
  EXPECT_THAT(objection({Sample::uint8, {2, 2, 4}, "yxc"}), HasSubstr("4 channels"));
  EXPECT_THAT(names(), testing::IsEmpty());
}

TEST_F(Png, RefusesAFileCutOrChangedAnywhere) {
  write_image(folder / "a.png", counting_image({Sample::uint8, {4, 4}, "yx"}));
  const std::string whole = load(folder / "a.png");
  for (std::size_t place = 1; place < whole.size(); ++place) {
    EXPECT_THAT(refusal([&] { read_image(save("bad.png", whole.substr(0, place))); }), HasSubstr("truncated")) << place;
    std::string changed = whole;
    changed[place] ^= 1;
    EXPECT_THAT(refusal([&] { read_image(save("bad.png", changed)); }), HasSubstr("bad.png")) << place;
  }
}

TEST_F(Png, OnlyAGreyPictureIsAGrid) {
  write_image(folder / "grey.png", counting_image({Sample::uint8, {2, 3}, "yx"}));
  write_image(folder / "rgb.png", counting_image({Sample::uint8, {2, 3, 3}, "yxc"}));
  EXPECT_EQ(Array<float>(read_array(folder / "grey.png", Type::float32)).read()[5], 5);
  EXPECT_THAT(refusal([&] { read_array(folder / "rgb.png", Type::float32); }), HasSubstr("3 channels"));
}

/// Willem van Schaik's PngSuite.
class PngSuite : public InFolder {
 protected:
  void SetUp() override {
    const char* data = std::getenv("INSPAN_TEST_DATA");
    suite = std::filesystem::path(data != nullptr ? data : "../shared/data") / "pngsuite";
    if (!std::filesystem::is_directory(suite)) GTEST_SKIP() << suite << " is absent; set INSPAN_TEST_DATA";
  }

  std::vector<std::filesystem::path> files(const std::string& prefix) const {
    std::vector<std::filesystem::path> found;
    for (const auto& entry : std::filesystem::directory_iterator(suite)) {
      const std::string name = entry.path().filename();
      // Names that begin with x are damaged on purpose.
      if (name.starts_with(prefix) && name.ends_with(".png") && !name.starts_with('x')) found.push_back(entry.path());
    }
    EXPECT_FALSE(found.empty());
    return found;
  }

  std::filesystem::path suite;
};

TEST_F(PngSuite, SamplesAndMetadataSurviveWritingAndReading) {
  for (const auto& path : files("")) {
    const Image image = read_image(path);
    write_image(folder / "copy.png", image);
    const Image copy = read_image(folder / "copy.png");
    EXPECT_TRUE(same_samples(copy, image)) << path;
    EXPECT_EQ(tags_of(copy), tags_of(image)) << path;
  }
}

TEST_F(PngSuite, InterlacingChangesNothing) {
  for (const auto& path : files("basi")) {
    EXPECT_TRUE(same_samples(read_image(path), read_image(suite / path.filename().string().replace(3, 1, "n"))))
        << path;
  }
}

TEST_F(PngSuite, PalettesAndTransparencyAreExpanded) {
  EXPECT_EQ(to_string(read_info(suite / "basn0g01.png")), "32x32 uint8 (axes yx)");
  EXPECT_EQ(to_string(read_info(suite / "basn3p02.png")), "32x32 uint8, 3 channels (axes yxc)");
  EXPECT_EQ(to_string(read_info(suite / "tbbn3p08.png")), "32x32 uint8, 3 channels and alpha (axes yxc)");
  EXPECT_EQ(to_string(read_info(suite / "tbwn0g16.png")), "32x32 uint16, 1 channel and alpha (axes yxc)");
}

TEST_F(PngSuite, MetadataIsRead) {
  const std::pair<const char*, const char*> cases[] = {{"g03n2c08.png", "gAMA"}, {"ccwn2c08.png", "cHRM"},
                                                       {"cdfn2c08.png", "pHYs"}, {"ctzn0g04.png", "zTXt"},
                                                       {"ctjn0g04.png", "iTXt"}, {"exif2c08.png", "record"}};
  for (const auto& [file, chunk] : cases) EXPECT_TRUE(tags_of(read_image(suite / file)).contains(chunk)) << file;
}

}  // namespace
}  // namespace inspan
