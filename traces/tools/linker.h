#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>
#include <absl/status/statusor.h>

#include "core/fifo.h"
#include "traces/census.h"
#include "traces/tools/parts.h"

namespace fauxnic::trace {

// Sorts a trace's lines into parts, and finds what each part needs. A message and the receive that
// it used need each other, so any closure holds whole operations, and the objects that they touch.
class Linker {
 public:
  // Gives the part that the line joined.
  absl::StatusOr<PartId> Apply(const Record& record);
  // Gives receives to the messages whose arrival the trace doesn't show.
  void Finish();

  // Those that later lines may join or need. Any part outside their closure may be erased.
  std::vector<PartId> OpenParts() const;

  Parts& parts() { return parts_; }
  const Census& census() const { return census_; }

 private:
  using Serial = uint64_t;

  struct Standing {
    PartId made = kNoPart;
    // A queue pair's connection, a window's binding, or the latest change to anything else.
    PartId amended = kNoPart;
    PartId armed = kNoPart;
    bool bound = false;
  };
  struct Receive {
    PartId part;
    uint64_t wr_id;
  };
  struct Message {
    PartId part;
    Serial from;
    Serial to;
    uint32_t from_qpn;
    uint64_t byte_len;  // As its receive would report it.
    std::optional<uint64_t> immediate;
  };
  // Of a queue pair or an SRQ. Under XRC, messages wait at the SRQ that they name.
  struct Queues {
    Fifo<PartId> sends;
    std::deque<Receive> receives;
    std::deque<Message> inbox;
    std::optional<Serial> shared_receives;
    bool failed = false;
  };
  struct Member {
    Handle qp;
    PartId attached;
  };

  // Each gives the part that the line joins, which is `fresh_` if it starts one.
  PartId Link(const Destroy& line, const Meaning& meaning);
  PartId Link(const ModifyQp& line, const Meaning& meaning);
  PartId Link(const ReregMr& line, const Meaning& meaning);
  PartId Link(const ResizeCq& line, const Meaning& meaning);
  PartId Link(const ModifySrq& line, const Meaning& meaning);
  PartId Link(const AttachMcast& line, const Meaning& meaning);
  PartId Link(const DetachMcast& line, const Meaning& meaning);
  PartId Link(const ArmCq& line, const Meaning& meaning);
  PartId Link(const CqEvent& line, const Meaning& meaning);
  PartId Link(const PostSend& line, const Meaning& meaning);
  PartId Link(const PostRecv& line, const Meaning& meaning);
  PartId Link(const Completion& line, const Meaning& meaning);
  PartId Link(const auto& /*line*/, const Meaning& /*meaning*/) { return fresh_; }

  void Make(const Object& object);
  void Forget(const Object& object);
  PartId Amend(const Object& object);

  void Need(PartId part, PartId needed);
  void NeedEachOther(PartId one, PartId other);
  void NeedObject(const ObjectPtr& object);
  void NeedHandles(const Record& record);
  void NeedRegions(const Segments& segments, uint32_t host);
  void NeedRemoteKey(const PostSend& request, uint32_t host);

  void Deliver(const PostSend& request, const Object& from, const ObjectPtr& to);
  PartId CompleteSend(const Object& qp, uint64_t request);
  PartId CompleteReceive(const Completion& line, const Object* qp);
  Queues* FindXrcQueue(const Completion& line);
  Queues& ReceivesFor(Queues& queues);
  void PairTheRest(Queues& queues);
  void Blame(const Object& qp, PartId failure);

  Census census_;
  Parts parts_;
  PartId fresh_ = kNoPart;
  Part::Needs needs_;  // Those of the line in hand.
  absl::flat_hash_map<Serial, Standing> objects_;
  absl::node_hash_map<Serial, Queues> queues_;
  std::map<Serial, Handle> xrc_queues_;  // With the CQ of each.
  std::multimap<IpAddress, Member> groups_;
};

}  // namespace fauxnic::trace
