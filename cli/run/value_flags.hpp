#pragma once

#include <string>
#include <vector>

#include "base/text/text.hpp"

// The values that a run is given. Of two with one name the last wins. No message quotes one, since it may be a secret.
namespace harrier::cli {

/// Of `--input`. Throws UsageError.
StringMap read_inputs(const std::vector<std::string>& pairs);

/// Of `--secret` or `--var`, which `flag` names, over those of its files. Throws UsageError.
StringMap read_values(std::string_view flag, const std::vector<std::string>& files,
                      const std::vector<std::string>& pairs);

/// The JSON object of `--event-path`, as text. Throws UsageError.
std::string read_event_file(const std::string& file);

}  // namespace harrier::cli
