#include "base/net/curl_multi.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <map>

#include <set>
#include "base/error.hpp"

namespace harrier {
namespace asio = boost::asio;

class CurlMulti::Driver : public std::enable_shared_from_this<Driver> {
 public:
  struct Outcome {
    Event done;
    CURLcode code = CURLE_OK;
  };

  explicit Driver(const Loop& loop) : timer_(loop) {
    static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (initialised != CURLE_OK) throw Error("cannot start libcurl: {}", curl_easy_strerror(initialised));
    multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, this);
    // The default follows the transfers under way, and would close connections between two calls.
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 4096L);
  }

  void shut_down() {
    curl_multi_cleanup(std::exchange(multi, nullptr));
    while (!watches_.empty()) forget(watches_.begin()->first);
    timer_.cancel();
  }

  CURLM* multi = nullptr;
  std::map<CURL*, std::shared_ptr<Outcome>> outcomes;

 private:
  struct Watch {
    /// libcurl's own, of whatever kind: it is only waited on.
    asio::ip::tcp::socket descriptor;
    int wanted = 0;
    std::set<asio::socket_base::wait_type> armed;
  };

  static int on_socket(CURL*, curl_socket_t socket, int what, void* self, void*) {
    auto& driver = *static_cast<Driver*>(self);
    if (what == CURL_POLL_REMOVE) {
      driver.forget(socket);
      return 0;
    }
    std::shared_ptr<Watch>& watch = driver.watches_[socket];
    if (!watch) {
      watch = std::make_shared<Watch>(Watch{asio::ip::tcp::socket(driver.timer_.get_executor())});
      boost::system::error_code ignored;
      watch->descriptor.assign(asio::ip::tcp::v4(), socket, ignored);
    }
    watch->wanted = what;
    driver.arm(watch);
    return 0;
  }

  static int on_timer(CURLM*, long milliseconds, void* self) {
    auto& driver = *static_cast<Driver*>(self);
    driver.timer_.cancel();
    if (milliseconds < 0 || driver.multi == nullptr) return 0;
    driver.timer_.expires_after(Duration(milliseconds));
    driver.timer_.async_wait([alive = driver.shared_from_this()](boost::system::error_code error) {
      if (!error) alive->act(CURL_SOCKET_TIMEOUT, 0);
    });
    return 0;
  }

  void forget(curl_socket_t socket) {
    const auto found = watches_.find(socket);
    if (found == watches_.end()) return;
    found->second->wanted = 0;
    boost::system::error_code ignored;
    found->second->descriptor.release(ignored);
    watches_.erase(found);
  }

  void arm(const std::shared_ptr<Watch>& watch) {
    wait(watch, asio::socket_base::wait_read, CURL_POLL_IN, CURL_CSELECT_IN);
    wait(watch, asio::socket_base::wait_write, CURL_POLL_OUT, CURL_CSELECT_OUT);
    // Windows tells of a refused connection only so.
    wait(watch, asio::socket_base::wait_error, CURL_POLL_OUT, CURL_CSELECT_OUT);
  }

  void wait(const std::shared_ptr<Watch>& watch, asio::socket_base::wait_type kind, int direction, int event) {
    if ((watch->wanted & direction) == 0 || !watch->armed.insert(kind).second) return;
    watch->descriptor.async_wait(
        kind, [alive = shared_from_this(), watch, kind, direction, event](boost::system::error_code error) {
          watch->armed.erase(kind);
          if (error || (watch->wanted & direction) == 0) return;
          alive->act(watch->descriptor.native_handle(), event);
          alive->arm(watch);
        });
  }

  void act(curl_socket_t socket, int events) {
    if (multi == nullptr) return;
    int count = 0;
    curl_multi_socket_action(multi, socket, events, &count);
    while (const CURLMsg* message = curl_multi_info_read(multi, &count)) {
      const auto found = outcomes.find(message->easy_handle);
      if (message->msg != CURLMSG_DONE || found == outcomes.end()) continue;
      found->second->code = message->data.result;
      found->second->done.set();
    }
  }

  asio::steady_timer timer_;
  std::map<curl_socket_t, std::shared_ptr<Watch>> watches_;
};

CurlMulti::CurlMulti(const Loop& loop) : driver_(std::make_shared<Driver>(loop)) {}

CurlMulti::~CurlMulti() {
  driver_->shut_down();
}

Task<CURLcode> CurlMulti::perform(CURL* easy) {
  const auto outcome = std::make_shared<Driver::Outcome>();
  const CURLMcode added = curl_multi_add_handle(driver_->multi, easy);
  if (added != CURLM_OK) throw Error("cannot start a request: {}", curl_multi_strerror(added));
  driver_->outcomes[easy] = outcome;
  co_await outcome->done.wait();
  co_return outcome->code;
}

void CurlMulti::remove(CURL* easy) {
  if (driver_->outcomes.erase(easy) != 0) curl_multi_remove_handle(driver_->multi, easy);
}

}  // namespace harrier
