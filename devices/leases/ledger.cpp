#include "devices/leases/ledger.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"

namespace harrier::devices {
namespace {

constexpr int ledger_version = 1;
constexpr std::string_view waiter_prefix = "wait-";
constexpr std::size_t longest_entry = 64 << 10;

/// The same for every Harrier on the host, whatever a configuration calls the device.
std::string key_of(const Device& device) {
  if (device.vendor != Vendor::other || device.nodes.empty()) return as_label(device.id);
  return "node-" + hex_encode(sha256(device.nodes.front().path.string())).substr(0, 16);
}

/// Every user's Harrier must be able to lock there.
fs::path choose_lock_folder(const HostSettings& settings) {
  std::vector<fs::path> choices{settings.lock_folder};
  if (settings.lock_folder.empty())
    choices = {settings.root / "run/lock/harrier", "/run/lock/harrier", "/tmp/harrier-locks"};
  for (const fs::path& folder : choices) {
    try {
      make_directories(folder, 01777);
      if (::access(folder.c_str(), W_OK) == 0) return folder;
    } catch (const Error&) {
      continue;
    }
  }
  throw Error("cannot keep device locks in {}; name another folder in discovery.lock_folder", choices.back().string());
}

Fd open_entry(const fs::path& file, int flags) {
  return Fd(::open(file.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666));
}

Fd open_or_create_entry(const fs::path& file) {
  // In a folder that all can write to, Linux refuses O_CREAT for another user's file.
  Fd entry = open_entry(file, O_RDWR | O_CREAT | O_EXCL);
  if (entry) ::fchmod(entry.get(), 0666);
  if (!entry) entry = open_entry(file, O_RDWR);
  if (!entry) throw_errno("open " + file.string());
  return entry;
}

// This kind of lock can be tested without taking it.
bool set_lock(const Fd& entry, short type) {
  flock lock{.l_type = type, .l_whence = SEEK_SET};
  return ::fcntl(entry.get(), F_OFD_SETLK, &lock) == 0;
}

bool is_locked(const Fd& entry) {
  flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return entry && ::fcntl(entry.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

std::string content_of(const Fd& entry) {
  struct stat status{};
  const bool is_plain = entry && ::fstat(entry.get(), &status) == 0 && S_ISREG(status.st_mode);
  return is_plain ? read_at(entry.get(), 0, std::min<std::size_t>(status.st_size, longest_entry)) : "";
}

Json claim_json(const Claimant& claimant) {
  return {{"version", ledger_version}, {"owner", claimant.owner}, {"runner", claimant.runner_name}};
}

Claimant claimant_of(const Json& fields) {
  return {json_string(fields, "owner"), json_string(fields, "runner")};
}

void write_claim(const Fd& entry, const Claimant& claimant) {
  const std::string claim = dump_json(claim_json(claimant));
  write_at(entry.get(), 0, claim);
  if (::ftruncate(entry.get(), static_cast<off_t>(claim.size())) != 0) throw_errno("write a device's lock");
}

}  // namespace

std::string_view state_name(DeviceState state) {
  constexpr std::array names{"free", "leased", "checking", "drained", "quarantined"};
  return names.at(static_cast<std::size_t>(state));
}

void Hold::hand_over() {
  if (::ftruncate(lock_.get(), 0) != 0) throw_errno("hand a device over");
  set_lock(lock_, F_UNLCK);
  lock_.close();
}

void Hold::disown() {
  write_claim(lock_, {});
}

PlaceInLine::~PlaceInLine() {
  ::unlink(file_.c_str());
}

Ledger::Ledger(const HostSettings& settings, fs::path marks_folder) : marks_(std::move(marks_folder)) {
  locks_ = choose_lock_folder(settings);
}

Mark Ledger::mark(const Device& device) const {
  const fs::path file = marks_ / (key_of(device) + ".json");
  if (!is_file(file)) return {};
  const Json fields = try_parse_json(read_attribute(file)).value_or(Json());
  if (json_integer(fields, "version") < 1) return {.quarantine = file.string() + " is damaged"};
  return {.drained = json_bool(fields, "drained"),
          .quarantine = json_string(fields, "quarantine"),
          .faulty_in_boot = json_string(fields, "faulty_in_boot"),
          .seen_errors = json_integer(fields, "seen_errors"),
          .accepted_errors = json_integer(fields, "accepted_errors")};
}

void Ledger::set_mark(const Device& device, const Mark& mark) const {
  if (mark == this->mark(device)) return;
  make_directories(marks_, 0700);
  const Json fields{{"version", ledger_version},
                    {"id", device.id},
                    {"drained", mark.drained},
                    {"quarantine", mark.quarantine},
                    {"seen_errors", mark.seen_errors},
                    {"accepted_errors", mark.accepted_errors},
                    {"faulty_in_boot", mark.faulty_in_boot}};
  write_file_atomically(marks_ / (key_of(device) + ".json"), dump_json(fields, 2) + '\n');
}

Standing Ledger::standing(const Device& device) const {
  const Fd entry = open_entry(locks_ / key_of(device), O_RDONLY);
  Standing standing{.is_locked = is_locked(entry), .mark = mark(device)};
  if (const std::string claim = content_of(entry); !claim.empty())
    standing.claimant = claimant_of(try_parse_json(claim).value_or(Json()));
  if (standing.mark.quarantine.empty()) standing.mark.quarantine = device.fault;
  const bool has_job = standing.is_locked && standing.claimant && !standing.claimant->owner.empty();
  standing.state = has_job                                   ? DeviceState::leased
                   : !standing.mark.quarantine.empty()       ? DeviceState::quarantined
                   : standing.is_locked || standing.claimant ? DeviceState::checking
                   : standing.mark.drained                   ? DeviceState::drained
                                                             : DeviceState::free;
  return standing;
}

std::optional<Hold> Ledger::try_hold(const Device& device, const Claimant& claimant) const {
  Fd entry = open_or_create_entry(locks_ / key_of(device));
  if (!set_lock(entry, F_WRLCK) || (!claimant.owner.empty() && !content_of(entry).empty())) return std::nullopt;
  write_claim(entry, claimant);
  return Hold(std::move(entry));
}

std::unique_ptr<PlaceInLine> Ledger::join_line(const Claimant& claimant, const std::vector<Device>& wanted,
                                               SteadyClock::time_point arrival) const {
  Json claim = claim_json(claimant);
  for (const Device& device : wanted) claim["devices"].push_back(key_of(device));
  const fs::path draft = locks_ / (".draft-" + make_uuid());
  Fd entry = open_or_create_entry(draft);
  set_lock(entry, F_WRLCK);
  write_all(entry.get(), dump_json(claim));
  fs::path file = locks_ / fmt::format("{}{:020}-{}", waiter_prefix, arrival.time_since_epoch().count(), process_id());
  if (::rename(draft.c_str(), file.c_str()) != 0) throw_errno("write " + file.string());
  return std::make_unique<PlaceInLine>(std::move(file), std::move(entry));
}

std::vector<Claimant> Ledger::line_for(const std::vector<Device>& wanted, const PlaceInLine* place) const {
  std::vector<Claimant> line;
  for (const fs::path& file : list_folder(locks_)) {
    if (place != nullptr && file == place->file()) break;
    if (!file.filename().string().starts_with(waiter_prefix)) continue;
    const Fd entry = open_entry(file, O_RDONLY);
    if (!is_locked(entry)) {
      ::unlink(file.c_str());
      continue;
    }
    const Json claim = try_parse_json(content_of(entry)).value_or(Json());
    const std::vector<std::string> keys = json_strings(claim, "devices");
    if (std::ranges::any_of(wanted,
                            [&keys](const Device& device) { return std::ranges::count(keys, key_of(device)) != 0; }))
      line.push_back(claimant_of(claim));
  }
  return line;
}

LedgerWatch::LedgerWatch(const Loop& loop, const Ledger& ledger)
    : events_(loop, [] {
        Fd events(::inotify_init1(IN_CLOEXEC));
        if (!events) throw_errno("watch the device locks (see fs.inotify.max_user_instances)");
        return events;
      }()) {
  make_directories(ledger.marks_folder(), 0700);
  for (const fs::path& folder : {ledger.lock_folder(), ledger.marks_folder()}) {
    if (::inotify_add_watch(events_.get(), folder.c_str(), IN_CLOSE_WRITE | IN_MODIFY | IN_MOVED_TO | IN_DELETE) < 0)
      throw_errno("watch " + folder.string());
  }
}

Task<> LedgerWatch::changed() {
  // The kernel tells of a dead holder's file closing a moment before it drops the lock.
  const Duration limit = look_again_ ? Duration(200) : std::chrono::seconds(30);
  look_again_ = co_await with_timeout(events_.readable(), limit);
  std::array<char, 4096> ignored{};
  while (events_.try_read(ignored).value_or(0) != 0) {
  }
}

}  // namespace harrier::devices
