#include "base/net/proxy.hpp"

#include "tests/support/harness.hpp"

namespace harrier {
namespace {

TEST(Proxy, KeepsAnyPasswordOutOfWhatIsShown) {
  for (const std::string password : {"plum#Or", "a@b", "12/3", "12?3", "p w", "a://b", "%zz", "a:b"}) {
    for (const std::string scheme : {"", "http://"}) {
      const auto proxies = ProxySettings::from_environment({{"https_proxy", scheme + "me:" + password + "@host:3128"}});
      const ProxyAddress address = ProxyAddress::parse(proxies.https);
      EXPECT_EQ(address.url_with_port(), "http://host:3128") << password;
      EXPECT_EQ(address.password, password);
      EXPECT_THAT(proxies.passwords(), ::testing::Contains(password));
    }
  }
  EXPECT_EQ(printable_url("http://me:plum#Or@host:port/"), "host:port/");
}

TEST(Proxy, WithNoPortIsOnThatOfItsScheme) {
  EXPECT_EQ(ProxyAddress::parse("http://host/").url_with_port(), "http://host:80");
  EXPECT_EQ(ProxyAddress::parse("HTTPS://me:pw@[::1]").url_with_port(), "https://[::1]:443");
  EXPECT_EQ(ProxyAddress::parse("socks5://host").url_with_port(), "socks5://host");
  EXPECT_EQ(ProxyAddress::parse("").url_with_port(), "");
}

}  // namespace
}  // namespace harrier
