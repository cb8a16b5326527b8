// The functions through which the recorder gets into a program.

#include <dlfcn.h>

#include <atomic>
#include <cerrno>

#include <rdma/rdma_cma.h>

#include "verbs_shim/hook/library_layout.h"
#include "verbs_shim/hook/loaded_function.h"
#include "verbs_shim/recorder/journal.h"
#include "verbs_shim/recorder/provider.h"

// NOLINTBEGIN(readability-identifier-naming): the libraries' names.
#pragma GCC visibility push(default)
extern "C" {

// Every provider calls this from ibv_open_device, even if the library was loaded by dlopen. The
// next definition may be the shim's.
void verbs_set_ops(void* library_context, const void* table) {
  auto* const next = reinterpret_cast<decltype(&verbs_set_ops)>(dlsym(RTLD_NEXT, "verbs_set_ops"));
  (next != nullptr ? next : fauxnic::shim::SetStockOperations)(library_context, table);
  if (fauxnic::recorder::IsWanted()) fauxnic::recorder::WrapOperations(library_context);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  namespace recorder = fauxnic::recorder;
  const int result = FAUXNIC_NEXT_OF_CM(rdma_get_cm_event)(channel, event);
  if (result != 0 || !recorder::IsWanted()) return result;
  const rdma_cm_event& got = **event;
  recorder::Note(recorder::entry::CmEvent{
      .qp = recorder::AddressOf(got.id->qp), .event = got.event, .status = got.status});
  return 0;
}

// For the test harness, which has a collector for each test.
void fauxnic_record_to(const char* address) { fauxnic::recorder::RecordTo(address); }

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
