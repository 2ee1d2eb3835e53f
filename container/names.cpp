#include "container/names.hpp"

#include "base/error.hpp"

namespace harrier::container {
namespace {

/// Where the tag or digest starts.
std::size_t version_start(std::string_view name) {
  const std::string_view before_digest = name.substr(0, name.find('@'));
  return std::min(before_digest.find(':', before_digest.rfind('/') + 1), before_digest.size());
}

}  // namespace

std::string_view without_scheme(std::string_view name) {
  name = trim(name);
  return istarts_with(name, "docker://") ? name.substr(9) : name;
}

ImageName ImageName::parse(std::string_view text) {
  text = without_scheme(text);
  ImageName name{.repository = std::string(text.substr(0, version_start(text))),
                 .version = std::string(text.substr(version_start(text)))};
  std::string_view path = name.repository;
  if (const auto parts = split_once(path, "/");
      parts && (parts->first.find_first_of(".:") != std::string_view::npos || parts->first == "localhost")) {
    name.registry = parts->first;
    path = parts->second;
  }
  const auto has_only = [](std::string_view part, const std::string& others) {
    return part.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-" + others) == std::string_view::npos;
  };
  if (path.empty() || text.size() > 512 || contains(text, "..") || path.starts_with('/') || path.ends_with('/') ||
      text.ends_with(':') || !has_only(path, "/") || !has_only(to_lower(name.registry), ":[]") ||
      !has_only(to_lower(name.version), ":@+")) {
    throw Error("'{}' is no image name; write [REGISTRY/]NAME[:TAG][@DIGEST], with the name in lower case.", text);
  }
  return name;
}

std::string ImageName::wanted() const {
  if (const auto parts = split_once(version, "@")) return std::string(parts->second);
  return version.empty() ? "latest" : version.substr(1);
}

std::string rewrite_image(std::string_view image, const StringMap& rules) {
  image = without_scheme(image);
  const std::string repository(image.substr(0, version_start(image)));
  const std::string version(image.substr(repository.size()));
  if (const auto rule = rules.find(repository + (version.empty() ? ":latest" : version)); rule != rules.end())
    return rule->second;
  if (const auto rule = rules.find(repository); rule != rules.end())
    return version_start(rule->second) < rule->second.size() ? rule->second : rule->second + version;
  for (std::size_t length = image.size() + 1; length-- > 0;) {
    const auto rule = rules.find(std::string(image.substr(0, length)) + '*');
    if (rule != rules.end()) return replace_all(rule->second, "*", image.substr(length));
  }
  return std::string(image);
}

std::string PathMap::translate(std::string_view path, bool inward) const {
  std::size_t longest = 0;
  std::string_view replacement;
  for (const auto& [host, container] : pairs_) {
    const std::string& from = inward ? host : container;
    if (from.size() <= longest || !path.starts_with(from) || (path.size() > from.size() && path[from.size()] != '/'))
      continue;
    longest = from.size();
    replacement = inward ? container : host;
  }
  return std::string(replacement).append(path.substr(longest));
}

}  // namespace harrier::container
