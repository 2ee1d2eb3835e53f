#include "executors/linux/sandbox/pam_services.hpp"

#include "tests/support/harness.hpp"

namespace harrier::executors {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::Pair;

TEST(PamServices, LoseLogindAndNothingElse) {
  const testing::ScratchFolder pam;
  pam.write("common-auth", "auth required pam_unix.so\n");
  pam.write("common-session", "session [default=1] pam_permit.so\nsession\toptional \\\n pam_systemd.so debug\n");
  pam.write("su", "auth sufficient pam_rootok.so\n@include common-auth\n@include common-session # all\n");
  pam.write("su-l", "auth include su\nsession include su\n");
  pam.write("runuser-l", "-session optional /lib/security/pam_systemd.so\nsession optional pam_systemd_home.so\n");
  pam.write("sudo", "@include common-auth\n# session optional pam_systemd.so\n");
  pam.write("sudo-i", "@include sudo-i\n@include missing\n");
  pam.write("sshd", "@include common-session\n");

  const std::string session = "session [default=1] pam_permit.so\nsession optional pam_permit.so\n";
  EXPECT_THAT(
      pam_services_without_logind(pam.path()),
      ElementsAre(
          Pair(pam.path() / "runuser-l",
               EndsWith(".\n-session optional pam_permit.so\nsession optional pam_systemd_home.so\n")),
          Pair(pam.path() / "su", EndsWith(".\nauth sufficient pam_rootok.so\n@include common-auth\n" + session)),
          Pair(pam.path() / "su-l", EndsWith(".\nauth include su\nsession include common-auth\n" + session))));
}

}  // namespace
}  // namespace harrier::executors
