#include "sim/checker/findings.h"

#include <algorithm>
#include <cstdlib>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include "nic_model/jetty/jetty.h"
#include "nic_model/jetty/switchboard.h"
#include "nic_model/queue_pair.h"

namespace fauxnic {
namespace {

using channel::Flaw;

constexpr size_t kMostSaid = 10;  // Of each kind.
constexpr size_t kMostTraps = 1 << 16;

uint32_t IndexOf(uint32_t key) { return key >> 8; }

// Empty if the tag leads nowhere.
std::string StackAt(uint64_t tag, AddressSpace& memory) {
  channel::StackText stack{};
  if (tag == 0 || memory.Read({{{tag, std::as_writable_bytes(std::span(&stack, 1))}}}) == 0)
    return "";
  std::string text(std::min<uint64_t>(stack.size, channel::kMaxReportSize), '\0');
  const Transfer whole = {reinterpret_cast<uint64_t>(stack.data),
                          std::as_writable_bytes(std::span(text))};
  return memory.Read({{whole}}) == 1 ? "posted at\n" + text : "";
}

// What started the thread tells nothing.
void DropStartUp(std::vector<std::string>& frames) {
  const auto main = std::ranges::find_if(
      frames, [](const std::string& frame) { return frame.starts_with("main "); });
  if (main != frames.end()) frames.erase(main + 1, frames.end());
}

// Null if it has gone. A program's device has either queue pairs or jetties.
AddressSpace* MemoryOfQueue(Nic& nic, uint32_t number) {
  if (const QueuePair* const qp = nic.FindQp(number)) return &qp->memory();
  const Switchboard::Listing* const listing = nic.switchboard().Find(number);
  if (listing == nullptr) return nullptr;
  return listing->jfs != nullptr ? &listing->jfs->memory()
                                 : &listing->jfr->receives().domain().memory;
}

}  // namespace

Findings::Findings(Fabric& fabric, channel::FlawSet wanted,
                   std::function<void(std::string_view)> say)
    : fabric_(fabric), wanted_(wanted), say_(std::move(say)) {
  fabric.simulation().observers.push_back(this);
}

Findings::~Findings() { std::erase(fabric_.simulation().observers, static_cast<Observer*>(this)); }

void Findings::Take(HostId host, int pid, const channel::Report& report, const std::string& text) {
  if (report.when != channel::Report::When::kIfAPeerUses) {
    Add(report.flaw, host, pid, text);
  } else if (traps_.size() < kMostTraps) {
    traps_.insert({{host, IndexOf(report.key)}, {pid, report, text}});
  }
}

void Findings::Add(Flaw flaw, HostId host, int pid, const std::string& text) {
  if (!wanted_.Has(flaw)) return;
  const std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  // Many processes of one program have the same stacks.
  std::set<std::string>& seen = seen_[flaw];
  if (lines.empty() || seen.size() == kMostKept ||
      !seen.insert(lines.size() > 1 ? text.substr(text.find('\n')) : text).second) {
    return;
  }
  Finding& finding =
      all_.emplace_back(Finding{NameOf(flaw), flaw == Flaw::kLeak, host, pid, lines.front()});
  for (const std::string& line : std::span(lines).subspan(1)) {
    if (!line.starts_with('\t')) {
      finding.stacks.push_back({.title = line, .frames = {}});
    } else if (!finding.stacks.empty()) {
      std::ranges::move(symboliser_.FramesAt(line.substr(line.find(' ') + 1),
                                             std::strtoull(line.c_str(), nullptr, 16)),
                        std::back_inserter(finding.stacks.back().frames));
    }
  }
  for (Finding::Stack& stack : finding.stacks) DropStartUp(stack.frames);
  if (seen.size() <= kMostSaid) say_(TextOf(finding));
  if (seen.size() == kMostSaid + 1)
    say_(absl::StrCat("check: there are more of ", std::string(NameOf(flaw)),
                      "; --result has them"));
}

void Findings::On(Time /*now*/, const event::PacketSent& event) {
  const Packet& packet = event.packet;
  const Opcode opcode = OpcodeOf(packet);
  if (traps_.empty() || (!opcode.has_rdma_header() && !opcode.is_atomic())) return;
  const HostId host = HostAt(packet.route.destination).value_or(UINT32_MAX);
  const uint64_t length = opcode.is_atomic() ? kAtomicSize : packet.remote_length;
  for (auto [entry, end] = traps_.equal_range({host, IndexOf(packet.remote_key)}); entry != end;
       ++entry) {
    const auto& [pid, report, text] = entry->second;
    const uint64_t first = std::max(packet.remote_address, report.iova);
    const uint64_t last = std::min(packet.remote_address + length, report.iova + report.length);
    if (report.key != packet.remote_key || first >= last ||
        !fabric_.nic(host).mmu().InUse(report.key))
      continue;
    const char* const kind = opcode.is_atomic()                        ? "an atomic"
                             : opcode.kind == PacketKind::kReadRequest ? "a read"
                                                                       : "a write";
    Add(report.flaw, host, pid,
        absl::StrFormat("%s from QP %#x on host %d uses %d bytes at %#x through %s", kind,
                        event.qp.number, event.qp.host, last - first, first, text));
    traps_.erase(entry);
    return;
  }
}

void Findings::On(Time /*now*/, const event::RegionRegistered& event) {
  traps_.erase({event.host, IndexOf(event.key)});
}

void Findings::On(Time /*now*/, const event::CqOverrun& event) {
  AddressSpace* const memory = MemoryOfQueue(fabric_.nic(event.host), event.qp);
  if (memory == nullptr) return;
  Add(Flaw::kCqOverrun, event.host, static_cast<int>(memory->identity()),
      absl::StrFormat("the completion of %s %d of QP %#x found its CQ full\n%s",
                      event.receive ? "receive" : "work request", event.id, event.qp,
                      StackAt(event.tag, *memory)));
}

std::string TextOf(const Finding& finding) {
  std::string text =
      absl::StrFormat("%s: %s: host %d, pid %d: %s", finding.note ? "note" : "check",
                      std::string(finding.kind), finding.host, finding.pid, finding.message);
  for (const auto& [title, frames] : finding.stacks) {
    absl::StrAppend(&text, "\n  ", title);
    for (const std::string& frame : frames) absl::StrAppend(&text, "\n    ", frame);
  }
  return text;
}

}  // namespace fauxnic
