#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text/json_fwd.hpp"
#include "base/text/text.hpp"

// For changing a request to the engine, which reads names in any letter case. A member of the wrong kind is an Error.
namespace harrier::container {

/// The member, now under exactly this name, and created if it was absent or null.
Json& object_field(Json& object, const std::string& name);
Json& array_field(Json& object, const std::string& name);
void set_field(Json& object, const std::string& name, Json value);
/// Removes the member and returns it; null if there was none.
Json take_field(Json& object, std::string_view name);

/// These work on a create request's `Env`.
std::optional<std::string> find_variable(const Json& request, std::string_view name);
void set_variable(Json& request, std::string_view name, std::string_view value);
/// Sets those that the request does not name.
void offer_variables(Json& request, const StringMap& variables);

/// Whether a create request's `HostConfig` mounts something at this place.
bool has_mount_at(const Json& host_config, std::string_view target);
/// Binds a path of the host there, unless it does.
void add_mount(Json& host_config, const std::string& source, const std::string& target, bool read_only);

}  // namespace harrier::container
