#include "base/file.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/utf8.h"
#include "test_support.h"

namespace azl {
namespace {

using Names = std::vector<std::string>;

TEST(MappedFile, KeepsItsContentsAfterReleaseAndReplacement) {
  const TemporaryFolder folder;
  const std::string contents(100'000, 'x');
  const MappedFile file(folder.write("a", contents));
  folder.write("a", "short");
  file.release_pages(file.bytes().data() + 1, 1'000'000);
  file.release_pages(contents.data(), contents.size());
  EXPECT_EQ(file.text(), contents);
  EXPECT_TRUE(MappedFile(folder.write("empty", "")).bytes().empty());
}

TEST(MappedFile, ASmallCopyOutlivesTruncation) {
  const TemporaryFolder folder;
  const std::string contents(100'000, 'x');
  const std::string path = folder.write("a", contents);
  const MappedFile file(path, MappedFile::Small::kCopied);
  std::filesystem::resize_file(path, 0);
  file.release_pages(file.bytes().data(), contents.size());
  EXPECT_EQ(file.text(), contents);
}

TEST(MappedFile, SaysWhyItCannotOpenAPath) {
  const TemporaryFolder folder;
  const auto refused = [](const std::string& path, std::string_view reason) {
    return fails_with(ErrorCode::kFileAccess, reason, [&] { const MappedFile file(path); });
  };
  ASSERT_EQ(mkfifo(folder.path("pipe").c_str(), 0600), 0);
  EXPECT_TRUE(refused(folder.path("pipe"), "it is a pipe"));
  EXPECT_TRUE(refused(folder.path(), "it is a folder"));
  EXPECT_TRUE(refused(folder.path("absent"), folder.path("absent")));
  EXPECT_TRUE(refused("", "empty"));
  EXPECT_TRUE(refused(folder.write("a", "") + std::string(1, '\0') + "b", "null character"));
}

TEST(FileWriter, LeavesNothingUnlessCommitted) {
  const TemporaryFolder folder;
  const std::string path = folder.write("a", "old");
  FileWriter(path).write("new");
  FileWriter(folder.path("b")).write("new");
  EXPECT_EQ(MappedFile(path).text(), "old");
  EXPECT_EQ(list_folder(folder.path()), Names{"a"});
}

TEST(FileWriter, WritesThroughLinksAndKeepsPermissions) {
  const TemporaryFolder folder;
  const std::string path = folder.write("a", "old");
  ASSERT_EQ(chmod(path.c_str(), 0600), 0);
  write_file(folder.link("b", "a"), "new");
  EXPECT_EQ(MappedFile(path).text(), "new");
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms{0600});
}

TEST(FileWriter, ReplacesOnlyRegularFiles) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo(folder.path("pipe").c_str(), 0600), 0);
  for (const std::string& path : {folder.path(), folder.path("pipe"), folder.path("no/file")}) {
    EXPECT_TRUE(fails_with(ErrorCode::kFileAccess, path, [&] { write_file(path, "x"); }));
  }
}

TEST(Paths, SplitAndJoin) {
  EXPECT_EQ(parent_folder("a/b/c"), "a/b");
  EXPECT_EQ(parent_folder("/a"), "/");
  EXPECT_EQ(parent_folder("a"), ".");
  EXPECT_EQ(file_name("a/b.onnx"), "b.onnx");
  EXPECT_EQ(file_name("b"), "b");
  EXPECT_EQ(join_path("a/", "b"), "a/b");
  EXPECT_TRUE(is_inside("/a/b", "/a"));
  EXPECT_TRUE(is_inside("/a", "/"));
  EXPECT_FALSE(is_inside("/ab/c", "/a"));
}

TEST(Utf8, RoundTripsAndReplacesWhatIsInvalid) {
  EXPECT_EQ(decode_utf8("aé€😀"), U"aé€😀");
  EXPECT_EQ(encode_utf8(U"aé€😀"), "aé€😀");
  EXPECT_EQ(decode_utf8("\xC0\x80z\xE2\x82"), U"\uFFFD\uFFFDz\uFFFD\uFFFD");
  EXPECT_EQ(encode_utf8(std::u32string(1, 0x110000)), "\uFFFD");
}

}  // namespace
}  // namespace azl
