#include "base/text/encoding.hpp"

#include <curl/curl.h>
#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cctype>
#include <memory>

namespace harrier {
namespace {

unsigned char* bytes_of(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

std::unique_ptr<char, void (*)(void*)> take_from_curl(char* text) {
  if (text == nullptr) throw std::bad_alloc();
  return {text, curl_free};
}

}  // namespace

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  const auto* input = reinterpret_cast<const unsigned char*>(bytes.data());
  text.resize(EVP_EncodeBlock(bytes_of(text), input, static_cast<int>(bytes.size())));
  return text;
}

std::string base64url_encode(std::string_view bytes) {
  std::string text = base64_encode(bytes);
  std::replace(text.begin(), text.end(), '+', '-');
  std::replace(text.begin(), text.end(), '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](unsigned char c) { return std::isspace(c) != 0; });
  digits.erase(digits.find_last_not_of('=') + 1);
  if (digits.size() % 4 == 1 || digits.find('=') != std::string::npos) return std::nullopt;
  std::replace(digits.begin(), digits.end(), '-', '+');
  std::replace(digits.begin(), digits.end(), '_', '/');
  const std::size_t length = digits.size() * 3 / 4;
  digits.resize((digits.size() + 3) / 4 * 4, '=');
  std::string bytes(digits.size(), '\0');
  if (EVP_DecodeBlock(bytes_of(bytes), bytes_of(digits), static_cast<int>(digits.size())) < 0) return std::nullopt;
  bytes.resize(length);
  return bytes;
}

std::string hex_encode(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

std::string percent_encode(std::string_view text) {
  // libcurl refuses a text of many megabytes, and a secret may be one.
  constexpr std::size_t most_at_once = 1 << 20;
  std::string encoded;
  for (std::size_t at = 0; at < text.size(); at += most_at_once) {
    const auto size = static_cast<int>(std::min(most_at_once, text.size() - at));
    encoded += take_from_curl(curl_easy_escape(nullptr, &text[at], size)).get();
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const auto decoded = take_from_curl(curl_easy_unescape(nullptr, &text[0], static_cast<int>(text.size()), &size));
  return {decoded.get(), static_cast<std::size_t>(size)};
}

}  // namespace harrier
