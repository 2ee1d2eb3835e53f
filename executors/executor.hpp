#pragma once

#include <string>
#include <vector>

#include "base/async/async.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace harrier::executors {

struct StepCommand {
  fs::path program;
  /// Without the program's own name.
  std::vector<std::string> arguments;
  /// If set, Windows passes this on as it is, in place of those.
  std::string argument_line;
  StringMap environment;
  fs::path directory;
  /// On the host: its standard input.
  std::string input;
  /// In a container: the folders that go in front of the container's own PATH.
  std::vector<std::string> added_paths;
  /// If set, its three streams are this terminal, and the sink gets nothing.
  int terminal = -1;
};

/// What a step has written since the last piece. Either part may be empty.
struct Output {
  std::string_view out;
  /// Read before `out`, so whatever the step wrote to standard output ahead of this has been read too.
  std::string_view err;
  /// Which stream had something first.
  bool err_came_first = false;
};

class OutputSink {
 public:
  virtual ~OutputSink() = default;
  virtual void on_output(const Output& output) = 0;
};

/// The official runner's times: from SIGINT to SIGTERM, from SIGTERM to SIGKILL, and for output after the exit. On
/// Windows the first two signals are Ctrl-C and Ctrl-Break.
struct Graces {
  Duration interrupt{7500};
  Duration terminate{2500};
  Duration output{5000};
};

/// Where the processes of one job run.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Returns the exit code; throws Error if the command cannot start. What it leaves in the background lives on.
  /// Cancellation ends the command and every process that it started before it is passed on.
  virtual Task<int> run(StepCommand command, OutputSink* sink) = 0;
  /// Ends whatever the steps left behind. Call it however the job ended. Returns lines for the job's log.
  virtual Task<std::vector<std::string>> end_job() = 0;
};

}  // namespace harrier::executors
