#include "daemon/service/windows/program_copy.hpp"

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/host.hpp"
#include "base/os/windows/files.hpp"
#include "base/os/windows/security.hpp"
#include "base/text/encoding.hpp"

namespace harrier::daemon::service {
namespace {

/// From the program's own folder.
std::vector<fs::path> files_for_jobs() {
  const fs::path top = program_path().parent_path();
  std::vector<fs::path> files{program_path().filename()};
  for (const fs::path& entry : list_folder(top)) {
    if (iequals(entry.extension().string(), ".dll")) files.push_back(entry.filename());
  }
  for (const fs::path& node : list_folder(top / "externals")) {
    for (const fs::path& file : list_folder(node / "bin")) files.push_back(file.lexically_relative(top));
  }
  return files;
}

std::string name_for_copy(const std::vector<fs::path>& files) {
  Sha256 digest;
  for (const fs::path& file : files) {
    const fs::path whole = program_path().parent_path() / file;
    digest.update(fmt::format("{} {} {}\n", file.string(), fs::file_size(whole),
                              fs::last_write_time(whole).time_since_epoch().count()));
  }
  return hex_encode(digest.finish()).substr(0, 12);
}

void remove_unless_running(const fs::path& copy) {
  // Windows lets nobody write to a program that runs.
  if (!open_file(copy / program_path().filename(), GENERIC_WRITE, OPEN_EXISTING) && !is_absence(::GetLastError()))
    return;
  try {
    remove_tree(copy);
  } catch (const Error& error) {
    log_warning("{}", error.what());
  }
}

}  // namespace

fs::path copy_program_into(const fs::path& copies) {
  const std::vector<fs::path> files = files_for_jobs();
  const fs::path copy = copies / name_for_copy(files);
  for (const fs::path& other : list_folder(copies)) {
    if (other != copy) remove_unless_running(other);
  }
  if (!is_folder(copy)) {
    const fs::path draft = copies / ".draft";
    make_directories(draft);
    open_to_users(draft, true);
    for (const fs::path& file : files) {
      const std::string name = file.string();
      const std::wstring from = native_path(program_path().parent_path() / file);
      const std::wstring to = native_path(draft / file);
      make_directories((draft / file).parent_path());
      require(::CopyFileW(from.c_str(), to.c_str(), TRUE), "copy {} for jobs", name);
    }
    const std::wstring from = native_path(draft);
    const std::wstring to = native_path(copy);
    for (Patience patience; !::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_WRITE_THROUGH);)
      require(patience.bears(::GetLastError()), "copy the program for jobs");
  }
  return copy / program_path().filename();
}

}  // namespace harrier::daemon::service
