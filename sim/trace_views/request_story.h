#pragma once

#include <string>

#include "sim/trace_views/request_life.h"

namespace fauxnic {

// A request's life, for people.
std::string StoryOf(const QueueIdentity& queue, const RequestLife& life);

}  // namespace fauxnic
