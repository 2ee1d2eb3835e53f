#include "executors/node_programs.hpp"

#include "base/error.hpp"

namespace harrier::executors {
namespace {

struct Transcript final : OutputSink {
  void on_output(const Output& output) override {
    if (text.size() < 4096) text.append(output.out).append(output.err);
  }
  std::string text;
};

}  // namespace

std::map<int, fs::path> nodes_in(const fs::path& folder) {
  std::map<int, fs::path> found;
  for (const fs::path& entry : list_folder(folder)) {
    const std::string name = entry.filename().string();
    const std::optional<std::int64_t> major = name.starts_with("node") ? parse_integer(name.substr(4)) : std::nullopt;
    fs::path program = entry / "bin" / fmt::format("node{}", platform().program_suffix);
    if (major && is_file(program)) found.try_emplace(static_cast<int>(*major), std::move(program));
  }
  return found;
}

Task<std::string> output_of(Executor* executor, StepCommand command) {
  Transcript transcript;
  try {
    const std::optional<int> exit_code =
        co_await with_timeout(executor->run(std::move(command), &transcript), std::chrono::seconds(30));
    if (!exit_code) transcript.text = "it does not answer";
  } catch (const Error&) {
    transcript.text = "it cannot be started";
  }
  co_return std::string(trim(transcript.text));
}

Task<NodeVersion> ask_node_version(Executor* executor, fs::path program, StringMap environment) {
  StepCommand command{.program = std::move(program),
                      .arguments = {"--version"},
                      .environment = std::move(environment),
                      .directory = "/"};
  const std::string output = co_await output_of(executor, std::move(command));
  NodeVersion version{.text = output.substr(0, output.find('\n'))};
  for (const std::string& line : split_list(output, "\r\n")) {
    if (version.major == 0 && line.starts_with('v'))
      version = {static_cast<int>(parse_integer(line.substr(1, line.find('.') - 1)).value_or(0)), line};
  }
  co_return version;
}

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

}  // namespace harrier::executors
