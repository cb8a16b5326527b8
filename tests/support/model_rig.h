#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "nic_model/completion_queue.h"
#include "nic_model/queue_pair.h"
#include "nic_model/receive_queue.h"
#include "sim/fabric/fabric.h"
#include "transport/opcode.h"

// A fabric in the test's own process, with hosts made of vectors and a view of the wire.
namespace fauxnic::test {

inline constexpr uint32_t kMegabyte = 1 << 20;
inline constexpr PacketFate kLost = {.lost = true};

// Addresses are offsets into `bytes`.
struct TestMemory final : AddressSpace {
  size_t Read(std::span<const Transfer> transfers) override { return Copy(transfers, false); }
  size_t Write(std::span<const Transfer> transfers) override { return Copy(transfers, true); }
  bool gone() const override { return false; }
  size_t Copy(std::span<const Transfer> transfers, bool writing);

  std::vector<std::byte> bytes;
  uint64_t faults_from = UINT64_MAX;
  int calls = 0;
  std::vector<uint64_t> message_ends;  // As stores have told of them.
  std::vector<uint64_t> call_ends;     // Where each call's last store ended.
};

template <typename Ring, typename Request>
struct TestRing : Ring {
  uint32_t depth() const override { return 1 << 15; }
  void SetMode(PostingMode /*mode*/) override {}
  uint64_t cookie() const override { return 0; }
  void Read(uint64_t position, Request& request) override { request = posted[position]; }

  std::vector<Request> posted;
};

struct TestSendRing final : TestRing<SendRing, SendRequest> {
  std::span<const std::byte> EnclosureOf(uint64_t position, uint64_t /*length*/) const override {
    const auto found = enclosures.find(position);
    return found == enclosures.end() ? std::span<const std::byte>() : found->second;
  }

  std::map<uint64_t, std::vector<std::byte>> enclosures;
};

struct TestReceiveRing final : TestRing<ReceiveRing, ReceiveRequest> {
  uint64_t produced() const override { return posted.size(); }
};

struct TimedCompletion : Completion {
  Time at{};
};

struct TestCompletionRing final : CompletionRing {
  bool Write(Time now, const Completion& completion) override {
    (completion.receive ? receives : sends).push_back({completion, now});
    return true;
  }
  void MarkOverrun() override {}
  bool TakeNotification(bool /*solicited*/) override { return false; }

  std::vector<TimedCompletion> sends;
  std::vector<TimedCompletion> receives;
};

// A program with rings and a registered buffer, and as yet no queue to send from.
class ModelProgram {
 public:
  ModelProgram(Nic& nic, size_t buffer_size);
  virtual ~ModelProgram() = default;

  Segment At(uint64_t offset, uint32_t length) const { return {offset, length, region->key()}; }
  std::vector<std::byte> Bytes(uint64_t offset, size_t length) const;
  uint64_t Word(uint64_t offset) const;

  // A signalled request between equal ranges of the two buffers. Post numbers them from 0.
  SendRequest Request(Operation operation, const ModelProgram& target, uint32_t length,
                      uint64_t offset = 0) const;
  void Post(SendRequest request);
  void PostReceive(std::vector<Segment> segments);

  std::vector<WorkStatus> SendStatuses() const;
  virtual uint32_t number() const = 0;

  Nic& nic;
  TestMemory memory;
  ProtectionDomain domain{memory};
  std::unique_ptr<MemoryRegion> region;
  TestSendRing send_ring;
  TestReceiveRing receive_ring;
  TestCompletionRing completed;
  std::vector<AsyncEvent> events;
  CompletionQueue cq;
  ReceiveQueue receive_queue;

 protected:
  void FillBuffer(uint64_t seed);
  virtual void RingDoorbell() = 0;
};

// One with a queue pair, and seeded bytes in its buffer.
class ModelPeer final : public ModelProgram {
 public:
  ModelPeer(Nic& nic, Service service, size_t buffer_size);

  uint32_t number() const override { return qp.number(); }
  const QpCounters& counters() const { return qp.counters(); }

  QueuePair qp;

 private:
  void RingDoorbell() override {
    qp.RingSendDoorbell(send_ring.posted.size(), nic.simulation().now());
  }
};

struct SentPacket {
  Time at;
  HostId from;
  Packet packet;  // Without its payload and telemetry.
};

class ModelRig : private Observer, private Decisions {
 public:
  static constexpr ConnectionSettings kDefaults = {.route = {},
                                                   .queue_key = 7,
                                                   .mtu = 1024,
                                                   .first_send_psn = 100,
                                                   .remote_rights = {0xf},
                                                   .timeout = 5,
                                                   .retry_count = 7,
                                                   .rnr_retry = 7,
                                                   .min_rnr_timer = 1,
                                                   .max_reads_out = 4,
                                                   .max_reads_in = 4};
  static constexpr Time kTimeout = 4096ns * 32;

  // Each setting is "key=value". There are two hosts unless one says otherwise.
  explicit ModelRig(const std::vector<std::string>& settings = {});

  // These three are for the queue pairs that are connected afterwards.
  Profile& profile() { return config().nic; }
  void Control(std::function<std::unique_ptr<CongestionControl>()> make);
  void FixAllowance(const Allowance& allowance);

  ModelPeer& AddPeer(HostId host, Service service = Service::kReliable,
                     size_t buffer_size = 1 << 16);
  static void Connect(ModelPeer& one, ModelPeer& other, ConnectionSettings settings = kDefaults,
                      uint32_t gid_index = 0);

  void RunToRest();
  void RunFor(Time span);

  // Gives `fate` to the next `times` packets from `host` with this PSN.
  void Afflict(HostId host, uint32_t psn, const PacketFate& fate, int times = 1);

  std::vector<SentPacket> SentBy(HostId host) const;
  std::vector<uint32_t> PsnsSentBy(HostId host) const;

  Fabric fabric;
  std::vector<SentPacket> wire;
  std::vector<DropReason> drops;
  int pauses = 0;
  std::function<PacketFate(const Packet&)> fate_of;  // Asked on every link.

 private:
  Config& config() { return const_cast<Config&>(fabric.config()); }

  using Observer::On;
  void On(Time now, const event::PacketSent& event) override;
  void On(Time /*now*/, const event::PacketDropped& event) override {
    drops.push_back(event.reason);
  }
  void On(Time /*now*/, const event::PauseSent& event) override { pauses += event.paused ? 1 : 0; }
  PacketFate FateOf(Time /*now*/, const Packet& packet) override {
    return fate_of ? fate_of(packet) : PacketFate{};
  }

  std::vector<std::unique_ptr<ModelPeer>> peers_;
};

}  // namespace fauxnic::test
