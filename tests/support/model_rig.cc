#include "tests/support/model_rig.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "core/random.h"

namespace fauxnic::test {
namespace {

Config ConfigWith(const std::vector<std::string>& settings) {
  std::vector<Assignment> assignments = {{"network.hosts", "2", "rig"}};
  for (const std::string& setting : settings) {
    assignments.push_back(ParseAssignment(setting, "rig").value());
  }
  return MakeConfig(assignments).value();
}

struct FixedControl final : CongestionControl {
  explicit FixedControl(const Allowance& fixed) : value(fixed) {}
  Signals signals() const override { return {}; }
  Allowance allowance() const override { return value; }

  Allowance value;
};

struct GivenPolicy final : Policy<CongestionControl> {
  void Declare(Parameters& /*parameters*/) override {}
  std::unique_ptr<CongestionControl> Make(
      const CongestionControl::Context& /*context*/) const override {
    return make();
  }

  std::function<std::unique_ptr<CongestionControl>()> make;
};

uint64_t LengthOf(const std::vector<Segment>& segments) {
  uint64_t length = 0;
  for (const Segment& segment : segments) length += segment.length;
  return length;
}

}  // namespace

size_t TestMemory::Copy(std::span<const Transfer> transfers, bool writing) {
  ++calls;
  for (size_t i = 0; i < transfers.size(); ++i) {
    const auto& [address, data, ends_message] = transfers[i];
    if (address + data.size() > bytes.size()) throw std::out_of_range("DMA left its region");
    if (address + data.size() > faults_from) return i;
    std::byte* const here = &bytes[address];
    std::memcpy(writing ? here : data.data(), writing ? data.data() : here, data.size());
    if (writing && ends_message) message_ends.push_back(address + data.size());
    if (writing && i + 1 == transfers.size()) call_ends.push_back(address + data.size());
  }
  return transfers.size();
}

ModelProgram::ModelProgram(Nic& host_nic, size_t buffer_size)
    : nic(host_nic),
      region(std::make_unique<MemoryRegion>(
          nic, Region{.domain = &domain, .length = buffer_size, .rights = {0x1f}})),
      cq(nic, completed, nullptr, nullptr),
      receive_queue(domain, receive_ring, nullptr) {
  memory.bytes.resize(buffer_size);
}

ModelPeer::ModelPeer(Nic& host_nic, Service service, size_t buffer_size)
    : ModelProgram(host_nic, buffer_size),
      qp(nic, {.service = service,
               .domain = domain,
               .send_ring = send_ring,
               .send_completions = cq,
               .receive_queue = receive_queue,
               .receive_queue_is_shared = false,
               .receive_completions = cq,
               .on_event = [this](AsyncEvent event) { events.push_back(event); }}) {
  FillBuffer(qp.number());
}

void ModelProgram::FillBuffer(uint64_t seed) {
  RandomStream random(seed, "buffer");
  for (size_t offset = 0; offset + sizeof(uint64_t) <= memory.bytes.size();
       offset += sizeof(uint64_t)) {
    const uint64_t word = random.Next();
    std::memcpy(&memory.bytes[offset], &word, sizeof(word));
  }
}

std::vector<std::byte> ModelProgram::Bytes(uint64_t offset, size_t length) const {
  const auto part = std::span(memory.bytes).subspan(offset, length);
  return {part.begin(), part.end()};
}

uint64_t ModelProgram::Word(uint64_t offset) const {
  uint64_t word = 0;
  std::memcpy(&word, &memory.bytes[offset], sizeof(word));
  return word;
}

SendRequest ModelProgram::Request(Operation operation, const ModelProgram& target, uint32_t length,
                                  uint64_t offset) const {
  SendRequest request;
  request.operation = operation;
  request.signalled = true;
  request.segments = {At(offset, length)};
  request.remote_address = offset;
  request.remote_key = target.region->key();
  request.datagram = {
      .route = {.source = GidOf(nic.host(), 0), .destination = GidOf(target.nic.host(), 0)},
      .qp = target.number(),
      .queue_key = ModelRig::kDefaults.queue_key};
  return request;
}

void ModelProgram::Post(SendRequest request) {
  request.id = send_ring.posted.size();
  request.length = LengthOf(request.segments) + request.inline_data.size();
  send_ring.posted.push_back(std::move(request));
  RingDoorbell();
}

void ModelProgram::PostReceive(std::vector<Segment> segments) {
  const uint64_t length = LengthOf(segments);
  receive_ring.posted.push_back(
      {.id = receive_ring.posted.size(), .segments = std::move(segments), .length = length});
}

std::vector<WorkStatus> ModelProgram::SendStatuses() const {
  std::vector<WorkStatus> statuses;
  statuses.reserve(completed.sends.size());
  for (const Completion& completion : completed.sends) statuses.push_back(completion.detail.status);
  return statuses;
}

ModelRig::ModelRig(const std::vector<std::string>& settings) : fabric(ConfigWith(settings)) {
  fabric.simulation().observers.push_back(this);
  fabric.simulation().decisions = this;
}

void ModelRig::FixAllowance(const Allowance& allowance) {
  Control([allowance] { return std::make_unique<FixedControl>(allowance); });
}

void ModelRig::Control(std::function<std::unique_ptr<CongestionControl>()> make) {
  const auto policy = std::make_shared<GivenPolicy>();
  policy->make = std::move(make);
  config().pacing.policies.congestion_control = policy;
}

ModelPeer& ModelRig::AddPeer(HostId host, Service service, size_t buffer_size) {
  return *peers_.emplace_back(std::make_unique<ModelPeer>(fabric.nic(host), service, buffer_size));
}

void ModelRig::Connect(ModelPeer& one, ModelPeer& other, ConnectionSettings settings,
                       uint32_t gid_index) {
  settings.first_receive_psn = settings.first_send_psn;
  for (const auto& [self, peer] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    settings.route = {.source = GidOf(self->nic.host(), gid_index),
                      .destination = GidOf(peer->nic.host(), gid_index)};
    settings.remote_qp = peer->qp.number();
    for (const QpState state : {QpState::kInit, QpState::kReadyToReceive, QpState::kReadyToSend}) {
      self->qp.Modify(state, settings);
    }
  }
}

void ModelRig::RunToRest() {
  EventQueue& events = fabric.simulation().events;
  while (events.next_time() != kNever) {
    if (events.next_time() > 10s) throw std::runtime_error("the model never comes to rest");
    events.RunUntil(events.next_time());
  }
}

void ModelRig::RunFor(Time span) {
  fabric.simulation().events.RunUntil(fabric.simulation().now() + span);
}

// A packet crosses two links, and is afflicted on the first.
void ModelRig::Afflict(HostId host, uint32_t psn, const PacketFate& fate, int times) {
  fate_of = [=, earlier = fate_of, last_id = -1](const Packet& packet) mutable {
    if (HostAt(packet.route.source) != host || packet.psn != psn || packet.ip_id <= last_id ||
        times == 0) {
      return earlier ? earlier(packet) : PacketFate{};
    }
    last_id = packet.ip_id;
    --times;
    return fate;
  };
}

std::vector<SentPacket> ModelRig::SentBy(HostId host) const {
  std::vector<SentPacket> sent = wire;
  std::erase_if(sent, [host](const SentPacket& one) { return one.from != host; });
  return sent;
}

std::vector<uint32_t> ModelRig::PsnsSentBy(HostId host) const {
  std::vector<uint32_t> psns;
  for (const SentPacket& sent : SentBy(host)) psns.push_back(sent.packet.psn);
  return psns;
}

void ModelRig::On(Time now, const event::PacketSent& event) {
  wire.push_back({.at = now, .from = event.qp.host, .packet = event.packet});
  wire.back().packet.payload = nullptr;
  wire.back().packet.telemetry_number = 0;
}

}  // namespace fauxnic::test
