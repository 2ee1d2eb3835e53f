#include "container/engine/client_config.hpp"

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"

namespace harrier::container {
namespace {

Json read_clients_file(const fs::path& file) {
  const std::string text = is_file(file) ? decode_text_file(read_file(file)) : "";
  return trim(text).empty() ? Json() : parse_json(text, file.string());
}

/// The client too goes on without a file that it cannot read.
Json read_if_sound(const fs::path& file) {
  try {
    return read_clients_file(file);
  } catch (const Error&) {
    return {};
  }
}

bool names_engine(std::string_view host, const std::string& address) {
  std::error_code error;
  return host == address || (host.starts_with("unix://") &&
                             (host.substr(7) == address || fs::weakly_canonical(host.substr(7), error) == address));
}

}  // namespace

fs::path client_folder(const StringMap& environment) {
  if (fs::path folder = value_or_empty(environment, "DOCKER_CONFIG"); !folder.empty()) return folder;
  const std::string home = value_or_empty(environment, "HOME");
  return fs::path(home.empty() && is_root() ? "/root" : home) / ".docker";
}

Json read_client_config(const StringMap& environment) {
  return read_clients_file(client_folder(environment) / "config.json");
}

std::optional<ClientsContext> chosen_context(const StringMap& environment) {
  const fs::path folder = client_folder(environment);
  std::string name = value_or_empty(environment, "DOCKER_CONTEXT");
  if (name.empty()) name = json_string(read_if_sound(folder / "config.json"), "currentContext");
  if (name.empty() || name == "default") return std::nullopt;
  const std::string id = hex_encode(sha256(name));
  const Json meta = read_if_sound(folder / "contexts/meta" / id / "meta.json");
  const Json& endpoint = json_object(json_object(meta, "Endpoints"), "docker");
  return ClientsContext{name, json_string(endpoint, "Host"), json_bool(endpoint, "SkipTLSVerify"),
                        folder / "contexts/tls" / id / "docker"};
}

StringMap client_proxies(const StringMap& environment, const std::string& address) {
  const Json config = read_if_sound(client_folder(environment) / "config.json");
  const Json& all = json_object(config, "proxies");
  const Json* chosen = &json_object(all, "default");
  for (const auto& entry : all.items()) {
    if (names_engine(entry.key(), address)) chosen = &entry.value();
  }
  StringMap variables;
  for (const std::string kind : {"http", "https", "no", "ftp", "all"}) {
    if (const std::string value = json_string(*chosen, kind + "Proxy"); !value.empty())
      variables[kind + "_proxy"] = variables[to_upper(kind) + "_PROXY"] = value;
  }
  return variables;
}

bool follows_context_elsewhere(const StringMap& environment, const std::string& address) {
  const std::optional<ClientsContext> context = chosen_context(environment);
  return context && !names_engine(context->host, address);
}

}  // namespace harrier::container
