#pragma once

#include "container/private_folder.hpp"
#include "worker/job/job_environment.hpp"
#include "worker/job/job_folders.hpp"

namespace harrier::worker {

/// For a job that has folders of its own but the host's network. Some programs meet their server through a fixed port
/// or an abstract socket, and so would find a neighbour's, which sees other files. This gives them a place of their
/// own.
void keep_local_servers_apart(const std::vector<container::PrivateFolder>& private_folders, const JobFolders& folders,
                              JobEnvironment& environment);

}  // namespace harrier::worker
