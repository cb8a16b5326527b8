#include "verbs_shim/channel/fault_cues.h"

#include <cerrno>

#include "verbs_shim/channel/client.h"
#include "verbs_shim/channel/virtual_clock.h"

namespace fauxnic::channel {
namespace {

template <typename Command>
int Cue(const char* fabric, const Command& command, std::string& complaint) {
  if (VirtualClock* const clock = VirtualClock::Get()) clock->TakeTurn(0);
  Client client;
  Nothing nothing;
  int error = client.Open(fabric, 0);
  if (error == 0) error = client.Call(command, nothing);
  if (error != 0) complaint = client.complaint();
  return error;
}

}  // namespace

int AddFaults(const char* fabric, std::span<const std::string> faults, std::string& complaint) {
  for (const uint32_t only_check : {1, 0}) {
    for (const std::string& fault : faults) {
      AddFault command = {.only_check = only_check, .text = {}};
      if (fault.copy(command.text.data(), command.text.size()) < fault.size()) {
        complaint = "a fault has at most " + std::to_string(command.text.size()) + " characters";
        return EINVAL;
      }
      if (const int error = Cue(fabric, command, complaint)) return error;
    }
  }
  return 0;
}

int ClearFaultsOf(const char* fabric, const std::string& kind, std::string& complaint) {
  ClearFaults command{};
  kind.copy(command.kind.data(), command.kind.size());
  return Cue(fabric, command, complaint);
}

}  // namespace fauxnic::channel
