#include "daemon/config.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/trust_store.hpp"
#include "base/unicode.hpp"
#include "protocol/registration.hpp"

namespace harrier::daemon {
namespace {

using Check = std::optional<std::string> (*)(std::string_view);

bool has_control_character(std::string_view text) {
  return without_control_characters(text) != text;
}

std::optional<std::string> fault_in_url(std::string_view url) {
  try {
    protocol::GitHubUrl::parse(url);
    return std::nullopt;
  } catch (const UsageError& error) {
    return error.what();
  }
}

/// One table of the file, with the keys that it may have.
class Section {
 public:
  Section(const toml::table& table, fs::path file) : table_(table), file_(std::move(file)) {}

  /// `planned` are keys that the design reserves, which this version would otherwise ignore in silence.
  void allow(const std::vector<std::string>& known, const std::vector<std::string>& planned = {}) const {
    for (const auto& [key, value] : table_) {
      const auto is_key = [&key = key](const std::string& name) { return iequals(name, key.str()); };
      if (std::any_of(planned.begin(), planned.end(), is_key)) {
        refuse(key.source(), fmt::format("this version of Harrier does not support '{}'; remove it", key.str()));
      }
      if (std::none_of(known.begin(), known.end(), is_key)) {
        refuse(key.source(), fmt::format("unknown key '{}'; the nearest known key is '{}'", key.str(),
                                         nearest_word(key.str(), known)));
      }
      if (find(key.str()) != &value) refuse(key.source(), fmt::format("'{}' is set twice; keep one", key.str()));
    }
  }

  const toml::node* find(std::string_view name) const {
    for (const auto& [key, value] : table_) {
      if (iequals(key.str(), name)) return &value;
    }
    return nullptr;
  }

  std::string text(std::string_view name, Check check = nullptr) const {
    const toml::node* node = find(name);
    return node != nullptr ? text_of(*node, name, check) : std::string();
  }

  fs::path path(std::string_view name) const {
    const std::string value = text(name);
    return value.empty() ? fs::path() : fs::absolute(file_.parent_path() / value).lexically_normal();
  }

  std::vector<std::string> texts(std::string_view name, Check check) const {
    const toml::node* node = find(name);
    if (node == nullptr) return {};
    if (!node->is_array())
      refuse(node->source(), fmt::format("'{0}' must be a list; write {0} = [\"a\", \"b\"]", name));
    std::vector<std::string> values;
    for (const toml::node& item : *node->as_array()) values.push_back(text_of(item, name, check));
    return values;
  }

  bool boolean(std::string_view name, bool fallback) const {
    const toml::node* node = find(name);
    if (node == nullptr) return fallback;
    if (!node->is_boolean()) refuse(node->source(), fmt::format("'{}' must be true or false, with no quotes", name));
    return node->as_boolean()->get();
  }

  int integer(std::string_view name, int fallback, int least, int most) const {
    const toml::node* node = find(name);
    if (node == nullptr) return fallback;
    if (!node->is_integer() || node->as_integer()->get() < least || node->as_integer()->get() > most) {
      refuse(node->source(),
             fmt::format("'{}' must be a whole number from {} to {}, with no quotes", name, least, most));
    }
    return static_cast<int>(node->as_integer()->get());
  }

  Section section(std::string_view name) const {
    static const toml::table empty;
    const toml::node* node = find(name);
    if (node != nullptr && !node->is_table())
      refuse(node->source(), fmt::format("'{0}' must be a table; write [{0}]", name));
    return {node != nullptr ? *node->as_table() : empty, file_};
  }

  std::vector<Section> sections(std::string_view name) const {
    const toml::node* node = find(name);
    if (node == nullptr) return {};
    if (!node->is_array_of_tables())
      refuse(node->source(), fmt::format("each {0} needs double brackets; write [[{0}]]", name));
    std::vector<Section> all;
    for (const toml::node& item : *node->as_array()) all.emplace_back(*item.as_table(), file_);
    return all;
  }

  const toml::table& table() const { return table_; }

  [[noreturn]] void refuse(const toml::source_region& where, std::string_view why) const {
    throw UsageError("{}:{}:{}: {}", file_.string(), where.begin.line, where.begin.column, why);
  }

 private:
  std::string text_of(const toml::node& node, std::string_view name, Check check) const {
    if (!node.is_string()) refuse(node.source(), fmt::format("'{}' takes text; put the value in double quotes", name));
    std::string value(trim(node.as_string()->get()));
    if (const auto fault = check != nullptr ? check(value) : std::nullopt) refuse(node.source(), *fault);
    return value;
  }

  const toml::table& table_;
  fs::path file_;
};

GitHubSettings read_github(const Section& github) {
  github.allow({"url", "token_file", "ca_file", "runner_version"}, {"app_id", "app_key_file"});
  return {.url = github.text("url", fault_in_url),
          .token_file = github.path("token_file"),
          .ca_file = github.path("ca_file"),
          .runner_version = github.text("runner_version", fault_in_runner_version)};
}

protocol::JobSettings read_jobs(const Section& jobs, const Section& node) {
  jobs.allow({"user", "tool_cache", "started_hook", "completed_hook", "allow_daemons"});
  protocol::JobSettings settings{.user = jobs.text("user"),
                                 .shared_tool_cache = jobs.path("tool_cache"),
                                 .started_hook = jobs.path("started_hook"),
                                 .completed_hook = jobs.path("completed_hook"),
                                 .allow_daemons = jobs.boolean("allow_daemons", false)};
  for (const auto& [key, value] : node.table()) {
    const std::int64_t major = parse_integer(key.str()).value_or(0);
    if (major < 1 || major > 999) {
      node.refuse(key.source(),
                  fmt::format("'{}' is no major version of Node; write 24 = \"/path/to/node\"", key.str()));
    }
    settings.node[static_cast<int>(major)] = node.path(key.str());
  }
  return settings;
}

Pool read_pool(const Section& section, const std::vector<Pool>& earlier) {
  section.allow({"name", "labels", "runners", "default_labels", "ephemeral", "runner_group"}, {"devices"});
  Pool pool{.name = section.text("name", fault_in_name),
            .labels = section.texts("labels", fault_in_label),
            .runners = section.integer("runners", 1, 0, max_runners_in_pool),
            .default_labels = section.boolean("default_labels", true),
            .ephemeral = section.boolean("ephemeral", false),
            .runner_group = section.text("runner_group")};
  const toml::source_region& where = section.table().source();
  if (pool.name.empty()) section.refuse(where, "this pool has no name; add name = \"...\"");
  if (pool.all_labels().empty())
    section.refuse(where, "this pool has no label at all; add labels, or keep the default ones");
  if (std::any_of(earlier.begin(), earlier.end(), [&](const Pool& other) { return iequals(other.name, pool.name); })) {
    section.refuse(section.find("name")->source(), fmt::format("two pools are named '{}'; rename one", pool.name));
  }
  return pool;
}

std::string read_users_file(const fs::path& file) {
  try {
    return read_file(file, max_config_bytes);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

std::vector<std::string> Pool::all_labels() const {
  std::vector<std::string> all = default_labels ? protocol::default_labels() : std::vector<std::string>();
  all.insert(all.end(), labels.begin(), labels.end());
  return all;
}

bool Pool::takes(const std::vector<std::string>& wanted_labels, std::string_view group) const {
  const std::vector<std::string> own = all_labels();
  const auto is_own = [&](const std::string& wanted) {
    return std::any_of(own.begin(), own.end(), [&](const std::string& label) { return iequals(label, wanted); });
  };
  return runners > 0 && (group.empty() || iequals(group, runner_group.empty() ? "Default" : runner_group)) &&
         std::all_of(wanted_labels.begin(), wanted_labels.end(), is_own);
}

const Pool* Config::pool_for(const std::vector<std::string>& labels, std::string_view group) const {
  const auto found =
      std::find_if(pools.begin(), pools.end(), [&](const Pool& pool) { return pool.takes(labels, group); });
  return found == pools.end() ? nullptr : &*found;
}

Config parse_config(std::string_view bytes, const fs::path& file) {
  toml::table table;
  const Section top(table, file);
  try {
    table = toml::parse(decode_text_file(bytes));
  } catch (const toml::parse_error& error) {
    top.refuse(error.source(), fmt::format("this is not valid TOML ({})", error.description()));
  }
  top.allow({"github", "jobs", "node", "pool"}, {"device", "discovery", "metrics"});
  Config config{.github = read_github(top.section("github")),
                .jobs = read_jobs(top.section("jobs"), top.section("node"))};
  for (const Section& section : top.sections("pool")) config.pools.push_back(read_pool(section, config.pools));
  return config;
}

Config load_config(const fs::path& file) {
  return parse_config(read_users_file(file), file);
}

std::optional<std::string> fault_in_name(std::string_view name) {
  constexpr std::size_t longest = 64;
  if (!name.empty() && name.size() <= longest && !has_control_character(name) &&
      name.find_first_of("\"/:<>\\|*?") == std::string_view::npos) {
    return std::nullopt;
  }
  return fmt::format("the name '{}' is not usable; give 1 to {} characters, none of \" / : < > \\ | * ?",
                     utf16_prefix(name, 2 * longest), longest);
}

std::optional<std::string> fault_in_label(std::string_view label) {
  constexpr std::size_t longest = 256;
  if (!label.empty() && label.size() <= longest && !has_control_character(label) && !contains(label, ","))
    return std::nullopt;
  return fmt::format("the label '{}' is not usable; give 1 to {} characters with no comma",
                     utf16_prefix(label, longest), longest);
}

std::optional<std::string> fault_in_runner_version(std::string_view version) {
  const std::vector<std::string_view> parts = split(version, '.');
  const auto is_number = [](std::string_view part) { return parse_integer(part).value_or(-1) >= 0; };
  if (parts.size() == 3 && std::all_of(parts.begin(), parts.end(), is_number)) return std::nullopt;
  return fmt::format("'{}' is no runner version; give three numbers, such as 2.336.0", version);
}

std::string read_token_file(const fs::path& file) {
  std::string token(trim(decode_text_file(read_users_file(file))));
  if (token.empty() || has_control_character(token))
    throw UsageError("{} must hold the token alone, on one line", file.string());
  return token;
}

std::string read_ca_file(const fs::path& file) {
  if (file.empty()) return {};
  std::string pem = decode_text_file(read_users_file(file));
  if (count_certificates(pem) == 0)
    throw UsageError("{} holds no certificate; give the CA's certificate in PEM form", file.string());
  if (contains(pem, "PRIVATE KEY"))
    throw UsageError("{} holds a private key, which jobs would see; give the certificate alone", file.string());
  return pem + '\n';
}

}  // namespace harrier::daemon
