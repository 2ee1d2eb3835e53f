#pragma once

#include "base/text/json_fwd.hpp"
#include "base/text/text.hpp"
#include "daemon/state/state_folder.hpp"

namespace harrier::daemon {

using PageQuery = IgnoreCaseMap<std::string>;

/// What the page asks of the history: `running`, `timeline`, `jobs`, `job`, `log` or `usage`. Null if there is no such
/// thing. Blocks, and throws Error.
Json answer_from_history(const StateFolder& state, std::string_view question, const PageQuery& query);

}  // namespace harrier::daemon
