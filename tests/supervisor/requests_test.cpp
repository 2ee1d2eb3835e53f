// A worker that a job has taken over can send anything. None of it may run or touch anything as root.
#include "base/os/descriptors.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/process.hpp"
#include "supervisor/remote_supervisor.hpp"
#include "supervisor/server.hpp"
#include "supervisor/wire.hpp"
#include "tests/support/harness.hpp"

namespace harrier::supervisor {
namespace {

using ::testing::HasSubstr;
using Words = std::vector<std::string>;

struct Printed final : executors::OutputSink {
  void on_output(const executors::Output& output) override { text.append(output.out).append(output.err); }
  std::string text;
};

class SupervisorRequests : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!is_root()) GTEST_SKIP() << "needs root";
    fs::permissions(scratch_.path(), fs::perms{0755});
    make_directories(assignment_.work_folder);
    make_directories(assignment_.spool_folder, 0700);
    give_to_user(assignment_.work_folder, user_);
    fs::permissions(secret_, fs::perms::owner_read);
  }

  /// Runs `script` as the worker of a real supervisor.
  void talk(const std::function<Task<>(link::Supervisor*)>& script) { testing::run_task(converse(script)); }

  /// Empty if it was answered.
  std::string refusal_of(const Words& words, Fd file = {}) const {
    try {
      channel_->ask(message_of(words, std::move(file)));
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  }

  static Task<> nothing() { co_return; }

  void expect_secret_untouched() const {
    EXPECT_EQ(owner_of(secret_).value_or(FileOwner{1}).user, 0);
    EXPECT_EQ(read_file(secret_), "key");
  }

  testing::ScratchFolder scratch_;
  fs::path secret_ = scratch_.write("keys/key.tar.gz", "key");
  User user_ = find_user("nobody").value_or(User());
  link::Assignment assignment_{.work_folder = scratch_.path() / "work",
                               .spool_folder = scratch_.path() / "runner",
                               .action_store = scratch_.path() / "store",
                               .confinement = {.same_paths = false, .records_folder = scratch_.path() / "records"},
                               .docker = {.settings = {.host = scratch_.path() / "engine"}}};
  Fd engine_ = listen_locally(scratch_.path() / "engine");
  std::unique_ptr<Channel> channel_;

 private:
  Task<> converse(std::function<Task<>(link::Supervisor*)> script) {
    const Loop loop = co_await current_loop;
    std::pair<Fd, Fd> ends = make_socket_pair(true);
    Process process = Process::split_off(loop, std::move(ends.second), [this](Fd channel) {
      return supervise(std::move(channel), assignment_, user_, "");
    });
    channel_ = std::make_unique<Channel>(std::move(ends.first));
    const std::unique_ptr<link::Supervisor> supervisor =
        make_remote_supervisor(loop, channel_.get(), parse_json(channel_->await_greeting().words.at(0), ""));
    EXPECT_EQ(supervisor->placement().failure, "");
    co_await script(supervisor.get());
    channel_->close();
    const int exit_code = co_await process.wait();
    EXPECT_EQ(exit_code, 0);
  }
};

Task<> run_script(link::Supervisor* supervisor, std::string script, fs::path directory, Printed* printed) {
  executors::StepCommand command{.program = "/bin/sh", .arguments = {"-c", script}, .directory = directory};
  try {
    co_await supervisor->executor().run(std::move(command), printed);
  } catch (const Error& error) {
    printed->text += error.what();
  }
  co_await supervisor->executor().end_job();
}

TEST_F(SupervisorRequests, AStepRunsAsTheJobsUserWhateverItAsksFor) {
  Printed printed;
  talk([&](link::Supervisor* supervisor) {
    EXPECT_EQ(refusal_of({"build_sandbox", "root"}), "");
    return run_script(supervisor, "/usr/bin/id -un; /bin/cat " + secret_.string(), "/", &printed);
  });
  EXPECT_THAT(printed.text, ::testing::StartsWith("nobody\n"));
  EXPECT_THAT(printed.text, HasSubstr("Permission denied"));
}

TEST_F(SupervisorRequests, AStepCannotStartInAFolderOfRoots) {
  Printed printed;
  talk([&](link::Supervisor* supervisor) {
    refusal_of({"build_sandbox", ""});
    return run_script(supervisor, "echo ran", assignment_.spool_folder, &printed);
  });
  EXPECT_THAT(printed.text, HasSubstr("Permission denied"));
}

TEST_F(SupervisorRequests, NoStepRunsOutsideTheSandboxOrAfterTheDevicesHaveGoneBack) {
  talk([&](link::Supervisor*) {
    const Words step{"start_step", "/bin/true", "/", "", "0"};
    EXPECT_THAT(refusal_of(step), HasSubstr("only between"));
    EXPECT_EQ(refusal_of({"build_sandbox", ""}), "");
    EXPECT_THAT(refusal_of(step), HasSubstr("lacks a file"));
    EXPECT_THAT(refusal_of({"build_sandbox", ""}), HasSubstr("refuses"));
    EXPECT_EQ(refusal_of({"return_devices", "0"}), "");
    EXPECT_THAT(refusal_of(step), HasSubstr("only between"));
    return nothing();
  });
}

TEST_F(SupervisorRequests, NoPathOfTheWorkersIsOpenedOrWritten) {
  talk([&](link::Supervisor*) {
    EXPECT_EQ(refusal_of({"start_draft"}), "");
    for (const std::string& name : Words{"../keys/key.tar.gz", secret_, "a/../../keys/key.tar.gz", "../key.tar.gz"}) {
      EXPECT_THAT(refusal_of({"open_archive", "0", name}), HasSubstr("is no name"));
      EXPECT_THAT(refusal_of({"keep_draft", "0", name}), HasSubstr("is no name"));
    }
    EXPECT_THAT(refusal_of({"open", secret_}), HasSubstr("lacks a number"));
    EXPECT_THAT(refusal_of({"open", "3"}), HasSubstr("lacks a number"));
    return nothing();
  });
  expect_secret_untouched();
}

TEST_F(SupervisorRequests, NoFileOutsideTheWorkFolderChangesItsOwner) {
  fs::create_directory_symlink(secret_.parent_path(), assignment_.work_folder / "link");
  fs::create_hard_link(secret_, assignment_.work_folder / "second-name");
  talk([&](link::Supervisor*) {
    EXPECT_THAT(refusal_of({"lend_files", "1234", "1234", "link"}), HasSubstr("refuses"));
    EXPECT_EQ(refusal_of({"note_use", "image"}), "");
    EXPECT_THAT(refusal_of({"lend_files", "0", "0", "link"}), HasSubstr("to root"));
    for (const std::string& entry : Words{"..", "../keys", "link/", "link/.", secret_})
      EXPECT_THAT(refusal_of({"lend_files", "1234", "1234", entry}), HasSubstr("is no entry"));
    EXPECT_EQ(refusal_of({"lend_files", "1234", "1234", "link", "second-name"}), "");
    EXPECT_EQ(refusal_of({"give_files_back"}), "");
    return nothing();
  });
  expect_secret_untouched();
}

TEST_F(SupervisorRequests, NothingOfRootsIsMountedForTheJob) {
  const Fd roots_socket = listen_locally(scratch_.path() / "control");
  talk([&](link::Supervisor*) {
    refusal_of({"build_sandbox", ""});
    for (const fs::path& path : {secret_, scratch_.path() / "control"})
      EXPECT_THAT(refusal_of({"cover_engine_socket"}, pin_folder(path)), HasSubstr("only a socket of the job's user"));
    EXPECT_THAT(refusal_of({"overlay_tool_cache", "/etc"}), HasSubstr("refuses"));
    EXPECT_THAT(refusal_of({"listen_inside", "127.0.0.1", "22", "0"}), HasSubstr("no network of its own"));
    return nothing();
  });
}

TEST_F(SupervisorRequests, WithDockerOffTheEngineAndItsLoginsAreOutOfReach) {
  assignment_.docker.settings.enabled = false;
  talk([&](link::Supervisor*) {
    EXPECT_THAT(refusal_of({"connect_engine"}), HasSubstr("turned off"));
    EXPECT_THAT(refusal_of({"stored_login", "registry.example"}), HasSubstr("turned off"));
    refusal_of({"note_use", "image"});
    EXPECT_THAT(refusal_of({"lend_files", "1234", "1234"}), HasSubstr("refuses"));
    return nothing();
  });
}

TEST_F(SupervisorRequests, WhatItDoesNotKnowIsRefusedAndItGoesOn) {
  talk([&](link::Supervisor*) {
    EXPECT_THAT(refusal_of({"run_as_root", "/bin/sh"}), HasSubstr("refuses the request 'run_as_root'"));
    EXPECT_THAT(refusal_of({}), HasSubstr("lacks a word"));
    EXPECT_EQ(refusal_of({"limit_hits"}), "");
    return nothing();
  });
}

}  // namespace
}  // namespace harrier::supervisor
