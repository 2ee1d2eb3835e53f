#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/async_fd.hpp"
#include "base/text/text.hpp"

namespace harrier {

struct ProcessSpec {
  /// A path, or a name to look for on this process's PATH.
  fs::path program;
  /// With the program's own name first.
  std::vector<std::string> arguments;
  /// If set, Windows passes this on as it is, in place of the arguments.
  std::string argument_line;
  StringMap environment;
  /// Empty means this process's.
  fs::path directory;
  /// Become the child's descriptors 0, 1, 2 and so on; -1, or a missing one of the first three, means /dev/null.
  std::vector<int> descriptors;
  /// Puts the child out of reach of the terminal's signals.
  bool new_session = false;
};

/// A child process. Unless it is abandoned, destruction kills and reaps it.
class Process {
 public:
  static Process spawn(const Loop& loop, const ProcessSpec& spec);
  /// A copy of this process, which must have no other thread and catch no signal. The copy runs `body` on a loop of its
  /// own, and of all descriptors keeps only the standard ones and `channel`. On Windows it is a thread, which cannot be
  /// killed, and is waited for instead.
  static Process split_off(const Loop& loop, Fd channel, const std::function<Task<int>(Fd)>& body);
  /// Takes over a child that was just forked.
  Process(const Loop& loop, ProcessId pid);
  Process(Process&& other) noexcept;
  Process& operator=(Process&&) = delete;
  ~Process();

  ProcessId pid() const { return pid_; }
  void signal(int number) const;
  bool has_ended();
  /// The exit code; 128 + n for death by signal n.
  Task<int> wait();
  /// Kills it, and its group if it leads one. One that does not die in time, as in a driver's call, is abandoned.
  Task<> kill_and_wait();

  /// Lets it outlive this object.
  void abandon() { pid_ = 0; }

 private:
  Process(const Loop& loop, ProcessId pid, Fd handle, Fd group);

  ProcessId pid_;
  AsyncFd pidfd_;
  /// On Windows, the job object of one that leads a group.
  Fd group_;
  std::optional<int> exit_code_;
};

/// Kills a process that leads a group, with that group. It need not be a child.
void kill_group(ProcessId leader);

struct CommandOutput {
  int exit_code = 0;
  std::string out;
  std::string err;
};

/// Runs the program to its end with `input` on its standard input. `spec.descriptors` is ignored.
/// Cancellation kills it, with its group if it leads one.
Task<CommandOutput> run_command(ProcessSpec spec, std::string input = {});

/// As run_command(), but nothing if it had to be killed, with its group, at the limit.
Task<std::optional<CommandOutput>> run_command_within(ProcessSpec spec, Duration limit, std::string input = {});

/// What has the system's own shell run an operator's line, in the root folder.
ProcessSpec shell_command(const std::string& line);

/// The first file called `name` in a list of folders such as PATH; an executable one if there is any. On Windows the
/// name may lack one of the extensions in PATHEXT.
std::optional<fs::path> find_program(std::string_view name, std::string_view search_path);

/// As find_program(), for one that this process runs with its own rights: root takes none that another user can change.
std::optional<fs::path> find_trusted_program(std::string_view name, std::string_view search_path);

/// Strings in the form that exec takes.
class CStringArray {
 public:
  explicit CStringArray(std::vector<std::string> strings);
  explicit CStringArray(const StringMap& environment);
  CStringArray(const CStringArray&) = delete;
  char* const* get() const { return pointers_.data(); }

 private:
  std::vector<std::string> strings_;
  std::vector<char*> pointers_;
};

int exit_code_of(int wait_status);

}  // namespace harrier
