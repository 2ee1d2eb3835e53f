#pragma once

#include <string>

#include "base/net/http.hpp"

namespace harrier::cli {

struct NodeArchive {
  /// As in node-v24.16.0-linux-x64.tar.xz.
  std::string name;
  std::string bytes;
};

/// Where Node is published for this architecture.
std::string usual_node_source();

/// Gets the archive of a major version for this architecture, and checks it against the SHASUMS256.txt beside it.
/// `source` is a path or a URL: of an archive, of one release's folder, or of a mirror of all releases. Throws Error.
Task<NodeArchive> get_node_archive(HttpClient* http, std::string source, int major);

}  // namespace harrier::cli
