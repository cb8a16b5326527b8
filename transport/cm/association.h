#pragma once

#include <cstdint>
#include <functional>

#include "core/event_queue.h"
#include "transport/cm/message.h"

namespace fauxnic::cm {

class Manager;

enum class Notice : uint8_t {
  kReplied,  // The owner must confirm or reject.
  kEstablished,
  kRejected,
  kUnanswered,
  kDisconnected,
  kDisconnectUnanswered,
  kTimewaitOver,
  kLookupAnswered,
};

// One end of a connection, from its request to the end of its timewait, or of a lookup. Where the
// specification leaves a choice, it acts as Linux does.
class Association {
 public:
  enum class State : uint8_t {
    kIdle,
    kRequestSent,
    kRequestReceived,
    kReplySent,
    kReplyReceived,
    kEstablished,
    kDisconnectSent,
    kDisconnectReceived,
    kTimewait,
    kLookupSent,
    kLookupReceived,
  };

  // The message is the cause, or an empty one. The handler must not destroy the association.
  using Handler = std::function<void(Notice, const Message&)>;

  // Sends a request or a lookup, of which the caller gives the service, offer, path and data.
  Association(Manager& manager, Message opening);
  // Stands for one that has arrived.
  Association(Manager& manager, const Route& back, const Message& opening);
  // Tells the other end, once, whatever ends the present state.
  ~Association();
  Association(const Association&) = delete;
  Association& operator=(const Association&) = delete;

  void set_handler(Handler handler) { handler_ = std::move(handler); }

  // These return false, and do nothing, in the wrong state or with too much data.
  bool Accept(const Offer& offer, PrivateData data);
  bool Confirm();
  bool Reject(RejectReason reason, PrivateData data = {});
  // Data has arrived, so the other end has the reply, though its confirmation is missing.
  bool AssumeEstablished();

  // Starts a disconnection, or answers the other end's.
  void Disconnect();
  // Forgets a request without an answer, so that a retry counts as new.
  void Ignore();

  State state() const { return state_; }
  bool is_requester() const { return requester_; }
  const Path& path() const { return path_; }
  // Until the reply, the replying end's depths are those that the request asks of it.
  const Offer& local() const { return local_; }
  const Offer& remote() const { return remote_; }

 private:
  friend class Manager;

  bool IsWith(const IpAddress& address, uint32_t id) const;
  void OnMessage(const Message& message);
  void OnRepeatedRequest();
  void OnReply(const Message& reply);
  void OnReceipt(const Message& receipt);
  void OnReject(const Message& reject);
  void OnDisconnect(const Message& request);
  void OnTimeout();

  Message Addressed(Message message) const;
  void Send(Message message);
  void SendUntilAnswered(Message message, State next);
  void SendReject(RejectReason reason, PrivateData data);
  void Enter(State state);
  void Notify(Notice notice, const Message& cause = {}) const;

  Manager& manager_;
  const uint32_t id_;
  const bool requester_;
  uint32_t remote_id_ = 0;
  uint64_t remote_guid_ = 0;
  bool known_by_origin_ = false;
  State state_ = State::kIdle;
  uint64_t service_id_;
  uint64_t transaction_;
  Path path_;
  Offer local_;
  Offer remote_;
  Handler handler_;

  Message unanswered_;
  Time patience_;
  uint8_t max_retries_;
  uint8_t retries_left_ = 0;
  Timer timer_;
};

}  // namespace fauxnic::cm
