#include "supervisor/supervised_job.hpp"

#include "base/log.hpp"
#include "base/os/accounts.hpp"
#include "executors/helper_image.hpp"
#include "supervisor/sandbox_builder.hpp"
#include "supervisor/wire.hpp"

namespace harrier::supervisor {
namespace {

/// An imported runner may name a rootless engine, whose socket its jobs can replace with a link to any other.
void require_users_own_engine(const link::Assignment& assignment, const std::optional<User>& user,
                              const Fd& connection) {
  constexpr std::string_view scheme = "unix://";
  const std::string host = value_or_empty(assignment.imported.variables, "DOCKER_HOST");
  if (!user || !assignment.imported.keeps_user || !assignment.docker.settings.host.empty() || !host.starts_with(scheme))
    return;
  if (is_roots_alone(fs::path(host.substr(scheme.size())).parent_path()) || user_behind(connection) == user->uid)
    return;
  throw Error(
      "DOCKER_HOST names {}, which jobs can replace, and which is not an engine of {}'s. Name the engine in "
      "docker.host.",
      host, user->name);
}

}  // namespace

SupervisedJob::SupervisedJob(const Loop& loop, const link::Assignment* assignment, std::optional<User> user)
    : assignment_(*assignment),
      user_(std::move(user)),
      engine_(container::make_engine_host(assignment->docker.settings, assignment->environment,
                                          container::engine_marker(assignment->spool_folder), &engine_tasks_)),
      archives_(assignment->action_store,
                value_or_empty(assignment->environment, "ACTIONS_RUNNER_ACTION_ARCHIVE_CACHE")),
      git_mirror_(assignment->warm.git, assignment->warm.min_free),
      cache_copies_(assignment->warm.cache, assignment->warm.min_free),
      devices_(loop, assignment),
      sandbox_(executors::make_sandbox(loop, {.user = user_,
                                              .work_folder = assignment->work_folder,
                                              .private_folder = assignment->spool_folder,
                                              .records_folder = assignment->confinement.records_folder})),
      engine_tasks_(loop) {}

Message SupervisedJob::greet(std::string failure) {
  link::Placement placement{.failure = std::move(failure)};
  std::vector<Fd> view;
  try {
    lock_ = try_lock_file(assignment_.spool_folder / link::supervisor_lock_file);
    if (placement.failure.empty()) {
      auto files = std::make_unique<JobFiles>(&assignment_, user_);
      view = sandbox_->open_view();
      placement = place_job(assignment_, user_, *sandbox_);
      files_ = std::move(files);
    }
  } catch (const Error& error) {
    placement.failure = error.what();
  }
  placement.engine_socket = engine_->socket();
  placement.engine_address = engine_->address();
  return {{dump_json(placement)}, std::move(view)};
}

JobFiles& SupervisedJob::files() {
  if (!files_) throw Error("the job cannot run");
  return *files_;
}

Task<Message> SupervisedJob::answer(Request* request) {
  std::string name = request->word();
  std::optional<Message> reply = answer_at_once(name, *request);
  if (reply) co_return std::move(*reply);
  files();
  reply = answer_about_engine(name, *request);
  if (reply) co_return std::move(*reply);
  const bool needs_client = name == "stored_login" || name == "build_with_client";
  Task<Message> answering =
      needs_client ? ask_client(std::move(name), request) : answer_in_turn(std::move(name), request);
  Message message = co_await std::move(answering);
  co_return message;
}

std::optional<Message> SupervisedJob::answer_at_once(const std::string& name, Request& request) {
  if (name == "open") return message_of({}, open(static_cast<link::Supervisor::File>(request.number<int>(0, 2))));
  if (name == "warm") return answer_about_copies(request);
  if (name == "name_orphans") return message_of(sandbox_->name_orphans());
  if (name == "name_survivors") return message_of(sandbox_->name_survivors());
  if (name == "limit_hits") {
    const executors::LimitHits hits = sandbox_->limit_hits();
    return message_of({std::to_string(hits.killed_for_memory), std::to_string(hits.refused_processes)});
  }
  if (name == "listen_inside") {
    const Endpoint endpoint{request.word(), request.number<std::uint16_t>(), request.flag()};
    return message_of({}, sandbox_->listen_inside(endpoint));
  }
  if (name == "open_archive") {
    const auto store = static_cast<link::ActionArchives::Store>(request.flag());
    return message_of({}, archives_.open(store, request.word()));
  }
  if (name == "start_draft") {
    auto [number, file] = archives_.start_draft();
    return message_of({std::to_string(number)}, std::move(file));
  }
  if (name == "keep_draft") {
    const auto number = request.number<std::size_t>();
    archives_.keep_draft(number, request.word());
  } else if (name == "start_step") {
    start_step(request);
  } else if (name == "mark_reported") {
    remove_tree(assignment_.job_record);
    is_reported_ = true;
  } else if (name == "mark_held" && assignment_.policy.hold_on_failure != Duration()) {
    const Json hold{{"version", 1}, {"until", format_time(WallClock::now() + assignment_.policy.hold_on_failure)}};
    write_file_atomically(assignment_.spool_folder / link::hold_file, dump_json(hold), 0600, Durability::process_crash);
  } else if (name == "keep_notes") {
    worker_notes_ = request.word().substr(0, link::longest_worker_notes);
    write_notes();
  } else {
    return std::nullopt;
  }
  return Message();
}

Message SupervisedJob::answer_about_copies(Request& request) {
  WarmFiles& store = request.flag() ? cache_copies_ : git_mirror_;
  const std::string verb = request.word();
  if (verb == "open") return message_of({}, store.open(request.word()));
  if (verb == "start_draft") {
    auto [number, file] = store.start_draft(request.number<std::int64_t>(0));
    return message_of({std::to_string(number)}, std::move(file));
  }
  if (verb == "end_draft") {
    const auto number = request.number<std::size_t>();
    store.end_draft(number, request.word());
  } else if (verb == "remove") {
    store.remove(request.word());
  } else {
    throw Error("the supervisor refuses the request '{}'", verb.substr(0, 100));
  }
  return {};
}

std::optional<Message> SupervisedJob::answer_about_engine(const std::string& name, Request& request) {
  if (name == "connect_engine") {
    Fd connection = engine_->connect();
    require_users_own_engine(assignment_, user_, connection);
    files().expect_changes();
    return message_of({}, std::move(connection));
  }
  if (name == "noted_use") {
    const std::optional<std::string> image = engine_->noted_use();
    return image ? message_of({*image}) : Message();
  }
  if (name == "proxies") return message_of({dump_json(engine_->proxies())});
  if (name == "install_step_helper")
    return message_of({}, executors::install_helper(assignment_.spool_folder / link::step_helper_folder));
  if (name == "install_node_launcher") {
    executors::install_launcher(assignment_.spool_folder / link::node_launcher_folder);
  } else if (name == "note_use") {
    engine_->note_use(request.word().substr(0, 1000));
  } else if (name == "note_mounted") {
    engine_->note_mounted(split_list(request.word(), "\n"));
  } else if (name == "forget_use") {
    engine_->forget_use();
  } else if (name == "cover_engine_socket") {
    if (engine_->socket().empty() || stage_ != Stage::running) throw Error("there is no socket to cover");
    sandbox_->cover_socket(engine_->socket(), request.file());
    engine_tasks_.spawn_isolated("the cover of Docker's socket", sandbox_->keep_socket_covered());
  } else {
    return std::nullopt;
  }
  return Message();
}

Task<Message> SupervisedJob::ask_client(std::string name, Request* request) {
  if (name == "stored_login") {
    std::string server = request->word();
    const container::Credentials login = co_await engine_->stored_login(std::move(server));
    Message reply;
    for (const std::string* word : {&login.username, &login.password, &login.identity_token})
      reply.words.push_back(*word);
    co_return reply;
  }
  if (assignment_.imported.keeps_user) require_users_own_engine(assignment_, user_, engine_->connect());
  container::ClientBuild build{request->word(), request->word(), request->file(), build_cgroup_};
  container::Say say = [request](std::string_view line) { request->remarks({std::string(line)}); };
  const std::optional<int> exit_code = co_await engine_->build_with_client(std::move(build), std::move(say));
  Message reply;
  if (exit_code) reply.words.push_back(std::to_string(*exit_code));
  co_return reply;
}

Task<Message> SupervisedJob::answer_in_turn(std::string name, Request* request) {
  const Mutex::Turn turn = co_await turns_.lock();
  Message reply;
  if (name == "lease_devices" && stage_ == Stage::preparing) {
    co_await devices_.take(request->remarks);
    reply.words.push_back(dump_json(devices_.lease().devices));
    if (!devices_.lease().devices.empty()) write_notes();
  } else if (name == "take_caches" && stage_ == Stage::preparing) {
    co_await files().take_caches();
    for (const fs::path& folder : files().cache_folders()) reply.words.push_back(folder.string());
  } else if (name == "build_sandbox" && stage_ == Stage::preparing) {
    reply = co_await build_sandbox(request);
  } else if (name == "overlay_tool_cache" && stage_ == Stage::running &&
             !assignment_.settings.shared_tool_cache.empty()) {
    const fs::path folder = fs::absolute(assignment_.settings.shared_tool_cache);
    co_await sandbox_->remove_overlay();
    co_await sandbox_->overlay_tool_cache(folder, assignment_.tool_layers);
    reply.words.push_back(sandbox_->container_overlay());
  } else if (name == "remove_overlay") {
    co_await sandbox_->remove_overlay();
  } else if (name == "give_files_back") {
    co_await files().give_back();
  } else if (name == "lend_files" && assignment_.docker.settings.enabled && engine_->noted_use()) {
    const FileOwner owner{request->number<UserId>(), request->number<GroupId>()};
    std::vector<std::string> entries;
    while (request->has_words()) entries.push_back(request->word());
    co_await files().lend(std::move(entries), owner);
  } else if (name == "end_processes") {
    const bool all_ended = co_await end_processes();
    reply.words.emplace_back(all_ended ? "1" : "0");
  } else if (name == "return_caches") {
    co_await end_processes();
    co_await files().return_caches(request->remarks);
  } else if (name == "return_devices") {
    const bool job_has_failed = request->flag();
    co_await end_processes();
    co_await devices_.give_back(job_has_failed, request->remarks);
  } else if (name == "remove_sandbox") {
    co_await remove_sandbox();
  } else {
    throw Error("the supervisor refuses the request '{}'", name.substr(0, 100));
  }
  co_return reply;
}

Fd SupervisedJob::open(link::Supervisor::File file) const {
  using enum link::Supervisor::File;
  if (file == spool) return open_unnamed_file(assignment_.spool_folder);
  if (file == diagnostics) return open_for_reading(assignment_.spool_folder / "worker.log");
  const fs::path& copy = assignment_.log_copy;
  if (copy.empty()) return {};
  make_directories(copy.parent_path().parent_path(), 0700);
  make_directories(copy.parent_path(), 0700);
  return open_for_writing(copy, 0600);
}

void SupervisedJob::start_step(Request& request) {
  if (stage_ != Stage::running) throw Error("a step can start only between the job's set-up and its end");
  executors::StepCommand command{.program = request.word()};
  command.directory = request.word();
  command.argument_line = request.word();
  for (auto count = request.number<std::size_t>(); count != 0; --count) command.arguments.push_back(request.word());
  while (request.has_words()) {
    std::string name = request.word();
    command.environment[std::move(name)] = request.word();
  }
  executors::StepStreams streams{request.file(), request.file(), request.file(), request.file()};
  files().expect_changes();
  sandbox_->start(command, std::move(streams));
}

Task<Message> SupervisedJob::build_sandbox(Request* request) {
  stage_ = Stage::building;
  const bool lacks_lease = assignment_.devices && !devices_.lease().is_managed;
  if (lacks_lease) throw Error("the job has not asked for its devices");
  executors::ProcessRules rules;
  const auto score = parse_integer(value_or_empty(assignment_.environment, "PIPELINE_JOB_OOMSCOREADJ"));
  if (score && std::abs(*score) <= 1000) rules.oom_score = static_cast<int>(*score);
  if (assignment_.settings.allow_daemons) rules.spare_unless_tracked_as = request->word();
  sandbox_->create(std::move(rules));
  std::vector<fs::path> needed = files().cache_folders();
  needed.push_back(engine_->socket());
  if (user_) needed.push_back(user_->home);
  link::BuiltSandbox built = confine_job(assignment_, devices_.lease(), std::move(needed), *sandbox_, request->remarks);
  if (!engine_->socket().empty()) {
    Task<std::string> confining = confine_builds(assignment_.confinement, sandbox_.get(), request->remarks);
    build_cgroup_ = co_await std::move(confining);
    built.build_cgroup = build_cgroup_;
  }
  try {
    if (assignment_.confinement.private_network) co_await sandbox_->make_private_network();
  } catch (const Error& error) {
    throw Error("This job cannot have a network of its own (isolation.private_network): {}", error.what());
  }
  stage_ = Stage::running;
  Message reply;
  reply.words.push_back(dump_json(built));
  co_return reply;
}

Task<bool> SupervisedJob::end_processes() {
  stage_ = Stage::ended;
  if (!have_processes_ended_) {
    const bool all_ended = co_await sandbox_->end_processes();
    have_processes_ended_ = all_ended;
  }
  co_return have_processes_ended_.value();
}

Task<> SupervisedJob::remove_sandbox() {
  co_await end_processes();
  engine_tasks_.cancel();
  co_await engine_tasks_.join();
  archives_.drop_drafts();
  co_await finally(sandbox_->remove_overlay(), sandbox_->destroy());
}

void SupervisedJob::write_notes() const {
  if (assignment_.notes_file.empty()) return;
  try {
    const link::JobNotes notes{unix_milliseconds(), devices_.uses(), worker_notes_};
    write_file_atomically(assignment_.notes_file, link::encode_notes(notes), 0600, Durability::process_crash);
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
}

Task<> SupervisedJob::keep_notes_fresh() {
  for (;;) {
    co_await sleep_for(std::chrono::seconds(15));
    write_notes();
  }
}

Task<> SupervisedJob::tear_down() {
  co_await finally(remove_sandbox(), devices_.abandon());
  if (!is_reported_ || !devices_.lease().devices.empty()) write_notes();
  // After a lost job this is left to the next, since the daemon waits to clean up.
  if (is_reported_ && files_) co_await files_->give_back();
  if (!is_reported_ && files_ && assignment_.errand != link::Errand::trial) co_await files_->remove_temporary_files();
}

}  // namespace harrier::supervisor
