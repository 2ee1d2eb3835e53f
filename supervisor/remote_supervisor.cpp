#include "supervisor/remote_supervisor.hpp"

#include "supervisor/wire.hpp"

namespace harrier::supervisor {
namespace {

template <typename Number>
std::string word_of(Number number) {
  return std::to_string(static_cast<std::int64_t>(number));
}

Fd file_in(Message answer) {
  return answer.files.empty() ? Fd() : std::move(answer.files.front());
}

/// Waits for the answer, and gives what `read` makes of it.
template <typename Read>
Task<std::invoke_result_t<Read, Message>> then(Task<Message> asking, Read read) {
  Message answer = co_await std::move(asking);
  co_return read(std::move(answer));
}

class RemoteArchives final : public link::ActionArchives {
 public:
  explicit RemoteArchives(const Channel* channel) : channel_(*channel) {}

  Fd open(Store store, const std::string& name) override {
    return file_in(channel_.ask({"open_archive", word_of(store), name}));
  }

  std::pair<std::size_t, Fd> start_draft() override {
    Message answer = channel_.ask({"start_draft"});
    return {std::stoul(answer.words.at(0)), std::move(answer.files.at(0))};
  }

  void keep_draft(std::size_t number, const std::string& name) override {
    channel_.ask({"keep_draft", word_of(number), name});
  }

 private:
  const Channel& channel_;
};

class RemoteWarmStore final : public link::WarmStore {
 public:
  RemoteWarmStore(const Channel* channel, Kind kind) : channel_(*channel), kind_(word_of(kind)) {}

  Fd open(const std::string& name) override { return file_in(channel_.ask({"warm", kind_, "open", name})); }
  void remove(const std::string& name) override { channel_.ask({"warm", kind_, "remove", name}); }

  std::pair<std::size_t, Fd> start_draft(std::uint64_t size) override {
    Message answer = channel_.ask({"warm", kind_, "start_draft", word_of(size)});
    return {std::stoul(answer.words.at(0)), std::move(answer.files.at(0))};
  }

  void end_draft(std::size_t number, const std::string& name) override {
    channel_.ask({"warm", kind_, "end_draft", word_of(number), name});
  }

 private:
  const Channel& channel_;
  std::string kind_;
};

class RemoteStarter final : public executors::StepStarter {
 public:
  explicit RemoteStarter(const Channel* channel) : channel_(*channel) {}

  void start(const executors::StepCommand& command, executors::StepStreams streams) override {
    Message request = message_of({"start_step", command.program.string(), command.directory.string(),
                                  command.argument_line, word_of(command.arguments.size())});
    request.words.insert(request.words.end(), command.arguments.begin(), command.arguments.end());
    for (const auto& [name, value] : command.environment) request.words.insert(request.words.end(), {name, value});
    for (Fd* stream : {&streams.input, &streams.output, &streams.errors, &streams.control})
      request.files.push_back(std::move(*stream));
    channel_.ask(std::move(request));
  }

  std::vector<std::string> name_orphans() override { return channel_.ask({"name_orphans"}).words; }
  std::vector<std::string> name_survivors() override { return channel_.ask({"name_survivors"}).words; }

 private:
  const Channel& channel_;
};

class RemoteEngineHost final : public container::EngineHost {
 public:
  RemoteEngineHost(const Channel* channel, const link::Placement* placement)
      : channel_(*channel), placement_(*placement) {}

  const fs::path& socket() const override { return placement_.engine_socket; }
  std::string address() const override { return placement_.engine_address; }

  Fd connect() override {
    try {
      return file_in(channel_.ask({"connect_engine"}));
    } catch (const Error& error) {
      throw container::EngineDown(error.what());
    }
  }

  void note_use(const std::string& image) override { channel_.ask({"note_use", image}); }

  std::optional<std::string> noted_use() override {
    const Message answer = channel_.ask({"noted_use"});
    return answer.words.empty() ? std::nullopt : std::optional(answer.words[0]);
  }

  void forget_use() override { channel_.ask({"forget_use"}); }

  void note_mounted(const std::vector<std::string>& paths) override {
    channel_.ask({"note_mounted", join(paths, "\n")});
  }

  StringMap proxies() override {
    return parse_json(channel_.ask({"proxies"}).words.at(0), "an answer").get<StringMap>();
  }

  Task<container::Credentials> stored_login(std::string server) override {
    return then(channel_.ask_and_wait(message_of({"stored_login", server})), [](const Message& answer) {
      return container::Credentials{answer.words.at(0), answer.words.at(1), answer.words.at(2)};
    });
  }

  Task<std::optional<int>> build_with_client(container::ClientBuild build, container::Say say) override {
    Message request = message_of({"build_with_client", build.tag, build.dockerfile}, std::move(build.context));
    return then(channel_.ask_and_wait(std::move(request), [say](const link::Remark& remark) { say(remark.text); }),
                [](const Message& answer) {
                  return answer.words.empty() ? std::nullopt : std::optional(std::stoi(answer.words[0]));
                });
  }

 private:
  const Channel& channel_;
  const link::Placement& placement_;
};

class RemoteSupervisor final : public link::Supervisor {
 public:
  RemoteSupervisor(const Loop& loop, const Channel* channel, link::Placement placement)
      : channel_(*channel),
        placement_(std::move(placement)),
        archives_(channel),
        git_mirror_(channel, link::WarmStore::Kind::git),
        cache_copies_(channel, link::WarmStore::Kind::cache),
        engine_(channel, &placement_),
        starter_(channel),
        executor_(executors::make_host_executor(loop, &starter_)) {}

  const link::Placement& placement() const override { return placement_; }
  Fd open(File file) override { return file_in(channel_.ask({"open", word_of(file)})); }
  link::ActionArchives& action_archives() override { return archives_; }
  link::WarmStore& warm_store(link::WarmStore::Kind kind) override {
    return kind == link::WarmStore::Kind::git ? git_mirror_ : cache_copies_;
  }
  void mark_reported() override { channel_.ask({"mark_reported"}); }
  void mark_held() override { channel_.ask({"mark_held"}); }
  void keep_notes(const std::string& notes) override { channel_.ask({"keep_notes", notes}); }

  Task<std::vector<devices::Device>> lease_devices(link::Remarks remarks) override {
    return ask_for<std::vector<devices::Device>>({"lease_devices"}, std::move(remarks));
  }

  Task<> return_devices(bool job_has_failed, link::Remarks remarks) override {
    return have_done({"return_devices", word_of(job_has_failed)}, std::move(remarks));
  }

  Task<std::vector<fs::path>> take_caches() override {
    return then(channel_.ask_and_wait(message_of({"take_caches"})),
                [](const Message& answer) { return std::vector<fs::path>(answer.words.begin(), answer.words.end()); });
  }

  Task<> return_caches(link::Remarks remarks) override { return have_done({"return_caches"}, std::move(remarks)); }

  Task<link::BuiltSandbox> build_sandbox(std::string tracking_id, link::Remarks remarks) override {
    return ask_for<link::BuiltSandbox>({"build_sandbox", tracking_id}, std::move(remarks));
  }

  executors::Executor& executor() override { return *executor_; }

  executors::LimitHits limit_hits() override {
    const Message answer = channel_.ask({"limit_hits"});
    return {std::stoll(answer.words.at(0)), std::stoll(answer.words.at(1))};
  }

  Fd listen_inside(const Endpoint& endpoint) override {
    return file_in(channel_.ask({"listen_inside", endpoint.address, word_of(endpoint.port), word_of(endpoint.is_udp)}));
  }

  Task<std::string> overlay_tool_cache() override {
    return then(channel_.ask_and_wait(message_of({"overlay_tool_cache"})),
                [](const Message& answer) { return answer.words.at(0); });
  }

  Task<> remove_overlay() override { return have_done({"remove_overlay"}); }

  Task<bool> end_processes() override {
    return then(channel_.ask_and_wait(message_of({"end_processes"})),
                [](const Message& answer) { return answer.words.at(0) == "1"; });
  }

  Task<> remove_sandbox() override { return have_done({"remove_sandbox"}); }
  Task<> give_files_back() override { return have_done({"give_files_back"}); }

  Task<> lend_files(std::vector<std::string> entries, FileOwner owner) override {
    entries.insert(entries.begin(), {"lend_files", word_of(owner.user), word_of(owner.group)});
    return have_done(std::move(entries));
  }

  container::EngineHost& engine_host() override { return engine_; }

  void cover_engine_socket(Fd replacement) override {
    channel_.ask(message_of({"cover_engine_socket"}, std::move(replacement)));
  }

  Fd install_step_helper() override { return file_in(channel_.ask({"install_step_helper"})); }
  void install_node_launcher() override { channel_.ask({"install_node_launcher"}); }

 private:
  Task<> have_done(std::vector<std::string> words, link::Remarks remarks = {}) const {
    return then(channel_.ask_and_wait(message_of(std::move(words)), std::move(remarks)), [](const Message&) {});
  }

  template <typename Record>
  Task<Record> ask_for(std::vector<std::string> words, link::Remarks remarks) const {
    return then(channel_.ask_and_wait(message_of(std::move(words)), std::move(remarks)),
                [](const Message& answer) { return parse_json(answer.words.at(0), "an answer").get<Record>(); });
  }

  const Channel& channel_;
  link::Placement placement_;
  RemoteArchives archives_;
  RemoteWarmStore git_mirror_;
  RemoteWarmStore cache_copies_;
  RemoteEngineHost engine_;
  RemoteStarter starter_;
  std::unique_ptr<executors::Executor> executor_;
};

}  // namespace

std::unique_ptr<link::Supervisor> make_remote_supervisor(const Loop& loop, const Channel* channel,
                                                         link::Placement placement) {
  return std::make_unique<RemoteSupervisor>(loop, channel, std::move(placement));
}

}  // namespace harrier::supervisor
