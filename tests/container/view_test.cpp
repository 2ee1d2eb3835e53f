#include "container/proxy/api_call.hpp"
#include "container/proxy/listings.hpp"
#include "container/view/published_ports.hpp"
#include "tests/support/harness.hpp"

namespace harrier::container {
namespace {

class ViewOfJob : public ::testing::Test {
 protected:
  EngineView& view_with(JobAccess access) {
    return engine_.emplace(std::move(access), StringMap(), host_.get()).view();
  }

  StringMap own_labels() const { return {{"harrier.job", engine_->id()}, {"harrier.runner", "/r/1"}}; }

  static SeenItem seen(ItemKind kind, const std::string& id, const std::string& name, Standing standing) {
    return {{.kind = kind, .id = id, .name = name}, standing, without_suffixes(name)};
  }

  std::unique_ptr<EngineHost> host_ = make_engine_host({.enabled = false}, {}, "/nonexistent");
  std::optional<JobEngine> engine_;
};

TEST_F(ViewOfJob, TellsWhoseSomethingIsByItsLabels) {
  const EngineView& view = view_with({});
  const Claims claims{{{.labels = {{"harrier.job", "running"}}}}};
  EXPECT_EQ(view.standing_of(own_labels(), claims), Standing::own);
  EXPECT_EQ(view.standing_of({}, claims), Standing::hosts);
  EXPECT_EQ(view.standing_of({{"harrier.job", "running"}, {"harrier.runner", ""}}, claims), Standing::neighbours);
  EXPECT_EQ(view.standing_of({{"harrier.job", "ended"}, {"harrier.runner", ""}}, claims), Standing::deployed);
  // As an earlier release labels it.
  EXPECT_EQ(view.standing_of({{"harrier.runner", "/r/2"}}, claims), Standing::neighbours);
}

TEST_F(ViewOfJob, ShowsOthersContainersOnlyAsTheOperatorSays) {
  const auto shown = [this](JobAccess access) {
    const EngineView& view = view_with(std::move(access));
    return std::vector{view.shows_containers_of(Standing::deployed), view.shows_containers_of(Standing::hosts),
                       view.shows_containers_of(Standing::neighbours)};
  };
  EXPECT_THAT(shown({}), ::testing::ElementsAre(false, false, false));
  EXPECT_THAT(shown({.keeps_deployments = true}), ::testing::ElementsAre(true, false, false));
  EXPECT_THAT(shown({.settings = {.show_host_containers = true}}), ::testing::ElementsAre(true, true, false));
}

TEST_F(ViewOfJob, TakesANameForItsOwnAndNeverANeighboursId) {
  const EngineView& view = view_with({});
  const std::vector items{seen(ItemKind::container, "abc1", "db", Standing::neighbours),
                          seen(ItemKind::container, "abc2", with_suffix("db", engine_->id()), Standing::own),
                          seen(ItemKind::container, "db03", "web", Standing::own),
                          seen(ItemKind::container, "db04", "cache", Standing::own)};
  for (const char* reference : {"db", "/db", "abc", "abc2"}) EXPECT_EQ(view.pick(items, reference), &items[1]);
  for (const char* reference : {"abc1", "db0", ""}) EXPECT_EQ(view.pick(items, reference), nullptr);
}

TEST_F(ViewOfJob, ListsTheHostsVolumeOnlyOnceItHasUsedIt) {
  EngineView& view = view_with({});
  const SeenItem cache = seen(ItemKind::volume, "cache", "cache", Standing::hosts);
  EXPECT_TRUE(view.reaches(cache) && !view.lists(cache));
  view.note(ItemKind::volume, "cache");
  EXPECT_TRUE(view.lists(cache));
}

TEST_F(ViewOfJob, HearsOnlyOfItsOwn) {
  EngineView& view = view_with({});
  view.note(ItemKind::container, "mine");
  const auto shows = [&view](const std::string& type, const StringMap& attributes) {
    return shows_event(view, {}, {{"Type", type}, {"Actor", {{"ID", "x"}, {"Attributes", attributes}}}});
  };
  EXPECT_TRUE(shows("container", own_labels()) && shows("network", {{"container", "mine"}}) && shows("image", {}));
  EXPECT_FALSE(shows("container", {}) || shows("network", {{"container", "other"}}) || shows("volume", {}));
}

TEST(Suffixes, GoFromNamesAndStayInAVolumesFolder) {
  const std::string name = with_suffix("v", "0123abcd");
  EXPECT_EQ(without_suffixes(fmt::format("{0}:/x /volumes/{0}/_data a.harrier-b", name)),
            fmt::format("v:/x /volumes/{}/_data a.harrier-b", name));
}

TEST(PrivatePorts, AreAnyFreeOnesToTheEngineAndAsAskedToTheJob) {
  const Json asked = Json::parse(R"({"80/tcp": [{"HostIp": "", "HostPort": "8080"}], "81/tcp": [{"HostPort": ""}]})");
  Json request{{"HostConfig", {{"PortBindings", asked}}}};
  make_ports_private(request);
  EXPECT_EQ(request["HostConfig"]["PortBindings"],
            Json::parse(R"({"80/tcp": [{"HostIp": "127.0.0.1", "HostPort": ""}], "81/tcp": [{"HostPort": ""}]})"));

  Json entry =
      Json::parse(R"({"Ports": [{"IP": "127.0.0.1", "PrivatePort": 80, "PublicPort": 40000, "Type": "tcp"}]})");
  entry["Labels"] = request["Labels"];
  EXPECT_EQ(forwardings_of(entry), (std::map<JobPort, std::uint16_t>{{{8080, false}, 40000}}));
  ASSERT_TRUE(show_asked_ports(entry));
  EXPECT_EQ(entry["Ports"],
            Json::parse(R"([{"IP": "0.0.0.0", "PrivatePort": 80, "PublicPort": 8080, "Type": "tcp"}])"));

  Json details = Json::parse(R"({"NetworkSettings": {"Ports": {"80/tcp": [{"HostPort": "40000"}]}}})");
  details.update({{"Config", {{"Labels", request["Labels"]}}}, {"HostConfig", request["HostConfig"]}});
  ASSERT_TRUE(show_asked_ports(details));
  EXPECT_EQ(details["HostConfig"]["PortBindings"], asked);
  EXPECT_EQ(details["NetworkSettings"]["Ports"]["80/tcp"][0]["HostPort"], "8080");
}

TEST(ApiCall, KeepsWhatIsNotChanged) {
  const std::string target = "/v1.41//%63ontainers/db/exec?t=a&t=b+c&filters=%7B%22name%22:[%22x%22]%7D";
  ApiCall call({.method = "POST", .target = target, .fields = {{"Upgrade", "tcp"}}},
               "POST " + target + " HTTP/1.1\r\nconnection: Upgrade\r\nUpgrade: tcp\r\n\r\n");
  EXPECT_TRUE(call.is("POST containers/*/exec") && call.is("* containers/*/**") && call.is("* containers/*/exec/**"));
  EXPECT_FALSE(call.is("GET containers/*/exec") || call.is("POST containers/*") || call.is("* containers/*/exec/*"));
  EXPECT_EQ(call.filters(), (Filters{{"name", {"x"}}}));
  call.set_filters({});
  call.set_part(1, "1a");
  EXPECT_EQ(
      call.last_head(),
      "POST /v1.41/%63ontainers/1a/exec?t=a&t=b+c HTTP/1.1\r\nUpgrade: tcp\r\nConnection: Upgrade, close\r\n\r\n");
}

}  // namespace
}  // namespace harrier::container
