#include "cli/host/node_archive.hpp"

#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"
#include "base/version.hpp"

namespace harrier::cli {
namespace {

constexpr std::size_t largest_node_archive = 256 << 20;
constexpr std::string_view checksums_name = "SHASUMS256.txt";

bool is_url(std::string_view source) {
  return istarts_with(source, "https://") || istarts_with(source, "http://");
}

std::string shown(const std::string& place) {
  return is_url(place) ? printable_url(place) : place;
}

std::string node_platform() {
  return "linux-" + to_lower(architecture());
}

bool is_tar_name(std::string_view name) {
  return iends_with(name, ".tar.xz") || iends_with(name, ".tar.gz") || iends_with(name, ".tgz");
}

/// Nothing if it is not there.
Task<std::optional<std::string>> fetch(HttpClient* http, std::string place) {
  if (!is_url(place)) co_return read_file_if_present(place, largest_node_archive);
  HttpRequest request{.url = place,
                      .headers = {{"User-Agent", fmt::format("Harrier/{}", harrier_version())}},
                      .timeout = Duration(),
                      .stall_timeout = std::chrono::minutes(1),
                      .follow_redirects = true};
  HttpResponse reply = co_await http->send(std::move(request));
  if (reply.status == 404) co_return std::nullopt;
  if (!reply.ok()) throw Error("cannot get {}: HTTP {}", shown(place), reply.status);
  co_return std::move(reply.body);
}

/// By file name.
StringMap read_checksums(std::string_view bytes) {
  StringMap checksums;
  for (const std::string& line : split_list(decode_text_file(bytes), "\r\n")) {
    const std::vector<std::string> words = split_list(line, " \t*");
    if (words.size() == 2) checksums[words[1].substr(words[1].rfind('/') + 1)] = to_lower(words[0]);
  }
  return checksums;
}

/// A mirror's index lists its releases, the newest first.
Task<std::string> newest_release_folder(HttpClient* http, std::string mirror, int major) {
  const std::optional<std::string> index = co_await fetch(http, mirror + "/index.json");
  if (!index) throw Error("{} has neither {} nor index.json; name an archive of Node", shown(mirror), checksums_name);
  for (const Json& release : parse_json(*index, shown(mirror) + "/index.json")) {
    const std::string version = json_string(release, "version");
    if (version.starts_with(fmt::format("v{}.", major)) &&
        std::ranges::count(json_strings(release, "files"), node_platform()) != 0)
      co_return mirror + '/' + percent_encode(version);
  }
  throw Error("{} has no Node {} for {}; choose another version, or name an archive with --from", shown(mirror), major,
              node_platform());
}

std::string choose_archive(const StringMap& checksums, int major, const std::string& folder) {
  for (const char* ending : {".tar.xz", ".tar.gz"}) {
    for (const auto& [name, checksum] : checksums) {
      if (name.starts_with(fmt::format("node-v{}.", major)) && name.ends_with(node_platform() + ending)) return name;
    }
  }
  throw Error("the {} of {} lists no Node {} for {}", checksums_name, shown(folder), major, node_platform());
}

}  // namespace

std::string usual_node_source() {
  return architecture() == "RISCV64" ? "https://unofficial-builds.nodejs.org/download/release"
                                     : "https://nodejs.org/dist";
}

Task<NodeArchive> get_node_archive(HttpClient* http, std::string source, int major) {
  if (!is_url(source)) source = fs::absolute(source).string();
  if (!is_url(source) && !is_folder(source) && !is_file(source)) throw UsageError("--from: {} does not exist", source);
  while (source.ends_with('/')) source.pop_back();
  NodeArchive archive;
  std::string folder = source;
  if (is_url(source) ? is_tar_name(source) : is_file(source)) {
    archive.name = source.substr(source.rfind('/') + 1);
    folder.resize(source.rfind('/'));
    if (archive.name.starts_with("node-v") && !contains(archive.name, node_platform()))
      throw Error("{} is for another architecture; this host needs the {} build", archive.name, node_platform());
  }
  std::optional<std::string> list = co_await fetch(http, fmt::format("{}/{}", folder, checksums_name));
  if (!list && archive.name.empty()) {
    folder = co_await newest_release_folder(http, folder, major);
    list = co_await fetch(http, fmt::format("{}/{}", folder, checksums_name));
  }
  if (!list) throw Error("{} has no {}; put the release's own beside the archive", shown(folder), checksums_name);
  const StringMap checksums = read_checksums(*list);
  if (archive.name.empty()) archive.name = choose_archive(checksums, major, folder);
  if (!checksums.contains(archive.name))
    throw Error("{} does not list {}; use the one of the same release, and keep the archive's name", checksums_name,
                archive.name);

  std::optional<std::string> bytes = co_await fetch(http, folder + '/' + archive.name);
  if (!bytes) throw Error("{} has no {}", shown(folder), archive.name);
  if (hex_encode(sha256(*bytes)) != checksums.at(archive.name))
    throw Error("{} does not have the checksum that {} gives; download both again", archive.name, checksums_name);
  archive.bytes = std::move(*bytes);
  co_return archive;
}

}  // namespace harrier::cli
