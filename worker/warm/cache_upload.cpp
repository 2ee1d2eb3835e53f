#include "worker/warm/cache_upload.hpp"

#include <algorithm>

#include "base/net/url.hpp"
#include "base/os/descriptors.hpp"

namespace harrier::worker {
namespace {

/// Twice the largest that actions/cache sends.
constexpr std::size_t largest_block = 256 << 20;

std::vector<std::string> listed_block_ids(std::string_view xml) {
  std::vector<std::string> ids;
  for (const std::string_view element : split(xml, '<')) {
    const auto parts = split_once(element, ">");
    if (parts && !trim(parts->second).empty()) ids.emplace_back(trim(parts->second));
  }
  return ids;
}

}  // namespace

HttpHeaders end_to_end_headers(const IgnoreCaseMap<std::string>& headers) {
  IgnoreCaseMap<std::string> kept = headers;
  for (const char* name : {"Host", "Connection", "Keep-Alive", "Transfer-Encoding", "Content-Length",
                           "Content-Encoding", "Accept-Encoding", "Expect", "Date"})
    kept.erase(name);
  return {kept.begin(), kept.end()};
}

Reply reply_like(HttpResponse response) {
  const HttpHeaders headers = end_to_end_headers(response.headers);
  return {response.status, {headers.begin(), headers.end()}, std::move(response.body)};
}

Task<std::shared_ptr<WarmDraft>> CacheUpload::receive(Exchange* exchange, HttpRequest* request, Mutex::Turn* memory) {
  std::shared_ptr<WarmDraft> draft;
  std::uint64_t written = 0;
  std::string_view piece;
  try {
    draft = std::make_shared<WarmDraft>(&store_, exchange->request().content_length.value_or(0));
    do {
      piece = co_await exchange->read_piece();
      write_all(draft->file(), piece);
      written += piece.size();
    } while (!piece.empty());
    request->long_body = {written,
                          [draft](std::uint64_t at, std::size_t count) { return read_at(draft->file(), at, count); }};
    co_return draft;
  } catch (const Refusal&) {
    throw;
  } catch (const Error& error) {
    log_debug("no copy of a cache entry is kept: {}", error.what());
  }
  *memory = co_await memory_.lock();
  if (draft) request->body = read_at(draft->file(), 0, written).append(piece);
  const std::string rest = co_await exchange->read_body(largest_block);
  request->body += rest;
  co_return nullptr;
}

Task<> CacheUpload::pass_on(Exchange* exchange) {
  const RequestHead& head = exchange->request();
  const IgnoreCaseMap<std::string> query = decode_query(head.query);
  const std::string operation = value_or_empty(query, "comp");
  HttpRequest request{.method = head.method,
                      .url = head.query.empty() ? url_ : url_ + (contains(url_, "?") ? '&' : '?') + head.query,
                      .headers = end_to_end_headers(head.headers),
                      .timeout = std::chrono::hours(6),
                      .stall_timeout = std::chrono::minutes(2)};
  const bool has_bytes = head.method == "PUT" && (operation.empty() || operation == "block");
  std::shared_ptr<WarmDraft> block;
  Mutex::Turn memory;
  if (has_bytes) {
    block = co_await receive(exchange, &request, &memory);
  } else {
    request.body = co_await exchange->read_body(largest_block);
  }
  const std::vector<std::string> ids =
      operation == "blocklist" ? listed_block_ids(request.body) : std::vector<std::string>(1);
  const std::string id = value_or_empty(query, "blockid");
  // Whatever the server does with it, an earlier block of that name is no longer known to be the server's.
  if (has_bytes) blocks_.erase(id);
  HttpResponse response = co_await http_.send(std::move(request));
  if (response.ok() && has_bytes) blocks_[id] = std::move(block);
  if (response.ok() && head.method == "PUT" && (operation.empty() || operation == "blocklist")) {
    etag_ = response.header("ETag");
    committed_.clear();
    for (const std::string& each : ids) committed_.push_back(blocks_[each]);
  }
  Reply reply = reply_like(std::move(response));
  co_await exchange->reply(std::move(reply));
}

Task<> CacheUpload::keep_as(CacheBlob blob) {
  // Otherwise it may be an entry of another branch, with the same key.
  if (etag_.empty() || etag_ != blob.etag) throw Error("the server does not show that its entry is this upload");
  const std::vector<std::shared_ptr<WarmDraft>> blocks = std::exchange(committed_, {});
  blocks_.clear();
  if (std::ranges::count(blocks, nullptr) != 0) throw Error("the disk had no room for all of it");
  CacheCopyWriter writer(&store_, blob.size);
  Task<> joining = run_blocking([&](const std::stop_token& stop) {
    for (const std::shared_ptr<WarmDraft>& block : blocks) {
      const std::uint64_t size = size_of_file(block->file());
      for (std::uint64_t at = 0; at < size && !stop.stop_requested(); at += cache_piece_size)
        writer.add(read_at(block->file(), at, cache_piece_size));
    }
  });
  co_await std::move(joining);
  writer.keep(blob);
}

}  // namespace harrier::worker
