#include <cstdio>

#include "base/os/async_fd.hpp"
#include "base/os/host.hpp"
#include "base/text/json.hpp"
#include "cli/commands.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/web/page_server.hpp"

namespace harrier::cli {
namespace {

void print_page_address(std::string address, const std::string& token) {
  for (const std::string_view every : {"0.0.0.0:", "[::]:"}) {
    if (address.starts_with(every)) address = "localhost:" + address.substr(every.size());
  }
  fmt::print("http://{}/?token={}\n", address, token);
  std::fflush(stdout);
}

class WebCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option("--listen", "ADDR:PORT", &settings_.listen,
                     "Where to serve it (default: port 925 of loopback, or 9253 without root)");
    arguments.option("--host", "NAME", &settings_.hosts, "A name that browsers reach it by, beside the host's own");
    arguments.flag("--new-token", &renews_token_, "Replace the token, which shuts out every page that is open");
  }

  Task<int> run(fs::path state_dir) override {
    const Loop loop = co_await current_loop;
    StopSignals signals(loop);
    const daemon::StateFolder state(state_dir);
    if (!is_folder(state.path()))
      throw Error("nothing is served from {}; run this as the daemon's user, or give --state-dir", state_dir.string());
    const std::string token = daemon::page_token(state, renews_token_);
    if (settings_.listen.empty()) {
      const std::optional<Json> overview = co_await daemon::tell_daemon(state.control_socket(), "overview");
      if (const std::string address = overview ? json_string(*overview, "page") : ""; !address.empty()) {
        print_page_address(address, token);
        co_return 0;
      }
      // A job can take a higher port while nothing listens there, and an open page would give it the token.
      settings_.listen = is_root() ? "127.0.0.1:925" : "127.0.0.1:9253";
    }
    daemon::PageServer server(loop, &state, settings_);
    print_page_address(server.address(), token);
    co_await race(server.serve(), signals.wait());
    co_return 0;
  }

 private:
  config::WebSettings settings_;
  bool renews_token_ = false;
};

}  // namespace

std::unique_ptr<Command> make_web_command() {
  return std::make_unique<WebCommand>();
}

}  // namespace harrier::cli
