#include "base/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/utf8_locale.hpp"
#include "base/text/text.hpp"

namespace harrier {
namespace {

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

void check(la_ssize_t status, const Archive& source, std::string_view entry = {}) {
  if (status >= ARCHIVE_WARN) return;
  const char* reason = archive_error_string(source.get());
  throw Error("cannot unpack {}: {}", entry.empty() ? "the archive" : fmt::format("the archive entry '{}'", entry),
              reason != nullptr ? reason : "it is damaged");
}

/// Reads an open file for libarchive, whose own way takes only the C library's descriptors.
class Source {
 public:
  explicit Source(int fd) : fd_(fd) {}
  void feed(const Archive& reader) { check(archive_read_open(reader.get(), this, nullptr, read, nullptr), reader); }

 private:
  static la_ssize_t read(archive* reader, void* self, const void** piece) {
    auto& source = *static_cast<Source*>(self);
    *piece = source.block_.data();
    try {
      return static_cast<la_ssize_t>(read_some(source.fd_, source.block_));
    } catch (const Error& error) {
      archive_set_error(reader, EIO, "%s", error.what());
      return ARCHIVE_FATAL;
    }
  }

  int fd_;
  std::string block_ = std::string(1 << 16, '\0');
};

/// Turns entries' names into paths under the destination.
class Placement {
 public:
  explicit Placement(const fs::path& destination) : destination_(real_path(destination)) {}

  fs::path place(std::string_view name) {
    std::vector<std::string_view> parts = split(name, '/');
    std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
    if (name.starts_with('/') || std::count(parts.begin(), parts.end(), "..") != 0) {
      throw Error("the archive entry '{}' would leave its folder", name);
    }
    if (!std::ranges::all_of(parts, [](std::string_view part) { return is_plain_name(part); }))
      throw Error("the archive entry '{}' has a name that {} does not allow", name, platform().name);
    if (parts.empty()) return destination_;
    if (top_.empty()) top_ = parts[0];
    if (top_ != parts[0]) throw Error("the archive must have one top folder, but has '{}' and '{}'", top_, parts[0]);
    fs::path path = destination_;
    for (std::size_t i = 1; i < parts.size(); ++i) path /= parts[i];
    return path;
  }

  const fs::path& destination() const { return destination_; }
  bool has_top() const { return !top_.empty(); }

 private:
  fs::path destination_;
  std::string top_;
};

std::uint64_t copy_data(const Archive& reader, const Archive& writer, std::string_view name, std::uint64_t allowed) {
  const void* block = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  std::uint64_t copied = 0;
  for (int status = 0; (status = archive_read_data_block(reader.get(), &block, &size, &offset)) != ARCHIVE_EOF;) {
    check(status, reader, name);
    copied += size;
    if (copied > allowed) throw Error("the archive unpacks to more than the limit of {} bytes", max_unpacked_bytes);
    // A write that fails, as on a full disk, counts as a mere warning.
    if (archive_write_data_block(writer.get(), block, size, offset) < ARCHIVE_OK) check(ARCHIVE_FAILED, writer, name);
  }
  return copied;
}

/// Files are shared through hard links, so only the number of entries can grow.
class LinkReplacer {
 public:
  explicit LinkReplacer(const fs::path& folder) : root_(fs::canonical(folder)) {}

  void run() {
    std::vector<fs::path> links;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_)) {
      if (entry.is_symlink()) links.push_back(entry.path());
    }
    // Beside the links, so that no copy takes in another that is half made.
    const fs::path drafts = root_ / ".harrier-links";
    std::vector<std::pair<fs::path, fs::path>> replacements;
    for (const fs::path& link : links) {
      make_directories(drafts);
      const fs::path draft = drafts / std::to_string(replacements.size());
      if (copy(link, draft)) replacements.emplace_back(draft, link);
    }
    for (const auto& [draft, link] : replacements) {
      fs::remove(link);
      fs::rename(draft, link);
    }
    if (!links.empty()) remove_tree(drafts);
  }

 private:
  bool copy(const fs::path& source, const fs::path& target) {
    constexpr int most_entries = 100'000;
    std::error_code broken;
    const fs::path real = fs::canonical(source, broken);
    if (broken || !is_within(real, root_) || (fs::is_symlink(source) && is_within(source, real))) return false;
    if (std::ranges::count(chain_, real) != 0) return false;
    if (++entries_ > most_entries) throw Error("its links unfold to more than {} entries", most_entries);
    if (!is_folder(real)) {
      fs::create_hard_link(real, target);
      return true;
    }
    make_directories(target);
    chain_.push_back(real);
    for (const fs::path& entry : list_folder(real)) copy(entry, target / entry.filename());
    chain_.pop_back();
    return true;
  }

  fs::path root_;
  std::vector<fs::path> chain_;
  int entries_ = 0;
};

}  // namespace

void replace_links(const fs::path& folder) {
  try {
    LinkReplacer(folder).run();
  } catch (const fs::filesystem_error& error) {
    throw Error("cannot replace the link {}: {}", error.path1().string(), error.code().message());
  }
}

void unpack_archive(int archive_fd, const fs::path& destination, const std::stop_token& stop) {
  // libarchive converts names to the locale's character set, and the "C" locale has only ASCII.
  const Utf8Locale locale;
  make_directories(destination);
  Placement placement(destination);
  Source source(archive_fd);
  const Archive reader(archive_read_new(), archive_read_free);
  const Archive writer(archive_write_disk_new(), archive_write_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_tar(reader.get());
  // That knows no links, and makes each a file that holds its target, as the official runner does on Windows.
  archive_read_support_format_zip_streamable(reader.get());
  archive_write_disk_set_options(writer.get(), ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_PERM |
                                                   ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT);
  source.feed(reader);

  std::uint64_t bytes = 0;
  std::uint64_t entries = 0;
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    check(status, reader);
    if (stop.stop_requested()) throw Error("unpacking was cancelled");
    if (++entries > max_archive_entries) throw Error("the archive has more than {} entries", max_archive_entries);
    const std::string name = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
    const fs::path path = placement.place(name);
    const auto type = archive_entry_filetype(entry);
    if (path == placement.destination()) {
      if (type != AE_IFDIR) throw Error("the archive must have one top folder, but '{}' is no folder", name);
      continue;
    }
    if (const char* target = archive_entry_hardlink(entry)) {
      archive_entry_copy_hardlink(entry, placement.place(target).string().c_str());
    } else if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
      throw Error("the archive entry '{}' is neither a file, a folder nor a link", name);
    }
    archive_entry_copy_pathname(entry, path.string().c_str());
    archive_entry_set_perm(entry, type == AE_IFDIR || (archive_entry_perm(entry) & 0100) != 0 ? 0755 : 0644);
    check(archive_write_header(writer.get(), entry), writer, name);
    bytes += copy_data(reader, writer, name, max_unpacked_bytes - bytes);
    check(archive_write_finish_entry(writer.get()), writer, name);
  }
  if (!placement.has_top()) throw Error("the archive is empty");
  check(archive_write_close(writer.get()), writer);
}

std::optional<std::string> extract_file(int archive_fd, std::string_view path, int output_fd) {
  const Utf8Locale locale;
  Source source(archive_fd);
  const Archive reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_xz(reader.get());
  archive_read_support_format_tar(reader.get());
  source.feed(reader);
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    check(status, reader);
    std::string_view name = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
    if (name.starts_with("./")) name.remove_prefix(2);
    const auto parts = split_once(name, "/");
    if (!parts || parts->second != path || archive_entry_filetype(entry) != AE_IFREG) continue;
    if (std::cmp_greater(archive_entry_size(entry), max_unpacked_bytes))
      throw Error("the archive unpacks to more than the limit of {} bytes", max_unpacked_bytes);
    std::string block(1 << 20, '\0');
    for (la_ssize_t size = 0; (size = archive_read_data(reader.get(), block.data(), block.size())) != 0;) {
      check(size < 0 ? ARCHIVE_FATAL : ARCHIVE_OK, reader, name);
      write_all(output_fd, std::string_view(block).substr(0, size));
    }
    return std::string(parts->first);
  }
  return std::nullopt;
}

std::string zip_one_file(const std::string& name, std::string_view content) {
  std::string bytes;
  const auto append = [](archive*, void* to, const void* piece, std::size_t size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(piece), size);
    return static_cast<la_ssize_t>(size);
  };
  const Archive writer(archive_write_new(), archive_write_free);
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
  archive_entry_copy_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_size(entry.get(), std::ssize(content));
  archive_write_set_format_zip(writer.get());
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  if (archive_write_open(writer.get(), &bytes, nullptr, append, nullptr) != ARCHIVE_OK ||
      archive_write_header(writer.get(), entry.get()) != ARCHIVE_OK ||
      archive_write_data(writer.get(), content.data(), content.size()) < 0 ||
      archive_write_close(writer.get()) != ARCHIVE_OK) {
    throw Error("cannot zip {}", name);
  }
  return bytes;
}

}  // namespace harrier
