#include "verbs_shim/preload/vigil.h"

#include <unistd.h>

#include "verbs_shim/channel/checker.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/waiting.h"

namespace fauxnic::shim {

Vigil::Vigil(HostId host, const std::string& message) {
  TakeTurn();
  if (!HasFabric() || client_.Open(FabricAddress(), host) != 0) return;
  std::string text = message + "\n";
  if (!client_.scrutiny().checks.empty() && fauxnic_call_stack != nullptr) {
    const channel::StackText& stack = *fauxnic_call_stack();
    text.append("called at\n").append(stack.data, stack.size);
  }
  client_.Tell({.flaw = channel::Flaw::kUnacknowledgedEvents,
                .when = channel::Report::When::kIfItLasts,
                .thread = gettid()},
               text);
}

}  // namespace fauxnic::shim
