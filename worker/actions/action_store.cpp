#include "worker/actions/action_store.hpp"

#include <algorithm>

#include "base/archive.hpp"
#include "base/log.hpp"
#include "base/net/url.hpp"
#include "base/os/descriptors.hpp"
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

Task<> unpack(const Fd* archive, fs::path destination) {
  return run_blocking([archive, destination = std::move(destination)](const std::stop_token& stop) {
    remove_tree(destination);
    unpack_archive(archive->get(), destination, stop);
    // As on the official runner. Docker's COPY and Node's `require` would notice. A zip brings none.
    if (platform().archive_suffix != ".zip") replace_links(destination);
  });
}

}  // namespace

std::string action_server_of(const link::Assignment& assignment, const protocol::JobTicket& ticket) {
  // That hub has a new port for each run.
  if (assignment.ends_with_daemon) return "embedded";
  const std::string& address = assignment.github_url.empty() ? ticket.run_service_url : assignment.github_url;
  const std::optional<Url> url = Url::parse(address);
  const std::string host = url ? url->host + ':' + url->effective_port() : address;
  return assignment.server_name.empty() ? host : host + '/' + to_lower(assignment.server_name);
}

ActionStore::ActionStore(const protocol::LaunchClient* launch, link::ActionArchives* archives, std::string server,
                         fs::path read_only_store, bool link_unpacked)
    : launch_(launch),
      archives_(archives),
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

Task<> ActionStore::download(const protocol::ResolvedAction* action, Draft* draft) const {
  *draft = archives_->start_draft();
  return launch_->download(*action, [file = &draft->second, size = std::uint64_t{0}](std::string_view bytes) mutable {
    if ((size += bytes.size()) > max_unpacked_bytes)
      throw Error("the archive is larger than the limit of {} bytes", max_unpacked_bytes);
    write_all(file->get(), bytes);
  });
}

Fd ActionStore::open_stored(link::ActionArchives::Store store, const std::string& name) const {
  Fd file = archives_->open(store, name);
  const fs::path in_reach = read_only_store_ / name;
  const bool is_operators = store == link::ActionArchives::Store::operators && !read_only_store_.empty();
  return !file && is_operators && is_file(in_reach) && is_readable(in_reach) ? open_for_reading(in_reach)
                                                                             : std::move(file);
}

Task<bool> ActionStore::install(protocol::ResolvedAction action, fs::path destination) const {
  const fs::path entry = entry_of(action);
  const std::string file_name = entry.generic_string().append(platform().archive_suffix);
  if (link_unpacked(entry, destination)) co_return false;
  // No folder of its own for the server: the daemon trims the files that lie one folder deep.
  const std::string own_name = percent_encode(server_) + '+' + file_name;
  using Store = link::ActionArchives::Store;
  for (const Store store : {Store::own, Store::operators}) {
    const Fd stored = entry.empty() ? Fd() : open_stored(store, store == Store::own ? own_name : file_name);
    if (!stored) continue;
    try {
      co_await unpack(&stored, destination);
      co_return false;
    } catch (const Error& error) {
      log_warning("the stored archive {}: {}; downloading it again", file_name, error.what());
    }
  }
  Draft draft;
  const protocol::RetryPolicy policy{.first_wait = 2s, .patience = 2min, .is_doubted = protocol::doubt_unauthorized};
  Task<> downloading = protocol::retry(policy, [&] { return download(&action, &draft); });
  co_await std::move(downloading);
  rewind_file(draft.second.get());
  try {
    co_await unpack(&draft.second, destination);
  } catch (const Error& error) {
    throw Error("The action {}@{} is unusable: {}", action.name, action.ref, error.what());
  }
  if (!entry.empty()) archives_->keep_draft(draft.first, own_name);
  co_return true;
}

}  // namespace harrier::worker
