#include "workflow/permissions.hpp"

#include <fmt/core.h>

#include "workflow/shape.hpp"

namespace harrier::workflow {
namespace {

struct PermissionScope {
  std::string_view name;
  std::string_view levels = "read write none";
};

constexpr PermissionScope permission_scopes[] = {
    {"actions"},
    {"artifact-metadata"},
    {"attestations"},
    {"checks"},
    {"code-quality"},
    {"contents"},
    {"copilot-requests", "write none"},
    {"deployments"},
    {"discussions"},
    {"drives"},
    // It has no read level, yet `read-all` gives it one and GitHub's service takes the word.
    {"id-token"},
    {"issues"},
    {"models", "read none"},
    {"packages"},
    {"pages"},
    {"pull-requests"},
    {"repository-projects"},
    {"security-events"},
    {"statuses"},
    {"vulnerability-alerts", "read none"},
};

std::string_view access_name(Access access) {
  return access == Access::write ? "write" : access == Access::read ? "read" : "none";
}

Permissions all_scopes_up_to(Access access) {
  Permissions permissions;
  for (const PermissionScope& scope : permission_scopes) {
    if (contains(scope.levels, access_name(access))) {
      permissions.emplace(scope.name, access);
    } else if (access == Access::write) {
      permissions.emplace(scope.name, Access::read);
    }
  }
  return permissions;
}

}  // namespace

Shape permissions_shape() {
  std::vector<ShapeKey> keys;
  for (const PermissionScope& scope : permission_scopes) {
    keys.push_back({std::string(scope.name), shapes::choice(scope.levels)});
  }
  return shapes::choice("read-all write-all") | shapes::record(std::move(keys));
}

Permissions read_permissions(const Token& token) {
  if (token.is_string()) return all_scopes_up_to(token.text() == "write-all" ? Access::write : Access::read);
  Permissions permissions;
  for (const auto& [scope, level] : token.entries()) {
    if (level.text() != "none") permissions[scope.text()] = level.text() == "write" ? Access::write : Access::read;
  }
  return permissions;
}

Permissions default_permissions() {
  Permissions permissions = all_scopes_up_to(Access::write);
  permissions.erase("id-token");
  return permissions;
}

std::string describe_excess(const Permissions& wanted, const Permissions& granted) {
  std::vector<std::string> requested;
  std::vector<std::string> allowed;
  for (const auto& [scope, access] : wanted) {
    const auto found = granted.find(scope);
    const Access limit = found == granted.end() ? Access::none : found->second;
    if (access <= limit) continue;
    requested.push_back(fmt::format("{}: {}", scope, access_name(access)));
    allowed.push_back(fmt::format("{}: {}", scope, access_name(limit)));
  }
  if (requested.empty()) return {};
  return fmt::format("'{}', but is only allowed '{}'", join(requested, ", "), join(allowed, ", "));
}

StringMap permissions_for_runner(const Permissions& permissions) {
  StringMap named{{"Metadata", "read"}};
  for (const auto& [scope, access] : permissions) {
    if (scope == "id-token" && access == Access::read) continue;
    std::string name;
    for (const std::string_view word : split(scope, '-'))
      name.append(to_upper(word.substr(0, 1))).append(word.substr(1));
    named[name] = access_name(access);
  }
  return named;
}

}  // namespace harrier::workflow
