#pragma once

#include <string>

#include "core/units.h"
#include "transport/cm/message.h"

// A live fabric of two hosts on a thread of the test's process, which stock libraries reach through
// the shim. Its clock runs only while something is about to happen, so timeouts wait for the test.
// There is one for the whole process, since librdmacm keeps its device open.
namespace fauxnic::test::stepped_fabric {

// Starts it, or lets all its timers run out, and forgets losses and datagrams.
void Reset();

void Skip(Time span);
void Lose(cm::Kind kind, int times = 1);

// The CM datagrams sent since the last call, such as "REQ(lost) REQ REP". All have arrived.
std::string TakeDatagrams();

}  // namespace fauxnic::test::stepped_fabric
