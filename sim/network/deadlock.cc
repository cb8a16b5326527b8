#include "sim/network/deadlock.h"

#include <map>
#include <utility>

namespace fauxnic {

// Starts from every paused queue, and frees those whose neighbour would let them go if all the
// others drained, until that frees no more.
std::vector<BlockedQueue> FindDeadlock(const Network& network) {
  std::vector<BlockedQueue> blocked;
  for (const SwitchPort& port : network.switch_ports()) {
    for (uint8_t priority = 0; priority < kPriorityCount; ++priority) {
      const uint64_t bytes = port.queue(priority).bytes;
      if (bytes > 0 && (port.paused() & Only(priority)) != 0) {
        blocked.push_back({port.id(), priority, bytes});
      }
    }
  }

  for (size_t freed = 1; freed > 0;) {
    std::map<std::pair<LinkId, uint8_t>, uint64_t> held_by_input;
    for (auto& [link, priority, bytes, senders] : blocked) {
      senders.clear();
      const Packet* packet = network.SwitchPortOf(link)->queue(priority).first;
      for (; packet != nullptr; packet = packet->next_in_queue) {
        held_by_input[{packet->last_link(), priority}] += packet->wire_size;
        senders.push_back(packet->sender);
      }
    }
    freed = std::erase_if(blocked, [&](const BlockedQueue& queue) {
      const SwitchPort* const facing = network.SwitchPortOf(Reverse(queue.link));
      if (facing == nullptr) return true;  // A NIC always drains.
      const SwitchInput& input = network.switch_inputs().at(queue.link, queue.priority);
      const uint64_t held = held_by_input[{queue.link, queue.priority}];
      return !input.paused || (held <= input.shared_taken && facing->buffer().WouldResume(held));
    });
  }
  return blocked;
}

}  // namespace fauxnic
