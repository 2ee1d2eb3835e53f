#include "cli/runners/official_runner.hpp"

#include "base/text/text.hpp"

namespace harrier::cli {

const OfficialCommands& official_commands() {
  static constexpr OfficialCommands commands{"config.sh", "`sudo ./svc.sh stop` there", [](const fs::path& folder) {
                                               return "`sudo ./svc.sh uninstall` in " + folder.string();
                                             }};
  return commands;
}

std::optional<ProcessId> find_official_process(const fs::path& folder) {
  for (const fs::path& process : list_folder("/proc")) {
    std::error_code unreadable;
    const fs::path program = fs::read_symlink(process / "exe", unreadable);
    if (program.filename().string().starts_with("Runner.") && is_within(program, folder))
      return static_cast<ProcessId>(parse_integer(process.filename().string()).value_or(0));
  }
  return std::nullopt;
}

std::string reveal_key(const std::string& bytes) {
  return bytes;
}

}  // namespace harrier::cli
