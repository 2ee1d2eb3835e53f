#include "base/os/files.hpp"

#include <algorithm>
#include "base/error.hpp"
#include "base/text/text.hpp"
#include "base/text/unicode.hpp"

namespace harrier {

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    close();
    fd_ = other.release();
  }
  return *this;
}

std::string read_file(const fs::path& path, std::size_t limit) {
  return read_all(open_for_reading(path).get(), path.string(), limit);
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const auto spelling = [](const fs::path& each) {
    return platform().ignores_case ? fs::path(to_upper_unicode(each.string())) : each;
  };
  const fs::path relative = spelling(path).lexically_normal().lexically_relative(spelling(folder).lexically_normal());
  return !relative.empty() && *relative.begin() != "..";
}

fs::path relative_to(const fs::path& path, const fs::path& folder) {
  const fs::path whole = path.lexically_normal();
  const fs::path top = (folder / "").lexically_normal().parent_path();
  fs::path respelt;
  auto part = whole.begin();
  for (auto skipped = top.begin(); skipped != top.end() && part != whole.end(); ++skipped) respelt /= *part++;
  return whole.lexically_relative(respelt);
}

fs::path absolute_path(const fs::path& path, const fs::path& base) {
  // The standard library of MinGW would take it for a folder of the current drive.
  if (contains(platform().path_separators, "\\") && with_slashes(path.string()).starts_with("//"))
    throw UsageError("{} is a network or device path; name a folder of a drive, as in D:\\harrier", path.string());
  return fs::absolute(base / path);
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::error_code ignored;
  return list_folder(folder, ignored);
}

std::string read_attribute(const fs::path& file) {
  try {
    return std::string(trim(read_file(file)));
  } catch (const Error&) {
    return {};
  }
}

std::string with_slashes(std::string_view text) {
  return replace_all(text, platform().path_separators.substr(0, 1), "/");
}

bool is_plain_name(std::string_view name, const Platform& system) {
  if (name.empty() || name == "." || name == ".." || name.find('\0') != std::string::npos) return false;
  if (system.has_linux_kernel) return !contains(name, "/");
  // Windows drops a last dot or blank, takes a colon for a stream, and has its devices in every folder.
  const auto is_special = [](unsigned char c) { return c < ' ' || contains("<>:\"/\\|?*", std::string(1, c)); };
  const std::string stem = to_upper(trim_right(name.substr(0, name.find('.'))));
  const bool is_port =
      stem.size() == 4 && (stem.starts_with("COM") || stem.starts_with("LPT")) && std::isdigit(stem[3]) != 0;
  const bool is_device = is_port || stem == "CON" || stem == "PRN" || stem == "AUX" || stem == "NUL";
  return !is_device && !name.ends_with('.') && !name.ends_with(' ') && std::ranges::none_of(name, is_special);
}

}  // namespace harrier
