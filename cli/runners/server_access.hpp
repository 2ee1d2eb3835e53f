#pragma once

#include "daemon/runners/connections.hpp"

namespace harrier::cli {

/// For a command that talks to runners' servers, and runs no job.
struct ServerAccess {
  ServerAccess(const Loop& loop, const fs::path& state_dir, config::Config config)
      : state(state_dir, config.work_disk),
        settings(daemon::Settings::Values::read(std::move(config), state.path())),
        connections(loop, &state, &settings) {}

  const daemon::StateFolder state;
  const daemon::Settings settings;
  daemon::Connections connections;
};

}  // namespace harrier::cli
