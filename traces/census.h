#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include "core/fifo.h"
#include "traces/record.h"

namespace fauxnic::trace {

// An object of a trace, as it is at the line that a Census has reached.
struct Object {
  struct Request {
    uint64_t wr_id = 0;
    uint64_t line = 0;
    bool signalled = false;
    // A jetty's complete in any order, and a silent one may still fail once it is overtaken.
    enum State : uint8_t { kOpen, kOvertaken, kOver } state = kOpen;
  };

  template <typename Line>
  const Line& made() const {
    return std::get<Line>(origin.body);
  }

  bool is_jetty() const { return IsJetty(type); }
  bool has(uint32_t trait) const { return is_jetty() && (made<CreateQp>().traits & trait) != 0; }
  // Each of its requests names a target.
  bool is_connectionless() const { return type == IBV_QPT_UD || is_jetty(); }
  bool is_reliable() const { return type != IBV_QPT_UD && type != IBV_QPT_UC && !has(kUnreliable); }

  Kind kind = Kind::kAny;
  Handle id = kNoHandle;
  uint64_t serial = 0;  // Counts all the trace's objects from 0, while handles may be used again.
  Record origin;        // The line that made it. A region's holds its latest registration.
  Handle context = kNoHandle;
  uint32_t host = 0;  // An index into Census::hosts.
  bool destroyed = false;

  // Of a queue pair. Only the attributes that were set since its last reset are there.
  uint32_t type = IBV_QPT_RC;
  uint32_t qpn = 0;
  ModifyQp attributes = {};
  std::weak_ptr<Object> peer = {};    // That it is connected to, if the trace has that.
  std::shared_ptr<Object> srq = {};   // That it receives from.
  std::shared_ptr<Object> real = {};  // If it is another handle for a queue pair.
  uint64_t sends_posted = 0;
  Fifo<Request> sends = {};      // The last of those, from the first that may yet complete.
  Fifo<uint64_t> receives = {};  // Likewise their ids, if it has no SRQ.
};
using ObjectPtr = std::shared_ptr<Object>;

// Takes over the attributes that `change` names.
void Absorb(ModifyQp& attributes, const ModifyQp& change);

// Contexts that share an address are on one host.
struct Host {
  std::vector<IpAddress> gids;
};

// What a line means, given those before it. A call that failed means nothing.
struct Meaning {
  void Clear() {
    subject.reset();
    peer.reset();
    request.reset();
    request_line = 0;
    receive = false;
    destroyed.clear();
  }

  // What it makes, changes, destroys or posts to. For a completion, the queue pair.
  ObjectPtr subject;
  // The queue pair that a request goes to, or that a change connects to, if the trace has it.
  ObjectPtr peer;
  // For a send request and its completion, how many its queue had been given before.
  std::optional<uint64_t> request;
  uint64_t request_line = 0;  // Where a completion's was posted.
  bool receive = false;       // Of a completion.
  // What a destroyed context took with it, the newest first.
  std::vector<ObjectPtr> destroyed;
};

// Follows a trace's objects from line to line, and refuses a line that makes no sense among them.
// Its memory grows with the objects that are alive.
class Census {
 public:
  absl::StatusOr<Meaning> Apply(const Record& record);
  // The same, and faster for a caller that has one Meaning for all its lines.
  absl::Status Apply(const Record& record, Meaning& meaning);

  // Each gives null if there is no such live object.
  ObjectPtr Find(Handle id) const;
  ObjectPtr FindQp(const Destination& where, uint32_t qpn) const;
  ObjectPtr FindJetty(const Destination& where, uint32_t number) const;
  ObjectPtr FindSrq(uint32_t host, uint32_t srqn) const;
  ObjectPtr FindLocalKey(uint32_t host, uint32_t lkey) const;
  // A window answers to every key that differs only in its last byte.
  ObjectPtr FindRemoteKey(uint32_t host, uint32_t rkey) const;

  const std::vector<Host>& hosts() const { return hosts_; }
  std::optional<uint32_t> FindHost(const Destination& where) const;

  // In the order of their making.
  std::vector<ObjectPtr> LiveObjects() const;

  // Where a request goes. It must be of the line that was applied last.
  std::pair<Destination, uint32_t> DestinationOf(const PostSend& request, const Object& qp) const;

 private:
  enum class Space : uint8_t { kQpn, kJetty, kSrqn, kLocalKey, kRemoteKey, kWindow };
  using Number = std::tuple<Space, uint32_t, uint32_t>;  // With a host and a value.

  absl::Status CheckHandles(const Record& record, ObjectPtr& first_used) const;
  ObjectPtr Make(const Record& record, Handle id, Kind kind, const ObjectPtr& parent);
  static std::vector<Number> NumbersOf(const Object& object);
  void Enter(const ObjectPtr& object);
  void Withdraw(const ObjectPtr& object);
  void Forget(const ObjectPtr& object);
  ObjectPtr FindNumber(Space space, uint32_t host, uint32_t value) const;

  absl::Status Note(const Open& line, Meaning& meaning);
  absl::Status Note(const Destroy& line, Meaning& meaning);
  absl::Status Note(const ReregMr& line, Meaning& meaning);
  static absl::Status Note(const AllocMw& line, Meaning& meaning);
  static absl::Status Note(const CreateSrq& line, Meaning& meaning);
  absl::Status Note(const CreateQp& line, Meaning& meaning) const;
  absl::Status Note(const OpenQp& line, Meaning& meaning) const;
  absl::Status Note(const ModifyQp& line, Meaning& meaning) const;
  absl::Status Note(const PostSend& line, Meaning& meaning) const;
  static absl::Status Note(const PostRecv& line, Meaning& meaning);
  static absl::Status Note(const Completion& line, Meaning& meaning);
  static absl::Status Note(const auto& /*line*/, Meaning& /*meaning*/) { return absl::OkStatus(); }

  uint64_t objects_made_ = 0;
  absl::flat_hash_map<Handle, ObjectPtr> objects_;
  absl::flat_hash_map<Handle, std::map<uint64_t, ObjectPtr>> by_context_;
  absl::flat_hash_map<Number, ObjectPtr> numbers_;
  std::vector<Host> hosts_;
  std::map<IpAddress, uint32_t> hosts_by_gid_;
  std::map<uint16_t, uint32_t> hosts_by_lid_;
};

}  // namespace fauxnic::trace
