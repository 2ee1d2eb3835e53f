#pragma once

#include <deque>
#include <map>
#include <set>

#include "base/async/async.hpp"
#include "base/net/http.hpp"
#include "base/text/json_fwd.hpp"

namespace harrier::daemon {

/// GitHub's side of a runner's life, in memory. It shows what a runner does when; tests/e2e shows what is on the wire.
class FakeServer {
 public:
  enum class Call { token, open, poll, acknowledge, acquire, close, release, grant, tenant, groups, find, add, remove };

  struct Fault {
    enum class Kind { reply, broken, silent };
    Kind kind = Kind::reply;
    int status = 503;
    std::string body;
    int times = 1;

    static Fault broken(int times = 1) { return {.kind = Kind::broken, .times = times}; }
    static Fault silent(int times = 1) { return {.kind = Kind::silent, .times = times}; }
    /// One of the broker's named refusals.
    static Fault named(std::string_view error_kind, int times = 1);
  };
  static constexpr int always = 1 << 30;
  /// Each way.
  static constexpr Duration distance = std::chrono::milliseconds(20);
  static constexpr std::string_view url = "https://github.test/acme";

  std::unique_ptr<HttpClient> make_client();

  /// For the next poll that is not busy, or for the next of any kind.
  void offer(const std::string& job_id, bool even_if_busy = false);
  void cancel(const std::string& job_id, std::string_view timeout = "00:05:00");
  void tell(std::string type, const Json& body, bool even_if_busy = true);

  std::map<Call, Fault> faults;
  std::string oldest_version = "2.0.0";
  std::string newest_release = "2.900.0";

  /// Calls that arrived, faulty ones too.
  std::map<Call, int> calls;
  /// The open sessions, each with the name of its runner.
  std::map<std::string, std::string> sessions;
  /// What the polls that it holds say of their runners, such as "r1 Online".
  std::multiset<std::string> listening;
  std::string version_polled;
  /// The labels of each registered runner, by its name.
  std::map<std::string, std::vector<std::string>> runners;
  std::vector<std::string> acquired;

 private:
  class Client;
  struct Waiting {
    std::string envelope;
    bool even_if_busy = false;
  };

  Task<HttpResponse> exchange(HttpRequest request);
  Task<HttpResponse> hold_poll(StringMap query);
  HttpResponse answer(Call call, const HttpRequest& request);

  std::deque<Waiting> messages_;
  std::map<std::string, std::string> names_by_id_;
  Notifier changed_;
};

}  // namespace harrier::daemon
