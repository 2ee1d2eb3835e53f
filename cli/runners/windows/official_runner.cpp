#include "cli/runners/official_runner.hpp"

#include "base/os/windows/launch.hpp"

// These need windows.h before them.
#include <psapi.h>
#include <wincrypt.h>

namespace harrier::cli {

const OfficialCommands& official_commands() {
  static constexpr OfficialCommands commands{
      "config.cmd", "`Stop-Service actions.runner.*`", [](const fs::path&) {
        return std::string("`sc.exe delete NAME`, with the name that `Get-Service actions.runner.*` shows for it");
      }};
  return commands;
}

std::optional<ProcessId> find_official_process(const fs::path& folder) {
  std::vector<DWORD> pids(1 << 16);
  DWORD size = 0;
  ::EnumProcesses(pids.data(), static_cast<DWORD>(pids.size() * sizeof pids[0]), &size);
  for (const DWORD pid : std::span(pids).first(size / sizeof pids[0])) {
    const fs::path program = program_of(static_cast<ProcessId>(pid));
    if (istarts_with(program.filename().string(), "Runner.") && is_within(program, folder)) return pid;
  }
  return std::nullopt;
}

// It is encrypted for the machine.
std::string reveal_key(const std::string& bytes) {
  std::vector<BYTE> copy(bytes.begin(), bytes.end());
  DATA_BLOB hidden{static_cast<DWORD>(copy.size()), copy.data()};
  DATA_BLOB plain{};
  if (!::CryptUnprotectData(&hidden, nullptr, nullptr, nullptr, nullptr, CRYPTPROTECT_UI_FORBIDDEN, &plain)) {
    throw UsageError(
        "cannot read the runner's key ({}). Only the machine that registered it can; on another, use `harrier "
        "register`",
        error_text(::GetLastError()));
  }
  const LocalMemory<BYTE> owner(plain.pbData);
  return {plain.pbData, plain.pbData + plain.cbData};
}

}  // namespace harrier::cli
