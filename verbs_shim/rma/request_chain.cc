#include "verbs_shim/rma/request_chain.h"

#include <algorithm>
#include <string>

#include "verbs_shim/rma/errors.h"

namespace fauxnic::rma {
namespace {

template <typename Segment>
size_t CheckedLength(Segments<Segment> segments, const char* side, size_t max_message_size) {
  if (segments.size() > kMaxSegments) {
    Refuse(std::to_string(segments.size()) + " " + side + " segments are too many; the limit is " +
           std::to_string(kMaxSegments));
  }
  size_t total = 0;
  for (const Segment& segment : segments) {
    if (segment.length > max_message_size) {
      Refuse("a segment of " + std::to_string(segment.length) +
             " bytes is too long; the port's limit is " + std::to_string(max_message_size));
    }
    total += segment.length;
  }
  return total;
}

}  // namespace

RequestChain::RequestChain(ibv_wr_opcode opcode, Segments<LocalSegment> local,
                           Segments<RemoteSegment> remote, size_t max_message_size)
    : length_(CheckedLength(local, "local", max_message_size)) {
  if (const size_t length = CheckedLength(remote, "remote", max_message_size); length != length_) {
    Refuse("the local segments have " + std::to_string(length_) + " bytes, but the remote ones " +
           std::to_string(length));
  }

  // Empty segments are left out, since some NICs take a length of 0 for 2 GiB.
  const LocalSegment* next = local.begin();
  LocalSegment rest;
  for (const RemoteSegment& target : remote) {
    if (target.length == 0) continue;
    Add(opcode, target);
    for (size_t needed = target.length; needed > 0;) {
      while (rest.length == 0) rest = *next++;
      const size_t taken = std::min(needed, rest.length);
      AddToLast({rest.address, taken, rest.key});
      rest = {static_cast<const std::byte*>(rest.address) + taken, rest.length - taken, rest.key};
      needed -= taken;
    }
    last_byte_ = {target.address + target.length - 1, 1, target.key};
  }
  // An operation of no bytes still completes.
  if (size_ == 0) Add(opcode, {});
}

void RequestChain::AddInlineSend(const void* bytes, size_t length) {
  Add(IBV_WR_SEND, {}).send_flags = IBV_SEND_INLINE;
  AddToLast({bytes, length});
}

void RequestChain::AddFlush(const LocalSegment& sink) {
  if (length_ == 0) return;
  Add(IBV_WR_RDMA_READ, last_byte_);
  AddToLast(sink);
}

ibv_send_wr& RequestChain::Add(ibv_wr_opcode opcode, const RemoteSegment& remote) {
  ibv_send_wr& request = requests_[size_] = {};
  request.opcode = opcode;
  request.sg_list = lists_[size_].data();
  request.wr.rdma = {remote.address, remote.key};
  if (size_ > 0) requests_[size_ - 1].next = &request;
  ++size_;
  return request;
}

void RequestChain::AddToLast(const LocalSegment& local) {
  ibv_send_wr& request = requests_[size_ - 1];
  request.sg_list[request.num_sge++] = {reinterpret_cast<uintptr_t>(local.address),
                                        static_cast<uint32_t>(local.length), local.key};
}

}  // namespace fauxnic::rma
