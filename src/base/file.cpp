#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/integers.h"

namespace azl {
namespace {

[[noreturn]] void refuse(std::string_view action, std::string_view path, std::string_view reason) {
  fail(ErrorCode::kFileAccess, "cannot {} \"{}\": {}", action, path, reason);
}

[[noreturn]] void refuse_with_errno(std::string_view action, std::string_view path) {
  refuse(action, path, std::generic_category().message(errno));
}

// The system would take the text before a null character for the whole path.
void check_path(std::string_view action, const std::string& path) {
  if (path.empty()) refuse(action, path, "the path is empty");
  if (path.find('\0') != std::string::npos) {
    refuse(action, path.c_str(), "the path goes on after a null character");
  }
}

void check_regular(std::string_view action, std::string_view path, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) refuse(action, path, "it is a folder, not a file");
  if (S_ISFIFO(status.st_mode)) refuse(action, path, "it is a pipe, not a regular file");
  if (!S_ISREG(status.st_mode)) refuse(action, path, "it is not a regular file");
}

class ScopedDescriptor {
 public:
  explicit ScopedDescriptor(int descriptor) : descriptor_(descriptor) {}
  ScopedDescriptor(const ScopedDescriptor&) = delete;
  ScopedDescriptor& operator=(const ScopedDescriptor&) = delete;
  ~ScopedDescriptor() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

constexpr size_t kLargestCopy = size_t{4} << 20;

// Gives MAP_FAILED, with errno set, as mmap does.
void* copy_into_memory(int descriptor, size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t done = 0; memory != MAP_FAILED && done < size;) {
    const ssize_t count = read(descriptor, static_cast<char*>(memory) + done, size - done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      const int cause = count == 0 ? EIO : errno;
      munmap(memory, size);
      errno = cause;
      return MAP_FAILED;
    }
    done += count;
  }
  return memory;
}

}  // namespace

MappedFile::MappedFile(const std::string& path, Small small) {
  check_path("open", path);
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  const ScopedDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) refuse_with_errno("open", path);
  check_regular("open", path, status);
  for (const int64_t part :
       {static_cast<int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
        status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec}) {
    identity_ = hash_combine(identity_, part);
  }
  if (status.st_size == 0) return;
  is_copy_ = small == Small::kCopied && status.st_size <= kLargestCopy;
  void* mapping = is_copy_ ? copy_into_memory(file.get(), status.st_size)
                           : mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapping == MAP_FAILED) refuse_with_errno("read", path);
  data_ = static_cast<std::byte*>(mapping);
  size_ = status.st_size;
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) munmap(data_, size_);
}

// Only the pages wholly inside the range go, since its neighbours may be in use.
void MappedFile::release_pages(const void* data, size_t size) const {
  const size_t offset = reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(data_);
  if (offset >= size_ || is_copy_) return;
  const size_t page = getpagesize();
  const size_t begin = (offset + page - 1) / page * page;
  const size_t end = (offset + std::min(size, size_ - offset)) / page * page;
  if (begin < end) madvise(data_ + begin, end - begin, MADV_DONTNEED);
}

FileWriter::FileWriter(std::string path) : path_(std::move(path)) {
  check_path("write", path_);
  struct stat status{};
  const bool replaces = stat(path_.c_str(), &status) == 0;
  if (replaces) check_regular("write", path_, status);
  destination_ = real_path(path_);
  static std::atomic<uint64_t> serial = 0;
  do {
    temporary_ =
        join_path(parent_folder(destination_), formatted(".azolla-{}-{}.tmp", getpid(), serial++));
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) refuse_with_errno("write", path_);
  if (replaces) fchmod(descriptor_, status.st_mode & 0777);
}

FileWriter::~FileWriter() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void FileWriter::write(const void* data, size_t size) {
  constexpr size_t kMostAtOnce = size_t{1} << 30;
  const auto* next = static_cast<const std::byte*>(data);
  while (size > 0) {
    const ssize_t written = ::write(descriptor_, next, std::min(size, kMostAtOnce));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) refuse_with_errno("write", path_);
    next += written;
    size -= written;
  }
}

void FileWriter::commit() {
  if (fsync(descriptor_) != 0 || close(std::exchange(descriptor_, -1)) != 0 ||
      std::rename(temporary_.c_str(), destination_.c_str()) != 0) {
    refuse_with_errno("write", path_);
  }
  temporary_.clear();
}

void write_file(const std::string& path, std::string_view contents) {
  FileWriter writer(path);
  writer.write(contents);
  writer.commit();
}

bool path_exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

bool is_folder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::vector<std::string> list_folder(const std::string& path) {
  check_path("list", path);
  std::vector<std::string> names;
  std::error_code error;
  std::filesystem::directory_iterator entry(path, error);
  for (; !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    names.push_back(entry->path().filename().string());
  }
  if (error) refuse("list", path, error.message());
  std::sort(names.begin(), names.end());
  return names;
}

void make_folders(const std::string& path) {
  check_path("make the folder", path);
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) refuse("make the folder", path, error.message());
}

std::string real_path(const std::string& path) {
  check_path("resolve", path);
  std::error_code error;
  std::filesystem::path resolved = std::filesystem::absolute(path, error);
  // One pass leaves a link unfollowed where it comes after a missing folder and "..".
  for (int pass = 0; pass < 2 && !error; ++pass) {
    resolved = std::filesystem::weakly_canonical(resolved, error);
  }
  if (error) refuse("resolve", path, error.message());
  return resolved.string();
}

bool is_absolute_path(std::string_view path) {
  return path.starts_with('/');
}

std::string join_path(std::string_view folder, std::string_view name) {
  const bool separated = folder.empty() || folder.ends_with('/');
  return formatted("{}{}{}", folder, separated ? "" : "/", name);
}

std::string parent_folder(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string file_name(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

bool is_inside(std::string_view path, std::string_view folder) {
  const std::string prefix = join_path(folder, "");
  return path.size() > prefix.size() && path.starts_with(prefix);
}

}  // namespace azl
