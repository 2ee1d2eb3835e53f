#pragma once

#include "container/engine/job_engine.hpp"
#include "container/proxy/api_call.hpp"

namespace harrier::container {

struct ApiAnswer {
  int status = 200;
  /// JSON, or empty.
  std::string body;
};

/// What the proxy does with each call of the Engine API. What can fail throws EngineRefusal, or Error for what the
/// runner forbids.
class Routes {
 public:
  enum class Way {
    as_it_is,  ///< After translate(), bytes pass unread in both directions.
    answered,  ///< By answer().
    by_lines,  ///< After translate(), each line of the reply goes through show_line().
  };

  /// `own_folders` are the job's, which it may mount whatever the policy says.
  Routes(JobEngine* engine, std::vector<fs::path> own_folders)
      : engine_(*engine), own_folders_(std::move(own_folders)) {}

  Way way_of(const ApiCall& call) const;
  /// Puts the engine's names into the call's head.
  Task<> translate(ApiCall* call);
  Task<ApiAnswer> answer(ApiCall call, std::string body);
  /// Empty for a line that is not the job's to see.
  Task<std::string> show_line(const ApiCall* call, std::string line);
  /// With the job's own names and paths.
  std::string shown(std::string_view text) const;

 private:
  Task<ApiAnswer> answer_about_containers(ApiCall call, std::string body);
  Task<ApiAnswer> answer_about_named(ApiCall call, std::string body);
  Task<ApiAnswer> create(ApiCall call, std::string body);
  Task<ApiAnswer> remove_named(ApiCall call);
  Task<ApiAnswer> ask_engine(const ApiCall* call, std::string body = {});
  Task<std::string> keep_exec_to_lease(std::string id, std::string body);
  Task<> translate_build(ApiCall* call);
  void rewrite_pull(ApiCall& call) const;
  std::vector<fs::path> mountable_folders() const;

  JobEngine& engine_;
  std::vector<fs::path> own_folders_;
};

}  // namespace harrier::container
