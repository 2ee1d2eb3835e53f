#include <algorithm>
#include <array>

#include "base/json.hpp"
#include "base/unicode.hpp"
#include "cli/commands.hpp"
#include "daemon/control_socket.hpp"
#include "daemon/daemon.hpp"

namespace harrier::cli {
namespace {

std::string describe_activity(const Json& runner) {
  std::vector<std::string> parts;
  if (const Json& job = json_member(runner, "job"); job.is_object()) {
    const WallTime start = parse_time(json_string(job, "started_at")).value_or(WallClock::now());
    parts.push_back(fmt::format("'{}' of {}, for {}", json_string(job, "name"), json_string(job, "repository"),
                                format_duration(std::chrono::duration_cast<Duration>(WallClock::now() - start))));
  }
  if (std::string reason = json_string(runner, "reason"); !reason.empty()) parts.push_back(std::move(reason));
  return join(parts, "; ");
}

void print_status(const Json& status, const fs::path& state_dir) {
  const Json& daemon = json_member(status, "daemon");
  if (daemon.is_object()) {
    fmt::print("Harrier {} is serving {} (pid {}).\n", json_string(daemon, "version"), state_dir.string(),
               json_string(daemon, "pid"));
  } else {
    fmt::print("No daemon is serving {}.\n", state_dir.string());
  }
  using Row = std::array<std::string, 5>;
  std::vector<Row> rows{{"RUNNER", "POOL", "LABELS", "STATE", ""}};
  for (const Json& runner : json_array(status, "runners")) {
    rows.push_back({json_string(runner, "name"), json_string(runner, "pool", "-"),
                    join(json_strings(runner, "labels"), ","), json_string(runner, "state"),
                    describe_activity(runner)});
  }
  if (rows.size() == 1) return fmt::print("No runner is registered there; add one with `harrier register`.\n");
  std::array<std::size_t, 5> widths{};
  for (const Row& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:<{}}", row[column], widths[column] + 2);
    fmt::print("{}\n", without_control_characters(trim_right(line)));
  }
}

class StatusCommand final : public Command {
 public:
  void declare(Arguments& arguments) override { arguments.flag("--json", &json_, "Print JSON"); }

  Task<int> run(fs::path state_dir) override {
    const daemon::StateFolder state(state_dir);
    const std::optional<std::string> live = co_await daemon::ask_for_status(state.control_socket());
    const Json status =
        parse_json(live ? *live : daemon::status_json(daemon::stored_status(state), 0), "the daemon's reply");
    if (json_) {
      fmt::print("{}\n", dump_json(status, 2));
    } else {
      print_status(status, state.path());
    }
    co_return 0;
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_status_command() {
  return std::make_unique<StatusCommand>();
}

}  // namespace harrier::cli
