#pragma once

#include "base/text/json_fwd.hpp"
#include "cli/commands.hpp"
#include "config/config.hpp"

// For the commands that look at, or steer, this host.
namespace harrier::cli {

/// `--config`, for a command that reads the file only when no daemon does it for it.
class ConfigFlag {
 public:
  void declare(Arguments& arguments);
  /// The named file, else the default one if it exists, else nothing.
  fs::path file() const;
  config::Config load() const;

 private:
  std::string file_;
};

/// Has a running daemon take in what has changed in its folder. Returns what to tell the operator.
Task<std::string> announce_registrations(fs::path state_dir);

/// The devices, with what the locks and the state folder say of each, and the CPU: the document of `harrier devices`.
Task<Json> survey_hardware(config::Config config, fs::path state_dir);
void print_devices(const Json& devices);

}  // namespace harrier::cli
