#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "core/random.h"
#include "tests/support/jetty_rig.h"

namespace fauxnic::fuzz {

// Two programs that have each posted every request that their service has.
class Conversation {
 public:
  explicit Conversation(Service service);

  // Runs it to its end, and gives the pcap file.
  std::string Capture();

  test::JettyRig rig;
  std::vector<test::ModelProgram*> programs;
};

// Those of tests/transport/captures.
std::vector<std::string> RealCaptures();

// The frames of a little-endian pcap file, as far as they are whole. libpcap has no part in it.
std::vector<std::string> FramesIn(const std::string& capture);
void AppendFrame(std::string& capture, std::span<const std::byte> frame);

// Changes the order of the frames, or a field of one, whose lengths and checksums stay right.
void DamageCapture(std::string& capture, RandomStream& random);

}  // namespace fauxnic::fuzz
