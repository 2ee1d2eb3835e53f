#include "worker/actions/action_loader.hpp"

#include <algorithm>

namespace harrier::worker {
namespace {

using workflow::ActionManifest;
using workflow::ActionReference;
using Kind = ActionReference::Kind;

constexpr std::size_t downloads_at_once = 6;

/// For an action that is only an image or a Dockerfile.
std::shared_ptr<const ActionManifest> bare_docker_action(std::string image) {
  return std::make_shared<const ActionManifest>(
      ActionManifest{.runs = workflow::DockerAction{.image = std::move(image)}});
}

fs::path repository_folder(const JobFolders& folders, const ActionReference& reference) {
  const std::string relative = reference.name + '/' + reference.ref;
  for (const std::string_view part : split(relative, '/')) {
    if (!is_plain_name(part)) throw Error("'{}@{}' does not name an action.", reference.name, reference.ref);
  }
  return folders.actions / fs::path(reference.name).make_preferred() / reference.ref;
}

/// `$/path` is the repository that the enclosing remote action came from, or else the workflow's own.
void resolve_self_reference(const JobInputs& job, StepNode& node) {
  ActionReference& reference = node.step.reference;
  const workflow::Value workflow_source = job.context("job");
  reference.name = workflow_source["workflow_repository"].string();
  reference.ref = workflow_source["workflow_sha"].string();
  for (const StepNode* outer = node.parent; outer != nullptr; outer = outer->parent) {
    if (outer->step.reference.kind != Kind::repository) continue;
    reference.name = outer->step.reference.name;
    reference.ref = outer->step.reference.ref;
    break;
  }
  if (!job.message.flag("actions_self_repository") || reference.name.empty() || reference.ref.empty()) {
    throw Error("Unable to resolve '$/{}': this server does not say which repository '$/' means.", reference.path);
  }
  reference.kind = Kind::repository;
}

std::shared_ptr<const ActionManifest> read_manifest(const StepNode& node, const fs::path& folder, StepLog& log) {
  for (const char* name : {"action.yml", "action.yaml"}) {
    const fs::path file = folder / name;
    if (!is_file(file)) continue;
    try {
      return std::make_shared<const ActionManifest>(workflow::parse_action_manifest(read_file(file), file.string()));
    } catch (const workflow::TemplateError& error) {
      for (const workflow::Problem& problem : error.problems()) log.error(problem.runner_text());
      throw Error("Failed to load {}", file.string());
    }
  }
  for (const char* name : {"Dockerfile", "dockerfile"}) {
    if (is_file(folder / name)) return bare_docker_action(name);
  }
  if (node.step.reference.kind != Kind::local) {
    throw Error("Can't find 'action.yml', 'action.yaml' or 'Dockerfile' for action '{}'.", node.reference_text());
  }
  throw Error(
      "Can't find 'action.yml', 'action.yaml' or 'Dockerfile' under '{}'. Did you forget to run actions/checkout "
      "before running your local action?",
      folder.lexically_normal().string());
}

}  // namespace

std::vector<StepNode*> ActionLoader::attach(StepNode& node, const fs::path& folder, StepLog& log) {
  const bool is_remote = node.step.reference.kind == Kind::repository;
  node.action_folder = folder;
  node.manifest =
      is_remote && remote_manifests_.contains(folder) ? remote_manifests_[folder] : read_manifest(node, folder, log);
  if (is_remote) remote_manifests_[folder] = node.manifest;
  const auto* composite = node.runs<workflow::CompositeAction>();
  if (composite == nullptr) return {};
  int depth = 0;
  for (const StepNode* outer = &node; outer != nullptr; outer = outer->parent) ++depth;
  if (depth > max_composite_depth) throw Error("Composite action depth exceeded max depth {}", max_composite_depth);
  if ((inner_step_count_ += composite->steps.size()) > max_inner_steps) {
    throw Error("The job's composite actions unfold to more than {} steps.", max_inner_steps);
  }
  std::vector<StepNode*> inner;
  for (const workflow::Step& step : composite->steps) inner.push_back(&node.children.emplace_back(step, &node));
  return inner;
}

Task<> ActionLoader::load_remote(std::vector<StepNode*> nodes, StepLog* log) {
  // One level of nesting at a time, so that each level costs one call.
  while (!nodes.empty()) {
    std::vector<ActionReference> references;
    for (StepNode* node : nodes) {
      if (node->step.reference.kind == Kind::docker) node->manifest = bare_docker_action(node->reference_text());
      if (node->step.reference.kind == Kind::self) resolve_self_reference(job_, *node);
      if (node->step.reference.kind == Kind::repository) references.push_back(node->step.reference);
    }
    co_await fetch(std::move(references), log);
    std::vector<StepNode*> inner;
    for (StepNode* node : nodes) {
      const ActionReference& reference = node->step.reference;
      if (reference.kind != Kind::repository) continue;
      const fs::path repository = repository_folder(job_.folders, reference);
      const fs::path folder = reference.path.empty() ? repository : repository / reference.path;
      if (!is_within(folder, job_.folders.actions))
        throw Error("The path of {} leaves its repository.", node->reference_text());
      for (StepNode* child : attach(*node, folder, *log)) inner.push_back(child);
    }
    nodes = std::move(inner);
  }
}

Task<> ActionLoader::load_local(StepNode* node, StepLog* log) {
  return load_remote(attach(*node, job_.folders.workspace / node->step.reference.path, *log), log);
}

Task<> ActionLoader::fetch(std::vector<ActionReference> references, StepLog* log) {
  const Loop loop = co_await current_loop;
  const Mutex::Turn turn = co_await fetching_.lock();
  std::set<fs::path> wanted;
  std::erase_if(references, [&](const ActionReference& reference) {
    const fs::path folder = repository_folder(job_.folders, reference);
    return installed_.contains(folder) || !wanted.insert(folder).second;
  });
  if (references.empty()) co_return;
  log->write("Getting action download info");
  const std::vector<protocol::ResolvedAction> resolved = co_await launch_->resolve(references);
  TaskGroup downloads(loop);
  for (std::size_t i = 0; i < resolved.size(); ++i) {
    masker_.add_value(resolved[i].token);
    if (!resolved[i].token.empty()) masker_.add_value(protocol::basic_credential(resolved[i].token));
    downloads.spawn(install(resolved[i], repository_folder(job_.folders, references[i]), log));
    if (downloads.size() == downloads_at_once || i + 1 == resolved.size()) co_await downloads.join();
  }
  installed_.merge(wanted);
}

Task<> ActionLoader::install(protocol::ResolvedAction action, fs::path destination, StepLog* log) const {
  const bool downloaded = co_await store_.install(action, std::move(destination));
  log->write(fmt::format("{} action repository '{}@{}' (SHA:{})", downloaded ? "Download" : "Use stored", action.name,
                         action.ref, action.commit));
}

}  // namespace harrier::worker
