#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "core/fifo.h"
#include "traces/tools/cursor.h"

// What the lines of one trace show to have happened in another.
namespace fauxnic::trace {

// Something that may happen many times on a host, in terms that both traces share.
struct Happening {
  enum Kind : uint8_t {
    kQpMade,
    kQpReady,
    kKeyMade,
    kReceivePosted,  // Its host is a trace, and its number a queue's serial number there.
    kMessageSent,    // To that queue pair, from `sender`.
    kMessageTaken,
  };

  bool operator==(const Happening&) const = default;
  template <typename State>
  friend State AbslHashValue(State state, const Happening& one) {
    return State::combine(std::move(state), one.kind, one.host, one.number, one.sender);
  }

  Kind kind = kQpMade;
  uint32_t host = 0;
  uint64_t number = 0;
  uint32_t sender = 0;
};

// The hosts and queue pairs of all the traces.
struct Directory {
  struct Qp {
    uint32_t trace = 0;
    uint64_t receive_queue = 0;  // Its serial number.
  };
  using QpId = std::pair<uint32_t, uint32_t>;  // A host and a number.

  uint32_t HostOf(uint32_t trace, const Object& object) const { return hosts[trace][object.host]; }

  Census contexts;
  std::vector<std::vector<uint32_t>> hosts;  // Each trace's, by its own numbers.
  absl::flat_hash_map<QpId, Qp> qps;
  std::multimap<IpAddress, QpId> groups;
};

// Follows one trace.
class Causes {
 public:
  struct Cause {
    Happening what;
    uint64_t times = 1;
    // If it is given, the cause holds only if no message of this kind was lost.
    std::optional<Happening> unless_lost = {};
  };
  // A request that reached a queue pair or a key, which so still existed.
  struct Use {
    Happening made;
    Time posted_at;
    uint64_t over_on_line;
  };
  struct OfLine {
    absl::InlinedVector<Cause, 2> causes;
    absl::InlinedVector<Happening, 2> effects;
    absl::InlinedVector<Use, 2> uses;
    absl::InlinedVector<Happening, 2> ends;  // The makings that it undoes.
  };

  // `directory` must outlive it.
  Causes(const Directory& directory, uint32_t trace) : directory_(directory), trace_(trace) {}

  OfLine Of(const Cursor& cursor);
  // At the end: the uses by requests whose completion never came.
  OfLine Rest();

 private:
  struct Request {
    std::optional<Directory::QpId> target;
    std::optional<uint32_t> rkey;
    uint64_t message = 0;  // Its place among those that this queue pair sent there, from 1.
    Time posted_at{};
    uint64_t line = 0;
  };
  struct Sender {
    Fifo<Request> requests;
    bool failed = false;
  };

  void OfPost(const Cursor& cursor, const PostSend& request, OfLine& line);
  void OfSendCompletion(const Cursor& cursor, const Completion& completion, OfLine& line);
  void OfChange(const Cursor& cursor, const ModifyQp& change, OfLine& line);
  void OfEnd(const Object& object, OfLine& line);
  void Abandon(uint64_t sender, OfLine& line);
  static void NoteUse(const Request& request, uint64_t over_on_line, OfLine& line);
  std::optional<Happening> ReceivesOf(Directory::QpId qp) const;

  const Directory& directory_;
  uint32_t trace_;
  absl::flat_hash_map<uint64_t, Sender> senders_;  // By serial number.
  absl::flat_hash_map<Happening, uint64_t> messages_;
};

}  // namespace fauxnic::trace
