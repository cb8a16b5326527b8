// What the library offers to the shim.

#include <string>

#include "verbs_shim/channel/checker.h"
#include "verbs_shim/checker/ledger.h"

namespace fauxnic::checker {
namespace {

class ContextChecker final : public channel::Checker {
 public:
  explicit ContextChecker(Reporter reporter) : reporter_(std::move(reporter)) {}

  void OnRegistered(const Region& region) override {
    Ledger::Access()->OnRegistered(reporter_, region);
  }
  void OnDeregistered(uint32_t key) override { Ledger::Access()->OnDeregistered(reporter_, key); }
  void OnPosting(const Post& post) override { Ledger::Access()->OnPosting(reporter_, post); }
  void OnPolled(const abi::WorkRingHeader& queue, uint64_t position, uint8_t status) override {
    Ledger::Access()->OnPolled(queue, position, status, /*alone=*/false);
  }
  void OnPolledAlone(const abi::WorkRingHeader& queue, uint64_t position, uint8_t status) override {
    Ledger::Access()->OnPolled(queue, position, status, /*alone=*/true);
  }
  void OnEmptied(const abi::WorkRingHeader& queue) override { Ledger::Access()->OnEmptied(queue); }

  void Accuse(channel::Flaw flaw, std::string_view message) override {
    const Ledger::Access ledger;
    reporter_.Report(flaw, {{"posted at", ledger->Here()}}, [&] { return std::string(message); });
  }

  void Close() override {
    Ledger::Access()->OnClosed(reporter_);
    delete this;
  }

 private:
  Reporter reporter_;  // Under the ledger's lock.
};

}  // namespace
}  // namespace fauxnic::checker

// NOLINTBEGIN(readability-identifier-naming): they are looked up among a program's symbols.
fauxnic::channel::Checker* fauxnic_open_checker(const char* fabric, uint32_t host, uint32_t flaws) {
  return new fauxnic::checker::ContextChecker({fabric, host, {flaws}});
}

const fauxnic::channel::StackText* fauxnic_call_stack() {
  return fauxnic::checker::Ledger::Access()->Here();
}
// NOLINTEND(readability-identifier-naming)
