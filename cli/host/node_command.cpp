#include "base/archive.hpp"
#include "base/net/curl_client.hpp"
#include "base/text/columns.hpp"
#include "cli/host/node_archive.hpp"
#include "cli/host/this_host.hpp"
#include "daemon/state/environment.hpp"
#include "daemon/state/state_folder.hpp"
#include "executors/host.hpp"
#include "executors/node_programs.hpp"
#include "worker/actions/node_runtime.hpp"

namespace harrier::cli {
namespace {

/// Root runs no Node. Nothing if the user who does instead cannot reach it.
Task<std::optional<executors::NodeVersion>> try_node(fs::path program) {
  const Loop loop = co_await current_loop;
  const std::optional<User> user = can_change_user() ? find_user("nobody") : std::nullopt;
  if (can_change_user() && !user) co_return std::nullopt;
  if (user) {
    const FileAccess as_nobody(*user);
    if (!is_file(program)) co_return std::nullopt;
  }
  const std::unique_ptr<executors::Executor> host = executors::make_host_executor(loop, user);
  const executors::NodeVersion version = co_await executors::ask_node_version(host.get(), std::move(program));
  co_await host->end_job();
  co_return version;
}

void open_to_all(const fs::path& path) {
  fs::permissions(path, fs::perms{0755});
}

Task<> remove_draft(fs::path draft) {
  remove_tree(draft);
  co_return;
}

class NodeCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("ACTION", &action_, "install, remove or list");
    arguments.optional_positional("MAJOR", &major_text_, "The major version, such as 24");
    arguments.option("--from", "FILE|URL", &source_,
                     "An archive with SHASUMS256.txt beside it, a release's folder, or a mirror");
    config_.declare(arguments);
  }

  Task<int> run(fs::path state_dir) override {
    const daemon::StateFolder state(state_dir);
    if (action_ != "install" && action_ != "remove" && action_ != "list")
      throw UsageError("unknown action '{}'; give install, remove or list", action_);
    if (action_ == "install" && !platform().has_linux_kernel)
      throw UsageError(
          "`harrier node install` works only on Linux; name another Node under [node] in the configuration");
    if (action_ != "install" && !source_.empty()) throw UsageError("--from is for `harrier node install`");
    if (action_ == "list") {
      co_await list(&state);
      co_return 0;
    }
    major_ = static_cast<int>(std::clamp<std::int64_t>(parse_integer(major_text_).value_or(0), 0, 1000));
    if (major_ < worker::oldest_usable_node || major_ > 999)
      throw UsageError("give a major version of Node from {} on, as in `harrier node {} 24`",
                       worker::oldest_usable_node, action_);
    folder_ = state.installed_nodes() / fmt::format("node{}", major_);
    if (action_ == "remove") {
      if (!is_folder(folder_)) throw Error("no Node {} was installed with `harrier node install`", major_);
      remove_tree(folder_);
      fmt::print("Removed Node {}\n", major_);
      co_return 0;
    }
    const config::Config config = config_.load();
    make_directories(state.installed_nodes());
    const Fd turn = try_lock_file(state.installed_nodes() / ".lock");
    if (!turn) throw Error("another `harrier node install` is at work; wait for it");
    remove_abandoned_drafts(state.installed_nodes());
    // No Draft, since a program that is open for writing cannot be tried.
    const fs::path draft = state.installed_nodes() / ".draft-node";
    co_await finally(install(&state, &config, draft), remove_draft(draft));
    if (config.jobs.node.contains(major_))
      fmt::print("The configuration names another Node {}, which comes first; take it out of [node].\n", major_);
    co_return 0;
  }

 private:
  /// The installed one is replaced by one rename, once every check has passed. Jobs that run keep the one they have.
  Task<> install(const daemon::StateFolder* state, const config::Config* config, fs::path draft) const {
    const Loop loop = co_await current_loop;
    const std::unique_ptr<HttpClient> http =
        make_http_client(loop, {.private_ca_pem = config::read_ca_file(config->github.ca_file),
                                .environment = daemon::Environment::read(state->path()).for_harrier});
    const std::string source = source_.empty() ? usual_node_source() : source_;
    const NodeArchive archive = co_await get_node_archive(http.get(), source, major_);
    open_to_all(draft.parent_path());
    const std::optional<std::string> top =
        extract_file(open_memory_file(archive.bytes).get(), "bin/node", open_for_writing(draft).get());
    if (!top) throw Error("{} holds no bin/node; give a Linux build of Node, not its source", archive.name);
    open_to_all(draft);
    refuse_other_architecture(draft, archive.name);

    const std::optional<executors::NodeVersion> version = co_await try_node(draft);
    if (version && version->major == 0)
      throw Error("the Node in {} does not run here: {}", archive.name, version->text);
    if (version ? version->major != major_ : !top->starts_with(fmt::format("node-v{}.", major_)))
      throw Error("{} holds {}, and not Node {}", archive.name, version ? version->text : *top, major_);
    for (const fs::path& folder : {folder_, folder_ / "bin"}) {
      make_directories(folder);
      open_to_all(folder);
    }
    fs::rename(draft, folder_ / "bin/node");
    fmt::print("Installed Node {} as {}. The next job uses it.\n", version ? version->text : *top,
               (folder_ / "bin/node").string());
  }

  static void refuse_other_architecture(const fs::path& program, const std::string& name) {
    const auto machine_of = [](const fs::path& file) {
      const std::string kind = executors::describe_program(read_at(open_for_reading(file).get(), 0, 4096));
      return kind.substr(0, kind.find(','));
    };
    const std::string own = machine_of(program_path());
    if (const std::string its = machine_of(program); !its.empty() && its != own)
      throw Error("the Node in {} is for another architecture ({}); this host is {}", name, its, own);
  }

  Task<> list(const daemon::StateFolder* state) const {
    std::map<int, fs::path> chosen = config_.load().jobs.node;
    chosen.merge(executors::nodes_in(state->installed_nodes()));
    const worker::NodeFinder finder(chosen, program_path(), daemon::Environment::read(state->path()).for_steps);
    const std::vector<worker::NodeRuntime> nodes = finder.programs();
    std::vector<std::vector<std::string>> rows{{"VERSION", "PROGRAM"}};
    for (const worker::NodeRuntime& node : nodes) {
      const std::optional<executors::NodeVersion> version = co_await try_node(node.program);
      rows.push_back({version ? version->text : "out of jobs' reach", node.program.string()});
    }
    fmt::print("{}", !nodes.empty()                ? format_table(std::move(rows))
                     : platform().has_linux_kernel ? "There is no Node; run `harrier node install 24`.\n"
                                                   : "There is no Node; install Harrier's package again.\n");
  }

  ConfigFlag config_;
  std::string action_;
  std::string major_text_;
  std::string source_;
  int major_ = 0;
  fs::path folder_;
};

}  // namespace

std::unique_ptr<Command> make_node_command() {
  return std::make_unique<NodeCommand>();
}

}  // namespace harrier::cli
