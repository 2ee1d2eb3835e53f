#include "executors/linux/sandbox/pam_services.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace harrier::executors {
namespace {

constexpr int deepest_pam_include = 8;

struct PamStack {
  std::string text;
  bool had_logind = false;
};

bool is_session_rule(const std::vector<std::string>& words) {
  return iequals(words[0], "session") || iequals(words[0], "-session");
}

/// An include that leads to the module is written out in place. `session include` takes only a file's session rules.
PamStack without_logind(const fs::path& folder, const fs::path& file, bool sessions_only, int depth) {
  PamStack stack;
  if (depth > deepest_pam_include) return stack;
  const std::string text = replace_all(read_file_if_present(file).value_or(""), "\\\n", " ");
  for (const std::string& line : split_list(text, "\n")) {
    const std::vector<std::string> words = split_list(line.substr(0, line.find('#')), " \t");
    if (words.size() < 2) continue;
    const bool includes_all = words[0] == "@include";
    if (!includes_all && !is_session_rule(words)) {
      if (!sessions_only) stack.text += line + '\n';
      continue;
    }
    const auto module = std::ranges::find_if(
        words, [](const std::string& word) { return fs::path(word).filename() == "pam_systemd.so"; });
    PamStack part;
    if (module != words.end()) {
      // Another rule takes its place, since those above it may jump by a count of rules.
      part = {join({words.begin(), module}, " ") + " pam_permit.so\n", true};
    } else if (includes_all) {
      part = without_logind(folder, folder / words[1], sessions_only, depth + 1);
    } else if (words.size() > 2 && (iequals(words[1], "include") || iequals(words[1], "substack"))) {
      part = without_logind(folder, folder / words[2], true, depth + 1);
    }
    if (!part.had_logind) part.text = (includes_all && sessions_only ? "session include " + words[1] : line) + '\n';
    stack.text += part.text;
    stack.had_logind |= part.had_logind;
  }
  return stack;
}

}  // namespace

std::map<fs::path, std::string> pam_services_without_logind(const fs::path& folder) {
  std::map<fs::path, std::string> services;
  for (const char* name : {"doas", "runuser", "runuser-l", "su", "su-l", "sudo", "sudo-i"}) {
    PamStack stack = without_logind(folder, folder / name, false, 0);
    if (stack.had_logind)
      services[folder / name] = "# Harrier's copy for this job, without pam_systemd.\n" + stack.text;
  }
  return services;
}

}  // namespace harrier::executors
