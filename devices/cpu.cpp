#include "devices/cpu.hpp"

#include <algorithm>
#include <set>

#include "base/os/host.hpp"
#include "devices/system.hpp"

namespace harrier::devices {
namespace {

using Features = std::set<std::string, std::less<>>;

Features features_in(std::string_view text, std::string_view separators) {
  const std::vector<std::string> words = split_list(text, separators);
  return {words.begin(), words.end()};
}

/// Each rule is a label and the features that it needs.
void add_labels(Cpu& cpu, const Features& features, std::initializer_list<std::pair<const char*, const char*>> rules) {
  for (const auto& [label, needed] : rules) {
    if (std::ranges::includes(features, features_in(needed, " "))) cpu.labels.emplace_back(label);
  }
}

Features riscv_features(std::string_view isa, std::optional<std::uint64_t> extensions) {
  Features features = features_in(isa, "_");
  // Some boards claim `v` for a draft that no compiler targets. Only a kernel that knows version 1.0 lists these.
  const bool has_final_vectors = contains(isa, "_zve") || contains(isa, "_zvfh");
  if (has_final_vectors && contains(isa.substr(0, isa.find('_')).substr(std::min<std::size_t>(4, isa.size())), "v"))
    features.emplace("v");
  if (!extensions) return features;
  for (const auto& [name, bit] :
       {std::pair("v", 2), {"zba", 3}, {"zbb", 4}, {"zbs", 5}, {"zvbb", 17}, {"zfa", 32}, {"zicond", 35}}) {
    features.erase(name);
    if ((*extensions >> bit & 1) != 0) features.emplace(name);
  }
  return features;
}

}  // namespace

Cpu read_cpu(std::string_view cpuinfo, std::optional<std::uint64_t> riscv_extensions) {
  StringMap fields;
  for (const std::string_view line : split(cpuinfo, '\n')) {
    if (const auto pair = split_once(line, ":")) fields.emplace(trim(pair->first), trim(pair->second));
  }
  Cpu cpu{.model = value_or_empty(fields, fields.contains("uarch") ? "uarch" : "model name")};
  if (fields.contains("isa") || riscv_extensions) {
    add_labels(cpu, riscv_features(value_or_empty(fields, "isa"), riscv_extensions),
               {{"riscv64", ""},
                {"rvv", "v"},
                {"zba", "zba"},
                {"zbb", "zbb"},
                {"zbs", "zbs"},
                {"rva23", "v zba zbb zbs zvbb zfa zicond"}});
  } else if (fields.contains("Features")) {
    add_labels(
        cpu, features_in(fields["Features"], " "),
        {{"arm64", ""}, {"neon", "asimd"}, {"sve", "sve"}, {"sve2", "sve2"}, {"i8mm", "i8mm"}, {"bf16", "bf16"}});
  } else if (fields.contains("flags")) {
    add_labels(cpu, features_in(fields["flags"], " "),
               {{"x86-64", ""},
                {"avx", "avx"},
                {"avx2", "avx2"},
                {"avx512", "avx512f avx512bw avx512cd avx512dq avx512vl"},
                {"amx", "amx_tile"}});
  }
  return cpu;
}

Cpu discover_cpu(const fs::path& root) {
  if (root != "/" && is_file(root / "proc/cpuinfo"))
    return read_cpu(read_attribute(root / "proc/cpuinfo"), std::nullopt);
  Cpu cpu = read_cpu(own_cpu_info(), ask_for_riscv_extensions());
  // An emulator shows the file of the machine that it runs on.
  const std::string own = architecture() == "X64" ? "x86-64" : to_lower(architecture());
  return !cpu.labels.empty() && cpu.labels.front() == own ? cpu : Cpu{.labels = {own}};
}

}  // namespace harrier::devices
