// URMA's constants. Their names and values are those of openEuler's UMDK 26.06.0.
#ifndef URMA_OPCODE_H
#define URMA_OPCODE_H

#include <errno.h>

// Success, an errno value, or URMA_FAIL.
typedef int urma_status_t;
#define URMA_SUCCESS 0
#define URMA_ENOPERM EPERM
#define URMA_EAGAIN EAGAIN
#define URMA_ENOMEM ENOMEM
#define URMA_EEXIST EEXIST
#define URMA_EINVAL EINVAL
#define URMA_ETIMEOUT ETIMEDOUT
#define URMA_EINPROGRESS EINPROGRESS
#define URMA_FAIL 0x1000

// What peers may do to a segment. Writing needs reading, and atomics need both.
#define URMA_ACCESS_LOCAL_ONLY 1
#define URMA_ACCESS_READ 2
#define URMA_ACCESS_WRITE 4
#define URMA_ACCESS_ATOMIC 8

// Token policies, and whether a segment is given its token id.
#define URMA_TOKEN_NONE 0
#define URMA_TOKEN_PLAIN_TEXT 1
#define URMA_TOKEN_SIGNED 2
#define URMA_TOKEN_ALL_ENCRYPTED 3
#define URMA_TOKEN_RESERVED 4
#define URMA_TOKEN_ID_INVALID 0
#define URMA_TOKEN_ID_VALID 1

// Values of a segment's flags.
#define URMA_NON_CACHEABLE 0
#define URMA_CACHEABLE 1
#define URMA_SEG_NOMAP 0
#define URMA_SEG_MAPPED 1
#define URMA_DSVA_DISABLE 0
#define URMA_DSVA_ENABLE 1

// Values of a request's flags.
#define URMA_COMPLETE_DISABLE 0
#define URMA_COMPLETE_ENABLE 1
#define URMA_INLINE_DISABLE 0
#define URMA_INLINE_ENABLE 1
#define URMA_SOLICITED_DISABLE 0
#define URMA_SOLICITED_ENABLE 1
#define URMA_FENCE_DISABLE 0
#define URMA_FENCE_ENABLE 1

// Values of the flags of a JFR and a jetty.
#define URMA_NO_TAG_MATCHING 0
#define URMA_WITH_TAG_MATCHING 1
#define URMA_NO_SHARE_JFR 0
#define URMA_SHARE_JFR 1

// Retry without limit, time out after 537 ms, and have senders wait 0.64 ms for a receive.
#define URMA_TYPICAL_RNR_RETRY 7
#define URMA_TYPICAL_ERR_TIMEOUT 17
#define URMA_TYPICAL_MIN_RNR_TIMER 12
#define URMA_MAX_PRIORITY 15

typedef enum urma_opcode {
  URMA_OPC_WRITE = 0x0,
  URMA_OPC_WRITE_IMM = 0x1,
  URMA_OPC_WRITE_NOTIFY = 0x2,
  URMA_OPC_READ = 0x10,
  URMA_OPC_CAS = 0x20,
  URMA_OPC_SWAP = 0x21,
  URMA_OPC_FADD = 0x22,
  URMA_OPC_FSUB = 0x23,
  URMA_OPC_FAND = 0x24,
  URMA_OPC_FOR = 0x25,
  URMA_OPC_FXOR = 0x26,
  URMA_OPC_SEND = 0x40,
  URMA_OPC_SEND_IMM = 0x41,
  URMA_OPC_SEND_INVALIDATE = 0x42,
  URMA_OPC_NOP = 0x51,
  URMA_OPC_WRITE_ATOMIC = 0x60,
  URMA_OPC_FLUSH_DMA = 0x80,
  URMA_OPC_LAST = 0x81,
} urma_opcode_t;

// When a request may take effect. A strong one waits for the relaxed and strong ones before it.
typedef enum urma_place_order {
  URMA_NO_ORDER = 0,
  URMA_RELAX_ORDER = 1,
  URMA_STRONG_ORDER = 2,
} urma_place_order_t;

// Who keeps order: the mode's default, the target, the initiator, the layer below, or nobody.
typedef enum urma_order_type {
  URMA_DEF_ORDER = 0,
  URMA_OT = 1,
  URMA_OI = 2,
  URMA_OL = 3,
  URMA_NO = 4,
} urma_order_type_t;

// The two that end in DONE are markers, which stand for no request.
typedef enum urma_cr_status {
  URMA_CR_SUCCESS = 0,
  URMA_CR_UNSUPPORTED_OPCODE_ERR = 1,
  URMA_CR_LOC_LEN_ERR = 2,
  URMA_CR_LOC_OPERATION_ERR = 3,
  URMA_CR_LOC_ACCESS_ERR = 4,
  URMA_CR_REM_RESP_LEN_ERR = 5,
  URMA_CR_REM_UNSUPPORTED_REQ_ERR = 6,
  URMA_CR_REM_OPERATION_ERR = 7,
  URMA_CR_REM_ACCESS_ABORT_ERR = 8,
  URMA_CR_ACK_TIMEOUT_ERR = 9,
  URMA_CR_RNR_RETRY_CNT_EXC_ERR = 10,
  URMA_CR_WR_FLUSH_ERR = 11,
  URMA_CR_WR_SUSPEND_DONE = 12,
  URMA_CR_WR_FLUSH_ERR_DONE = 13,
  URMA_CR_WR_UNHANDLED = 14,
  URMA_CR_LOC_DATA_POISON = 15,
  URMA_CR_REM_DATA_POISON = 16,
} urma_cr_status_t;

// What used a receive.
typedef enum urma_cr_opcode {
  URMA_CR_OPC_SEND = 0,
  URMA_CR_OPC_SEND_WITH_IMM = 1,
  URMA_CR_OPC_SEND_WITH_INV = 2,
  URMA_CR_OPC_WRITE_WITH_IMM = 3,
  URMA_CR_OPC_FLUSH_WRITE = 4,
} urma_cr_opcode_t;

typedef enum urma_async_event_type {
  URMA_EVENT_JFC_ERR = 0,
  URMA_EVENT_JFS_ERR = 1,
  URMA_EVENT_JFR_ERR = 2,
  URMA_EVENT_JFR_LIMIT = 3,
  URMA_EVENT_JETTY_ERR = 4,
  URMA_EVENT_JETTY_LIMIT = 5,
  URMA_EVENT_JETTY_GRP_ERR = 6,
  URMA_EVENT_PORT_ACTIVE = 7,
  URMA_EVENT_PORT_DOWN = 8,
  URMA_EVENT_DEV_FATAL = 9,
  URMA_EVENT_EID_CHANGE = 10,
  URMA_EVENT_ELR_ERR = 11,
  URMA_EVENT_ELR_DONE = 12,
} urma_async_event_type_t;

typedef enum urma_jfc_state {
  URMA_JFC_STATE_INVALID = 0,
  URMA_JFC_STATE_VALID = 1,
  URMA_JFC_STATE_ERROR = 2,
} urma_jfc_state_t;

typedef enum urma_jetty_state {
  URMA_JETTY_STATE_RESET = 0,
  URMA_JETTY_STATE_READY = 1,
  URMA_JETTY_STATE_SUSPENDED = 2,
  URMA_JETTY_STATE_ERROR = 3,
} urma_jetty_state_t,
    urma_jfs_state_t;

typedef enum urma_jfr_state {
  URMA_JFR_STATE_RESET = 0,
  URMA_JFR_STATE_READY = 1,
  URMA_JFR_STATE_ERROR = 2,
} urma_jfr_state_t;

#endif  // URMA_OPCODE_H
