#include "base/file.h"

#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <memory>

#include "base/reserved_names.h"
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
  std::filesystem::resize_file(standard_path(path), 0);
  file.release_pages(file.bytes().data(), contents.size());
  EXPECT_EQ(file.text(), contents);
}

TEST(MappedFile, SaysWhyItCannotOpenAPath) {
  const TemporaryFolder folder;
  const auto refused = [](const std::string& path, std::string_view reason) {
    return fails_with(ErrorCode::kFileAccess, reason, [&] { const MappedFile file(path); });
  };
  EXPECT_TRUE(refused(folder.path(), "it is a folder"));
  EXPECT_TRUE(refused(folder.path("absent"), folder.path("absent")));
  EXPECT_TRUE(refused("", "empty"));
  EXPECT_TRUE(refused(folder.write("a", "") + std::string(1, '\0') + "b", "null character"));
}

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

OpenFile open_to_read(const std::string& path) {
#ifdef _WIN32
  return {_wfopen(standard_path(path).c_str(), L"rb"), std::fclose};
#else
  return {std::fopen(path.c_str(), "rb"), std::fclose};
#endif
}

TEST(MappedFile, HoldsAnyRangeOfAnOpenFileAfterItIsClosed) {
  const TemporaryFolder folder;
  std::string contents(5 << 20, '\0');
  for (size_t i = 0; i < contents.size(); ++i) contents[i] = static_cast<char>(i % 251);
  const std::string path = folder.write("a", contents);
  for (const size_t offset : {0, 1, 70'001}) {
    for (const size_t length : {size_t{0}, size_t{100}, contents.size() - offset}) {
      OpenFile file = open_to_read(path);
      const MappedFile range(fileno(file.get()), offset, length);
      EXPECT_EQ(std::ftell(file.get()), 0);
      EXPECT_NE(range.identity(), MappedFile(fileno(file.get()), 2, 100).identity());
      file.reset();
      range.release_pages(range.bytes().data(), length);
      EXPECT_TRUE(range.text() == contents.substr(offset, length));
    }
  }
}

TEST(MappedFile, RefusesARangeThatIsNotThere) {
  const TemporaryFolder folder;
  const OpenFile file = open_to_read(folder.write("a", "12345"));
  const auto refused = [](int descriptor, uint64_t offset, uint64_t length, std::string_view text) {
    return fails_with(ErrorCode::kFileAccess, text,
                      [&] { const MappedFile range(descriptor, offset, length); });
  };
  EXPECT_TRUE(refused(fileno(file.get()), 1, 5, "beyond its end"));
  EXPECT_TRUE(refused(fileno(file.get()), 6, 0, "beyond its end"));
  EXPECT_TRUE(refused(fileno(file.get()), 1, UINT64_MAX, "beyond its end"));
  EXPECT_TRUE(refused(-1, 0, 0, "descriptor -1"));
}

TEST(FileWriter, ReplacesAMappedFileAgainAndAgain) {
  const TemporaryFolder folder;
  {
    const MappedFile first(folder.write("a", "first"));
    const MappedFile second(folder.write("a", "second"));
    EXPECT_EQ(MappedFile(folder.write("a", "third")).text(), "third");
    EXPECT_EQ(first.text(), "first");
    EXPECT_EQ(second.text(), "second");
    EXPECT_NE(first.identity(), second.identity());
  }
  EXPECT_EQ(list_folder(folder.path()), Names{"a"});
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
  if (!kMakesLinks) GTEST_SKIP() << "it needs symbolic links";
  const TemporaryFolder folder;
  const std::string path = folder.write("a", "old");
  std::filesystem::permissions(path, std::filesystem::perms{0600});
  write_file(folder.link("b", "a"), "new");
  EXPECT_EQ(MappedFile(path).text(), "new");
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms{0600});
}

TEST(FileWriter, ReplacesOnlyRegularFiles) {
  const TemporaryFolder folder;
  for (const std::string& path : {folder.path(), folder.path("no/file")}) {
    EXPECT_TRUE(fails_with(ErrorCode::kFileAccess, path, [&] { write_file(path, "x"); }));
  }
}

#ifdef __linux__
TEST(Pipes, AreNeitherReadNorReplaced) {
  const TemporaryFolder folder;
  const std::string pipe = folder.path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_TRUE(fails_with(ErrorCode::kFileAccess, "a pipe", [&] { const MappedFile file(pipe); }));
  EXPECT_TRUE(fails_with(ErrorCode::kFileAccess, "a pipe", [&] { write_file(pipe, "x"); }));
}
#endif

TEST(Folders, AreMadeListedAndResolved) {
  const TemporaryFolder folder;
  const std::string path = folder.write("α/β/γ", "x");
  make_folders(folder.path("α/δ/"));
  EXPECT_EQ(list_folder(folder.path("α")), (Names{"β", "δ"}));
  EXPECT_TRUE(is_folder(folder.path("α/δ")));
  EXPECT_FALSE(is_folder(path));
  EXPECT_EQ(real_path(folder.path("α/./δ/../new/é")), real_path(folder.path()) + "/α/new/é");
  EXPECT_TRUE(fails_with(ErrorCode::kFileAccess, path, [&] { make_folders(path); }));
  EXPECT_TRUE(fails_with(ErrorCode::kFileAccess, path, [&] { list_folder(path); }));
}

TEST(Paths, MayBeLongerThanWindowsUsedToAllow) {
  const TemporaryFolder folder;
  const std::string part(150, 'x');
  const std::string name = formatted("{0}/{0}/é", part);
  EXPECT_EQ(MappedFile(folder.write(name, "far")).text(), "far");
  EXPECT_EQ(list_folder(parent_folder(folder.path(name))), Names{"é"});
  EXPECT_EQ(real_path(folder.path(name)), join_path(real_path(folder.path()), name));
  // The standard library could not remove it otherwise.
  std::filesystem::rename(standard_path(folder.path(part)), standard_path(folder.path("x")));
}

#ifdef _WIN32
TEST(Paths, HaveDrivesAndBackslashesAndNoCase) {
  EXPECT_EQ(parent_folder(R"(C:\a\b)"), R"(C:\a)");
  EXPECT_EQ(parent_folder(R"(C:\a)"), R"(C:\)");
  EXPECT_EQ(parent_folder("C:a"), "C:");
  EXPECT_EQ(file_name(R"(a/b\c)"), "c");
  EXPECT_EQ(join_path("C:", "a"), "C:a");
  EXPECT_EQ(join_path(R"(a\)", "b"), R"(a\b)");
  const TemporaryFolder folder;
  const std::string path = folder.write("é/a", "");
  EXPECT_EQ(real_path(path), real_path(folder.path(R"(É\A)")));
  EXPECT_TRUE(is_reserved_name("Aux.0.npy"));
  EXPECT_TRUE(is_reserved_name("com1"));
  EXPECT_FALSE(is_reserved_name("conv"));
}
#endif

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

TEST(Utf8, ChangesCaseBeyondAscii) {
  EXPECT_EQ(upper_case("aéжß模😀"), "AÉЖß模😀");
  EXPECT_EQ(lower_case("AÉЖß模😀"), "aéжß模😀");
  EXPECT_EQ(lower_case(""), "");
}

}  // namespace
}  // namespace azl
