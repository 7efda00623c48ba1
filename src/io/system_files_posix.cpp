#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string>
#include <tuple>
#include <utility>

#include "io/system_files.hpp"

namespace heed::detail {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;  // less the umask

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags, mode_t mode = 0) : number_(open(path.c_str(), flags | O_CLOEXEC, mode)) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }
  int release() { return std::exchange(number_, -1); }

  // False only if another holds the lock: a file system without locks must stay usable.
  bool lock() const { return flock(number_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

  // A file can be removed between opening and locking it.
  bool is_named(const fs::path& path) const {
    struct stat opened {};
    struct stat named {};
    return fstat(number_, &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
  }

 private:
  int number_;
};

// Gives the file the owner and permissions of `old`, if that exists, and the pieces. Sets errno on failure.
bool fill(const Descriptor& file, const fs::path& old, std::initializer_list<std::string_view> pieces) {
  if (struct stat status{}; stat(old.c_str(), &status) == 0) {
    // Only root may give a file away, and some file systems have no permissions.
    if (fchown(file.number(), status.st_uid, status.st_gid) != 0) {
      std::ignore = fchown(file.number(), static_cast<uid_t>(-1), status.st_gid);
    }
    fchmod(file.number(), status.st_mode & 07777U);
  }
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = ::write(file.number(), piece.data(), piece.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) piece.remove_prefix(written);
    }
  }
#ifdef F_FULLFSYNC
  // On macOS, fsync leaves the bytes in the drive's cache. Not every file system can do more.
  if (fcntl(file.number(), F_FULLFSYNC) == 0) return true;
#endif
  return fsync(file.number()) == 0;
}

// The new contents, on the disk under the name `partial`, and locked. Errors name `path`.
Descriptor write_partial_file(const fs::path& partial, const fs::path& path,
                              std::initializer_list<std::string_view> pieces) {
#ifdef O_TMPFILE
  // This file has no name until it is whole, so a kill leaves nothing. Not every file system has them.
  if (Descriptor file(folder_of(partial), O_TMPFILE | O_WRONLY, kNewFileMode); file.is_open() && file.lock()) {
    if (!fill(file, path, pieces)) cannot(errno, "write", path);
    const std::string unnamed = "/proc/self/fd/" + std::to_string(file.number());
    if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, partial.c_str(), AT_SYMLINK_FOLLOW) == 0) return file;
  }
#endif
  Descriptor file(partial, O_CREAT | O_EXCL | O_WRONLY, kNewFileMode);
  if (!file.is_open()) cannot(errno, "write", path);
  if (file.lock() && fill(file, path, pieces)) return file;
  const int reason = errno;
  unlink(partial.c_str());
  cannot(reason, "write", path);
}

Descriptor open_lock_file(const fs::path& path) {
  Descriptor file(path, O_CREAT | O_RDWR, kNewFileMode);
  if (file.is_open()) return file;
  const int reason = errno;
  Descriptor left_by_another_user(path, O_RDONLY);
  if (!left_by_another_user.is_open()) cannot(reason, "write", path);
  return left_by_another_user;
}

}  // namespace

fs::path link_target(const fs::path& path) {
  constexpr int kMostLinks = 40;
  fs::path target = path;
  std::error_code missing;
  for (int links = 0; fs::is_symlink(target, missing); ++links) {
    if (links == kMostLinks) cannot(ELOOP, "write", path);
    target = target.parent_path() / fs::read_symlink(target);
  }
  return target;
}

void check_folder_takes(const fs::path& target) {
  if (access(folder_of(target).c_str(), W_OK) != 0) cannot(errno, "write", target);
}

bool may_use_reserved_blocks() { return geteuid() == 0; }

void write_and_rename(const fs::path& partial, const fs::path& target, const fs::path& path,
                      std::initializer_list<std::string_view> pieces) {
  const Descriptor file = write_partial_file(partial, path, pieces);
  if (std::rename(partial.c_str(), target.c_str()) != 0) {
    const int reason = errno;
    unlink(partial.c_str());
    cannot(reason, "write", path);
  }
  // The new name lasts only once its folder is on the disk. Not every folder can be opened or synced.
  const Descriptor folder(folder_of(target), O_RDONLY | O_DIRECTORY);
  if (folder.is_open() && fsync(folder.number()) != 0 && errno == EIO) cannot(EIO, "write", path);
}

// A living writer holds a lock.
void remove_if_abandoned(const fs::path& partial) {
  const Descriptor file(partial, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (file.is_open() && file.lock()) unlink(partial.c_str());
}

std::optional<std::intptr_t> try_lock_file(const fs::path& path) {
  while (true) {
    Descriptor file = open_lock_file(path);
    if (!file.lock()) return std::nullopt;
    if (file.is_named(path)) return file.release();
  }
}

void unlock_file(const fs::path& path, std::intptr_t handle) {
  const auto descriptor = static_cast<int>(handle);
  if (lseek(descriptor, 0, SEEK_END) == 0) unlink(path.c_str());
  close(descriptor);
}

}  // namespace heed::detail
