// A second preload on the shim's hook. It stands between a program and whatever provider it gets,
// as a recorder would, and prints how many sends were posted.

#include <dlfcn.h>

#include <cstdio>

#include "verbs_shim/hook/library_layout.h"

namespace {

int (*provider_post_send)(ibv_qp*, ibv_send_wr*, ibv_send_wr**) = nullptr;
int posts = 0;

int CountingPostSend(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** bad_request) {
  ++posts;
  return provider_post_send(qp, request, bad_request);
}

__attribute__((destructor)) void Report() {
  if (posts > 0) std::printf("%d posts\n", posts);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libibverbs' name.
extern "C" void verbs_set_ops(void* library_context, const void* table) {
  reinterpret_cast<decltype(&verbs_set_ops)>(dlsym(RTLD_NEXT, "verbs_set_ops"))(library_context,
                                                                                table);
  ibv_context* const context = fauxnic::shim::PublicContextOf(library_context);
  if (context->ops.post_send == CountingPostSend) return;
  provider_post_send = context->ops.post_send;
  context->ops.post_send = CountingPostSend;
}
