// Two processes move data by every operation and at many sizes, and check every byte of both
// buffers, including those that should not have changed. usage: byte_checker SERVER_HOST
// [GID_INDEX [reliable]]

#include <algorithm>
#include <iostream>
#include <string>

#include "tests/support/child_process.h"

namespace fauxnic::test {
namespace {

constexpr size_t kOffset = 13;
constexpr size_t kMargin = 64;

struct Step {
  ibv_wr_opcode opcode;
  uint32_t size;
  uint64_t seed;
};

std::vector<Step> StepsFor(ibv_qp_type type) {
  std::vector<Step> steps;
  for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ}) {
    if (type != IBV_QPT_RC && opcode == IBV_WR_RDMA_READ) continue;
    if (type == IBV_QPT_UD && opcode != IBV_WR_SEND) continue;
    for (const uint32_t size : {0, 1, 2, 7, 255, 1023, 1024, 1025, 4096, 4097, 65'537, 3'000'001}) {
      if (type != IBV_QPT_UD || size <= 4096) steps.push_back({opcode, size, 2 * steps.size()});
    }
  }
  return steps;
}

// Both ends know every pattern, so each can tell what its buffer should hold.
void Perform(Peer& peer, bool client, const Step& step, ChildProcess& other) {
  const size_t span = kOffset + kGrhSize + step.size + kMargin;
  const std::vector<uint8_t> theirs = Pattern(span, step.seed + (client ? 1 : 0));
  std::vector<uint8_t> expected = Pattern(span, step.seed + (client ? 0 : 1));
  std::ranges::copy(expected, peer.buffer.begin());
  const bool read = step.opcode == IBV_WR_RDMA_READ;
  const uint32_t lead = peer.options.type == IBV_QPT_UD ? kGrhSize : 0;

  if (!client && !read)
    Require(peer.PostReceive({peer.At(kOffset, lead + step.size)}) == 0, "posting");
  other.Meet();
  if (client) {
    ibv_send_wr request = peer.Request(step.opcode);
    if (step.opcode != IBV_WR_SEND) request.wr.rdma.remote_addr += kOffset;
    const uint32_t third = step.size / 3;
    Require(peer.Post(request, {peer.At(kOffset, third),
                                peer.At(kOffset + third, step.size - third)}) == 0 &&
                peer.NextSend().status == IBV_WC_SUCCESS,
            "sending");
  } else if (!read) {
    const ibv_wc wc = peer.NextReceive();
    Require(wc.status == IBV_WC_SUCCESS && wc.byte_len == lead + step.size, "receiving");
    std::copy_n(&peer.buffer[kOffset], lead, &expected[kOffset]);
  }
  if (client == read) std::copy_n(&theirs[kOffset], step.size, &expected[kOffset + lead]);
  Require(peer.Bytes(0, span) == expected, "comparing " + std::to_string(step.size) +
                                               " bytes of opcode " + std::to_string(step.opcode));
  other.Meet();
}

size_t Run(int host, bool client, uint8_t gid_index, bool only_reliable, ChildProcess& other) {
  size_t steps = 0;
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}) {
    if (only_reliable && type != IBV_QPT_RC) break;
    Peer peer(host, {.type = type, .buffer_size = 1 << 22, .gid_index = gid_index});
    other.Connect(peer);
    for (const Step& step : StepsFor(type)) {
      Perform(peer, client, step, other);
      ++steps;
    }
    if (type != IBV_QPT_RC) continue;

    peer.Word(0) = 41;
    other.Meet();
    for (const ibv_wr_opcode opcode : {IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
      Require(!client || (peer.Post(opcode, 8) == 0 && peer.NextSend().status == IBV_WC_SUCCESS),
              "an atomic");
    }
    other.Meet();
    Require(peer.Word(0) == (client ? 41 : 42), "comparing the atomics' words");
  }
  return steps;
}

}  // namespace
}  // namespace fauxnic::test

int main(int argc, char** argv) try {
  using fauxnic::test::ChildProcess;
  using fauxnic::test::Run;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const int server_host = std::stoi(arguments.at(0));
  const auto gid_index = static_cast<uint8_t>(arguments.size() > 1 ? std::stoi(arguments[1]) : 0);
  const bool only_reliable = arguments.size() > 2;
  ChildProcess server(
      [&](ChildProcess& client) { Run(server_host, false, gid_index, only_reliable, client); });
  const size_t steps = Run(0, true, gid_index, only_reliable, server);
  fauxnic::test::Require(server.Wait() == 0, "the server");
  std::cout << steps << " transfers were right in every byte\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "byte_checker: " << error.what() << '\n';
  return 1;
}
