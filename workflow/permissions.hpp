#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/text/text.hpp"
#include "workflow/template.hpp"

namespace harrier::workflow {

struct Shape;

enum class Access { none, read, write };

/// What GITHUB_TOKEN may do, by scope as a workflow file spells it. A scope with no access is left out.
using Permissions = std::map<std::string, Access, std::less<>>;

Shape permissions_shape();
/// From a token that fits permissions_shape().
Permissions read_permissions(const Token& token);
/// Of a job for which no file says anything: all but `id-token`.
Permissions default_permissions();

/// What `wanted` has beyond `granted`, as "'contents: write', but is only allowed 'contents: read'"; empty if nothing.
std::string describe_excess(const Permissions& wanted, const Permissions& granted);
/// As a job message has them: "PullRequests" to "write".
StringMap permissions_for_runner(const Permissions& permissions);

}  // namespace harrier::workflow
