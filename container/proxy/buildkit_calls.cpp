#include "container/proxy/buildkit_calls.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/sockets.hpp"

namespace harrier::container {
namespace {

/// Three bytes of length, the type, the flags, and four bytes for the stream.
constexpr std::size_t frame_head_size = 9;
/// Whether it is compressed, and four bytes of length.
constexpr std::size_t message_head_size = 5;
constexpr char data_frame = 0;
constexpr char headers_frame = 1;
constexpr char padded_flag = 8;
constexpr std::size_t longest_read_frame = 1 << 20;
constexpr std::size_t most_new_streams = 1000;

std::uint32_t from_big_endian(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

std::string to_big_endian(std::size_t number, std::size_t size) {
  std::string bytes;
  while (size-- != 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  return std::nullopt;
}

std::string protobuf_field(int number, std::string_view value) {
  std::string bytes(1, static_cast<char>(number << 3 | 2));
  std::size_t size = value.size();
  for (; size >= 0x80; size >>= 7) bytes += static_cast<char>(size | 0x80);
  return bytes + static_cast<char>(size) + std::string(value);
}

/// The number of the field that holds the frontend's options; 0 if the message starts no build. Both of BuildKit's
/// SolveRequests have it next after the frontend's name, which is field 2 of the gateway's and 6 of the controller's.
int options_field(std::string_view message) {
  for (;;) {
    const std::optional<std::uint64_t> key = take_varint(message);
    const std::optional<std::uint64_t> size = take_varint(message);
    if (!key || !size) return 0;
    if (*key % 8 == 0) continue;
    if (*key % 8 != 2 || *size > message.size()) return 0;
    const std::string_view value = message.substr(0, *size);
    const std::uint64_t field = *key / 8;
    if ((field == 2 || field == 6) && (value == "dockerfile.v0" || value == "gateway.v0"))
      return static_cast<int>(field) + 1;
    message.remove_prefix(*size);
  }
}

}  // namespace

std::string BuildKitCalls::pass(std::string_view bytes) {
  pending_ += bytes;
  std::string passed;
  std::string_view rest = pending_;
  while (!rest.empty()) {
    if (unread_ != 0) {
      const std::size_t count = std::min(unread_, rest.size());
      passed += rest.substr(0, count);
      rest.remove_prefix(count);
      unread_ -= count;
      continue;
    }
    if (rest.size() < frame_head_size) break;
    const std::size_t size = frame_head_size + from_big_endian(rest.substr(0, 3));
    if (size > longest_read_frame) {
      unread_ = size;
      continue;
    }
    if (rest.size() < size) break;
    passed += pass_frame(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return passed;
}

Task<> BuildKitCalls::pass_all(std::string first, AsyncFd* client, AsyncFd* engine) {
  std::string piece(64 << 10, '\0');
  try {
    for (std::string_view bytes = first; !bytes.empty();) {
      std::string passed = pass(bytes);
      if (!passed.empty()) co_await engine->write(std::move(passed));
      const std::size_t size = co_await client->read(piece);
      bytes = std::string_view(piece).substr(0, size);
    }
  } catch (const Error&) {
    // One side has hung up.
  }
  stop_sending(engine->get());
}

std::string BuildKitCalls::pass_frame(std::string_view frame) {
  const char type = frame[3];
  const char flags = frame[4];
  const std::string_view stream = frame.substr(5, 4);
  const std::string_view data = frame.substr(frame_head_size);
  if (type == headers_frame) new_streams_.insert(from_big_endian(stream));
  if (new_streams_.size() > most_new_streams) new_streams_.erase(new_streams_.begin());
  const bool is_first = type == data_frame && new_streams_.erase(from_big_endian(stream)) != 0;
  const bool is_plain = is_first && (flags & padded_flag) == 0 && data.size() > message_head_size && data[0] == 0;
  const int field = is_plain ? options_field(data.substr(message_head_size)) : 0;
  if (field == 0) return std::string(frame);

  const auto frame_of = [&](char its_flags, const std::string& content) {
    return to_big_endian(content.size(), 3) + data_frame + its_flags + std::string(stream) + content;
  };
  const std::string option = protobuf_field(field, protobuf_field(1, "cgroup-parent") + protobuf_field(2, cgroup_));
  const std::size_t size = from_big_endian(data.substr(1, 4));
  const std::string head = '\0' + to_big_endian(size + option.size(), 4);
  const std::string message(data.substr(message_head_size));
  // The last entry wins over the client's own, but only the start of a longer message is at hand.
  if (message.size() == size) return frame_of(0, head + message) + frame_of(flags, option);
  return frame_of(0, head + option) + frame_of(flags, message);
}

}  // namespace harrier::container
