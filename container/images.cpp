#include "container/images.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/host.hpp"
#include "base/json.hpp"
#include "base/local_socket.hpp"
#include "base/process.hpp"
#include "base/url.hpp"
#include "container/build_context.hpp"

namespace harrier::container {
namespace {

constexpr int pull_attempts = 3;
constexpr Duration progress_interval = std::chrono::seconds(5);

/// The engine wants the URL alphabet, with padding.
std::string header_of(const Json& value) {
  return replace_all(replace_all(base64_encode(dump_json(value)), "+", "-"), "/", "_");
}

void throw_if_failure(const Json& event) {
  const std::string message = json_string(json_member(event, "errorDetail"), "message", json_string(event, "error"));
  if (!message.empty()) throw Error(std::string(trim(message)));
}

bool mentions(std::string_view message, std::initializer_list<std::string_view> phrases) {
  const std::string lower = to_lower(message);
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return contains(lower, phrase); });
}

/// The fix for a failure that no retry will mend; empty if one might.
std::string_view lasting_fault(std::string_view message) {
  if (mentions(message, {"no matching manifest", "no image found in", "does not match the specified platform"}))
    return "The image is not built for this machine's architecture; use one that is, or another runner.";
  if (mentions(message, {"unauthorized", "denied", "authentication required", "no basic auth", "invalid username"}))
    return "Check the image's name, and give `credentials:` in the workflow or run `docker login` as the runner's "
           "user.";
  if (mentions(message, {"manifest unknown", "not found", "name unknown", "invalid reference"}))
    return "Check the image's name and tag.";
  return {};
}

bool came_from_registry(const Json& image) {
  // Podman gives what it builds a digest too, under the registry `localhost`.
  const std::vector<std::string> digests = json_strings(image, "RepoDigests");
  return std::ranges::any_of(digests, [](const std::string& digest) { return !digest.starts_with("localhost/"); });
}

/// Turns the engine's flood of events into a few lines.
class PullProgress {
 public:
  PullProgress(std::string image, Say say) : image_(std::move(image)), say_(std::move(say)) {}

  /// Whether the event was news.
  bool note(const Json& event) {
    const std::string status = json_string(event, "status");
    const std::string id = json_string(event, "id");
    const Json& detail = json_member(event, "progressDetail");
    const std::int64_t current = json_integer(detail, "current");
    Layer& layer = layers_[id];
    if (status.empty() || (layer.status == status && layer.current == current)) return false;
    layer.status = status;
    layer.current = current;
    if (status == "Downloading") layer.downloaded = current;
    if (current != 0) {
      summarize();
    } else if (!mentions(status, {"waiting", "verifying", "fs layer"})) {
      say_(fmt::format("{}: {}{}{}", image_, id, id.empty() ? "" : ": ", status));
    }
    return true;
  }

 private:
  struct Layer {
    std::string status;
    std::int64_t current = 0;
    std::int64_t downloaded = 0;
  };

  void summarize() {
    if (elapsed_since(last_summary_) < progress_interval) return;
    last_summary_ = SteadyClock::now();
    std::int64_t bytes = 0;
    for (const auto& [id, layer] : layers_) bytes += layer.downloaded;
    say_(fmt::format("{}: {} MB downloaded", image_, bytes / 1'000'000));
  }

  std::string image_;
  Say say_;
  std::map<std::string, Layer> layers_;
  SteadyClock::time_point last_summary_ = SteadyClock::now();
};

Task<> follow_pull(Engine* engine, EngineRequest request, PullProgress* progress, Notifier* advanced) {
  const std::unique_ptr<EngineReply> reply = co_await engine->open(std::move(request));
  for (;;) {
    const std::string line = co_await reply->read_line();
    if (line.empty()) co_return;
    const Json event = try_parse_json(line).value_or(Json());
    throw_if_failure(event);
    if (progress->note(event)) advanced->notify_all();
  }
}

Task<> wait_for_stall(Notifier* advanced, Duration limit) {
  for (bool moving = true; moving;) moving = co_await advanced->wait_for(limit);
}

}  // namespace

Task<> Images::provide(WantedImage image, Say say) {
  image.name = ImageName::parse(image.name).text();
  Pull& state = pulls_[image.name + ' ' + image.platform];
  const Mutex::Turn turn = co_await state.turn.lock();
  if (state.done) co_return;
  const Json details = co_await inspect(image.name);
  const bool present =
      details.is_object() && (image.platform.empty() || contains(image.platform, json_string(details, "Architecture")));
  // What a digest names cannot change.
  const bool is_pinned = image.policy == PullPolicy::newer && contains(image.name, "@");
  if (present && (is_pinned || image.policy == PullPolicy::missing || image.policy == PullPolicy::never)) {
    say(fmt::format("{}: using the image that is on this machine", image.name));
  } else if (image.policy == PullPolicy::never) {
    throw Error("The image {0} is not on this machine, and the pull policy is 'never'; run `docker pull {0}` there.",
                image.name);
  } else {
    co_await pull(image, present && image.policy == PullPolicy::newer ? &details : nullptr, say);
  }
  state.done = true;
}

Task<Json> Images::inspect(std::string name) {
  Json details;
  try {
    details = co_await engine_->get("/images/" + name + "/json");
  } catch (const EngineRefusal& refusal) {
    if (refusal.status != 404) throw;
  }
  co_return details;
}

Task<Json> Images::login_for(std::string registry, Credentials credentials, Say say) {
  const Json info = co_await engine_->get("/info");
  // The default registry's logins are kept under the address of its index, a subdomain of its name.
  const std::string index = json_string(info, "IndexServerAddress");
  if (registry.empty() || contains(index, "//index." + registry + '/')) registry = index;
  try {
    if (credentials.empty() && !registry.empty())
      credentials = co_await stored_credentials(registry, options_.environment);
  } catch (const Error& error) {
    say(fmt::format("##[warning]Going on without a login. {}", error.what()));
  }
  if (credentials.empty()) co_return Json::object();
  for (const std::string& secret : {credentials.password, credentials.identity_token}) {
    if (options_.on_secret && !secret.empty()) options_.on_secret(secret);
  }
  Json login{{"username", credentials.username},
             {"password", credentials.password},
             {"identitytoken", credentials.identity_token},
             {"serveraddress", registry}};
  co_return login;
}

Task<> Images::pull(WantedImage image, const Json* present, Say say) {
  const ImageName name = ImageName::parse(image.name);
  QueryPairs query{{"fromImage", name.repository}, {"tag", name.wanted()}};
  if (!image.platform.empty()) query.emplace_back("platform", image.platform);
  for (int attempt = 1;; ++attempt) {
    say("Pulling " + image.name);
    // A helper's token may have expired during a long attempt.
    const Json login = co_await login_for(name.registry, image.credentials, say);
    EngineRequest request{.method = "POST", .path = with_query("/images/create", query)};
    if (!login.empty()) request.headers.emplace_back("X-Registry-Auth", header_of(login));
    try {
      co_await pull_once(std::move(request), image.name, say);
      co_return;
    } catch (const EngineDown&) {
      throw;
    } catch (const Error& error) {
      const std::string_view fix = lasting_fault(error.what());
      // An image that once came from a registry is not for those whom the registry turns away.
      if (present != nullptr && (fix.empty() || !came_from_registry(*present))) {
        say(fmt::format("{}{}: using the image that is on this machine, since the pull failed: {}",
                        came_from_registry(*present) ? "##[warning]" : "", image.name, error.what()));
        co_return;
      }
      if (!fix.empty() || attempt == pull_attempts) {
        throw Error("Cannot pull {}: {}. {}", image.name, error.what(),
                    fix.empty() ? "Check that the Docker engine can reach the registry." : fix);
      }
      say(fmt::format("##[warning]The pull of {} failed, and starts again: {}", image.name, error.what()));
    }
    co_await sleep_for(random_between(options_.retry_wait / 2, options_.retry_wait * attempt));
  }
}

Task<> Images::pull_once(EngineRequest request, std::string name, Say say) {
  PullProgress progress(std::move(name), std::move(say));
  Notifier advanced;
  Task<bool> pulling = race(follow_pull(engine_, std::move(request), &progress, &advanced),
                            wait_for_stall(&advanced, options_.stall_limit));
  const bool finished = co_await std::move(pulling);
  if (!finished) throw Error("it made no progress for {}", format_duration(options_.stall_limit));
}

std::string Images::name_for(const fs::path& dockerfile) {
  return "harrier-action:" + hex_encode(sha256(dockerfile.string())).substr(0, 32);
}

Task<> Images::build_with_client(fs::path client, fs::path dockerfile, int context, Say say) {
  const Loop loop = co_await current_loop;
  ::lseek(context, 0, SEEK_SET);
  std::pair<Fd, Fd> ends = make_socket_pair();
  // The client cannot follow this process's own descriptors by the name "self".
  const std::string socket =
      replace_all(engine_->socket().string(), "/proc/self/", fmt::format("/proc/{}/", process_id()));
  ProcessSpec spec{.program = client,
                   .arguments = {"docker", "--host", "unix://" + socket, "build", "--progress=plain", "--tag",
                                 name_for(dockerfile), "--file", dockerfile.filename(), "-"},
                   .environment = options_.environment,
                   .descriptors = {context, ends.second.get(), ends.second.get()}};
  spec.environment["DOCKER_BUILDKIT"] = "1";
  Process build = Process::spawn(loop, spec);
  ends.second.close();
  LineChannel output(loop, std::move(ends.first));
  for (;;) {
    const std::optional<std::string> line = co_await output.receive();
    if (!line) break;
    say(*line);
  }
  const int exit_code = co_await build.wait();
  if (exit_code != 0) throw Error("Docker build failed for {} with exit code {}.", dockerfile.string(), exit_code);
}

Task<std::string> Images::build(fs::path dockerfile, fs::path scratch_folder, Say say) {
  const Fd context = open_unnamed_file(scratch_folder);
  Task<> packing =
      run_blocking([&](const std::stop_token& stop) { pack_build_context(dockerfile, context.get(), stop); });
  co_await std::move(packing);
  const std::optional<fs::path> client = find_program("docker", value_or_empty(options_.environment, "PATH"));
  if (client && !engine_->facts().is_podman() && needs_buildkit(read_file(dockerfile))) {
    co_await build_with_client(*client, dockerfile, context.get(), say);
    co_return name_for(dockerfile);
  }
  Json logins = Json::object();
  const std::vector<std::string> bases = base_images(read_file(dockerfile));
  for (const std::string& base : bases) {
    if (contains(base, "$")) continue;
    const std::string registry = ImageName::parse(to_lower(base)).registry;
    const Credentials none;
    const Json login = co_await login_for(registry, none, say);
    if (!login.empty()) logins[json_string(login, "serveraddress")] = login;
  }
  const std::string name = name_for(dockerfile);
  const QueryPairs query{{"t", name}, {"dockerfile", dockerfile.filename()}, {"forcerm", "1"}};
  EngineRequest request{.method = "POST", .path = with_query("/build", query), .archive = context.get()};
  if (!logins.empty()) request.headers.emplace_back("X-Registry-Config", header_of(logins));
  std::string text;
  try {
    const std::unique_ptr<EngineReply> reply = co_await engine_->open(std::move(request));
    for (;;) {
      const std::string line = co_await reply->read_line();
      if (line.empty()) break;
      const Json event = try_parse_json(line).value_or(Json());
      throw_if_failure(event);
      text += json_string(event, "stream");
      if (const std::size_t end = text.rfind('\n'); end != std::string::npos) {
        say(text.substr(0, end));
        text.erase(0, end + 1);
      }
    }
  } catch (const Error& error) {
    if (!text.empty()) say(text);
    throw Error("Docker build failed for {}: {}", dockerfile.string(), error.what());
  }
  co_return name;
}

}  // namespace harrier::container
