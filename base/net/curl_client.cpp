#include "base/net/curl_client.hpp"

#include <array>

#include "base/log.hpp"
#include "base/net/connection_turns.hpp"
#include "base/net/curl_multi.hpp"
#include "base/net/proxy.hpp"
#include "base/net/trust_store.hpp"
#include "base/net/websocket.hpp"
#include "base/os/host.hpp"
#include "base/os/sockets.hpp"

namespace harrier {
namespace {

constexpr std::size_t largest_reply = 256 << 20;
constexpr long connect_timeout_seconds = 30;
constexpr Duration longest_wait_for_connection{250};
constexpr Duration longest_near_call{10};
constexpr long upload_piece_size = 256 << 10;

// Ubuntu 22.04's libcurl lacks the options that took the place of these.
CURL_IGNORE_DEPRECATION(constexpr CURLoption allowed_protocols = CURLOPT_PROTOCOLS;
                        constexpr CURLoption allowed_redirects = CURLOPT_REDIR_PROTOCOLS;)

using Share = std::unique_ptr<CURLSH, CURLSHcode (*)(CURLSH*)>;

/// A job opens several connections to each host, and all but the first can then skip the certificates.
Share share_tls_sessions() {
  Share share(curl_share_init(), curl_share_cleanup);
  curl_share_setopt(share.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
  return share;
}

struct Network {
  CurlMulti multi;
  std::unique_ptr<TrustStore> trust;
  ProxySettings proxies;
  Share sessions = share_tls_sessions();
};

void check_header(std::string_view name, std::string_view value) {
  if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos) {
    throw Error("the value for the header {} holds a line break; if it is a token, copy it again as one line", name);
  }
}

/// One easy handle: a request, or the connection under a WebSocket.
class Transfer final : public ByteStream {
 public:
  Transfer(Network* network, const std::string& url) : network_(network) {
    const std::optional<Url> parsed = Url::parse(url);
    if (!parsed) throw Error("'{}' is not a usable URL", printable_url(url));
    host_ = parsed->authority();
    const ProxyAddress proxy = ProxyAddress::parse(network->proxies.proxy_for(*parsed));
    proxy_ = proxy.url_with_port();
    set(CURLOPT_URL, url.c_str());
    set(allowed_protocols, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
    set(CURLOPT_PROXY, proxy_.c_str());
    // libcurl decodes these two, and quotes the URL in its errors.
    if (!proxy.user.empty()) set(CURLOPT_PROXYUSERNAME, proxy.user.c_str());
    if (!proxy.password.empty()) set(CURLOPT_PROXYPASSWORD, proxy.password.c_str());
    set(CURLOPT_NOPROXY, "");
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    // With HTTP/2 all runners would share one connection, and its fate.
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_SHARE, network->sessions.get());
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_CONNECTTIMEOUT, connect_timeout_seconds);
    // Without this, dropping a transfer blocks the loop until its name lookup returns. A libcurl before 7.87 lacks it.
    curl_easy_setopt(easy_.get(), CURLOPT_QUICK_EXIT, 1L);
    set(CURLOPT_ERRORBUFFER, detail_.data());
    network->trust->apply_to(easy_.get());
    set(CURLOPT_OPENSOCKETFUNCTION, on_open_socket);
  }

  ~Transfer() override { network_->multi.remove(easy_.get()); }

  Task<HttpResponse> exchange(HttpRequest request) {
    request_ = std::move(request);
    describe_request();
    co_await perform();
    response_.status = static_cast<int>(info(CURLINFO_RESPONSE_CODE));
    co_return std::move(response_);
  }

  Task<> connect() {
    set(CURLOPT_CONNECT_ONLY, 1L);
    set(CURLOPT_HTTPPROXYTUNNEL, 1L);
    co_await perform();
  }

  const std::string& host() const { return host_; }

  /// Zero if it used a connection that was open.
  Duration handshake_time() const {
    curl_off_t microseconds = 0;
    if (info(CURLINFO_NUM_CONNECTS) != 0) curl_easy_getinfo(easy_.get(), CURLINFO_APPCONNECT_TIME_T, &microseconds);
    return std::chrono::ceil<Duration>(std::chrono::microseconds(microseconds));
  }

  /// From when its connection was ready.
  Duration call_time() const {
    curl_off_t ready = 0;
    curl_off_t ended = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_PRETRANSFER_TIME_T, &ready);
    curl_easy_getinfo(easy_.get(), CURLINFO_TOTAL_TIME_T, &ended);
    return std::chrono::floor<Duration>(std::chrono::microseconds(ended - ready));
  }

  int socket() const override {
    curl_socket_t active = CURL_SOCKET_BAD;
    curl_easy_getinfo(easy_.get(), CURLINFO_ACTIVESOCKET, &active);
    return static_cast<int>(active);
  }

  Result read(void* buffer, std::size_t size) override {
    std::size_t count = 0;
    const CURLcode code = curl_easy_recv(easy_.get(), buffer, size, &count);
    return {count, code == CURLE_AGAIN};
  }

  Result write(const void* bytes, std::size_t size) override {
    std::size_t count = 0;
    const CURLcode code = curl_easy_send(easy_.get(), bytes, size, &count);
    return {count, code == CURLE_AGAIN};
  }

 private:
  template <typename T>
  void set(CURLoption option, T value) {
    const CURLcode code = curl_easy_setopt(easy_.get(), option, value);
    if (code != CURLE_OK) {
      throw Error("libcurl refuses option {} ({}); Harrier needs 7.81 or later", static_cast<int>(option),
                  curl_easy_strerror(code));
    }
  }

  long info(CURLINFO what) const {
    long value = 0;
    curl_easy_getinfo(easy_.get(), what, &value);
    return value;
  }

  void add_header(const std::string& line) { headers_.reset(curl_slist_append(headers_.release(), line.c_str())); }

  void describe_request() {
    // An empty value removes what libcurl would add on its own.
    IgnoreCaseMap<std::string> headers{{"Accept", ""}, {"Content-Type", ""}, {"Expect", ""}};
    for (const auto& [name, value] : request_.headers) headers[name] = value;
    for (const auto& [name, value] : headers) {
      check_header(name, value);
      add_header(value.empty() ? name + ':' : name + ": " + value);
    }
    set(CURLOPT_HTTPHEADER, headers_.get());
    if (request_.long_body) {
      set(CURLOPT_POST, 1L);
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.long_body->size));
      set(CURLOPT_UPLOAD_BUFFERSIZE, upload_piece_size);
      set(CURLOPT_READFUNCTION, on_read);
      set(CURLOPT_READDATA, this);
      set(CURLOPT_SEEKFUNCTION, on_seek);
      set(CURLOPT_SEEKDATA, this);
    } else if (!request_.body.empty() || request_.method == "POST" || request_.method == "PUT" ||
               request_.method == "PATCH") {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
      set(CURLOPT_POSTFIELDS, request_.body.data());
    }
    if (request_.needs_new_connection) set(CURLOPT_FRESH_CONNECT, 1L);
    if (request_.method == "HEAD") set(CURLOPT_NOBODY, 1L);
    if (request_.method != "GET") set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request_.timeout.count()));
    if (request_.stall_timeout > Duration::zero()) {
      set(CURLOPT_LOW_SPEED_LIMIT, 1L);
      set(CURLOPT_LOW_SPEED_TIME, static_cast<long>((request_.stall_timeout.count() + 999) / 1000));
    }
    if (request_.follow_redirects) {
      set(CURLOPT_FOLLOWLOCATION, 1L);
      set(CURLOPT_MAXREDIRS, 10L);
      set(allowed_redirects, long{CURLPROTO_HTTPS | (istarts_with(request_.url, "https:") ? 0 : CURLPROTO_HTTP)});
    }
    if (!request_.on_body) set(CURLOPT_ACCEPT_ENCODING, "gzip");
    set(CURLOPT_HEADERFUNCTION, on_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, on_data);
    set(CURLOPT_WRITEDATA, this);
  }

  Task<> perform() {
    const CURLcode code = co_await network_->multi.perform(easy_.get());
    if (sink_failure_) std::rethrow_exception(sink_failure_);
    if (code != CURLE_OK) throw explain(code);
  }

  NetworkError explain(CURLcode code) const {
    using Kind = NetworkError::Kind;
    const std::string detail = detail_[0] != '\0' ? detail_.data() : curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
      const bool by_date = contains(detail, "expired") || contains(detail, "not yet valid");
      return {Kind::untrusted,
              fmt::format("the certificate of {} is not trusted ({}); {}", host_, detail,
                          by_date ? "check this host's clock, which reads " + format_time(WallClock::now(), 0)
                                  : "if a private CA issued it, name that CA's file in SSL_CERT_FILE or --ca-file")};
    }
    if (const long answer = info(CURLINFO_HTTP_CONNECTCODE); !proxy_.empty() && answer / 100 != 2) {
      return {Kind::unreachable,
              fmt::format("cannot reach {} through the proxy {} ({}); check https_proxy, its credentials and no_proxy",
                          host_, proxy_, answer != 0 ? fmt::format("HTTP {}", answer) : detail)};
    }
    if (code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT) {
      return {code == CURLE_OPERATION_TIMEDOUT ? Kind::timeout : Kind::unreachable,
              fmt::format("cannot reach {} ({}); check the URL, the network, and https_proxy if this host needs one",
                          host_, detail)};
    }
    return {Kind::broken, fmt::format("the connection to {} failed ({})", host_, detail)};
  }

  static curl_socket_t on_open_socket(void*, curlsocktype, curl_sockaddr* address) {
    return open_socket(address->family, address->socktype, address->protocol);
  }

  static std::size_t on_header(char* bytes, std::size_t, std::size_t size, void* self) {
    auto& headers = static_cast<Transfer*>(self)->response_.headers;
    const std::string_view line(bytes, size);
    if (line.starts_with("HTTP/")) {
      headers.clear();
    } else if (const auto pair = split_once(line, ":")) {
      std::string& value = headers[std::string(pair->first)];
      value.append(value.empty() ? "" : ", ").append(trim(pair->second));
    }
    return size;
  }

  static std::size_t on_data(char* bytes, std::size_t, std::size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      if (transfer.request_.on_body && transfer.info(CURLINFO_RESPONSE_CODE) / 100 == 2) {
        transfer.request_.on_body({bytes, size});
      } else if (transfer.response_.body.append(bytes, size).size() > largest_reply) {
        throw Error("the reply of {} is larger than the limit of {} bytes", transfer.host_, largest_reply);
      }
      return size;
    } catch (...) {
      transfer.sink_failure_ = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  static std::size_t on_read(char* room, std::size_t, std::size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      const BodySource& source = transfer.request_.long_body.value();
      const std::size_t wanted = std::min<std::uint64_t>(size, source.size - transfer.sent_);
      if (source.read(transfer.sent_, wanted).copy(room, wanted) != wanted)
        throw Error("the body of a request to {} is cut short", transfer.host_);
      transfer.sent_ += wanted;
      return wanted;
    } catch (...) {
      transfer.sink_failure_ = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  /// libcurl starts again by itself when a kept connection turns out to be dead.
  static int on_seek(void* self, curl_off_t offset, int) {
    static_cast<Transfer*>(self)->sent_ = offset;
    return CURL_SEEKFUNC_OK;
  }

  Network* network_;
  std::string host_;
  std::string proxy_;
  HttpRequest request_;
  std::uint64_t sent_ = 0;
  HttpResponse response_;
  std::exception_ptr sink_failure_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{curl_easy_init(), curl_easy_cleanup};
};

class CurlClient final : public HttpClient {
 public:
  CurlClient(const Loop& loop, const StringMap& environment, const HttpClientOptions& options)
      : network_{CurlMulti(loop), make_trust_store(environment, options.private_ca_pem),
                 ProxySettings::from_environment(environment)},
        shares_connections_(options.shares_connections) {}

  Task<HttpResponse> send(HttpRequest request) override {
    const std::string call = log_level() == LogLevel::debug ? request.method + ' ' + printable_url(request.url) : "";
    Transfer transfer(&network_, request.url);
    ConnectionTurns::Turn turn;
    if (shares_connections_) turn = co_await turns_[transfer.host()].take();
    HttpResponse response = co_await transfer.exchange(std::move(request));
    Duration& quickest = quickest_calls_.try_emplace(transfer.host(), Duration::max()).first->second;
    quickest = std::min(quickest, transfer.call_time());
    // A slow handshake may have been one that lost a packet.
    if (const Duration took = transfer.handshake_time(); turn && took > Duration::zero())
      turn->note_handshake(std::min(took, longest_wait_for_connection));
    log_debug("{}: {} {}{}", call, response.status, response.header("x-github-request-id"),
              response.header("x-vss-e2eid"));
    co_return response;
  }

  Task<std::unique_ptr<WebSocketSender>> open_websocket(std::string url, HttpHeaders headers) override {
    std::optional<Url> target = Url::parse(url);
    if (!target) throw Error("'{}' is not a usable URL", printable_url(url));
    for (const auto& [name, value] : headers) check_header(name, value);
    target->scheme = target->scheme == "ws" || target->scheme == "http" ? "http" : "https";
    auto transfer = std::make_unique<Transfer>(&network_, target->origin());
    co_await transfer->connect();
    Task<std::unique_ptr<WebSocketSender>> opening = start_websocket(std::move(transfer), *target, std::move(headers));
    co_return co_await std::move(opening);
  }

  bool is_distant(std::string_view url) const override {
    const auto found = quickest_calls_.find(Url::parse(url).value_or(Url()).authority());
    return found != quickest_calls_.end() && found->second > longest_near_call;
  }

 private:
  Network network_;
  bool shares_connections_;
  std::map<std::string, ConnectionTurns> turns_;
  std::map<std::string, Duration> quickest_calls_;
};

}  // namespace

std::unique_ptr<HttpClient> make_http_client(const Loop& loop, const HttpClientOptions& options) {
  return std::make_unique<CurlClient>(loop, options.environment ? *options.environment : current_environment(),
                                      options);
}

}  // namespace harrier
