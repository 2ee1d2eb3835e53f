#include "worker/warm/cache_download.hpp"

#include <deque>

namespace harrier::worker {
namespace {

using namespace std::chrono_literals;

/// As many as actions/cache itself asks Azure for.
constexpr std::size_t pieces_at_once = 8;
constexpr int attempts_for_piece = 6;
/// The action gives up after five seconds of silence. So these bytes are held back, to be sent one a second in a lull.
constexpr std::size_t reserve_size = 1024;

class BlobSender {
 public:
  BlobSender(const Loop& loop, CacheBlob blob, Exchange* exchange, HttpClient* http, link::WarmStore* store,
             link::WarmCount* count)
      : blob_(std::move(blob)), exchange_(*exchange), http_(*http), store_(*store), count_(*count), fetches_(loop) {}

  Task<> run() {
    if (exchange_.request().method == "HEAD") {
      co_await pass("");
      co_return;
    }
    Fd copy;
    keep_going_after([&] { copy = store_.open(blob_.copy_name()); });
    if (copy) co_await send_copy(&copy);
    ++(sent_ == blob_.size ? count_.hits : count_.misses);
    if (sent_ != blob_.size) {
      keep_going_after([&] { start_copy(copy); });
      co_await fetches_.run(send_rest());
      if (writer_) keep_going_after([&] { writer_->keep(blob_); });
    }
    // Only now, since the job may end once it has these.
    co_await exchange_.write(reserve_);
  }

 private:
  struct Piece {
    std::uint64_t begin;
    std::size_t size;
    std::string bytes;
    bool has_ended = false;
    std::string failure;
  };

  /// A fault of the disk costs the copy, and not the job its cache.
  void keep_going_after(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      log_debug("no copy of a cache entry is kept: {}", error.what());
      ++count_.faults;
      writer_.reset();
    }
  }

  /// Each piece is read and checked while the one before it is sent.
  Task<> send_copy(const Fd* copy) {
    for (std::optional<std::string> next = ""; next && sent_ < blob_.size;) {
      const std::string piece = *std::exchange(next, std::nullopt);
      sent_ += piece.size();
      count_.saved_bytes += piece.size();
      const auto read = [&](const std::stop_token&) {
        next = read_copied_piece(*copy, blob_.size, sent_ / cache_piece_size);
      };
      if (sent_ < blob_.size) fetches_.spawn(run_blocking(read));
      if (!piece.empty()) fetches_.spawn(pass(piece));
      co_await fetches_.join();
    }
  }

  void start_copy(const Fd& damaged) {
    if (damaged) {
      ++count_.faults;
      store_.remove(blob_.copy_name());
    }
    writer_.emplace(&store_, blob_.size);
    for (std::uint64_t index = 0; index < sent_ / cache_piece_size; ++index)
      writer_->add(read_copied_piece(damaged, blob_.size, index).value_or(""));
  }

  Task<> send_rest() {
    for (std::uint64_t asked = sent_; sent_ < blob_.size; pieces_.pop_front()) {
      for (; asked < blob_.size && pieces_.size() < pieces_at_once; asked += cache_piece_size) {
        pieces_.push_back({asked, std::min<std::uint64_t>(cache_piece_size, blob_.size - asked)});
        fetches_.spawn(fetch(&pieces_.back()));
      }
      co_await pass_on(&pieces_.front());
    }
  }

  Task<> pass(std::string_view bytes) {
    if (!written_at_) {
      Reply head{.headers = {{"Content-Type", "application/octet-stream"}}};
      co_await exchange_.begin_reply(std::move(head), blob_.size);
      written_at_ = SteadyClock::now();
    }
    if (bytes.size() > reserve_size) {
      co_await write_from_reserve(reserve_.size());
      const std::string_view most = bytes.substr(0, bytes.size() - reserve_size);
      co_await exchange_.write(most);
      bytes.remove_prefix(most.size());
    }
    reserve_ += bytes;
    if (reserve_.size() > reserve_size) co_await write_from_reserve(reserve_.size() - reserve_size);
  }

  Task<> write_from_reserve(std::size_t count) {
    const std::string_view bytes(reserve_.data(), count);
    co_await exchange_.write(bytes);
    reserve_.erase(0, count);
    written_at_ = SteadyClock::now();
  }

  Task<> pass_on(const Piece* piece) {
    for (std::size_t passed = 0; !piece->has_ended || passed < piece->bytes.size();) {
      const std::string_view fresh = std::string_view(piece->bytes).substr(passed);
      passed += fresh.size();
      if (fresh.empty()) {
        co_await progressed_.wait_for(1s);
      } else {
        co_await pass(fresh);
      }
      if (written_at_ && elapsed_since(*written_at_) >= 1s && reserve_.size() > 1) co_await write_from_reserve(1);
    }
    if (!piece->failure.empty()) throw Error("cannot fetch a cache entry: {}", piece->failure);
    sent_ += piece->size;
    if (writer_) keep_going_after([&] { writer_->add(piece->bytes); });
  }

  Task<> fetch(Piece* piece) {
    // It is read while it grows, so it must not move.
    piece->bytes.reserve(piece->size);
    for (int attempt = 1; attempt <= attempts_for_piece; ++attempt) {
      try {
        co_await fetch_once(piece);
        piece->failure.clear();
        break;
      } catch (const NetworkError& error) {
        piece->failure = error.what();
      } catch (const Error& error) {
        piece->failure = error.what();
        break;
      }
      co_await sleep_for(250ms * attempt);
    }
    piece->has_ended = true;
    progressed_.notify_all();
  }

  Task<> fetch_once(Piece* piece) {
    if (piece->bytes.size() == piece->size) co_return;
    const std::string range =
        fmt::format("bytes={}-{}", piece->begin + piece->bytes.size(), piece->begin + piece->size - 1);
    HttpRequest request{.url = blob_.url,
                        .headers = {{"Range", range}, {"If-Match", blob_.etag}},
                        .timeout = 30min,
                        .stall_timeout = 30s};
    request.on_body = [this, piece](std::string_view bytes) {
      if (piece->bytes.size() + bytes.size() > piece->size) throw Error("the server sends more than it was asked for");
      piece->bytes += bytes;
      progressed_.notify_all();
    };
    const HttpResponse reply = co_await http_.send(std::move(request));
    if (piece->bytes.size() != piece->size)
      throw NetworkError(NetworkError::Kind::broken, fmt::format("HTTP {}", reply.status));
  }

  CacheBlob blob_;
  Exchange& exchange_;
  HttpClient& http_;
  link::WarmStore& store_;
  link::WarmCount& count_;
  std::uint64_t sent_ = 0;
  std::string reserve_;
  /// Absent until the reply has begun.
  std::optional<SteadyClock::time_point> written_at_;
  std::optional<CacheCopyWriter> writer_;
  std::deque<Piece> pieces_;
  Notifier progressed_;
  TaskGroup fetches_;
};

}  // namespace

Task<std::optional<CacheBlob>> describe_blob(HttpClient* http, std::string url) {
  std::optional<CacheBlob> blob;
  try {
    HttpRequest request{.method = "HEAD", .url = url, .timeout = 20s, .on_body = [](std::string_view) {}};
    const HttpResponse reply = co_await http->send(std::move(request));
    const std::int64_t size = parse_integer(reply.header("Content-Length")).value_or(0);
    if (reply.ok() && size > 0 && !reply.header("ETag").empty() && iequals(reply.header("Accept-Ranges"), "bytes"))
      blob = CacheBlob{std::move(url), reply.header("ETag"), static_cast<std::uint64_t>(size)};
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
  co_return blob;
}

Task<> send_blob(CacheBlob blob, Exchange* exchange, HttpClient* http, link::WarmStore* store, link::WarmCount* count) {
  const Loop loop = co_await current_loop;
  BlobSender sender(loop, std::move(blob), exchange, http, store, count);
  co_await sender.run();
}

}  // namespace harrier::worker
