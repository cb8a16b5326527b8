#include "sim/runner/waveforms.h"

#include <absl/strings/str_replace.h>

namespace fauxnic {

std::vector<Probe> Waveforms::Probes() const {
  const Network& network = fabric_.network();
  const Topology& topology = network.topology();
  std::vector<Probe> probes;
  NodeId node = 0;
  for (const Counts& counts : hosts_) {
    const Nic& nic = fabric_.nic(node);
    const std::string scope = topology.NameOf(node++) + ".";
    probes.push_back({scope + "requests_posted", 64, [&] { return counts.posted; }});
    probes.push_back({scope + "requests_completed", 64, [&] { return counts.completed; }});
    probes.push_back({scope + "packets_sent", 64, [&] { return counts.sent; }});
    probes.push_back({scope + "packets_received", 64, [&] { return counts.received; }});
    probes.push_back(
        {scope + "receive_buffer_bytes", 32, [&] { return nic.receive_buffer().BytesHeld(); }});
    probes.push_back(
        {scope + "paused", kPriorityCount, [&] { return nic.transmitter().paused(); }});
  }
  for (const SwitchPort& port : network.switch_ports()) {
    const std::string scope =
        absl::StrReplaceAll(topology.NameOfLink(port.id()), {{">", ".to_"}, {"#", "_"}}) + ".";
    probes.push_back({scope + "queue_bytes", 64, [&] { return port.BytesQueued(); }});
    probes.push_back({scope + "paused", kPriorityCount, [&] { return port.paused(); }});
  }
  return probes;
}

}  // namespace fauxnic
