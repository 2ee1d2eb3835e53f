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
