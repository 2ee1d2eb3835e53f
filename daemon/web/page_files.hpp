#pragma once

#include <string_view>

namespace harrier::daemon {

/// A file of daemon/web/page, which cmake/Page.cmake builds into the program. Empty if there is none of that name.
std::string_view page_file(std::string_view name);

}  // namespace harrier::daemon
