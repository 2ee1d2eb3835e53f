#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "base/net/http.hpp"

namespace harrier::worker {

/// Shows a job's lines as they are printed. It drops some rather than hold the job up: the stored log is the record.
class LiveFeed {
 public:
  /// With an empty `url` it sends nothing. `http` must outlive it.
  LiveFeed(HttpClient* http, std::string url, HttpHeaders headers);

  /// Sends one message, or throws Error.
  using Post = std::function<Task<>(std::string message)>;
  /// For when there is no socket, or it has failed.
  void fall_back_on(Post post) { post_ = std::move(post); }

  /// `number` counts from 1 within the step. False if the line is dropped or cut.
  bool add(const std::string& step_id, std::uint64_t number, std::string_view line);
  /// Until it has been finished or is cancelled.
  Task<> run();
  /// Sends what waits, if that can be done in a moment.
  Task<> finish();

 private:
  /// Lines of one step with no gap between them.
  struct Batch {
    std::string step_id;
    std::uint64_t start_line;
    std::vector<std::string> lines;
  };

  Task<bool> connect_and_send();
  Task<> send_over(WebSocketSender* socket);
  /// False if a message took too long.
  Task<bool> send_batches(Post send);

  HttpClient* http_;
  std::string url_;
  HttpHeaders headers_;
  Post post_;
  std::deque<Batch> batches_;
  std::size_t waiting_lines_ = 0;
  bool has_sent_ = false;
  Notifier changed_;
  Event finishing_;
  Event finished_;
};

}  // namespace harrier::worker
