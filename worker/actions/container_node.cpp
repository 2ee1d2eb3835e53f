#include "worker/actions/container_node.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/os/host.hpp"

namespace harrier::worker {
namespace {

/// The package's, which executors/linux/helper/launcher.hpp describes.
bool carries_c_library(const fs::path& prefix) {
  return is_file(prefix / "libexec/node/ld.so");
}

/// Empty on a host that has no glibc.
fs::path hosts_loader() {
  const std::string_view own = architecture();
  std::error_code missing;
  return fs::canonical(own == "X64"     ? "/lib64/ld-linux-x86-64.so.2"
                       : own == "ARM64" ? "/lib/ld-linux-aarch64.so.1"
                                        : "/lib/ld-linux-riscv64-lp64d.so.1",
                       missing);
}

std::string kind_of_program(const fs::path& program) {
  try {
    return executors::describe_program(read_at(open_for_reading(program).get(), 0, 4096));
  } catch (const Error&) {
    return {};
  }
}

/// As conda's has.
bool has_own_libraries(const fs::path& prefix) {
  const auto is_nodes = [](const fs::path& file) { return file.filename().string().starts_with("libnode.so"); };
  return prefix != "/usr" && prefix != "/" && std::ranges::any_of(list_folder(prefix / "lib"), is_nodes);
}

}  // namespace

ContainerNode::ContainerNode(const std::vector<NodeRuntime>& on_host, const fs::path& launcher_folder) {
  std::set<fs::path> folders;
  bool has_one_for_any_image = false;
  for (const NodeRuntime& node : on_host) {
    std::error_code missing;
    const fs::path program = fs::canonical(node.program, missing);
    if (missing || std::ranges::count(candidates_, program, &Candidate::on_host) != 0) continue;
    fs::path folder = fmt::format("/__e/node{}", node.major);
    if (node.major == 0 || !folders.insert(folder).second) folder = fmt::format("/__e/other{}", candidates_.size());
    candidates_.push_back({program, {node.major, folder / "bin/node"}});
    const fs::path prefix = program.parent_path().parent_path();
    if (carries_c_library(prefix)) {
      mounts_.push_back({prefix.string(), folder.string(), true});
      has_one_for_any_image = true;
      continue;
    }
    mounts_.push_back({program.string(), (folder / "bin/node").string(), true});
    if (has_own_libraries(prefix)) mounts_.push_back({(prefix / "lib").string(), (folder / "lib").string(), true});
    // Each mount slows the container's start, so those on the PATH do not get more of them without need.
    if (node.major != 0 || !has_one_for_any_image) add_with_hosts_c_library(program, node.major, launcher_folder);
  }
  // Where a workflow may mount its own.
  for (const int major : {20, 24}) {
    const fs::path folder = fmt::format("/__e/node{}", major);
    if (!folders.contains(folder)) candidates_.push_back({.inside = {major, folder / "bin/node"}});
  }
  candidates_.push_back({.inside = {.program = "node"}});
}

void ContainerNode::add_with_hosts_c_library(const fs::path& program, int major, const fs::path& launcher_folder) {
  const fs::path loader = hosts_loader();
  if (loader.empty() || !kind_of_program(program).ends_with("glibc")) return;
  needs_launcher_ = true;
  const fs::path folder = fmt::format("/__e/portable{}", candidates_.size());
  const fs::path parts = folder / "libexec/node";
  const fs::path prefix = program.parent_path().parent_path();
  candidates_.push_back({.inside = {major, folder / "bin/node"}});
  mounts_.insert(mounts_.end(), {{(launcher_folder / "node").string(), (folder / "bin/node").string(), true},
                                 {(launcher_folder / "shim.so").string(), (parts / "shim.so").string(), true},
                                 {program.string(), (parts / "bin/node").string(), true},
                                 {loader.string(), (parts / "ld.so").string(), true},
                                 {loader.parent_path().string(), (parts / "system").string(), true}});
  if (has_own_libraries(prefix)) mounts_.push_back({(prefix / "lib").string(), (parts / "lib").string(), true});
  if (prefix == "/usr" && is_folder("/usr/share/nodejs"))
    mounts_.push_back({"/usr/share/nodejs", (parts / "share/nodejs").string(), true});
}

Task<NodeRuntime> ContainerNode::find(int major, executors::Executor* container) {
  const Mutex::Turn turn = co_await trying_.lock();
  std::vector<Candidate*> order;
  for (Candidate& candidate : candidates_) order.push_back(&candidate);
  std::ranges::stable_partition(order,
                                [major](const Candidate* candidate) { return candidate->inside.major == major; });
  std::optional<NodeRuntime> nearest;
  for (Candidate* candidate : order) {
    if (!candidate->answer) {
      const executors::NodeVersion answer = co_await executors::ask_node_version(container, candidate->inside.program);
      candidate->inside.major = answer.major;
      candidate->answer = answer;
    }
    const int found = candidate->inside.major;
    if (found >= oldest_usable_node && (!nearest || is_nearer(found, nearest->major, major)))
      nearest = candidate->inside;
    if (found == major) break;
  }
  if (nearest) co_return *nearest;
  const std::string explanation = co_await explain(container);
  throw Error(explanation);
}

Task<std::string> ContainerNode::explain(executors::Executor* container) const {
  const std::vector<std::string> question{
      "-c",
      "l='no C library'; for f in /lib/ld-musl-*; do [ -e $f ] && l=musl; done; "
      "for f in /lib*/ld-linux*; do [ -e $f ] && l=glibc; done; echo $(uname -m), $l"};
  executors::StepCommand asking{.program = "sh", .arguments = question, .directory = "/"};
  const std::string image = co_await executors::output_of(container, std::move(asking));
  std::string text =
      fmt::format("This action needs Node, and none of the runner's can run in the job's container ({}).", image);
  for (const Candidate& candidate : candidates_) {
    if (candidate.on_host.empty()) continue;
    const std::string kind = kind_of_program(candidate.on_host);
    text += fmt::format(" {} is for {}: {}.", candidate.on_host.string(), kind.empty() ? "this host only" : kind,
                        candidate.answer.value_or(executors::NodeVersion()).text);
  }
  co_return text +
      " Install Node in the image, or name a build for its architecture and C library in the runner's docker.node.";
}

}  // namespace harrier::worker
