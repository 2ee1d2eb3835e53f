#include "base/os/process.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/host.hpp"

namespace harrier {
namespace {

/// A command's three streams, in memory.
class Capture {
 public:
  Capture(ProcessSpec& spec, std::string_view input)
      : what_("the output of " + spec.program.string()), in_(open_memory_file(input)) {
    spec.descriptors = {in_.get(), out_.get(), err_.get()};
  }

  CommandOutput output(int exit_code) const { return {exit_code, text_of(out_), text_of(err_)}; }

 private:
  std::string text_of(const Fd& file) const {
    rewind_file(file.get());
    return read_all(file.get(), what_);
  }

  std::string what_;
  Fd in_;
  Fd out_ = open_memory_file({});
  Fd err_ = open_memory_file({});
};

}  // namespace

Process::Process(const Loop& loop, ProcessId pid, Fd handle, Fd group)
    : pid_(pid), pidfd_(loop, std::move(handle)), group_(std::move(group)) {}

Process::Process(Process&& other) noexcept
    : pid_(std::exchange(other.pid_, 0)),
      pidfd_(std::move(other.pidfd_)),
      group_(std::move(other.group_)),
      exit_code_(other.exit_code_) {}

Task<CommandOutput> run_command(ProcessSpec spec, std::string input) {
  const Loop loop = co_await current_loop;
  const Capture capture(spec, input);
  Process process = Process::spawn(loop, spec);
  std::optional<int> exit_code;
  Task<> waiting = finally(store_result(process.wait(), &exit_code), process.kill_and_wait());
  co_await std::move(waiting);
  co_return capture.output(exit_code.value());
}

Task<std::optional<CommandOutput>> run_command_within(ProcessSpec spec, Duration limit, std::string input) {
  const Loop loop = co_await current_loop;
  const Capture capture(spec, input);
  spec.new_session = true;
  Process process = Process::spawn(loop, spec);
  std::optional<std::optional<int>> exit_code;
  Task<> waiting = finally(store_result(with_timeout(process.wait(), limit), &exit_code), process.kill_and_wait());
  co_await std::move(waiting);
  if (!exit_code.value()) co_return std::nullopt;
  co_return capture.output(**exit_code);
}

std::optional<fs::path> find_trusted_program(std::string_view name, std::string_view search_path) {
  for (const std::string_view folder : split(search_path, platform().list_separator[0])) {
    std::optional<fs::path> program = find_program(name, folder);
    if (program && (!is_root() || is_roots_alone(*program))) return program;
  }
  return std::nullopt;
}

}  // namespace harrier
