#pragma once

#include "base/os/host.hpp"

// How jobs come by another account than the service's, with no password from the operator.
namespace harrier {

/// Creates a local account that can log on only for batch work, unless it exists. Its random password is kept among the
/// system's own secrets, as a service's is. Throws Error.
void provide_account(const std::string& name);

/// Whether this process can log on as that account. Only the system can without a password.
bool can_log_on(const User& user);
/// A primary token: for an account from provide_account(), for one of the two built-in service accounts, or for any
/// other local one, which then has neither network credentials nor its protected storage. Throws Error.
Fd log_on(const User& user);

}  // namespace harrier
