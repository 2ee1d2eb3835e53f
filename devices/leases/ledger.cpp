#include "devices/leases/ledger.hpp"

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
/// The same for every Harrier on the host, whatever a configuration calls the device.
std::string key_of(const Device& device) {
  if (device.vendor != Vendor::other || device.nodes.empty()) return as_label(device.id);
  return "node-" + hex_encode(sha256(device.nodes.front().path.string())).substr(0, 16);
}

void remove_entry(const fs::path& file) {
  std::error_code ignored;
  fs::remove(file, ignored);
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
  cut_entry(entry, claim.size());
}

}  // namespace

std::string_view state_name(DeviceState state) {
  constexpr std::array names{"free", "leased", "checking", "drained", "quarantined"};
  return names.at(static_cast<std::size_t>(state));
}

void Hold::hand_over() {
  cut_entry(lock_, 0);
  unlock_entry(lock_);
  lock_.close();
}

void Hold::disown() {
  write_claim(lock_, {});
}

PlaceInLine::~PlaceInLine() {
  remove_entry(file_);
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
  const Fd entry = open_entry(locks_ / key_of(device));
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
  if (!lock_entry(entry) || (!claimant.owner.empty() && !content_of(entry).empty())) return std::nullopt;
  write_claim(entry, claimant);
  return Hold(std::move(entry));
}

std::unique_ptr<PlaceInLine> Ledger::join_line(const Claimant& claimant, const std::vector<Device>& wanted,
                                               SteadyClock::time_point arrival) const {
  Json claim = claim_json(claimant);
  for (const Device& device : wanted) claim["devices"].push_back(key_of(device));
  const fs::path draft = locks_ / (".draft-" + make_uuid());
  Fd entry = open_or_create_entry(draft);
  lock_entry(entry);
  write_all(entry.get(), dump_json(claim));
  fs::path file = locks_ / fmt::format("{}{:020}-{}", waiter_prefix, arrival.time_since_epoch().count(), process_id());
  std::error_code error;
  fs::rename(draft, file, error);
  if (error) throw Error("cannot write {}: {}", file.string(), error.message());
  return std::make_unique<PlaceInLine>(std::move(file), std::move(entry));
}

std::vector<Claimant> Ledger::line_for(const std::vector<Device>& wanted, const PlaceInLine* place) const {
  std::vector<Claimant> line;
  for (const fs::path& file : list_folder(locks_)) {
    if (place != nullptr && file == place->file()) break;
    if (!file.filename().string().starts_with(waiter_prefix)) continue;
    const Fd entry = open_entry(file);
    if (!is_locked(entry)) {
      remove_entry(file);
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

LedgerWatch::LedgerWatch(const Loop& loop, const Ledger& ledger) {
  make_directories(ledger.marks_folder(), 0700);
  folders_ = watch_folders(loop, {ledger.lock_folder(), ledger.marks_folder()});
}

Task<> LedgerWatch::changed() {
  // The kernel tells of a dead holder's file closing a moment before it drops the lock.
  const Duration limit = look_again_ ? Duration(200) : std::chrono::seconds(30);
  look_again_ = co_await folders_->wait_for(limit);
}

}  // namespace harrier::devices
