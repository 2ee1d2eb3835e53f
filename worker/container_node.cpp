#include "worker/container_node.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace harrier::worker {
namespace {

struct Transcript final : executors::OutputSink {
  void on_output(const executors::Output& output) override {
    if (text.size() < 4096) text.append(output.out).append(output.err);
  }
  std::string text;
};

Task<std::string> output_in(executors::Executor* container, fs::path program, std::vector<std::string> arguments) {
  Transcript transcript;
  executors::StepCommand command{.program = std::move(program), .arguments = std::move(arguments), .directory = "/"};
  try {
    co_await container->run(std::move(command), &transcript);
  } catch (const Error&) {
    transcript.text = "it cannot be started";
  }
  co_return std::string(trim(transcript.text));
}

int major_in(std::string_view output) {
  for (const std::string& line : split_list(output, "\r\n")) {
    if (line.starts_with('v')) return static_cast<int>(parse_integer(line.substr(1, line.find('.') - 1)).value_or(0));
  }
  return 0;
}

/// As conda's has. The system's own libraries are never mounted.
bool has_own_libraries(const fs::path& prefix) {
  const auto is_nodes = [](const fs::path& file) { return file.filename().string().starts_with("libnode.so"); };
  return prefix != "/usr" && prefix != "/" && std::ranges::any_of(list_folder(prefix / "lib"), is_nodes);
}

}  // namespace

std::string describe_program(std::string_view first_bytes) {
  constexpr std::size_t machine_offset = 18;
  static const std::map<unsigned char, std::string> machines{{62, "x86_64"}, {183, "aarch64"}, {243, "riscv64"}};
  if (first_bytes.size() <= machine_offset || !first_bytes.starts_with("\177ELF")) return {};
  const auto machine = machines.find(first_bytes[machine_offset]);
  return fmt::format("{}, {}", machine == machines.end() ? "another architecture" : machine->second,
                     contains(first_bytes, "ld-musl")    ? "musl"
                     : contains(first_bytes, "ld-linux") ? "glibc"
                                                         : "static");
}

ContainerNode::ContainerNode(const std::vector<NodeRuntime>& on_host) {
  std::set<fs::path> folders;
  for (const NodeRuntime& node : on_host) {
    std::error_code missing;
    const fs::path program = fs::canonical(node.program, missing);
    if (missing || std::ranges::count(candidates_, program, &Candidate::on_host) != 0) continue;
    fs::path folder = fmt::format("/__e/node{}", node.major);
    if (node.major == 0 || !folders.insert(folder).second) folder = fmt::format("/__e/other{}", candidates_.size());
    candidates_.push_back({program, {node.major, folder / "bin/node"}});
    mounts_.push_back({program, folder / "bin/node", true});
    const fs::path prefix = program.parent_path().parent_path();
    if (has_own_libraries(prefix)) mounts_.push_back({prefix / "lib", folder / "lib", true});
  }
  // Where a workflow may mount its own.
  for (const int major : {20, 24}) {
    const fs::path folder = fmt::format("/__e/node{}", major);
    if (!folders.contains(folder)) candidates_.push_back({.inside = {major, folder / "bin/node"}});
  }
  candidates_.push_back({.inside = {.program = "node"}});
}

Task<NodeRuntime> ContainerNode::find(int major, executors::Executor* container) {
  const Mutex::Turn turn = co_await trying_.lock();
  std::vector<Candidate*> order;
  for (Candidate& candidate : candidates_) order.push_back(&candidate);
  std::ranges::stable_partition(order,
                                [major](const Candidate* candidate) { return candidate->inside.major == major; });
  std::optional<NodeRuntime> nearest;
  const std::vector<std::string> arguments{"--version"};
  for (Candidate* candidate : order) {
    if (!candidate->is_tried) {
      const std::string output = co_await output_in(container, candidate->inside.program, arguments);
      candidate->inside.major = major_in(output);
      candidate->failure = output.substr(0, output.find('\n'));
      candidate->is_tried = true;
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
  const std::string image = co_await output_in(container, "sh", question);
  std::string text =
      fmt::format("This action needs Node, and none of the runner's can run in the job's container ({}).", image);
  for (const Candidate& candidate : candidates_) {
    if (candidate.on_host.empty()) continue;
    const std::string kind = describe_program(read_at(open_for_reading(candidate.on_host).get(), 0, 4096));
    text += fmt::format(" {} is for {}: {}.", candidate.on_host.string(), kind.empty() ? "this host only" : kind,
                        candidate.failure);
  }
  co_return text +
      " Install Node in the image, or name a build for its architecture and C library in the runner's docker.node.";
}

}  // namespace harrier::worker
