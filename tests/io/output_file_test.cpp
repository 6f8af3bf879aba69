#include "inspan/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "folder.hpp"

namespace inspan {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

using Output = InFolder;

void put(OutputFile& file, std::string_view text) { file.write(std::as_bytes(std::span(text))); }

void replace(const fs::path& path, std::string_view text) {
  OutputFile file(path);
  put(file, text);
  file.commit();
}

TEST_F(Output, TheOldFileStandsUntilTheCommit) {
  const fs::path path = save("a", "old");
  OutputFile file(path);
  put(file, "new");
  EXPECT_EQ(load(path), "old");
  file.commit();
  EXPECT_EQ(load(path), "new");
  EXPECT_THAT(names(), ElementsAre("a"));
}

TEST_F(Output, WhatIsNotCommittedVanishes) {
  {
    OutputFile file(folder / "a");
    put(file, "part");
  }
  OutputFile::require_creatable(folder / "b");
  EXPECT_THAT(names(), testing::IsEmpty());
}

TEST_F(Output, DiscardingRemovesOnlyUnfinishedFiles) {
  replace(folder / "done", "all");
  const OutputFile first(folder / "a");
  OutputFile second(folder / "b");
  OutputFile::discard_all();
  EXPECT_THROW(second.commit(), Error);
  EXPECT_THAT(names(), ElementsAre("done"));
}

TEST_F(Output, KeepsLinksAndPermissions) {
  const auto mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(save("target", "old"), mode);
  fs::create_symlink("target", folder / "link");
  replace(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(load(folder / "target"), "new");
  EXPECT_EQ(fs::status(folder / "target").permissions(), mode);
}

TEST_F(Output, WritesIntoAPipe) {
  const fs::path pipe = folder / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  const int reader = ::open(pipe.c_str(), O_RDONLY | O_NONBLOCK);
  replace(pipe, "text");
  std::string received(4, ' ');
  EXPECT_EQ(::read(reader, received.data(), received.size()), 4);
  ::close(reader);
  EXPECT_EQ(received, "text");
  EXPECT_TRUE(fs::is_fifo(pipe));
}

TEST_F(Output, TakesTheLongestName) {
  replace(folder / std::string(255, 'n'), "text");
  EXPECT_EQ(load(folder / std::string(255, 'n')), "text");
}

TEST_F(Output, RefusesAPathThatCannotBeAFile) {
  const auto cause = [](const fs::path& path) { return refusal([&] { OutputFile::require_creatable(path); }); };
  EXPECT_THAT(cause(folder / "absent" / "a"), HasSubstr("No such file or directory"));
  EXPECT_THAT(cause(folder), HasSubstr("Is a directory"));
  EXPECT_THAT(cause(save("file", "") / "a"), HasSubstr("Not a directory"));
  EXPECT_THAT(cause(folder / std::string(256, 'n')), HasSubstr("too long"));
}

}  // namespace
}  // namespace inspan
