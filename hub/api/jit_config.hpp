#pragma once

#include "base/crypto/crypto.hpp"
#include "hub/api/services.hpp"

namespace harrier::hub {

Task<RsaNumbers> generate_runner_key();
/// It has yet to get its scope, group and labels.
Runner jit_runner(std::string name, const RsaNumbers& key, const std::string& origin);
/// The value of `--jitconfig`, for a runner that reaches the hub at `origin`.
std::string encode_jit_config(const HubParts& hub, const Runner& runner, const RsaNumbers& key,
                              const std::string& origin, const std::string& work_folder);

}  // namespace harrier::hub
