#include "hub/store/blobs.hpp"

#include "base/crypto/crypto.hpp"
#include "base/net/url.hpp"
#include "base/os/descriptors.hpp"
#include "base/text/encoding.hpp"

namespace harrier::hub {
namespace {

constexpr std::chrono::hours url_time{1};
constexpr std::size_t piece_bytes = 256 << 10;
constexpr std::size_t max_blocks = 50'000;

Refusal azure_refusal(int status, const std::string& code, std::string_view message) {
  return Refusal(Reply{
      .status = status,
      .headers = {{"Content-Type", "application/xml"}, {"x-ms-error-code", code}},
      .body =
          fmt::format(R"(<?xml version="1.0" encoding="utf-8"?><Error><Code>{}</Code><Message>{}</Message></Error>)",
                      code, message)});
}

Refusal too_large(std::uint64_t limit) {
  return azure_refusal(413, "RequestBodyTooLarge", fmt::format("Only {} more bytes fit here.", limit));
}

/// A file's times change when it is used, and its number may once have been another's. So this also has both ends,
/// where archives keep their checksums.
std::string etag_of(const fs::path& path) {
  constexpr std::uint64_t end_bytes = 64 << 10;
  const Fd file = open_for_reading(path);
  const std::uint64_t size = fs::file_size(path);
  const std::string ends =
      read_at(file.get(), 0, end_bytes) + read_at(file.get(), size - std::min(size, end_bytes), end_bytes);
  return fmt::format("\"{:x}-{:x}-{}\"", number_of_file(file.get()), size, hex_encode(sha256(ends)).substr(0, 32));
}

/// A request's body, on disk.
struct Upload {
  TemporaryPath file;
  std::uint64_t length = 0;
};

/// Copies all of `source` from `offset` on to `target` at `target_offset`; gives the offset after it.
std::uint64_t copy_into(int target, std::uint64_t target_offset, const fs::path& source, std::uint64_t offset) {
  const Fd input = open_for_reading(source);
  for (std::string piece; !(piece = read_at(input.get(), offset, piece_bytes)).empty(); offset += piece.size()) {
    write_at(target, target_offset, piece);
    target_offset += piece.size();
  }
  return target_offset;
}

void append_upload(Blob& blob, const Upload& upload) {
  const bool has_bom = blob.is_log && read_at(open_for_reading(upload.file.path()).get(), 0, 3) == utf8_bom;
  blob.file_size = copy_into(blob.output.get(), blob.file_size, upload.file.path(), has_bom ? utf8_bom.size() : 0);
  blob.length += upload.length;
}

void put_blob(Blob& blob, const Call& call, const Upload& upload) {
  const std::string type_name = call.header("x-ms-blob-type");
  const Blob::Type type = type_name == "AppendBlob" ? Blob::Type::append : Blob::Type::block;
  if (type_name != "AppendBlob" && type_name != "BlockBlob") {
    throw azure_refusal(400, "MissingRequiredHeader", "x-ms-blob-type must be BlockBlob or AppendBlob.");
  }
  if (type == Blob::Type::append && upload.length != 0) {
    throw azure_refusal(400, "InvalidHeaderValue", "An append blob is created empty.");
  }
  if (blob.type != Blob::Type::absent && call.header("If-None-Match") == "*") {
    throw azure_refusal(409, "BlobAlreadyExists", "The specified blob already exists.");
  }
  if (blob.type != Blob::Type::absent && blob.type != type) {
    throw azure_refusal(409, "InvalidBlobType", "The blob type is invalid for this operation.");
  }
  make_directories(blob.file.parent_path());
  blob.length = blob.file_size = 0;
  if (blob.is_log || type == Blob::Type::append) {
    blob.output = open_for_writing(blob.file);
    append_upload(blob, upload);
    if (type == Blob::Type::block) blob.output.close();
  } else {
    fs::rename(upload.file.path(), blob.file);
    blob.length = blob.file_size = upload.length;
  }
  blob.type = type;
  blob.sealed = false;
}

void check_appendable(const Blob& blob, const Call& call) {
  if (blob.type == Blob::Type::absent) throw azure_refusal(404, "BlobNotFound", "The specified blob does not exist.");
  if (blob.type != Blob::Type::append) {
    throw azure_refusal(409, "InvalidBlobType", "The blob type is invalid for this operation.");
  }
  const std::string position = call.header("x-ms-blob-condition-appendpos");
  if (!position.empty() && position != std::to_string(blob.length)) {
    throw azure_refusal(412, "AppendPositionConditionNotMet", "The append position condition specified was not met.");
  }
}

void seal(Blob& blob) {
  blob.sealed = true;
  blob.output.close();
}

/// As at Azure, which took less before this version of its API.
std::uint64_t largest_append(const Call& call) {
  const std::string version = call.header("x-ms-version");
  return !version.empty() && version < "2022-11-02" ? 4 << 20 : 100 << 20;
}

void append_block(Blob& blob, const Call& call, const Upload& block, Reply& reply) {
  check_appendable(blob, call);
  if (blob.sealed) throw azure_refusal(409, "BlobIsSealed", "The blob is sealed, and cannot be changed.");
  if (block.length == 0) throw azure_refusal(400, "InvalidHeaderValue", "A block cannot be empty.");
  if (blob.length + block.length > blob.limit) throw too_large(blob.limit - blob.length);
  reply.headers["x-ms-blob-append-offset"] = std::to_string(blob.length);
  append_upload(blob, block);
  if (call.query("seal") == "true") seal(blob);
}

void stage_block(Blob& blob, const Call& call, Upload upload) {
  const std::string id = call.query("blockid");
  if (id.empty() || id.size() > 128) throw azure_refusal(400, "InvalidQueryParameterValue", "blockid is not valid.");
  if (blob.staged.size() >= max_blocks)
    throw azure_refusal(409, "BlockCountExceedsLimit", "There are too many blocks.");
  if (const auto resent = blob.staged.extract(id)) blob.staged_length -= fs::file_size(resent.mapped().path());
  if (blob.staged_length + upload.length > blob.limit) throw too_large(blob.limit - blob.staged_length);
  blob.staged_length += upload.length;
  blob.staged.emplace(id, std::move(upload.file));
}

/// The texts of the `Latest`, `Uncommitted` and `Committed` elements, in order.
std::vector<std::string> listed_blocks(std::string_view xml) {
  std::vector<std::string> ids;
  for (const std::string_view element : split(xml, '<')) {
    const auto parts = split_once(element, ">");
    if (parts && (parts->first == "Latest" || parts->first == "Uncommitted" || parts->first == "Committed")) {
      ids.emplace_back(trim(parts->second));
    }
  }
  return ids;
}

Task<> commit_blocks(std::shared_ptr<Blob> blob, Exchange* exchange, TemporaryPath joined) {
  const std::string xml = co_await exchange->read_body(Router::max_body_bytes);
  if (blob->type == Blob::Type::append) throw azure_refusal(409, "InvalidBlobType", "The blob is an append blob.");
  const std::vector<std::string> ids = listed_blocks(xml);
  if (!ids.empty() && ids == blob->committed && blob->staged.empty()) co_return;
  std::vector<fs::path> files;
  std::uint64_t length = 0;
  for (const std::string& id : ids) {
    const auto block = blob->staged.find(id);
    if (block == blob->staged.end())
      throw azure_refusal(400, "InvalidBlockList", "The specified block list is invalid.");
    files.push_back(block->second.path());
    length += fs::file_size(files.back());
  }
  if (length > blob->limit) throw too_large(blob->limit);
  Task<> joining = run_blocking([&](const std::stop_token& stop) {
    const Fd output = open_for_writing(joined.path());
    std::uint64_t offset = 0;
    for (const fs::path& file : files) {
      if (!stop.stop_requested()) offset = copy_into(output.get(), offset, file, 0);
    }
  });
  co_await std::move(joining);
  make_directories(blob->file.parent_path());
  fs::rename(joined.path(), blob->file);
  blob->type = Blob::Type::block;
  blob->length = blob->file_size = length;
  blob->committed = ids;
  blob->staged.clear();
  blob->staged_length = 0;
}

std::string download_subject(std::string_view file, std::string_view name, std::string_view content_type) {
  return fmt::format("{}/{}/{}", percent_encode(file), percent_encode(name), percent_encode(content_type));
}

/// Narrows [begin, end) to what a `Range: bytes=FIRST-[LAST]` asks for. False if it asks for nothing of the kind.
bool apply_range(std::string_view range, std::uint64_t& begin, std::uint64_t& end) {
  const auto bounds = range.starts_with("bytes=") ? split_once(range.substr(6), "-") : std::nullopt;
  const auto first = bounds ? parse_integer(bounds->first) : std::nullopt;
  if (!first) return false;
  const auto last = bounds->second.empty() ? std::optional<std::int64_t>(INT64_MAX) : parse_integer(bounds->second);
  if (!last || *last < *first) return false;
  begin = static_cast<std::uint64_t>(*first);
  if (begin >= end) throw azure_refusal(416, "InvalidRange", "The range is past the blob's end.");
  end = std::min(end, static_cast<std::uint64_t>(*last) + 1);
  return true;
}

}  // namespace

Task<std::uint64_t> receive_body(Exchange* exchange, int file, std::uint64_t offset, std::uint64_t limit) {
  std::uint64_t length = 0;
  while (exchange->request().content_length.value_or(length) <= limit) {
    const std::string_view piece = co_await exchange->read_piece();
    if (piece.empty()) co_return length;
    write_at(file, offset + length, piece);
    length += piece.size();
  }
  throw too_large(limit);
}

void Blobs::add_routes(Router& router) {
  // The router does not outlive this object, so it need not own it.
  const std::shared_ptr<Blobs> self(std::shared_ptr<void>(), this);
  router.add("PUT", "/blobs/uploads/{id}", self, &Blobs::put);
  router.add("GET", "/blobs/downloads/{name}", self, &Blobs::get);
}

std::shared_ptr<Blob> Blobs::create(Blob blob) {
  blob.id = make_uuid();
  std::shared_ptr<Blob> created(new Blob(std::move(blob)), [blobs = blobs_](const Blob* ended) {
    blobs->erase(ended->id);
    delete ended;
  });
  (*blobs_)[created->id] = created;
  return created;
}

std::shared_ptr<Blob> Blobs::create_temporary(std::uint64_t limit) {
  TemporaryPath file = storage_.temporary();
  return create({.file = file.path(), .limit = limit, .owned_file = std::move(file)});
}

std::string Blobs::signed_query(std::string_view permission, std::string_view subject) const {
  const std::string expiry = format_time(WallClock::now() + url_time, 0);
  const std::string signature = identity_.signature_of(fmt::format("{}\n{}\n{}", permission, expiry, subject));
  return encode_query({{"sv", "2025-01-05"}, {"sp", std::string(permission)}, {"se", expiry}, {"sig", signature}});
}

void Blobs::check_signature(const Call& call, std::string_view permission, std::string_view subject) const {
  const std::string expiry = call.query("se");
  const std::string signature = identity_.signature_of(fmt::format("{}\n{}\n{}", permission, expiry, subject));
  if (!equal_in_constant_time(signature, call.query("sig")) || parse_time(expiry) < WallClock::now()) {
    throw azure_refusal(403, "AuthenticationFailed", "The URL's signature is wrong or has expired.");
  }
  if (!call.header("Authorization").empty()) {
    throw azure_refusal(401, "InvalidAuthenticationInfo", "A signed URL takes no Authorization header.");
  }
}

std::string Blobs::upload_url(const std::string& origin, const Blob& blob) const {
  return fmt::format("{}/blobs/uploads/{}?{}", origin, blob.id, signed_query("cw", blob.id));
}

std::string Blobs::download_url(const std::string& origin, const fs::path& file, const std::string& name,
                                const std::string& content_type) const {
  const std::string relative = file.lexically_relative(storage_.folder()).string();
  return fmt::format("{}/blobs/downloads/{}?{}&{}", origin, percent_encode(name),
                     encode_query({{"file", relative}, {"rsct", content_type}}),
                     signed_query("r", download_subject(relative, name, content_type)));
}

Task<> Blobs::put(Call* call) {
  check_signature(*call, "cw", call->part("id"));
  const auto found = blobs_->find(call->part("id"));
  if (found == blobs_->end()) throw azure_refusal(404, "ContainerNotFound", "The upload, or its job, has ended.");
  const std::shared_ptr<Blob> blob = found->second.lock();
  if (!call->exchange->request().content_length) {
    throw azure_refusal(411, "MissingContentLengthHeader", "Content-Length is missing.");
  }
  const std::string operation = call->query("comp");
  Reply reply{.status = 201, .headers = {{"x-ms-request-id", make_uuid()}}};
  if (operation == "blocklist") {
    Task<> committing = commit_blocks(blob, call->exchange, storage_.temporary());
    co_await std::move(committing);
  } else if (operation == "seal") {
    check_appendable(*blob, *call);
    seal(*blob);
    reply.status = 200;
    reply.headers["x-ms-blob-sealed"] = "true";
  } else if (operation.empty() || operation == "block" || operation == "appendblock") {
    // The blob changes only once the whole body is here, so a request that breaks off leaves nothing of itself.
    Upload upload{.file = storage_.temporary()};
    const Fd file = open_for_writing(upload.file.path());
    const std::uint64_t limit = operation == "appendblock" ? largest_append(*call) : blob->limit;
    upload.length = co_await receive_body(call->exchange, file.get(), 0, limit);
    if (operation.empty()) put_blob(*blob, *call, upload);
    if (operation == "appendblock") append_block(*blob, *call, upload, reply);
    if (operation == "block") stage_block(*blob, *call, std::move(upload));
  } else {
    throw azure_refusal(400, "InvalidQueryParameterValue", "comp names no operation that the hub has.");
  }
  if (!blob->is_log && blob->type == Blob::Type::block) reply.headers["ETag"] = etag_of(blob->file);
  if (blob->on_change && blob->type != Blob::Type::absent) blob->on_change(*blob);
  co_await call->exchange->reply(std::move(reply));
}

Task<> Blobs::get(Call* call) {
  const std::string& name = call->part("name");
  check_signature(*call, "r", download_subject(call->query("file"), name, call->query("rsct")));
  const fs::path path = storage_.folder() / call->query("file");
  if (!is_file(path)) throw azure_refusal(404, "BlobNotFound", "The specified blob does not exist.");
  const Fd file = open_for_reading(path);
  const std::uint64_t size = fs::file_size(path);
  std::uint64_t offset = 0;
  std::uint64_t end = size;
  Reply head;
  head.headers["Content-Type"] = call->query("rsct");
  head.headers["Content-Disposition"] = "attachment; filename*=UTF-8''" + percent_encode(name);
  head.headers["Accept-Ranges"] = "bytes";
  const std::string& etag = head.headers["ETag"] = etag_of(path);
  if (const std::string wanted = call->header("If-Match"); !wanted.empty() && wanted != "*" && wanted != etag)
    throw azure_refusal(412, "ConditionNotMet", "The blob has changed.");
  if (apply_range(call->header("Range"), offset, end)) {
    head.status = 206;
    head.headers["Content-Range"] = fmt::format("bytes {}-{}/{}", offset, end - 1, size);
  }
  co_await call->exchange->begin_reply(std::move(head), end - offset);
  while (offset < end && call->exchange->request().method != "HEAD") {
    const std::string piece = read_at(file.get(), offset, std::min<std::uint64_t>(piece_bytes, end - offset));
    if (piece.empty()) throw Error("{} has shrunk", path.string());
    co_await call->exchange->write(piece);
    offset += piece.size();
  }
}

}  // namespace harrier::hub
