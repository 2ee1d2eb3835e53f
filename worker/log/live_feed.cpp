#include "worker/log/live_feed.hpp"

#include "base/log.hpp"
#include "base/text/unicode.hpp"
#include "protocol/job/results_client.hpp"

namespace harrier::worker {
namespace {

using namespace std::chrono_literals;

// The official runner's limits, which GitHub is known to take.
constexpr std::size_t longest_line = 1024;
constexpr std::size_t most_waiting_lines = 1024;
constexpr std::size_t most_lines_in_message = 100;
constexpr std::size_t most_lines_in_round = 500;
constexpr Duration between_rounds = 250ms;
constexpr Duration socket_limit = 30s;

}  // namespace

LiveFeed::LiveFeed(HttpClient* http, std::string url, HttpHeaders headers)
    : http_(http), url_(std::move(url)), headers_(std::move(headers)) {}

bool LiveFeed::add(const std::string& step_id, std::uint64_t number, std::string_view line) {
  if ((url_.empty() && !post_) || waiting_lines_ >= most_waiting_lines) return false;
  const bool continues = !batches_.empty() && batches_.back().step_id == step_id &&
                         batches_.back().lines.size() < most_lines_in_message &&
                         batches_.back().start_line + batches_.back().lines.size() == number;
  if (!continues) batches_.push_back({step_id, number, {}});
  std::string& shown = batches_.back().lines.emplace_back(utf16_prefix(line, longest_line));
  const bool is_whole = shown.size() == line.size();
  if (!is_whole) shown += "...";
  if (++waiting_lines_ == 1) changed_.notify_all();
  return is_whole;
}

Task<> LiveFeed::run() {
  for (protocol::Backoff backoff({.first_wait = 500ms, .longest_wait = 10min}); !url_.empty() || post_;) {
    try {
      Task<bool> sending = url_.empty() ? send_batches(post_) : connect_and_send();
      co_await std::move(sending);
    } catch (const Error& error) {
      log_debug("live feed: {}", error.what());
    }
    if (post_ && !std::exchange(url_, "").empty()) continue;
    if (std::exchange(has_sent_, false)) backoff.reset();
    const bool finishing = co_await finishing_.wait_for(backoff.next_wait());
    if (finishing) break;
  }
  finished_.set();
}

Task<bool> LiveFeed::connect_and_send() {
  Task<std::optional<std::unique_ptr<WebSocketSender>>> opening =
      with_timeout(http_->open_websocket(url_, headers_), socket_limit);
  const std::optional<std::unique_ptr<WebSocketSender>> socket = co_await std::move(opening);
  if (socket) co_await race(send_over(socket->get()), (*socket)->read_until_closed());
  co_return socket.has_value();
}

Task<> LiveFeed::send_over(WebSocketSender* socket) {
  Task<bool> sending = send_batches(std::bind_front(&WebSocketSender::send_text, socket));
  const bool sent_all = co_await std::move(sending);
  if (sent_all) co_await with_timeout(socket->close(), socket_limit);
}

Task<bool> LiveFeed::send_batches(Post send) {
  while (!finishing_.is_set() || !batches_.empty()) {
    while (batches_.empty() && !finishing_.is_set()) co_await changed_.wait();
    for (std::size_t sent = 0; !batches_.empty() && sent < most_lines_in_round;) {
      const Batch batch = std::move(batches_.front());
      batches_.pop_front();
      waiting_lines_ -= batch.lines.size();
      sent += batch.lines.size();
      Task<> sending = send(protocol::feed_message(batch.step_id, batch.start_line, batch.lines));
      const bool in_time = co_await with_timeout(std::move(sending), socket_limit);
      if (!in_time) co_return false;
    }
    co_await finishing_.wait_for(between_rounds);
    has_sent_ = true;
  }
  finished_.set();
  co_return true;
}

Task<> LiveFeed::finish() {
  finishing_.set();
  changed_.notify_all();
  co_await finished_.wait_for(1s);
}

}  // namespace harrier::worker
