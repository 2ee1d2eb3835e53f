#include "worker/actions/action_store.hpp"

#include <algorithm>

#include "base/archive.hpp"
#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"

namespace harrier::worker {
namespace {

using namespace std::chrono_literals;

/// OWNER_REPO/COMMIT; empty unless the server named a commit, since only that says what an archive holds.
fs::path entry_of(const protocol::ResolvedAction& action) {
  const bool is_commit =
      action.commit.size() >= 40 && action.commit.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (!is_commit || !contains(action.resolved_name, "/")) return {};
  return fs::path(replace_all(action.resolved_name, "/", "_")) / action.commit;
}

Fd open_stored(const fs::path& file) {
  const FileAccess own_rights;
  if (!is_file(file)) return {};
  // The daemon removes the archives that have gone unused the longest.
  std::error_code read_only;
  fs::last_write_time(file, fs::file_time_type::clock::now(), read_only);
  return open_for_reading(file);
}

Task<> unpack(const Fd* archive, fs::path destination) {
  return run_blocking([archive, destination = std::move(destination)](const std::stop_token& stop) {
    remove_tree(destination);
    unpack_tarball(archive->get(), destination, stop);
    // As on the official runner. Docker's COPY and Node's `require` would notice.
    replace_links(destination);
  });
}

/// A file in the store that is removed unless it has been given its final name.
class Draft {
 public:
  explicit Draft(const fs::path& store) : path(store / (".draft-" + make_uuid())) {
    const FileAccess own_rights;
    make_directories(store, 0700);
  }
  Draft(const Draft&) = delete;

  ~Draft() {
    const FileAccess own_rights;
    std::error_code ignored;
    fs::remove(path, ignored);
  }

  /// Another job may store the same archive at once; either is whole.
  void keep_as(const fs::path& file) const {
    const FileAccess own_rights;
    make_directories(file.parent_path());
    std::error_code error;
    fs::rename(path, file, error);
    if (error) log_warning("cannot keep {}: {}", file.string(), error.message());
  }

  const fs::path path;
};

}  // namespace

std::string action_server_of(const link::Assignment& assignment, const protocol::JobTicket& ticket) {
  // That hub has a new port for each run.
  if (assignment.ends_with_daemon) return "embedded";
  const std::string& address = assignment.github_url.empty() ? ticket.run_service_url : assignment.github_url;
  const std::optional<Url> url = Url::parse(address);
  return url ? url->host + ':' + url->effective_port() : address;
}

ActionStore::ActionStore(const protocol::LaunchClient* launch, fs::path folder, std::string server,
                         fs::path read_only_store, bool link_unpacked)
    : launch_(launch),
      folder_(std::move(folder)),
      server_(std::move(server)),
      read_only_store_(std::move(read_only_store)),
      link_unpacked_(link_unpacked) {}

bool ActionStore::link_unpacked(const fs::path& entry, const fs::path& destination) const {
  if (!link_unpacked_ || read_only_store_.empty() || entry.empty()) return false;
  std::error_code error;
  const fs::directory_iterator entries(read_only_store_ / entry, error);
  const std::vector<fs::path> tops(begin(entries), end(entries));
  if (tops.size() != 1) return false;
  make_directories(destination.parent_path());
  fs::create_directory_symlink(tops[0], destination, error);
  return !error;
}

Task<> ActionStore::download(const protocol::ResolvedAction* action, fs::path draft, Fd* file) const {
  const FileAccess own_rights;
  *file = open_for_writing(draft, 0600);
  return launch_->download(*action, [file, size = std::uint64_t{0}](std::string_view bytes) mutable {
    if ((size += bytes.size()) > max_unpacked_bytes)
      throw Error("the archive is larger than the limit of {} bytes", max_unpacked_bytes);
    write_all(file->get(), bytes);
  });
}

Task<bool> ActionStore::install(protocol::ResolvedAction action, fs::path destination) const {
  const fs::path entry = entry_of(action);
  const fs::path file_name = entry.string() + ".tar.gz";
  if (link_unpacked(entry, destination)) co_return false;
  // No folder of its own for the server: the daemon trims the files that lie one folder deep.
  const fs::path own_file = folder_ / (percent_encode(server_) + '+' + file_name.string());
  const fs::path operators_file = read_only_store_.empty() ? fs::path() : read_only_store_ / file_name;
  for (const fs::path& archive : {own_file, operators_file}) {
    const Fd stored = entry.empty() || archive.empty() ? Fd() : open_stored(archive);
    if (!stored) continue;
    try {
      co_await unpack(&stored, destination);
      co_return false;
    } catch (const Error& error) {
      log_warning("{}: {}; downloading it again", archive.string(), error.what());
    }
  }
  const Draft draft(folder_);
  Fd file;
  const protocol::RetryPolicy policy{.first_wait = 2s, .patience = 2min, .is_doubted = protocol::doubt_unauthorized};
  Task<> downloading = protocol::retry(policy, [&] { return download(&action, draft.path, &file); });
  co_await std::move(downloading);
  file = open_stored(draft.path);
  try {
    co_await unpack(&file, destination);
  } catch (const Error& error) {
    throw Error("The action {}@{} is unusable: {}", action.name, action.ref, error.what());
  }
  if (!entry.empty()) draft.keep_as(own_file);
  co_return true;
}

}  // namespace harrier::worker
