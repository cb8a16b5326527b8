#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <fauxnic/rma_endpoint.h>
#include <infiniband/verbs.h>

namespace fauxnic::rma {

// The work requests of one operation, linked for a single post.
class RequestChain {
 public:
  // A verb has one remote range, so each takes a request. Then come a send and a read.
  static constexpr size_t kMaxRequests = kMaxSegments + 2;

  // Starts it with reads or writes. Throws if the two sides don't fit each other or the limits.
  RequestChain(ibv_wr_opcode opcode, Segments<LocalSegment> local, Segments<RemoteSegment> remote,
               size_t max_message_size);
  RequestChain(const RequestChain&) = delete;
  RequestChain& operator=(const RequestChain&) = delete;

  // The bytes must last until the post.
  void AddInlineSend(const void* bytes, size_t length);
  // Reads the last byte that was written. A read can't pass the writes before it.
  void AddFlush(const LocalSegment& sink);

  size_t length() const { return length_; }
  std::span<ibv_send_wr> requests() { return {requests_.data(), size_}; }

 private:
  ibv_send_wr& Add(ibv_wr_opcode opcode, const RemoteSegment& remote);
  void AddToLast(const LocalSegment& local);

  std::array<ibv_send_wr, kMaxRequests> requests_;
  std::array<std::array<ibv_sge, kMaxSegments>, kMaxRequests> lists_;
  size_t size_ = 0;
  size_t length_ = 0;
  RemoteSegment last_byte_;
};

}  // namespace fauxnic::rma
