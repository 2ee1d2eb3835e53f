#include "hub/runs/runners.hpp"

#include <algorithm>
#include <set>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "hub/store/storage.hpp"

namespace harrier::hub {
namespace {

constexpr std::size_t max_name_length = 64;
constexpr std::size_t max_labels = 100;
constexpr std::size_t max_label_length = 256;
constexpr std::size_t max_spent_kinds = 1000;

Json encode(const Runner& runner) {
  return {{"id", runner.id},
          {"name", runner.name},
          {"scope", runner.scope},
          {"group_id", runner.group_id},
          {"labels", runner.labels},
          {"runner_version", runner.version},
          {"os_description", runner.os_description},
          {"ephemeral", runner.ephemeral},
          {"disable_update", runner.disable_update},
          {"modulus", base64_encode(runner.modulus)},
          {"exponent", base64_encode(runner.exponent)},
          {"client_id", runner.client_id},
          {"authorization_url", runner.authorization_url},
          {"scale_set", runner.scale_set}};
}

Runner decode(const Json& record) {
  const StringMap labels = json_string_map(record, "labels");
  return {.id = json_integer(record, "id"),
          .name = json_string(record, "name"),
          .scope = json_string(record, "scope"),
          .group_id = json_integer(record, "group_id"),
          .labels = {labels.begin(), labels.end()},
          .version = json_string(record, "runner_version"),
          .os_description = json_string(record, "os_description"),
          .ephemeral = json_bool(record, "ephemeral"),
          .disable_update = json_bool(record, "disable_update"),
          .modulus = base64_decode(json_string(record, "modulus")).value_or(""),
          .exponent = base64_decode(json_string(record, "exponent")).value_or(""),
          .client_id = json_string(record, "client_id"),
          .authorization_url = json_string(record, "authorization_url"),
          .scale_set = json_integer(record, "scale_set")};
}

std::string kind_of(const Runner& runner, const std::string& group) {
  std::vector<std::string> names;
  for (const auto& [name, type] : runner.labels) names.push_back(name);
  return fmt::format("[{}]{}", join(names, ", "), runner.group_id == 1 ? "" : " in group " + group);
}

}  // namespace

IgnoreCaseMap<std::string> decode_labels(const Json& labels) {
  IgnoreCaseMap<std::string> decoded;
  for (const Json& label : labels) {
    decoded.emplace(label.is_object() ? json_string(label, "name") : json_text(label),
                    iequals(json_string(label, "type"), "system") ? "system" : "user");
  }
  return decoded;
}

std::string fault_in_name_or_labels(const Runner& runner) {
  if (runner.name.empty() || runner.name.size() > max_name_length ||
      runner.name.find_first_of("\"/:<>\\|*?") != std::string::npos) {
    return fmt::format(R"(A runner's name has 1 to {} characters, and none of " / : < > \ | * ?)", max_name_length);
  }
  const auto is_bad = [](const auto& label) { return label.first.empty() || label.first.size() > max_label_length; };
  if (runner.labels.empty() || runner.labels.size() > max_labels || std::ranges::any_of(runner.labels, is_bad)) {
    return fmt::format("A runner has 1 to {} labels, each of 1 to {} characters.", max_labels, max_label_length);
  }
  return {};
}

std::string fault_of(const Runner& runner) {
  if (std::string fault = fault_in_name_or_labels(runner); !fault.empty()) return fault;
  if (runner.modulus.size() < 256 || runner.modulus.size() > 1024 || runner.modulus.starts_with('\0') ||
      runner.exponent.empty() || runner.exponent.size() > 8) {
    return "A runner needs an RSA public key of 2048 to 8192 bits, big-endian with no leading zero.";
  }
  return {};
}

Runners::Runners(std::optional<fs::path> folder) : folder_(std::move(folder)) {
  if (!folder_) return;
  make_directories(*folder_, 0700);
  const Json groups = read_record(*folder_ / "groups.json");
  if (!json_array(groups, "names").empty()) groups_ = json_strings(groups, "names");
  const Json sets = read_record(*folder_ / "scale-sets.json");
  last_set_id_ = json_integer(sets, "last_id");
  for (const Json& set : json_array(sets, "sets")) scale_sets_[json_integer(set, "id")] = decode(set);
  for (const fs::path& file : fs::directory_iterator(*folder_)) {
    if (file.extension() != ".json" || !parse_integer(file.stem().string())) continue;
    Runner runner = decode(read_record(file));
    if (!has_group(runner.group_id) || !fault_of(runner).empty()) {
      throw Error("{} is damaged; remove it and register that runner again", file.string());
    }
    index(std::move(runner));
  }
}

fs::path Runners::file_of(std::int64_t id) const {
  return *folder_ / fmt::format("{}.json", id);
}

void Runners::index(Runner runner) {
  if (const Runner* replaced = find(runner.id)) by_client_.erase(replaced->client_id);
  const std::int64_t id = runner.id;
  last_id_ = std::max(last_id_, id);
  by_client_[runner.client_id] = id;
  sessions_.erase(id);
  runners_[id] = std::move(runner);
}

const Runner* Runners::find(std::int64_t id) const {
  const auto found = runners_.find(id);
  return found == runners_.end() ? nullptr : &found->second;
}

const Runner* Runners::find_by_client(std::string_view client_id) const {
  const auto found = by_client_.find(client_id);
  return found == by_client_.end() ? nullptr : find(found->second);
}

const Runner* Runners::find_by_name(std::string_view scope, std::string_view name) const {
  for (const auto& [id, runner] : runners_) {
    if (runner.scope == scope && iequals(runner.name, name)) return &runner;
  }
  return nullptr;
}

const Runner& Runners::store(Runner runner) {
  if (runner.id == 0) runner.id = last_id_ + 1;
  runner.client_id = make_uuid();
  if (folder_) write_record(file_of(runner.id), encode(runner), Durability::power_cut);
  const std::int64_t id = runner.id;
  index(std::move(runner));
  return runners_.at(id);
}

void Runners::remove(std::int64_t id) {
  const Runner* runner = find(id);
  if (runner == nullptr) return;
  std::error_code ignored;
  if (folder_) fs::remove(file_of(id), ignored);
  if (runner->ephemeral && runner->scale_set == 0 && spent_.size() < max_spent_kinds)
    spent_[kind_of(*runner, group_of(*runner))] = *runner;
  by_client_.erase(runner->client_id);
  sessions_.erase(id);
  runners_.erase(id);
}

std::shared_ptr<Session> Runners::live_session(std::int64_t runner_id) const {
  const auto found = sessions_.find(runner_id);
  if (found == sessions_.end() || !found->second) return nullptr;
  return found->second->is_live() ? found->second : nullptr;
}

const std::string& Runners::group_of(const Runner& runner) const {
  return groups_.at(static_cast<std::size_t>(runner.group_id - 1));
}

void Runners::add_group(const std::string& name) {
  if (std::ranges::any_of(groups_, [&](const std::string& group) { return iequals(group, name); })) return;
  groups_.push_back(name);
  if (folder_) write_record(*folder_ / "groups.json", {{"names", groups_}}, Durability::power_cut);
}

const ScaleSet& Runners::store_scale_set(ScaleSet set) {
  if (set.id == 0) set.id = ++last_set_id_;
  const ScaleSet& stored = scale_sets_[set.id] = set;
  save_scale_sets();
  return stored;
}

void Runners::remove_scale_set(std::int64_t id) {
  scale_sets_.erase(id);
  save_scale_sets();
}

void Runners::save_scale_sets() const {
  Json sets = Json::array();
  for (const auto& [id, set] : scale_sets_) sets.push_back(encode(set));
  if (folder_)
    write_record(*folder_ / "scale-sets.json", {{"last_id", last_set_id_}, {"sets", sets}}, Durability::power_cut);
}

bool Runners::matches(const Runner& runner, const std::vector<std::string>& labels, std::string_view group) const {
  return (group.empty() || iequals(group, group_of(runner))) &&
         std::ranges::all_of(labels, [&](const std::string& label) { return runner.labels.contains(label); });
}

bool Runners::may_match(const std::vector<std::string>& labels, std::string_view group) const {
  const auto fits = [&](const auto& entry) { return matches(entry.second, labels, group); };
  return std::ranges::any_of(runners_, fits) || std::ranges::any_of(spent_, fits) ||
         std::ranges::any_of(scale_sets_, fits);
}

std::string Runners::describe() const {
  constexpr std::size_t most = 10;
  std::set<std::string> kinds;
  for (const auto& [id, runner] : runners_) kinds.insert(kind_of(runner, group_of(runner)));
  for (const auto& [id, set] : scale_sets_) kinds.insert(kind_of(set, group_of(set)));
  std::vector<std::string> shown(kinds.begin(), kinds.end());
  if (shown.size() > most) {
    shown.resize(most);
    shown.emplace_back("and more");
  }
  return join(shown, ", ");
}

}  // namespace harrier::hub
