#include "container/images/build_context.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"

namespace harrier::container {
namespace {

/// Matches the path, and all below it.
std::string regex_of(std::string_view glob) {
  std::string regex = "^";
  for (std::size_t at = 0; at < glob.size(); ++at) {
    const std::string_view rest = glob.substr(at);
    if (rest.starts_with("**")) {
      regex += rest.starts_with("**/") ? "(?:.*/)?" : ".*";
      at += rest.starts_with("**/") ? 2 : 1;
    } else if (rest[0] == '*' || rest[0] == '?') {
      regex += rest[0] == '*' ? "[^/]*" : "[^/]";
    } else if (rest[0] == '[' && contains(rest, "]")) {
      regex += rest.substr(0, rest.find(']') + 1);
      at += rest.find(']');
    } else {
      if (rest[0] == '\\' && rest.size() > 1) ++at;
      if (contains(R"(.+()|{}^$[]\*?)", glob.substr(at, 1))) regex += '\\';
      regex += glob[at];
    }
  }
  return regex + "(?:/|$)";
}

class TarWriter {
 public:
  explicit TarWriter(int output) : archive_(archive_write_new(), archive_write_free) {
    archive_write_set_format_gnutar(archive_.get());
    check(archive_write_open_fd(archive_.get(), output));
  }

  void add(const fs::directory_entry& file, const std::string& name) {
    const fs::file_status status = file.symlink_status();
    const bool is_plain = fs::is_regular_file(status);
    if (!is_plain && !fs::is_directory(status) && !fs::is_symlink(status)) return;
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
    const std::uint64_t size = is_plain ? file.file_size() : 0;
    archive_entry_copy_pathname(entry.get(), name.c_str());
    archive_entry_set_filetype(entry.get(), is_plain ? AE_IFREG : fs::is_symlink(status) ? AE_IFLNK : AE_IFDIR);
    archive_entry_set_perm(entry.get(), static_cast<FileMode>(status.permissions()));
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
    if (fs::is_symlink(status)) archive_entry_copy_symlink(entry.get(), fs::read_symlink(file).string().c_str());
    check(archive_write_header(archive_.get(), entry.get()));
    const Fd content = is_plain ? open_for_reading(file) : Fd();
    constexpr std::size_t piece_size = 1 << 20;
    for (std::uint64_t at = 0; at < size; at += piece_size) {
      const std::string piece = read_at(content.get(), at, std::min<std::uint64_t>(piece_size, size - at));
      check(archive_write_data(archive_.get(), piece.data(), piece.size()));
    }
  }

  void close() { check(archive_write_close(archive_.get())); }

 private:
  void check(la_ssize_t status) const {
    if (status >= ARCHIVE_WARN) return;
    const char* reason = archive_error_string(archive_.get());
    throw Error("cannot pack the build context: {}", reason != nullptr ? reason : "the disk may be full");
  }

  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace

IgnoreRules::IgnoreRules(std::string_view file_bytes) {
  for (const std::string& line : split_list(decode_text_file(file_bytes), "\r\n")) {
    if (line.starts_with('#')) continue;
    const bool is_exception = line.starts_with('!');
    std::string glob = fs::path(trim(line.substr(is_exception ? 1 : 0))).lexically_normal().relative_path().string();
    if (glob.ends_with('/')) glob.pop_back();
    if (!glob.empty()) rules_.push_back({Regex(regex_of(repair_utf8(glob))), is_exception});
  }
}

bool IgnoreRules::ignores(std::string_view path) const {
  const std::string text = repair_utf8(path);
  const auto last = std::find_if(rules_.rbegin(), rules_.rend(),
                                 [&](const Rule& rule) { return rule.pattern.search(text).has_value(); });
  return last != rules_.rend() && !last->is_exception;
}

bool IgnoreRules::has_exceptions() const {
  return std::ranges::any_of(rules_, &Rule::is_exception);
}

void pack_build_context(const fs::path& dockerfile, int output, const std::stop_token& stop) {
  const fs::path folder = dockerfile.parent_path();
  const fs::path own_rules = dockerfile.string() + ".dockerignore";
  const IgnoreRules rules(read_file_if_present(is_file(own_rules) ? own_rules : folder / ".dockerignore").value_or(""));
  TarWriter tar(output);
  try {
    for (fs::recursive_directory_iterator file(folder); file != end(file) && !stop.stop_requested(); ++file) {
      const std::string name = file->path().lexically_relative(folder).string();
      if (name == dockerfile.filename() || name == ".dockerignore" || !rules.ignores(name)) {
        tar.add(*file, name);
      } else if (!rules.has_exceptions()) {
        file.disable_recursion_pending();
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw Error("cannot pack the build context {}: {}", folder.string(), error.what());
  }
  tar.close();
}

bool needs_buildkit(std::string_view dockerfile_text) {
  static const Regex sign(
      R"((?im)^\s*(#\s*syntax\s*=|RUN\s+(\\\s*)?--|(COPY|ADD)\s.*--(chmod|link|checksum|parents|exclude)|)"
      R"((RUN|COPY)\s.*<<-?["']?[A-Z]|[^#\n]*\b(BUILD|TARGET)(PLATFORM|OS|ARCH|VARIANT)\b))");
  return sign.search(repair_utf8(decode_text_file(dockerfile_text))).has_value();
}

std::vector<std::string> base_images(std::string_view dockerfile_text) {
  std::vector<std::string> images;
  IgnoreCaseMap<bool> stages{{"scratch", true}};
  for (const std::string& line : split_list(decode_text_file(dockerfile_text), "\r\n")) {
    std::vector<std::string> words = split_list(line, " \t");
    std::erase_if(words, [](const std::string& word) { return word.starts_with("--"); });
    if (words.size() < 2 || !iequals(words[0], "FROM")) continue;
    if (!stages.contains(words[1])) images.push_back(words[1]);
    if (words.size() > 3) stages[words[3]] = true;
  }
  return images;
}

}  // namespace harrier::container
