// Helpers that the C++ tests share.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/file.h"

namespace azl {

// Whether `body` throws an Error with this code, and with this text in its message.
template <class Body>
testing::AssertionResult fails_with(ErrorCode code, std::string_view text, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    const bool has_text = std::string_view(error.what()).find(text) != std::string_view::npos;
    if (error.code() == code && has_text) return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

// A new folder, which is removed with all that it holds. Its name has a space and an accent.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(join_path(testing::TempDir(), "azolla tést XXXXXX")) {
    AZL_ASSERT(mkdtemp(path_.data()) != nullptr);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string path(std::string_view name) const { return join_path(path_, name); }

  // These two make any missing folders, and return the full path.
  std::string write(std::string_view name, std::string_view contents) const {
    make_folders(parent_folder(path(name)));
    write_file(path(name), contents);
    return path(name);
  }

  std::string link(std::string_view name, const std::string& target) const {
    make_folders(parent_folder(path(name)));
    std::filesystem::create_symlink(target, path(name));
    return path(name);
  }

 private:
  std::string path_;
};

}  // namespace azl
