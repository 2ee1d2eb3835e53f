#include "executors/hooks/hooks_executor.hpp"

#include "base/crypto/crypto.hpp"
#include "base/text/json.hpp"

namespace harrier::executors {
namespace {

/// Hooks get a command line cut at each space, quotes and all, and put it together again themselves.
std::vector<std::string> as_cut_line(const std::vector<std::string>& arguments) {
  std::vector<std::string> pieces;
  for (const std::string& argument : arguments) {
    const bool is_plain = !argument.empty() && argument.find_first_of(" \t\n\"'") == std::string::npos;
    const std::string word = is_plain ? argument : '"' + replace_all(argument, "\"", "\\\"") + '"';
    for (const std::string_view piece : split(word, ' ')) pieces.emplace_back(piece);
  }
  return pieces;
}

Json hook_volume(const container::Mount& mount, const std::string& as_written = {}) {
  return {{"userProvidedValue", text_or_null(as_written)},
          {"sourceVolumePath", text_or_null(mount.source)},
          {"targetVolumePath", mount.target},
          {"readOnly", mount.read_only}};
}

Json hook_container(const ContainerSpec& spec) {
  Json fields{{"image", text_or_null(spec.image)},
              {"dockerfile", text_or_null(spec.dockerfile.string())},
              {"entryPoint", text_or_null(spec.entrypoint)},
              {"entryPointArgs", as_cut_line(spec.arguments)},
              {"workingDirectory", text_or_null(spec.directory)},
              {"createOptions", text_or_null(spec.options)},
              {"registry", nullptr},
              {"environmentVariables", spec.environment},
              {"portMappings", spec.ports},
              {"systemMountVolumes", Json::array()},
              {"userMountVolumes", Json::array()}};
  if (!spec.credentials.username.empty()) {
    fields["registry"] = {{"username", spec.credentials.username},
                          {"password", spec.credentials.password},
                          {"serverUrl", container::ImageName::parse(spec.image).registry}};
  }
  for (const container::Mount& mount : spec.mounts) fields["systemMountVolumes"].push_back(hook_volume(mount));
  for (const std::string& volume : spec.volumes) {
    const std::vector<std::string_view> parts = split(volume, ':');
    const bool has_source = parts.size() > 2 || (parts.size() == 2 && parts[1] != "ro");
    const container::Mount mount{std::string(has_source ? parts[0] : ""), std::string(parts[has_source ? 1 : 0]),
                                 parts.back() == "ro"};
    fields["userMountVolumes"].push_back(hook_volume(mount, volume));
  }
  return fields;
}

StartedContainer started_by_hook(const Json& fields) {
  return {json_string(fields, "id"), json_string(fields, "network"), json_string_map(fields, "ports")};
}

class HooksExecutor final : public ContainerExecutor {
 public:
  HooksExecutor(RunHook run_hook, fs::path response_folder)
      : run_hook_(std::move(run_hook)), response_folder_(std::move(response_folder)) {}

  Task<StartedContainers> start(std::optional<ContainerSpec> job, std::vector<ContainerSpec> services,
                                Report report) override {
    Json arguments{{"container", job ? hook_container(*job) : Json()}, {"services", Json::array()}};
    for (const ContainerSpec& service : services) arguments["services"].push_back(hook_container(service));
    is_prepared_ = true;
    const Answer answer = co_await call("prepare_job", std::move(arguments), report.sink);
    require_success(answer, "prepare_job");
    if (job && json_member(answer.response, "isAlpine").is_null())
      throw Error("The property 'isAlpine' is required but was not found in the container hook's response file.");
    const Json& context = json_object(answer.response, "context");
    StartedContainers started{started_by_hook(json_object(context, "container"))};
    for (const Json& service : json_array(context, "services")) started.services.push_back(started_by_hook(service));
    started.services.resize(services.size());
    co_return started;
  }

  Task<> stop(Report report) override {
    if (!std::exchange(is_prepared_, false)) co_return;
    const Answer answer = co_await call("cleanup_job", Json::object(), report.sink);
    require_success(answer, "cleanup_job");
  }

  Task<int> run(StepCommand command, OutputSink* sink) override {
    Json arguments{{"entryPoint", command.program.string()},
                   {"entryPointArgs", as_cut_line(command.arguments)},
                   {"environmentVariables", command.environment},
                   {"prependPath", command.added_paths},
                   {"workingDirectory", command.directory.string()}};
    const Answer answer = co_await call("run_script_step", std::move(arguments), sink);
    co_return answer.exit_code;
  }

  /// The hook pulls and builds by itself.
  Task<> provide_image(ContainerSpec, container::Say) override { co_return; }

  Task<int> run_action(ContainerSpec action, Report report) override {
    const Answer answer = co_await call("run_container_step", hook_container(action), report.sink);
    co_return answer.exit_code;
  }

  Task<std::vector<std::string>> end_job() override { co_return std::vector<std::string>(); }

 private:
  struct Answer {
    int exit_code = 0;
    Json response;
  };

  static void require_success(const Answer& answer, std::string_view command) {
    if (answer.exit_code == 0) return;
    throw Error(
        "The container hook failed at {}, with exit code {}. Please contact your self hosted runner administrator.",
        command, answer.exit_code);
  }

  Task<Answer> call(std::string command, Json arguments, OutputSink* sink) {
    const fs::path file = response_folder_ / (make_uuid() + ".json");
    make_directories(response_folder_);
    write_file(file, "");
    const Json input{{"command", command}, {"responseFile", file.string()}, {"args", arguments}, {"state", state_}};
    Answer answer;
    answer.exit_code = co_await run_hook_(dump_json(input) + '\n', sink);
    const std::string text = read_plain_file_if_present(file).value_or("");
    remove_tree(file);
    if (!trim(text).empty()) answer.response = parse_json(text, "the container hook's response to " + command);
    if (json_member(answer.response, "state").is_object()) state_ = json_member(answer.response, "state");
    co_return answer;
  }

  RunHook run_hook_;
  fs::path response_folder_;
  Json state_;
  bool is_prepared_ = false;
};

}  // namespace

std::unique_ptr<ContainerExecutor> make_hooks_executor(RunHook run_hook, fs::path response_folder) {
  return std::make_unique<HooksExecutor>(std::move(run_hook), std::move(response_folder));
}

}  // namespace harrier::executors
