#include "verbs_shim/urma/failures.h"

#include <urma_api.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/refusals.h"

namespace fauxnic::urma {
namespace {

constinit std::atomic<uint32_t> explains = 0;
constinit std::atomic<urma_log_cb_t> plain_log = nullptr;
constinit std::atomic<urma_loc_log_cb> located_log = nullptr;
constinit std::atomic<urma_vlog_level_t> log_level = URMA_VLOG_LEVEL_INFO;
constinit thread_local std::array<char, URMA_MAX_NAME> thread_tag = {'-'};

void Log(const char* call, const char* cause) {
  const urma_log_cb_t plain = plain_log;
  const urma_loc_log_cb located = located_log;
  if (log_level < URMA_VLOG_LEVEL_ERR || (plain == nullptr && located == nullptr)) return;
  std::array<char, 400> line{};
  (void)std::snprintf(line.data(), line.size(), "[%s] %s failed: %s\n", thread_tag.data(), call,
                      cause);
  if (plain != nullptr) plain(URMA_VLOG_LEVEL_ERR, line.data());
  if (located != nullptr) located(URMA_VLOG_LEVEL_ERR, "liburma", call, 0, line.data());
}

urma_status_t SetLog(urma_log_cb_t plain, urma_loc_log_cb located) {
  plain_log = plain;
  located_log = located;
  return URMA_SUCCESS;
}

}  // namespace

void NoteScrutiny(const channel::Scrutiny& scrutiny) { explains = scrutiny.explains; }

int Fail(const char* call, abi::Verb verb, int error, const shim::Context* context) {
  const char* const cause = shim::TakeCause();
  channel::Scrutiny scrutiny;
  scrutiny.explains = explains;
  if (const uint64_t ordinal = shim::CountRefusal(scrutiny, verb, error)) {
    shim::NameCall(call);
    shim::Explain(context != nullptr ? context->host() : shim::CurrentHost().value_or(0), verb,
                  error, cause, ordinal);
  }
  Log(call, cause != nullptr ? cause : strerrordesc_np(error));
  return shim::Result(error);
}

}  // namespace fauxnic::urma

namespace urma = fauxnic::urma;

urma_status_t urma_register_log_func(urma_log_cb_t callback) {
  return callback != nullptr ? urma::SetLog(callback, nullptr) : URMA_EINVAL;
}

urma_status_t urma_register_loc_log_func(urma_loc_log_cb callback) {
  return callback != nullptr ? urma::SetLog(nullptr, callback) : URMA_EINVAL;
}

urma_status_t urma_unregister_log_func() { return urma::SetLog(nullptr, nullptr); }

urma_vlog_level_t urma_log_get_level() { return urma::log_level; }

void urma_log_set_level(urma_vlog_level_t level) {
  if (level < URMA_VLOG_LEVEL_MAX) urma::log_level = level;
}

const char* urma_log_get_thread_tag() { return urma::thread_tag.data(); }

void urma_log_set_thread_tag(const char* tag) {
  if (tag == nullptr || strnlen(tag, URMA_MAX_NAME) == URMA_MAX_NAME) return;
  std::memcpy(urma::thread_tag.data(), tag, std::strlen(tag) + 1);
}
