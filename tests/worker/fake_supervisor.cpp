#include "tests/worker/fake_supervisor.hpp"

#include "base/error.hpp"

namespace harrier::worker {

Task<int> FakeExecutor::run(executors::StepCommand command, executors::OutputSink* sink) {
  const std::vector<std::string> lines = split_list(read_file(command.arguments.back()), ";\n");
  for (const std::string& line : lines) {
    std::vector<std::string> words = split_list(line, " ");
    for (std::string& word : words) {
      if (word.starts_with('$')) word = value_or_empty(command.environment, word.substr(1));
    }
    const auto from = [&words](int first) { return join(std::vector(words.begin() + first, words.end()), " "); };
    if (words[0] == "exit") co_return std::stoi(words[1]);
    if (words[0] == "note") {
      notes.push_back(from(1));
    } else if (words[0] == "echo") {
      const std::string text = from(1) + '\n';
      sink->on_output({.out = text});
    } else if (words[0] == "append") {
      const fs::path file = command.environment.at(words[1]);
      write_file(file, read_file(file) + from(2) + '\n');
    } else if (words[0] == "sleep") {
      const std::chrono::minutes time(std::stoi(words[1]));
      co_await sleep(time);
    } else {
      throw Error("{} cannot be started", words[0]);
    }
  }
  co_return 0;
}

Task<> FakeExecutor::sleep(Duration time) {
  try {
    co_await sleep_for(time);
  } catch (...) {
    notes.emplace_back("stopped");
    throw;
  }
}

Task<std::vector<std::string>> FakeExecutor::end_job() {
  on_end_job();
  co_return std::vector<std::string>();
}

FakeSupervisor::FakeSupervisor(const fs::path& scratch)
    : placement_{.work_folder = scratch / "work"},
      archives_(scratch / "store", ""),
      engine_(container::make_engine_host({.enabled = false}, {}, scratch / "marker")) {
  steps.on_end_job = [this] { call("end_job"); };
}

Task<> FakeSupervisor::remove_sandbox() {
  archives_.drop_drafts();
  return wait_in("remove_sandbox");
}

void FakeSupervisor::call(const std::string& name) {
  calls.push_back(name);
  if (failing.contains(name)) throw Error("{} has failed", name);
}

Task<> FakeSupervisor::wait_in(std::string name) {
  const bool is_slow = slow.contains(name);
  if (is_slow) co_await sleep_for(std::chrono::hours(1));
  call(name);
}

}  // namespace harrier::worker
