#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "sim/replay/foresight.h"
#include "traces/census.h"

namespace fauxnic::replay {

inline constexpr uint32_t kFirstSynthesisedProcess = 0xfff00000;

inline bool IsSynthesised(const trace::Record& record) {
  return record.process >= kFirstSynthesisedProcess;
}

// Writes the lines of the peers that weren't recorded. Such a peer accepts whatever the trace shows
// it accepting, refuses what it shows it refusing, and sends whatever was received from it.
class Synthesiser {
 public:
  Synthesiser(const trace::Census& census, const Foresight& foresight)
      : census_(census), foresight_(foresight) {}

  // Adds the lines that must come before `record`, which the census has yet to see. It may change
  // the record's keys and sequence numbers, which only the peer could tell.
  void Precede(trace::Record& record, std::deque<trace::Record>& lines);

 private:
  struct Host {
    uint32_t process = 0;
    trace::Handle pd = trace::kNoHandle;
    trace::Handle cq = trace::kNoHandle;
    uint32_t lkey = 0;
  };

  // Each is a thread of its host's process.
  struct Peer {
    Host host;
    trace::Handle qp = trace::kNoHandle;
    trace::ObjectPtr writable = {};  // A region that its writes with immediate can go to.
    std::map<uint32_t, trace::Handle> addresses = {};
  };

  void Precede(trace::ModifyQp& line);
  void Precede(trace::PostSend& line);
  void Precede(trace::Completion& line);
  void Precede(auto& /*line*/) {}

  Peer* PeerOf(const trace::ObjectPtr& qp);
  Host HostAt(const trace::Destination& where);
  Peer& MakePeer(const trace::Destination& where, uint32_t type, uint32_t qpn);
  Peer& DatagramPeer(const trace::Destination& where, uint32_t qpn, uint32_t qkey);
  trace::Destination AddressOf(const trace::Object& qp, bool ipv4) const;
  void Offer(const Peer& peer, const trace::Destination& where, uint32_t rkey);
  void Aim(Peer& peer, const trace::Object& qp, trace::PostSend& request);
  void Add(const Host& host, trace::Handle thread, trace::Body body);

  const trace::Census& census_;
  const Foresight& foresight_;
  const trace::Record* cause_ = nullptr;
  std::deque<trace::Record>* lines_ = nullptr;
  trace::Handle last_handle_ = uint64_t{1} << 62;
  std::map<std::pair<IpAddress, uint16_t>, Host> hosts_;
  std::map<trace::Handle, Peer> peers_;
  // The recorded senders of datagrams: the serial number of their target, if it is no group, and
  // their own QP number.
  std::set<std::pair<uint64_t, uint32_t>> senders_;
};

}  // namespace fauxnic::replay
