#pragma once

#include <string_view>

// The facts by which shared code treats the operating systems apart. The rules that need only these are tested on both.
namespace harrier {

struct Platform {
  /// As in `runner.os`.
  std::string_view name;
  /// As in the names of the official runner's packages, and Node's.
  std::string_view package_name;
  /// Between the folders of PATH.
  std::string_view list_separator;
  /// Between the parts of a path. The usual one is first.
  std::string_view path_separators;
  std::string_view line_end;
  std::string_view program_suffix;
  std::string_view null_device;
  /// Of the form in which the official runner takes actions.
  std::string_view archive_suffix;
  /// The variable that names a user's own folder.
  std::string_view home_variable;
  /// Who may do everything.
  std::string_view root_name;
  /// How a command is given the rights to reach the service; it follows "run this".
  std::string_view how_to_elevate;
  /// In the names of variables and of files.
  bool ignores_case;
  /// A program gets one line, which it splits as it likes, in place of a list of arguments.
  bool passes_command_line;
  /// Whoever owns an empty folder can make a link of it, with no right to the folder above.
  bool turns_folders_into_links;
  /// Namespaces, device nodes and containers, and descriptors that travel between processes.
  bool has_linux_kernel;
};

inline constexpr Platform linux_platform{.name = "Linux",
                                         .package_name = "linux",
                                         .list_separator = ":",
                                         .path_separators = "/",
                                         .line_end = "\n",
                                         .program_suffix = "",
                                         .null_device = "/dev/null",
                                         .archive_suffix = ".tar.gz",
                                         .home_variable = "HOME",
                                         .root_name = "root",
                                         .how_to_elevate = "with sudo",
                                         .ignores_case = false,
                                         .passes_command_line = false,
                                         .turns_folders_into_links = false,
                                         .has_linux_kernel = true};

inline constexpr Platform windows_platform{.name = "Windows",
                                           .package_name = "win",
                                           .list_separator = ";",
                                           .path_separators = "\\/",
                                           .line_end = "\r\n",
                                           .program_suffix = ".exe",
                                           .null_device = "NUL",
                                           .archive_suffix = ".zip",
                                           .home_variable = "USERPROFILE",
                                           .root_name = "an administrator",
                                           .how_to_elevate = "as administrator",
                                           .ignores_case = true,
                                           .passes_command_line = true,
                                           .turns_folders_into_links = true,
                                           .has_linux_kernel = false};

/// Of this build.
const Platform& platform();

}  // namespace harrier
