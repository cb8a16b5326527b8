#include "queue.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
  JFS_DEPTH = 2 * QUEUE_CHUNKS,
  ERR_TIMEOUT = 10,  // 4.096 us x 2^10 is about 4 ms.
  MOST_TRIES = 50,
};

// An acknowledgement's immediate is this, and the message's sequence number.
static const uint64_t ACKNOWLEDGEMENT = UINT64_C(0xACED) << 48;

// What one end tells the other. A real service would choose its token at random.
struct address {
  urma_jfr_id_t jfr;
  urma_seg_t segment;
};
static const urma_token_t TOKEN = {0x5EC2E7};

void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "message_queue: cannot %s\n", what);
  exit(1);
}

// Completions.

static urma_jfc_t* create_jfc(urma_context_t* context, uint32_t depth) {
  urma_jfc_cfg_t cfg = {.depth = depth, .jfce = urma_create_jfce(context)};
  urma_jfc_t* jfc = cfg.jfce != NULL ? urma_create_jfc(context, &cfg) : NULL;
  require(jfc != NULL, "create a JFC");
  return jfc;
}

static void delete_jfc(urma_jfc_t* jfc) {
  urma_jfce_t* jfce = jfc->jfc_cfg.jfce;
  require(urma_delete_jfc(jfc) == 0 && urma_delete_jfce(jfce) == 0, "delete a JFC");
}

// A record that comes between the poll and the arming still raises the event.
static urma_cr_t await_record(urma_jfc_t* jfc) {
  urma_cr_t record;
  int count;
  while ((count = urma_poll_jfc(jfc, 1, &record)) == 0) {
    require(urma_rearm_jfc(jfc, false) == 0, "arm a JFC");
    urma_jfc_t* woken;
    uint32_t events = 1;
    count = urma_wait_jfc(jfc->jfc_cfg.jfce, 1, -1, &woken);
    require(count >= 0, "wait for an event");
    if (count == 1) urma_ack_jfc(&woken, &events, 1);
  }
  require(count == 1, "poll a JFC");
  return record;
}

// The ring of receives. A record's user_ctx is its slot's index.

static void post_receive(struct queue* queue, uint64_t slot) {
  uint64_t address = (uintptr_t)&queue->memory->slots[slot];
  require(urma_recv(queue->jfr, queue->segment, address, sizeof(struct message), slot) == 0,
          "post a receive");
}

static urma_cr_t take_arrival(struct queue* queue, struct message* message) {
  urma_cr_t record = await_record(queue->received);
  require(record.status == URMA_CR_SUCCESS, "receive");
  *message = queue->memory->slots[record.user_ctx];
  post_receive(queue, record.user_ctx);
  return record;
}

// The send queue, and its recovery.

static void create_jfs(struct queue* queue) {
  urma_jfs_cfg_t cfg = {.depth = JFS_DEPTH,
                        .trans_mode = URMA_TM_RM,
                        .max_sge = 1,
                        .rnr_retry = URMA_TYPICAL_RNR_RETRY,
                        .err_timeout = ERR_TIMEOUT,
                        .jfc = queue->sent};
  queue->jfs = urma_create_jfs(queue->context, &cfg);
  require(queue->jfs != NULL, "create a JFS");
}

// After the marker, the device touches no buffer of the old queue's.
static void replace_jfs(struct queue* queue) {
  urma_jfs_attr_t broken = {.mask = JFS_STATE, .state = URMA_JETTY_STATE_ERROR};
  require(urma_modify_jfs(queue->jfs, &broken) == 0, "move the JFS to ERROR");
  while (await_record(queue->sent).status != URMA_CR_WR_FLUSH_ERR_DONE) {
  }
  require(urma_delete_jfs(queue->jfs) == 0, "delete the JFS");
  create_jfs(queue);
  ++queue->recoveries;
}

// Only the chain's last request is signalled, so the first record is that one's or a failure's.
static void carry_out(struct queue* queue, urma_jfs_wr_t* chain) {
  for (int tries = 0; tries < MOST_TRIES; ++tries) {
    urma_jfs_wr_t* bad;
    require(urma_post_jfs_wr(queue->jfs, chain, &bad) == 0, "post a request");
    urma_cr_t record = await_record(queue->sent);
    if (record.status == URMA_CR_SUCCESS) return;
    require(record.status == URMA_CR_ACK_TIMEOUT_ERR, "carry out a request");
    replace_jfs(queue);
  }
  require(0, "reach the peer");
}

// Messages.

void queue_acknowledge(struct queue* queue, uint64_t sequence) {
  urma_jfs_wr_t empty = {.opcode = URMA_OPC_SEND_IMM,
                         .flag.bs.complete_enable = 1,
                         .tjetty = queue->peer,
                         .send.imm_data = ACKNOWLEDGEMENT | sequence};
  carry_out(queue, &empty);
}

void queue_send(struct queue* queue, const char* text) {
  struct message* outgoing = &queue->memory->outgoing;
  outgoing->sequence = queue->next_to_send++;
  snprintf(outgoing->text, sizeof(outgoing->text), "%s", text);
  urma_sge_t buffer = {
      .addr = (uintptr_t)outgoing, .len = sizeof(*outgoing), .tseg = queue->segment};
  urma_jfs_wr_t request = {.opcode = URMA_OPC_SEND,
                           .flag.bs.complete_enable = 1,
                           .tjetty = queue->peer,
                           .send.src = {&buffer, 1}};
  carry_out(queue, &request);

  // An earlier acknowledgement may come twice, since a request that timed out may have arrived.
  urma_cr_t record;
  do {
    struct message unused;
    record = take_arrival(queue, &unused);
    require(record.opcode == URMA_CR_OPC_SEND_WITH_IMM && record.completion_len == 0,
            "make sense of a reply");
  } while (record.imm_data != (ACKNOWLEDGEMENT | outgoing->sequence));
}

struct message queue_receive(struct queue* queue) {
  struct message message;
  do {
    require(take_arrival(queue, &message).completion_len == sizeof(message),
            "make sense of a message");
  } while (message.sequence != queue->next_to_receive);
  ++queue->next_to_receive;
  return message;
}

// Bulk data. The chunks may land in any order, but the last is strong, and so waits for the others.

static void transfer(struct queue* queue, urma_opcode_t opcode) {
  urma_sge_t local[QUEUE_CHUNKS];
  urma_sge_t remote[QUEUE_CHUNKS];
  urma_jfs_wr_t chain[QUEUE_CHUNKS];
  const bool writes = opcode == URMA_OPC_WRITE;
  for (int i = 0; i < QUEUE_CHUNKS; ++i) {
    const bool last = i == QUEUE_CHUNKS - 1;
    const uint64_t offset = offsetof(struct queue_memory, bulk) + (uint64_t)i * QUEUE_CHUNK_SIZE;
    local[i] = (urma_sge_t){.addr = queue->segment->seg.ubva.va + offset,
                            .len = QUEUE_CHUNK_SIZE,
                            .tseg = queue->segment};
    remote[i] = (urma_sge_t){.addr = queue->peer_segment->seg.ubva.va + offset,
                             .len = QUEUE_CHUNK_SIZE,
                             .tseg = queue->peer_segment};
    chain[i] =
        (urma_jfs_wr_t){.opcode = opcode,
                        .flag.bs = {.place_order = last ? URMA_STRONG_ORDER : URMA_RELAX_ORDER,
                                    .comp_order = last,
                                    .complete_enable = last},
                        .tjetty = queue->peer,
                        .rw = {.src = {writes ? &local[i] : &remote[i], 1},
                               .dst = {writes ? &remote[i] : &local[i], 1}},
                        .next = last ? NULL : &chain[i + 1]};
  }
  carry_out(queue, chain);
}

void queue_write_bulk(struct queue* queue) { transfer(queue, URMA_OPC_WRITE); }

void queue_read_bulk(struct queue* queue) { transfer(queue, URMA_OPC_READ); }

// Opening and closing.

static void exchange(int socket, void* bytes, ssize_t size) {
  require(send(socket, bytes, size, MSG_NOSIGNAL) == size &&
              recv(socket, bytes, size, MSG_WAITALL) == size,
          "talk to the peer");
}

static void create_own_objects(struct queue* queue) {
  int count;
  urma_device_t** devices = urma_get_device_list(&count);
  require(devices != NULL, "find a device");
  queue->context = urma_create_context(devices[0], 0);
  urma_free_device_list(devices);
  require(queue->context != NULL, "open the device");

  queue->sent = create_jfc(queue->context, JFS_DEPTH + 1);  // The marker needs room too.
  queue->received = create_jfc(queue->context, QUEUE_SLOTS);
  create_jfs(queue);
  urma_jfr_cfg_t receives = {.depth = QUEUE_SLOTS,
                             .flag.bs.token_policy = URMA_TOKEN_PLAIN_TEXT,
                             .trans_mode = URMA_TM_RM,
                             .max_sge = 1,
                             .min_rnr_timer = URMA_TYPICAL_MIN_RNR_TIMER,
                             .jfc = queue->received,
                             .token_value = TOKEN};
  queue->jfr = urma_create_jfr(queue->context, &receives);
  require(queue->jfr != NULL, "create a JFR");

  queue->memory = calloc(1, sizeof(*queue->memory));
  urma_seg_cfg_t memory = {.va = (uintptr_t)queue->memory,
                           .len = sizeof(*queue->memory),
                           .token_value = TOKEN,
                           .flag.bs = {.token_policy = URMA_TOKEN_PLAIN_TEXT,
                                       .access = URMA_ACCESS_READ | URMA_ACCESS_WRITE}};
  queue->segment = urma_register_seg(queue->context, &memory);
  require(queue->segment != NULL, "register memory");
  for (int slot = 0; slot < QUEUE_SLOTS; ++slot) post_receive(queue, slot);
}

void queue_open(struct queue* queue, int socket) {
  *queue = (struct queue){0};
  create_own_objects(queue);

  struct address address = {queue->jfr->jfr_id, queue->segment->seg};
  exchange(socket, &address, sizeof(address));
  urma_token_t token = TOKEN;
  urma_rjfr_t jfr = {.jfr_id = address.jfr,
                     .trans_mode = URMA_TM_RM,
                     .flag.bs.token_policy = URMA_TOKEN_PLAIN_TEXT};
  urma_import_seg_flag_t flag = {.bs.access = URMA_ACCESS_READ | URMA_ACCESS_WRITE};
  queue->peer = urma_import_jfr(queue->context, &jfr, &token);
  queue->peer_segment = urma_import_seg(queue->context, &address.segment, &token, 0, flag);
  require(queue->peer != NULL && queue->peer_segment != NULL, "import the peer");
}

void queue_close(struct queue* queue, int socket) {
  // The peer may still be trying its last request again.
  char goodbye = 0;
  exchange(socket, &goodbye, 1);

  require(urma_unimport_seg(queue->peer_segment) == 0 && urma_unimport_jfr(queue->peer) == 0 &&
              urma_delete_jfs(queue->jfs) == 0 && urma_delete_jfr(queue->jfr) == 0 &&
              urma_unregister_seg(queue->segment) == 0,
          "delete the queues");
  delete_jfc(queue->sent);
  delete_jfc(queue->received);
  require(urma_delete_context(queue->context) == 0, "close the device");
  free(queue->memory);
}
