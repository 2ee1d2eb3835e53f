#include "base/crypto/crypto.hpp"
#include "base/net/url.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "container/images/build_context.hpp"
#include "container/images/images.hpp"

namespace harrier::container {
namespace {

/// The classic builder paints each piece of standard error red, also in the middle of a word.
void add_build_output(std::string_view piece, Transcript& transcript) {
  constexpr std::string_view red = "\x1b[91m";
  constexpr std::string_view plain = "\x1b[0m";
  const bool is_err = piece.starts_with(red) && piece.ends_with(plain);
  transcript.add(is_err, is_err ? piece.substr(red.size(), piece.size() - red.size() - plain.size()) : piece);
}

}  // namespace

std::string Images::name_for(const fs::path& dockerfile) const {
  return "harrier-action:" + hex_encode(sha256(options_.builder + dockerfile.string())).substr(0, 32);
}

Task<> Images::pull_with_login_of_steps(std::string base, Say say) {
  if (options_.home_of_steps.empty()) co_return;
  try {
    const std::string server = co_await server_of(ImageName::parse(base).registry);
    WantedImage image{
        .name = base, .policy = PullPolicy::missing, .credentials = login_of_steps(options_.home_of_steps, server)};
    if (!image.credentials.empty()) co_await provide(std::move(image), say);
  } catch (const Error& error) {
    // The build may not need it, or may want it for another platform.
    say(error.what());
  }
}

Task<std::string> Images::build(fs::path dockerfile, fs::path scratch_folder, Say say) {
  const Fd context = open_unnamed_file(scratch_folder);
  Task<> packing =
      run_blocking([&](const std::stop_token& stop) { pack_build_context(dockerfile, context.get(), stop); });
  co_await std::move(packing);
  std::vector<std::string> bases = base_images(read_file(dockerfile));
  std::erase_if(bases, [](const std::string& base) { return contains(base, "$"); });
  const std::string name = name_for(dockerfile);
  if (!engine_->facts().is_podman() && needs_buildkit(read_file(dockerfile))) {
    for (const std::string& base : bases) co_await pull_with_login_of_steps(base, say);
    ClientBuild build{name, dockerfile.filename().string(), context.duplicate()};
    const std::optional<int> exit_code = co_await options_.host->build_with_client(std::move(build), say);
    if (exit_code == 0) co_return name;
    if (exit_code) throw Error("Docker build failed for {} with exit code {}.", dockerfile.string(), *exit_code);
  }
  Json logins = Json::object();
  for (const std::string& base : bases) {
    const std::string registry = ImageName::parse(to_lower(base)).registry;
    const Credentials none;
    const Json login = co_await login_for(registry, none, say);
    if (!login.empty()) logins[json_string(login, "serveraddress")] = login;
  }
  QueryPairs query = options_.build_limits != nullptr ? options_.build_limits->parameters() : QueryPairs();
  query.insert(query.end(), {{"t", name}, {"dockerfile", dockerfile.filename().string()}, {"forcerm", "1"}});
  if (!options_.proxies.empty()) query.emplace_back("buildargs", dump_json(options_.proxies));
  if (!options_.platform.empty()) query.emplace_back("platform", options_.platform);
  EngineRequest request{.method = "POST", .path = with_query("/build", query), .archive = context.get()};
  if (!logins.empty()) request.headers.emplace_back("X-Registry-Config", header_of(logins));
  const std::unique_ptr<Transcript> transcript = options_.open_transcript(say);
  try {
    const std::unique_ptr<EngineReply> reply = co_await engine_->open(std::move(request));
    for (;;) {
      const std::string line = co_await reply->read_line();
      if (line.empty()) break;
      const Json event = try_parse_json(line).value_or(Json());
      throw_if_failure(event);
      add_build_output(json_string(event, "stream"), *transcript);
    }
    transcript->finish();
  } catch (const Error& error) {
    transcript->finish();
    throw Error("Docker build failed for {}: {}", dockerfile.string(), error.what());
  }
  co_return name;
}

}  // namespace harrier::container
