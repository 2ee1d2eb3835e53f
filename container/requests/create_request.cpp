#include "container/requests/create_request.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"
#include "container/names.hpp"
#include "container/requests/flag_values.hpp"

namespace harrier::container {
namespace {

enum class Kind { on_off, text, list, pairs, number, bytes, time, rate, special };

struct Flag {
  std::string_view name;
  Kind kind;
  /// A JSON pointer, in which H stands for /HostConfig and E for the job network's endpoint.
  std::string_view place = {};
  char letter = 0;
};

using enum Kind;

constexpr Flag flags[]{
    {"add-host", special},
    {"annotation", pairs, "H/Annotations"},
    {"attach", list, "/Client/Attach", 'a'},
    {"blkio-weight", number, "H/BlkioWeight"},
    {"blkio-weight-device", rate, "H/BlkioWeightDevice"},
    {"cap-add", list, "H/CapAdd"},
    {"cap-drop", list, "H/CapDrop"},
    {"cgroup-parent", text, "H/CgroupParent"},
    {"cgroupns", text, "H/CgroupnsMode"},
    {"cidfile", special},
    {"cpu-period", number, "H/CpuPeriod"},
    {"cpu-quota", number, "H/CpuQuota"},
    {"cpu-rt-period", number, "H/CpuRealtimePeriod"},
    {"cpu-rt-runtime", number, "H/CpuRealtimeRuntime"},
    {"cpu-shares", number, "H/CpuShares", 'c'},
    {"cpus", special},
    {"cpuset-cpus", text, "H/CpusetCpus"},
    {"cpuset-mems", text, "H/CpusetMems"},
    {"device", special},
    {"device-cgroup-rule", list, "H/DeviceCgroupRules"},
    {"device-read-bps", rate, "H/BlkioDeviceReadBps"},
    {"device-read-iops", rate, "H/BlkioDeviceReadIOps"},
    {"device-write-bps", rate, "H/BlkioDeviceWriteBps"},
    {"device-write-iops", rate, "H/BlkioDeviceWriteIOps"},
    {"disable-content-trust", on_off, "/Client/DisableContentTrust"},
    {"dns", list, "H/Dns"},
    {"dns-opt", list, "H/DnsOptions"},
    {"dns-option", list, "H/DnsOptions"},
    {"dns-search", list, "H/DnsSearch"},
    {"domainname", text, "/Domainname"},
    {"entrypoint", special},
    {"env", special, "", 'e'},
    {"env-file", special},
    {"expose", special},
    {"gpus", special},
    {"group-add", list, "H/GroupAdd"},
    {"health-cmd", special},
    {"health-interval", Kind::time, "/Healthcheck/Interval"},
    {"health-retries", number, "/Healthcheck/Retries"},
    {"health-start-interval", Kind::time, "/Healthcheck/StartInterval"},
    {"health-start-period", Kind::time, "/Healthcheck/StartPeriod"},
    {"health-timeout", Kind::time, "/Healthcheck/Timeout"},
    {"hostname", text, "/Hostname", 'h'},
    {"init", on_off, "H/Init"},
    {"interactive", on_off, "/OpenStdin", 'i'},
    {"ip", text, "E/IPAMConfig/IPv4Address"},
    {"ip6", text, "E/IPAMConfig/IPv6Address"},
    {"ipc", text, "H/IpcMode"},
    {"isolation", text, "H/Isolation"},
    {"kernel-memory", bytes, "H/KernelMemory"},
    {"label", pairs, "/Labels", 'l'},
    {"label-file", special},
    {"link", list, "E/Links"},
    {"link-local-ip", list, "E/IPAMConfig/LinkLocalIPs"},
    {"log-driver", text, "H/LogConfig/Type"},
    {"log-opt", pairs, "H/LogConfig/Config"},
    {"mac-address", text, "/MacAddress"},
    {"memory", bytes, "H/Memory", 'm'},
    {"memory-reservation", bytes, "H/MemoryReservation"},
    {"memory-swap", bytes, "H/MemorySwap"},
    {"memory-swappiness", number, "H/MemorySwappiness"},
    {"mount", special},
    {"name", text, "/Client/Name"},
    {"net", text, "H/NetworkMode"},
    {"net-alias", list, "E/Aliases"},
    {"network", text, "H/NetworkMode"},
    {"network-alias", list, "E/Aliases"},
    {"no-healthcheck", on_off, "/Client/NoHealthcheck"},
    {"oom-kill-disable", on_off, "H/OomKillDisable"},
    {"oom-score-adj", number, "H/OomScoreAdj"},
    {"pid", text, "H/PidMode"},
    {"pids-limit", number, "H/PidsLimit"},
    {"platform", text, "/Client/Platform"},
    {"privileged", on_off, "H/Privileged"},
    {"publish", special, "", 'p'},
    {"publish-all", on_off, "H/PublishAllPorts", 'P'},
    {"pull", text, "/Client/Pull"},
    {"quiet", on_off, "/Client/Quiet", 'q'},
    {"read-only", on_off, "H/ReadonlyRootfs"},
    {"restart", special},
    {"rm", on_off, "H/AutoRemove"},
    {"runtime", text, "H/Runtime"},
    {"security-opt", special},
    {"shm-size", bytes, "H/ShmSize"},
    {"stop-signal", text, "/StopSignal"},
    {"stop-timeout", number, "/StopTimeout"},
    {"storage-opt", pairs, "H/StorageOpt"},
    {"sysctl", pairs, "H/Sysctls"},
    {"tmpfs", special},
    {"tty", on_off, "/Tty", 't'},
    {"ulimit", special},
    {"use-api-socket", on_off, "/Client/UseApiSocket"},
    {"user", text, "/User", 'u'},
    {"userns", text, "H/UsernsMode"},
    {"uts", text, "H/UTSMode"},
    {"volume", special, "", 'v'},
    {"volume-driver", text, "H/VolumeDriver"},
    {"volumes-from", list, "H/VolumesFrom"},
    {"workdir", text, "/WorkingDir", 'w'},
};

std::pair<std::string, std::string> halves(std::string_view value, std::string_view separator) {
  const auto [left, right] = split_once(value, separator).value_or(std::pair(value, ""));
  return {std::string(left), std::string(right)};
}

/// Whether the next word is this one's value.
bool wants_value(std::string_view word) {
  if (word.starts_with("--")) {
    const Flag* flag = std::ranges::find(flags, word.substr(2), &Flag::name);
    return flag != std::end(flags) && flag->kind != on_off;
  }
  for (std::size_t at = 1; at < word.size(); ++at) {
    const Flag* flag = std::ranges::find(flags, word[at], &Flag::letter);
    if (flag == std::end(flags) || flag->kind != on_off) return flag != std::end(flags) && at + 1 == word.size();
  }
  return false;
}

class FlagReader {
 public:
  FlagReader(const ClientContext& client, Json& request) : client_(client), request_(request) {}

  void read(const std::vector<std::string>& words) {
    for (std::size_t at = 0; at < words.size(); ++at) {
      const std::string& word = words[at];
      const auto next = [&] {
        if (++at == words.size()) throw Error("The container option {} needs a value.", word);
        return words[at];
      };
      if (word.starts_with("--")) {
        const auto [name, value] = halves(std::string_view(word).substr(2), "=");
        const Flag& flag = find(name);
        apply(flag, contains(word, "=") ? value : flag.kind == on_off ? "true" : next());
      } else if (word.size() > 1 && word.starts_with('-')) {
        read_letters(std::string_view(word).substr(1), next);
      } else {
        throw Error(
            "'{}' in the container's options is no option. Put a value that has spaces in double quotes; single "
            "quotes do not group words.",
            word);
      }
    }
    // As with `docker`, --env wins over --env-file wherever they stand.
    variables_.merge(file_variables_);
    for (const auto& [name, value] : variables_) request_["Env"].push_back(name + '=' + value);
    if (json_bool(json_member(request_, "Client"), "NoHealthcheck")) request_["Healthcheck"]["Test"] = {"NONE"};
  }

 private:
  static const Flag& find(std::string_view name) {
    const Flag* found = std::ranges::find(flags, name, &Flag::name);
    if (found != std::end(flags)) return *found;
    std::vector<std::string> names;
    for (const Flag& flag : flags) names.emplace_back(flag.name);
    throw Error("Unknown container option --{}; the nearest known one is --{}.", name, nearest_word(name, names));
  }

  void read_letters(std::string_view letters, const std::function<std::string()>& next) {
    while (!letters.empty()) {
      const Flag* flag = std::ranges::find(flags, letters[0], &Flag::letter);
      if (flag == std::end(flags) || letters[0] == 0)
        throw Error("Unknown container option -{}; long options start with two dashes.", letters[0]);
      letters.remove_prefix(1);
      if (letters.starts_with('=')) return apply(*flag, std::string(letters.substr(1)));
      if (flag->kind != on_off) return apply(*flag, letters.empty() ? next() : std::string(letters));
      apply(*flag, "true");
    }
  }

  void apply(const Flag& flag, const std::string& value) {
    try {
      if (flag.kind == special) return apply_special(flag.name, value);
      const std::string root = flag.place[0] == 'H' ? "/HostConfig" : flag.place[0] == 'E' ? "/Client/Endpoint" : "";
      store(flag, value, request_[Json::json_pointer(root + std::string(flag.place.substr(root.empty() ? 0 : 1)))]);
    } catch (const Error& error) {
      throw Error("The container option --{} cannot be '{}': {}.", flag.name, value, error.what());
    }
  }

  static void store(const Flag& flag, const std::string& value, Json& place) {
    switch (flag.kind) {
      case on_off: place = parse_switch(value); break;
      case list: place.push_back(value); break;
      case pairs: place[halves(value, "=").first] = halves(value, "=").second; break;
      case number: place = parse_whole_number(value); break;
      case bytes: place = parse_bytes(value); break;
      case Kind::time: place = parse_nanoseconds(value); break;
      case rate:
        place.push_back({{"Path", halves(value, ":").first},
                         {contains(flag.name, "weight") ? "Weight" : "Rate", parse_bytes(halves(value, ":").second)}});
        break;
      default: place = value;
    }
  }

  void apply_special(std::string_view name, const std::string& value) {
    Json& host = request_["HostConfig"];
    if (name == "env") return add_variable(value, variables_);
    if (name == "volume") return add_volume(with_absolute_source(value), request_);
    if (name == "publish" || name == "expose") return add_ports(value, name == "publish", request_);
    if (name == "gpus") return host["DeviceRequests"].push_back(parse_gpus(value));
    if (name == "ulimit") return host["Ulimits"].push_back(parse_ulimit(value));
    if (name == "mount") return add_mount_option(parse_mount(value));
    if (name == "security-opt") return add_security_option(value);
    if (name == "env-file" || name == "label-file") return read_pairs_file(value, name == "env-file");
    if (name == "cidfile") throw Error("the runner creates the container; use the `job` context for its id");
    if (name == "add-host") {
      host["ExtraHosts"].push_back(replace_all(replace_all(replace_all(value, "=", ":"), "[", ""), "]", ""));
    } else if (name == "cpus") {
      host["NanoCpus"] = static_cast<std::int64_t>(parse_decimal(value) * 1e9 + 0.5);
    } else if (name == "device" && !value.starts_with('/') && contains(value, "=")) {
      host["DeviceRequests"].push_back({{"Driver", "cdi"}, {"DeviceIDs", Json::array({value})}});
    } else if (name == "device") {
      host["Devices"].push_back(parse_device(value));
    } else if (name == "entrypoint") {
      request_["Entrypoint"] = Json::array({value});
    } else if (name == "health-cmd") {
      request_["Healthcheck"]["Test"] = Json::array({"CMD-SHELL", value});
    } else if (name == "restart") {
      const auto [policy, count] = halves(value, ":");
      host["RestartPolicy"] = {{"Name", policy}, {"MaximumRetryCount", count.empty() ? 0 : parse_whole_number(count)}};
    } else {
      host["Tmpfs"][halves(value, ":").first] = halves(value, ":").second;
    }
  }

  std::string absolute(const std::string& source) const {
    if (!source.starts_with('.') || client_.directory.empty()) return source;
    const fs::path path = (client_.directory / source).lexically_normal();
    return (path.has_filename() ? path : path.parent_path()).string();
  }

  std::string with_absolute_source(const std::string& volume) const {
    const auto [source, rest] = halves(volume, ":");
    return rest.empty() ? volume : absolute(source) + ':' + rest;
  }

  void add_mount_option(Json mount) {
    if (mount.contains("Source")) mount["Source"] = absolute(json_string(mount, "Source"));
    request_["HostConfig"]["Mounts"].push_back(std::move(mount));
  }

  void add_variable(std::string_view assignment, StringMap& variables) const {
    const auto [name, value] = halves(assignment, "=");
    if (name.empty()) throw Error("a variable needs a name");
    if (contains(assignment, "=")) {
      variables[name] = value;
    } else if (client_.environment.contains(name)) {
      variables[name] = client_.environment.at(name);
    }
  }

  void read_pairs_file(const std::string& path, bool has_variables) {
    const std::string content = replace_all(decode_text_file(client_.read_file(path)), "\r\n", "\n");
    for (const std::string_view whole : split(content, '\n')) {
      const std::string_view line = trim_left(whole);
      if (line.empty() || line.starts_with('#')) continue;
      if (has_variables) {
        add_variable(line, file_variables_);
      } else {
        request_["Labels"][halves(line, "=").first] = halves(line, "=").second;
      }
    }
  }

  void add_security_option(const std::string& value) {
    Json& host = request_["HostConfig"];
    const auto [key, setting] = halves(value, contains(value, "=") ? "=" : ":");
    if (key == "systempaths" && setting == "unconfined") {
      host["MaskedPaths"] = host["ReadonlyPaths"] = Json::array();
    } else if (key == "seccomp" && setting != "unconfined" && setting != "builtin") {
      host["SecurityOpt"].push_back("seccomp=" + dump_json(parse_json(client_.read_file(setting), setting)));
    } else {
      host["SecurityOpt"].push_back(value);
    }
  }

  const ClientContext& client_;
  Json& request_;
  StringMap variables_;
  StringMap file_variables_;
};

}  // namespace

std::vector<std::string> take_command(std::vector<std::string>& words) {
  std::size_t end = 0;
  while (end < words.size() && words[end].starts_with('-') && words[end] != "--")
    end += wants_value(words[end]) ? 2U : 1U;
  const std::size_t start = end + (end < words.size() && words[end] == "--" ? 1 : 0);
  if (start >= words.size()) return {};
  try {
    ImageName::parse(words[start]);
  } catch (const Error&) {
    // More likely a value that lacks its quotes, which apply_flags() explains.
    return {};
  }
  std::vector<std::string> command(words.begin() + static_cast<std::ptrdiff_t>(start), words.end());
  words.resize(end);
  return command;
}

void apply_flags(const std::vector<std::string>& words, const ClientContext& client, Json& request) {
  FlagReader(client, request).read(words);
}

}  // namespace harrier::container
