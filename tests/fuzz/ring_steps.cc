// What a client writes into the memory that it shares with the fabric.

#include "nic_model/abi/urma.h"
#include "tests/fuzz/client.h"

namespace fauxnic::fuzz {
namespace {

constexpr uint32_t kPiece = 200;  // Two of these are more than a packet.

// `which` counts back from the latest.
template <typename T>
T* Chosen(std::vector<T>& all, const Twist& twist) {
  return all.empty() ? nullptr : &all[all.size() - 1 - (twist.which % all.size())];
}

uint32_t QueueOfPeer(const Client& client) {
  const std::vector<WorkQueue>& theirs = client.peer->queue_pairs;
  return theirs.empty() ? 0 : theirs.back().number;
}

abi::Doorbell DoorbellOf(Client& client, WorkQueue& queue, abi::DoorbellKind kind) {
  abi::Doorbell doorbell{};
  doorbell.time_ps = client.fabric.now().count();
  doorbell.produced = ++queue.produced;
  doorbell.qp = queue.number;
  doorbell.kind = kind;
  return doorbell;
}

// A twist reaches all of this.
struct NativePost {
  abi::SendEntry entry;
  std::array<abi::DataSegment, 2> segments;
  abi::Doorbell doorbell;
  abi::urma::SendExtension extension;
};

NativePost NativePostOf(Client& client, WorkQueue& queue, abi::SendOpcode opcode) {
  using enum abi::SendOpcode;
  NativePost post{};
  post.entry.id = queue.produced;
  post.entry.opcode = opcode;
  post.entry.flags = abi::send_flag::kSignalled;
  const bool is_word = opcode == kCompareSwap || opcode == kFetchAdd || opcode == kAtomicWrite;
  post.entry.size = is_word || queue.type == IBV_QPT_UD ? 1 : 2;
  post.segments = {{{client.buffer(), is_word ? 8 : kPiece, client.key},
                    {client.buffer() + 4096, kPiece, client.key}}};
  if (queue.type == IBV_QPT_UD) {
    const bool to_group = IpAddress{client.address.destination}.is_multicast();
    post.entry.datagram = {client.address, to_group ? 0xffffff : QueueOfPeer(client),
                           Client::kQueueKey};
  } else if (opcode == kBind || opcode == kInvalidate) {
    post.entry.window = {client.buffer(), 4096, client.window_key + 1, client.key, 0xe, 0};
  } else {
    post.entry.remote = {client.peer->buffer(), 1, 0, client.peer->key, client.peer->srq_number};
  }
  post.doorbell = DoorbellOf(client, queue, abi::DoorbellKind::kSend);
  post.extension.eid = Ipv4AddressOf(client.peer->host).bytes;
  post.extension.target = QueueOfPeer(client);
  return post;
}

void PostEfaSend(Client& client, WorkQueue& queue, abi::SendOpcode opcode, const Twist& twist) {
  using Entry = abi::efa::SendEntry;
  struct {
    Entry entry;
    abi::Doorbell doorbell;
  } post{};
  const bool sends = opcode == abi::SendOpcode::kSend;
  const auto rdma =
      opcode == abi::SendOpcode::kRead ? abi::efa::Opcode::kRead : abi::efa::Opcode::kWrite;
  const abi::efa::Buffer local = {kPiece, client.key, client.buffer()};
  const abi::efa::Buffer remote = {kPiece, client.peer->key, client.peer->buffer()};
  const uint64_t position = queue.produced;
  post.entry.request = position;
  post.entry.control = Entry::kIsHeader | (sends ? 0 : static_cast<uint8_t>(rdma));
  post.entry.framing = Entry::kFirst | Entry::kLast | Entry::kSignalled;
  post.entry.remote_qp = QueueOfPeer(client);
  post.entry.size = 1;
  post.entry.address_handle = client.efa_address;
  post.entry.queue_key = Client::kQueueKey;
  post.entry.buffers = {sends ? local : remote, local};
  post.doorbell = DoorbellOf(client, queue, abi::DoorbellKind::kSend);
  post = twist.Applied(post);
  queue.efa.send(position) = post.entry;
  client.Ring(post.doorbell);
}

Step Posting(abi::SendOpcode opcode) {
  return [opcode](Client& client, const Twist& twist) {
    WorkQueue* const queue = Chosen(client.send_queues, twist);
    if (queue == nullptr) return;
    if (queue->layout == Interface::kEfa) return PostEfaSend(client, *queue, opcode, twist);
    const uint64_t position = queue->produced;
    const NativePost post = twist.Applied(NativePostOf(client, *queue, opcode));
    std::byte* const ring = client.arena.At(queue->ring);
    std::memcpy(abi::WorkRing(ring, queue->depth, queue->stride).slot(position), &post,
                std::min(queue->stride, offsetof(NativePost, doorbell)));
    if (queue->layout == Interface::kUrma)
      abi::urma::SendExtensions(ring, queue->depth, queue->stride)[position] = post.extension;
    client.Ring(post.doorbell);
  };
}

void PostReceive(Client& client, const Twist& twist) {
  WorkQueue* const queue = Chosen(client.receive_queues, twist);
  if (queue == nullptr) return;
  const uint64_t position = queue->produced;
  const abi::Doorbell doorbell = DoorbellOf(client, *queue, abi::DoorbellKind::kReceive);
  if (queue->layout == Interface::kEfa) {
    using Entry = abi::efa::ReceiveEntry;
    queue->efa.receive(position) =
        twist.Applied(Entry{client.buffer(), static_cast<uint16_t>(position), 1024,
                            client.key | Entry::kFirst | Entry::kLast});
    queue->efa.page().receives.produced = queue->produced;
  } else {
    struct Post {
      abi::ReceiveEntry entry;
      std::array<abi::DataSegment, 2> segments;
    };
    const Post post = twist.Applied(Post{
        {position, 2},
        {{{client.buffer(), kPiece, client.key}, {client.buffer() + 8192, 1024, client.key}}}});
    const abi::WorkRing ring(client.arena.At(queue->ring), queue->depth, queue->stride);
    std::memcpy(ring.slot(position), &post, std::min(queue->stride, sizeof(post)));
    ring.header().produced = queue->produced;
  }
  client.Ring(doorbell);
}

// Empties a CQ, and arms it.
void PollCq(Client& client, const Twist& twist) {
  const uint64_t* const offset = Chosen(client.completion_headers, twist);
  if (offset == nullptr) return;
  auto& header = *reinterpret_cast<abi::CompletionRingHeader*>(client.arena.At(*offset));
  const uint64_t produced = header.produced;
  const auto words = twist.Applied(std::array{produced, abi::ArmWord(abi::Arming::kAny, produced)});
  header.consumed = words[0];
  header.arm_word = words[1];
}

void ScribbleOnReceives(Client& client, const Twist& twist) {
  const WorkQueue* const queue = Chosen(client.receive_queues, twist);
  if (queue == nullptr) return;
  const size_t start =
      queue->layout == Interface::kEfa ? offsetof(channel::efa::QpPage, receives) : 0;
  twist.ApplyTo({client.arena.At(queue->ring + start), sizeof(abi::WorkRingHeader)});
}

void ScribbleOnPage(Client& client, const Twist& twist) {
  client.context.at_fault = true;
  twist.ApplyTo({client.arena.At(0), offsetof(abi::ContextPage, doorbells)});
}

}  // namespace

void AddRingSteps(Steps& steps) {
  using enum abi::SendOpcode;
  steps.insert({
      {"Send", Posting(kSend)},
      {"Write", Posting(kWrite)},
      {"Read", Posting(kRead)},
      {"CompareSwap", Posting(kCompareSwap)},
      {"FetchAdd", Posting(kFetchAdd)},
      {"AtomicWrite", Posting(kAtomicWrite)},
      {"Bind", Posting(kBind)},
      {"Invalidate", Posting(kInvalidate)},
      {"Receive", PostReceive},
      {"Poll", PollCq},
      {"ScribbleOnReceives", ScribbleOnReceives},
      {"ScribbleOnPage", ScribbleOnPage},
      {"Wait", [](Client& client,
                  const Twist& twist) { client.fabric.Turn(100ns * (1 << (twist.which % 24))); }},
  });
}

}  // namespace fauxnic::fuzz
