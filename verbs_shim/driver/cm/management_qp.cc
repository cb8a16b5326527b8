#include "verbs_shim/driver/cm/management_qp.h"

#include <cstring>
#include <utility>

#include "core/address.h"

namespace fauxnic::driver {
namespace {

// From a completion to the kernel's work on it.
constexpr Time kInterruptLatency = 5us;

// An IPv4 header takes the second half of the room for an IPv6 one.
Route RouteBack(std::span<const std::byte> header, bool ipv4) {
  Route back = {.source = IpAddress::FromIpv4(0),
                .destination = IpAddress::FromIpv4(0),
                .hop_limit = kDefaultHopLimit};
  const size_t size = ipv4 ? 4 : 16;
  const std::span addresses = header.last(2 * size);
  std::memcpy(std::span(back.destination.bytes).last(size).data(), addresses.data(), size);
  std::memcpy(std::span(back.source.bytes).last(size).data(), &addresses[size], size);
  return back;
}

}  // namespace

ManagementQp::ManagementQp(Nic& nic, Receiver receiver)
    : nic_(nic),
      receiver_(std::move(receiver)),
      arrivals_(nic.simulation().events, [this](const Completion& arrival) { Deliver(arrival); }),
      region_(nic, {.domain = &domain_,
                    .length = sizeof(buffers_),
                    .rights = {static_cast<uint8_t>(Access::kLocalWrite)}}),
      completions_(
          nic, *this, [] {}, [](AsyncEvent /*event*/) {}),
      receive_queue_(domain_, receives_, [](AsyncEvent /*event*/) {}),
      qp_(nic, {.service = Service::kDatagram,
                .domain = domain_,
                .send_ring = sends_,
                .send_completions = completions_,
                .receive_queue = receive_queue_,
                .receive_queue_is_shared = false,
                .receive_completions = completions_,
                .on_event = [](AsyncEvent /*event*/) {},
                .management = true}) {
  receives_.key = region_.key();
  // A longer datagram is then dropped, where it would overrun a buffer and fail the queue pair.
  ConnectionSettings settings;
  settings.mtu = sizeof(cm::Datagram);
  settings.queue_key = cm::kQueueKey;
  for (const QpState state : {QpState::kInit, QpState::kReadyToReceive, QpState::kReadyToSend}) {
    qp_.Modify(state, settings);
  }
}

void ManagementQp::Send(const Route& route, const cm::Datagram& datagram) {
  SendRequest& request = sends_.newest;
  request.signalled = true;
  request.inline_data.assign(datagram.begin(), datagram.end());
  request.length = datagram.size();
  request.datagram = {.route = route, .qp = QpTable::kManagement, .queue_key = cm::kQueueKey};
  qp_.RingSendDoorbell(++sends_.posted, nic_.simulation().now());
}

void ManagementQp::Receives::Read(uint64_t position, ReceiveRequest& request) {
  request.id = position % kBuffers;
  request.length = sizeof(Buffer);
  request.segments = {
      {.address = request.id * sizeof(Buffer), .length = sizeof(Buffer), .key = key}};
}

// The MMU has kept each within the region.
size_t ManagementQp::Write(std::span<const Transfer> transfers) {
  for (const Transfer& transfer : transfers) {
    std::memcpy(reinterpret_cast<std::byte*>(buffers_.data()) + transfer.address,
                transfer.bytes.data(), transfer.bytes.size());
  }
  return transfers.size();
}

bool ManagementQp::Write(Time now, const Completion& completion) {
  if (!completion.receive) return true;
  const Time lag = nic_.simulation().LagOf(Latitude::Lag::kConnectionManager, nic_.host());
  newest_due_ = std::max(newest_due_, now + kInterruptLatency + lag);
  arrivals_.Push(newest_due_, completion);
  return true;
}

void ManagementQp::Deliver(const Completion& completion) {
  const Arrival& arrival = completion.detail;
  const Buffer& buffer = buffers_[completion.id];
  if (arrival.status == WorkStatus::kSuccess && arrival.length == sizeof(Buffer) &&
      arrival.source_qp == QpTable::kManagement) {
    receiver_(RouteBack(buffer.route_header, arrival.over_ipv4), buffer.datagram);
  }
  ++receives_.posted;
}

}  // namespace fauxnic::driver
