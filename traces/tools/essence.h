#pragma once

#include <string>

#include "traces/record.h"

namespace fauxnic::trace {

// What another run of the same program would repeat, such as "post_send opcode=SEND sges=64". It
// has no times, handles, keys, addresses or QP numbers, nor the ids and payloads that may hold
// them.
std::string EssenceOf(const Record& record);

}  // namespace fauxnic::trace
