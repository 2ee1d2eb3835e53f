#pragma once

#include <string>
#include <vector>

#include "base/os/host.hpp"
#include "cli/commands.hpp"
#include "hub/options.hpp"

namespace harrier::cli {

/// The flags by which `harrier hub` and `harrier run` say where actions come from, and which features jobs get.
class ActionsFlags {
 public:
  void declare(Arguments& arguments) {
    arguments.option("--actions", "DIR", &folder_, "Actions and other repositories for offline use, as DIR/owner/repo");
    arguments.option("--actions-url", "URL", &url_,
                     "Where git fetches all other actions (HARRIER_ACTIONS_URL, else https://github.com)");
    arguments.option("--feature", "NAME=VALUE", &features_,
                     "Send jobs this feature flag, in place of github.com's value");
  }

  bool are_given() const { return !folder_.empty() || !url_.empty() || !features_.empty(); }

  void apply(hub::HubOptions& options) const {
    if (!folder_.empty() && !is_folder(folder_)) throw UsageError("--actions: {} is not a folder", folder_);
    options.actions_folder = folder_;
    const std::string url = url_.empty() ? environment_variable("HARRIER_ACTIONS_URL") : url_;
    if (!url.empty()) options.actions_url = url;
    for (const std::string& feature : features_) {
      const auto parts = split_once(feature, "=");
      if (!parts || parts->first.empty()) throw UsageError("--feature takes NAME=VALUE, not '{}'", feature);
      options.features[std::string(parts->first)] = parts->second;
    }
  }

 private:
  std::string folder_;
  std::string url_;
  std::vector<std::string> features_;
};

}  // namespace harrier::cli
