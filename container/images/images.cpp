#include "container/images/images.hpp"

#include <algorithm>

#include "base/net/url.hpp"
#include "base/text/json.hpp"

namespace harrier::container {
namespace {

constexpr int pull_attempts = 3;
constexpr Duration progress_interval = std::chrono::seconds(5);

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

/// containerd's store, Docker 29's default, makes up a digest for every image, and takes it for the id.
bool is_in_containerd(const Json& image) {
  const std::string id = json_string(image, "Id");
  return !id.empty() && contains(join(json_strings(image, "RepoDigests"), " "), id);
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

bool came_from_registry(const Json& image, const EngineFacts& engine) {
  const std::vector<std::string> digests = json_strings(image, "RepoDigests");
  if (engine.tells_origins && is_in_containerd(image))
    return !json_array(json_object(image, "Identity"), "Pull").empty();
  // Podman gives what it builds a digest too, under the registry `localhost`.
  return std::ranges::any_of(digests, [](const std::string& digest) { return !digest.starts_with("localhost/"); });
}

std::string why_unused(const std::string& name, const Json& image, const EngineFacts& engine, std::string_view fix) {
  if (engine.tells_origins || !is_in_containerd(image))
    return fmt::format("{} The copy on this machine is not used, since it came from a registry.", fix);
  return fmt::format(
      "{} is on this machine, but with containerd's image store this engine does not tell whether it was made here or "
      "pulled with another's login. If it was made here, ask the runner's operator to set docker.pull = \"missing\". "
      "If not: {}",
      name, fix);
}

Task<> Images::provide(WantedImage image, Say say) {
  image.name = ImageName::parse(image.name).text();
  Pull& state = pulls_[image.name + ' ' + image.platform];
  const Mutex::Turn turn = co_await state.turn.lock();
  if (state.done) co_return;
  const Json details = co_await inspect(image.name);
  const bool present =
      details.is_object() && (image.platform.empty() || contains(image.platform, json_string(details, "Architecture")));
  // The engine may have the image under no name, or another.
  Json earlier_images;
  if (options_.on_use && (!present || image.policy == PullPolicy::always))
    earlier_images = co_await engine_->get("/images/json");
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
  if (!options_.on_use) co_return;
  const Json provided = co_await inspect(image.name);
  const std::string id = json_string(provided, "Id");
  const auto is_it = [&id](const Json& each) { return json_string(each, "Id") == id; };
  const bool was_here = std::any_of(earlier_images.begin(), earlier_images.end(), is_it);
  options_.on_use({image.name, was_here ? id : json_string(details, "Id"), id});
}

Task<Json> Images::inspect(std::string name) {
  Json details;
  try {
    const std::string path = fmt::format("{}/images/{}/json", engine_->facts().tells_origins ? "/v1.53" : "", name);
    details = co_await engine_->get(path);
  } catch (const EngineRefusal& refusal) {
    if (refusal.status != 404) throw;
  }
  co_return details;
}

Task<std::string> Images::server_of(std::string registry) {
  const Json info = co_await engine_->get("/info");
  // The default registry's logins are kept under the address of its index, a subdomain of its name.
  const std::string index = json_string(info, "IndexServerAddress");
  if (registry.empty() || contains(index, "//index." + registry + '/')) registry = index;
  co_return registry;
}

Task<Json> Images::login_for(std::string registry, Credentials credentials, Say say) {
  registry = co_await server_of(registry);
  if (credentials.empty() && !options_.home_of_steps.empty())
    credentials = login_of_steps(options_.home_of_steps, registry);
  try {
    if (credentials.empty() && !registry.empty()) credentials = co_await options_.host->stored_login(registry);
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
      const bool was_pulled = present != nullptr && came_from_registry(*present, engine_->facts());
      if (present != nullptr && (fix.empty() || !was_pulled)) {
        say(fmt::format("{}{}: using the image that is on this machine, since the pull failed: {}",
                        was_pulled ? "##[warning]" : "", image.name, error.what()));
        co_return;
      }
      if (present != nullptr) {
        throw Error("Cannot pull {}: {}. {}", image.name, error.what(),
                    why_unused(image.name, *present, engine_->facts(), fix));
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

}  // namespace harrier::container
