#pragma once

#include <map>

#include "container/engine/engine_host.hpp"
#include "container/names.hpp"
#include "container/requests/build_limits.hpp"
#include "container/settings.hpp"

namespace harrier::container {

struct ImageOptions {
  /// It must outlive the images.
  EngineHost* host = nullptr;
  /// Empty if it is the runner's own, whose logins the host knows.
  fs::path home_of_steps;
  /// Tells this runner's builds from those of others, whose Dockerfiles may have the same paths.
  std::string builder;
  /// A pull that reports nothing new for this long starts again.
  Duration stall_limit = std::chrono::minutes(3);
  Duration retry_wait = std::chrono::seconds(2);
  /// Hears of every password before it is used.
  std::function<void(std::string_view)> on_secret;
  /// For what a build prints.
  OpenTranscript open_transcript;
  /// Each build gets these as arguments.
  StringMap proxies;
  /// What builds are for; empty means the engine's own.
  std::string platform;
  /// Null if builds have none. It must outlive the images.
  const BuildLimits* build_limits = nullptr;
  /// If set, it hears of each image that has been provided.
  std::function<void(ImageUse)> on_use;
};

struct WantedImage {
  std::string name;
  PullPolicy policy = PullPolicy::newer;
  std::string platform;
  /// If empty, those of Docker's own configuration are used.
  Credentials credentials;
};

/// By the engine's description of an image.
bool came_from_registry(const Json& image, const EngineFacts& engine);
/// For such an image, which is here and which the registry refuses: the end of the error, with the refusal's `fix`.
std::string why_unused(const std::string& name, const Json& image, const EngineFacts& engine, std::string_view fix);

/// Pulls and builds the images of one job. Calls may run side by side, and throw Error.
class Images {
 public:
  /// `engine` must outlive it.
  Images(Engine* engine, ImageOptions options) : engine_(engine), options_(std::move(options)) {}

  /// Makes sure that the engine has the image. A job pulls each image once.
  Task<> provide(WantedImage image, Say say);
  /// The engine's description of an image; null if it has none by that name.
  Task<Json> inspect(std::string name);
  /// Builds the Dockerfile with its folder as the context. Returns the image's name.
  Task<std::string> build(fs::path dockerfile, fs::path scratch_folder, Say say);
  /// One name for each place, so that a rebuild replaces the last image and reuses its layers.
  std::string name_for(const fs::path& dockerfile) const;

 private:
  struct Pull {
    Mutex turn;
    bool done = false;
  };

  /// `present` describes the image that is here, if there is one.
  Task<> pull(WantedImage image, const Json* present, Say say);
  Task<> pull_once(EngineRequest request, std::string name, Say say);
  /// The client knows only the runner's logins, but BuildKit takes an image that the engine has.
  Task<> pull_with_login_of_steps(std::string base, Say say);
  /// The name that a registry's logins are kept under.
  Task<std::string> server_of(std::string registry);
  Task<Json> login_for(std::string registry, Credentials credentials, Say say);

  Engine* engine_;
  ImageOptions options_;
  std::map<std::string, Pull> pulls_;
};

}  // namespace harrier::container
