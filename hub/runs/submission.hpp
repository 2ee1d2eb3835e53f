#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text/json_fwd.hpp"
#include "base/text/text.hpp"
#include "hub/store/git.hpp"

namespace harrier::hub {

inline constexpr std::string_view runs_path = "/api/harrier/v1/runs";

/// The commit that a run is for.
struct Source {
  /// "owner/repo".
  std::string repository;
  /// Empty if git is not at hand.
  std::string sha;
  std::string message;
  std::string default_branch = "main";
  /// Its `head` is `github.ref`. Only the embedded hub takes `object_folders`; to another the commits are pushed.
  GitView view;
};

/// What `harrier run` asks of a hub.
struct Submission {
  /// From the repository's root.
  std::string workflow;
  /// That workflow, and those of the same repository that it calls: their bytes, by path.
  StringMap files;
  std::string event;
  /// A JSON object, whose members take the place of those that the hub makes up for the event; may be empty.
  std::string payload;
  StringMap inputs;
  StringMap secrets;
  StringMap vars;
  std::vector<std::string> jobs;
  std::string actor;
  Source source;
};

Json encode_submission(const Submission& submission);
/// Throws UsageError.
Submission decode_submission(const Json& request);

}  // namespace harrier::hub
