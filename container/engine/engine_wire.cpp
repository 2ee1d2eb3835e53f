#include "container/engine/engine_wire.hpp"

#include <array>

#include "base/os/descriptors.hpp"
#include "base/os/local_socket.hpp"

namespace harrier::container {
namespace {

constexpr std::size_t piece_size = 64 << 10;
constexpr std::size_t longest_head = 64 << 10;
constexpr std::size_t longest_document = 64 << 20;

}  // namespace

Fd connect_to_engine(const fs::path& socket) {
  Fd connection;
  try {
    connection = connect_locally(socket);
  } catch (const Error& error) {
    throw EngineDown(
        "The runner may not use the Docker engine: {}. Add the runner's user to the group that owns the socket, "
        "usually `docker`, and restart the runner.",
        error.what());
  }
  if (connection) return connection;
  throw EngineDown(
      "No Docker engine listens on {}. Install Docker or Podman and start it (`systemctl start docker`), or name its "
      "socket in DOCKER_HOST or docker.host.",
      socket.string());
}

EngineReply::EngineReply(const Loop& loop, Fd connection)
    : connection_(loop, std::move(connection)), parser_(longest_head) {}

Task<std::unique_ptr<EngineReply>> EngineReply::fetch(Fd connection, EngineRequest request) {
  const Loop loop = co_await current_loop;
  auto reply = std::make_unique<EngineReply>(loop, std::move(connection));
  try {
    co_await reply->send(std::move(request));
  } catch (const Error&) {
    // An engine that refuses a request hangs up without reading all of it; its reply says why.
  }
  co_await reply->read_head();
  co_return reply;
}

Task<> EngineReply::send(EngineRequest request) {
  const bool has_archive = request.archive >= 0;
  std::string head =
      fmt::format("{} {} HTTP/1.1\r\nHost: docker\r\nConnection: close\r\nContent-Type: application/{}\r\n",
                  request.method, request.path, has_archive ? "x-tar" : "json");
  for (const auto& [name, value] : request.headers) head += fmt::format("{}: {}\r\n", name, value);
  const std::size_t size = has_archive ? size_of_file(request.archive) : request.body.size();
  head += fmt::format("Content-Length: {}\r\n\r\n{}", size, request.body);
  co_await connection_.write(std::move(head));
  for (std::size_t sent = 0; has_archive && sent < size; sent += piece_size) {
    std::string piece = read_at(request.archive, sent, piece_size);
    co_await connection_.write(std::move(piece));
  }
}

Task<bool> EngineReply::fill() {
  // Shared by all replies: it is copied before the next wait.
  static std::array<char, piece_size> piece;
  for (;;) {
    co_await connection_.readable();
    const std::optional<std::size_t> size = connection_.try_read(piece);
    if (!size) continue;
    buffer_.append(piece.data(), *size);
    co_return *size != 0;
  }
}

bool EngineReply::parse(std::string* body) {
  try {
    const std::size_t taken = parser_.take(buffer_, body);
    buffer_.erase(0, taken);
    return taken != 0;
  } catch (const BadHttp&) {
    if (body != nullptr) throw Error("The Docker engine sent a damaged reply.");
    throw EngineDown("What listens on the Docker socket is no Docker engine; check DOCKER_HOST and docker.host.");
  }
}

Task<> EngineReply::read_head() {
  while (!parser_.has_head()) {
    if (parse(nullptr)) continue;
    const bool got_more = co_await fill();
    if (!got_more) throw EngineDown("The Docker engine hung up without an answer; see its own log.");
  }
}

Task<std::string> EngineReply::read_piece() {
  std::string piece;
  while (piece.empty() && !ended_ && !parser_.is_done()) {
    if (parse(&piece)) continue;
    const bool got_more = co_await fill();
    if (!got_more && !parser_.ends_with_connection())
      throw EngineDown("The Docker engine hung up in mid-reply; see its own log.");
    ended_ = !got_more;
  }
  co_return piece;
}

Task<std::string> EngineReply::read_rest() {
  std::string all;
  for (;;) {
    const std::string piece = co_await read_piece();
    if (piece.empty()) co_return all;
    all += piece;
    if (all.size() > longest_document) throw Error("The Docker engine's reply passes {} bytes.", longest_document);
  }
}

Task<std::string> EngineReply::read_line() {
  for (;;) {
    lines_.erase(0, lines_.find_first_not_of("\r\n"));
    if (const std::size_t end = lines_.find('\n'); end != std::string::npos) {
      std::string line = lines_.substr(0, end);
      lines_.erase(0, end);
      co_return line;
    }
    const std::string piece = co_await read_piece();
    lines_ += piece;
    if (piece.empty() || lines_.size() > longest_document) co_return std::exchange(lines_, {});
  }
}

void OutputFrames::add(std::string_view bytes, const Handler& handle) {
  // One byte names the stream, three are unused, and four give the length.
  constexpr std::size_t header_size = 8;
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, remaining_ != 0 ? remaining_ : header_size - header_.size());
    bytes.remove_prefix(part.size());
    if (remaining_ != 0) {
      remaining_ -= part.size();
      handle(is_err_, part);
    } else if (header_.append(part).size() == header_size) {
      is_err_ = header_[0] != 1;
      for (const char byte : header_.substr(4)) remaining_ = remaining_ << 8 | static_cast<unsigned char>(byte);
      header_.clear();
    }
  }
}

}  // namespace harrier::container
