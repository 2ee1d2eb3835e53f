#pragma once

#include <nlohmann/json_fwd.hpp>

namespace harrier {

using Json = nlohmann::json;

}  // namespace harrier
