#pragma once

#include "base/os/files.hpp"

struct x509_store_st;

namespace harrier {

/// How many PEM certificates the text holds.
std::size_t count_certificates(std::string_view pem);
/// The same, and adds them to OpenSSL's store.
std::size_t add_certificates(x509_store_st* store, std::string_view pem);
/// Of a file that SSL_CERT_FILE or SSL_CERT_DIR names. Empty, with a warning, if it cannot be read.
std::string read_certificates(const fs::path& path);

}  // namespace harrier
