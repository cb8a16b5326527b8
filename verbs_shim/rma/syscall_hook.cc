// Each call that we want is a five-byte `mov` and then `syscall`. The `mov` becomes a jump of the
// same size, to a stub that does the `mov`, runs the hook and comes back. As one instruction
// replaces one, no thread can be caught half-way.

#include "verbs_shim/rma/syscall_hook.h"

#include <gnu/lib-names.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

extern "C" {
[[gnu::visibility("hidden"), gnu::used]] fauxnic::rma::SyscallHook fauxnic_rma_hook = nullptr;
[[gnu::visibility("hidden")]] void FauxnicRmaRunHook();
}

// Pushes a `Syscall`, calls the hook with it and goes on at %rcx. That and %r11 are free, since
// `syscall` overwrites them.
asm(R"(
  .pushsection .text
  .type FauxnicRmaRunHook, @function
FauxnicRmaRunHook:
  lea -128(%rsp), %rsp  # Past the red zone.
  .irp register, rbx, rcx, r9, r8, r10, rdx, rsi, rdi, rax
  push %\register
  .endr
  mov %rsp, %rbx
  mov %rsp, %rdi
  and $-16, %rsp
  call *fauxnic_rma_hook(%rip)
  mov %rbx, %rsp
  .irp register, rax, rdi, rsi, rdx, r10, r8, r9, rcx, rbx
  pop %\register
  .endr
  lea 128(%rsp), %rsp
  jmp *%rcx
  .size FauxnicRmaRunHook, . - FauxnicRmaRunHook
  .popsection
)");

namespace fauxnic::rma {
namespace {

using Move = std::array<uint8_t, 5>;

// mov $number, %eax
constexpr Move LoadNumber(uint8_t number) { return {0xb8, number, 0, 0, 0}; }
// mov 8(%rsp), %r9, which is how syscall() ends.
constexpr Move kLoadLastArgument = {0x4c, 0x8b, 0x4c, 0x24, 0x08};

struct [[gnu::packed]] Jump {
  uint8_t opcode = 0xe9;
  int32_t distance;
};
static_assert(sizeof(Jump) == sizeof(Move));

struct [[gnu::packed]] Stub {
  Move displaced;
  uint8_t load_rcx[2] = {0x48, 0xb9};
  uintptr_t way_back;
  uint8_t load_r11[2] = {0x49, 0xbb};
  void (*run_hook)() = FauxnicRmaRunHook;
  uint8_t jump_to_r11[3] = {0x41, 0xff, 0xe3};
};

struct Site {
  uintptr_t address;
  Move move;
};

struct Code {
  Range libc;
  Range loader;  // It has its own munmap, for dlclose.
  Range ucx;     // Empty unless it is loaded.
};

int NoteObject(dl_phdr_info* object, size_t, void* result) {
  Code& code = *static_cast<Code*>(result);
  Range text;
  for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0) {
      text = Range::Of(object->dlpi_addr + header.p_vaddr, header.p_memsz);
    }
  }
  const std::string_view file = basename(object->dlpi_name);
  if (file == LIBC_SO) code.libc = text;
  if (file == LD_SO) code.loader = text;
  if (file.starts_with("libucm.so")) code.ucx = text;
  return 0;
}

std::vector<Site> FindSites(Range text, std::span<const Move> moves) {
  std::vector<Site> sites;
  for (uintptr_t address = text.begin; address + sizeof(Move) + 2 <= text.end; ++address) {
    const auto* const bytes = reinterpret_cast<const uint8_t*>(address);
    if (bytes[sizeof(Move)] != 0x0f || bytes[sizeof(Move) + 1] != 0x05) continue;  // syscall
    for (const Move& move : moves) {
      if (std::equal(move.begin(), move.end(), bytes)) sites.push_back({address, move});
    }
  }
  return sites;
}

// A writable page that a `Jump` can reach from all of `text`, or null.
void* MapPageNear(Range text) {
  constexpr uintptr_t kStep = 1 << 20;
  for (uintptr_t distance = kStep; distance < INT32_MAX / 2; distance += kStep) {
    for (const uintptr_t near : {text.begin - distance, text.end + distance}) {
      const uintptr_t page = near & -kPageSize;
      // A sanitizer's mmap would move the address.
      const uintptr_t mapped = syscall(SYS_mmap, page, kPageSize, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0L);
      if (mapped == page) return reinterpret_cast<void*>(page);
    }
  }
  return nullptr;
}

// With one store. Other processors fetch that whole if it is within a cache line.
bool Overwrite(uintptr_t address, const Jump& jump) {
  constexpr uintptr_t kLineSize = 64;
  const uintptr_t line_end = (address | (kLineSize - 1)) + 1;
  const bool straddles = address + sizeof(jump) > line_end;
  if (straddles && __libc_single_threaded == 0) return false;

  uint64_t word = 0;
  const uintptr_t start = straddles ? address : std::min(address, line_end - sizeof(word));
  std::memcpy(&word, reinterpret_cast<void*>(start), sizeof(word));
  std::memcpy(reinterpret_cast<char*>(&word) + (address - start), &jump, sizeof(jump));

  void* const page = reinterpret_cast<void*>(start & -kPageSize);
  const size_t length = start % kPageSize + sizeof(word);
  if (mprotect(page, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return false;
  asm volatile("movq %0, (%1)" : : "r"(word), "r"(start) : "memory");
  mprotect(page, length, PROT_READ | PROT_EXEC);
  return true;
}

bool Divert(Range text, std::span<const Site> sites) {
  if (sites.empty()) return true;
  if (sites.size() > kPageSize / sizeof(Stub)) return false;
  auto* const stubs = static_cast<Stub*>(MapPageNear(text));
  if (stubs == nullptr) return false;
  for (size_t i = 0; i < sites.size(); ++i) {
    stubs[i] = {.displaced = sites[i].move, .way_back = sites[i].address + sizeof(Move)};
  }
  if (mprotect(stubs, kPageSize, PROT_READ | PROT_EXEC) != 0) return false;
  for (size_t i = 0; i < sites.size(); ++i) {
    const uintptr_t distance = reinterpret_cast<uintptr_t>(&stubs[i]) - stubs[i].way_back;
    if (!Overwrite(sites[i].address, {.distance = static_cast<int32_t>(distance)})) return false;
  }
  return true;
}

}  // namespace

std::optional<Range> HookSyscalls(std::span<const uint8_t> numbers, SyscallHook hook) {
  std::vector<Move> moves = {kLoadLastArgument};
  for (const uint8_t number : numbers) moves.push_back(LoadNumber(number));

  Code code;
  dl_iterate_phdr(NoteObject, &code);
  const std::vector<Site> in_libc = FindSites(code.libc, moves);
  const auto found = [&](const Move& move) {
    return std::ranges::find(in_libc, move, &Site::move) != in_libc.end();
  };
  // UCX replaces these functions of libc as it is loaded. Its own use syscall(), or have a site.
  const bool found_all =
      code.ucx.length() > 0 ? found(kLoadLastArgument) : std::ranges::all_of(moves, found);
  const std::vector<Site> in_loader = FindSites(code.loader, moves);
  if (!found_all || in_loader.empty()) return std::nullopt;

  fauxnic_rma_hook = hook;
  const bool diverted = Divert(code.libc, in_libc) && Divert(code.loader, in_loader) &&
                        Divert(code.ucx, FindSites(code.ucx, moves));
  return diverted ? std::optional(code.libc) : std::nullopt;
}

}  // namespace fauxnic::rma
