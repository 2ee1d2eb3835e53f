#pragma once

#include <string>
#include <vector>

#include "base/text/text.hpp"

// Names of images, and of paths on the two sides of a mount.
namespace harrier::container {

/// Trims the name, and removes `docker://` from it.
std::string_view without_scheme(std::string_view name);

struct ImageName {
  /// Takes an optional `docker://`. Throws Error if no image could have this name.
  static ImageName parse(std::string_view text);

  /// With the registry, if the name has one.
  std::string repository;
  /// Empty for the engine's default one.
  std::string registry;
  /// `:TAG`, `@DIGEST`, both or neither.
  std::string version;

  std::string text() const { return repository + version; }
  /// The digest, else the tag, else "latest".
  std::string wanted() const;
};

/// Applies the most exact rule. FROM is a whole name; a name with no tag, which matches every tag and keeps it unless
/// TO has its own; or a prefix that ends in `*`, whose rest takes the place of a `*` in TO.
std::string rewrite_image(std::string_view image, const StringMap& rules);

struct Mount {
  std::string source;
  std::string target;
  bool read_only = false;
  /// If set, the container gets an overlay with these options instead.
  std::string overlay;
};

/// Translates paths between the host and a container, by the longest folder that they start with.
class PathMap {
 public:
  void add(std::string host, std::string container) { pairs_.emplace_back(std::move(host), std::move(container)); }
  std::string to_container(std::string_view path) const { return translate(path, true); }
  std::string to_host(std::string_view path) const { return translate(path, false); }

 private:
  std::string translate(std::string_view path, bool inward) const;

  std::vector<std::pair<std::string, std::string>> pairs_;
};

}  // namespace harrier::container
