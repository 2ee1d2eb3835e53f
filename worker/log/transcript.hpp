#pragma once

#include "container/engine/engine.hpp"
#include "worker/log/masker.hpp"

namespace harrier::worker {

/// For output in which workflow commands mean nothing, such as a service's or a build's. `masker` must outlive it.
std::unique_ptr<container::Transcript> make_transcript(const Masker* masker, const container::Say& say);

}  // namespace harrier::worker
