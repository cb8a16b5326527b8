// One end of a message queue over URMA, in the reliable mode RM. Whatever it can't recover from
// ends the process.
#ifndef QUEUE_H
#define QUEUE_H

#include <stdint.h>
#include <urma_api.h>

enum {
  QUEUE_SLOTS = 8,
  QUEUE_TEXT_SIZE = 56,
  QUEUE_CHUNKS = 16,
  QUEUE_CHUNK_SIZE = 16 << 10,
  QUEUE_BULK_SIZE = QUEUE_CHUNKS * QUEUE_CHUNK_SIZE,
};

struct message {
  uint64_t sequence;
  char text[QUEUE_TEXT_SIZE];
};

// All that the device touches, in one segment.
struct queue_memory {
  uint8_t bulk[QUEUE_BULK_SIZE];
  struct message slots[QUEUE_SLOTS];
  struct message outgoing;
};

struct queue {
  urma_context_t* context;
  urma_jfc_t* sent;
  urma_jfc_t* received;
  urma_jfs_t* jfs;
  urma_jfr_t* jfr;
  struct queue_memory* memory;
  urma_target_seg_t* segment;
  urma_target_jetty_t* peer;
  urma_target_seg_t* peer_segment;
  uint64_t next_to_send;
  uint64_t next_to_receive;
  int recoveries;
};

// The two ends find each other through a connected socket, and use it again to part.
void queue_open(struct queue* queue, int socket);
void queue_close(struct queue* queue, int socket);

// Returns once the peer has acknowledged it.
void queue_send(struct queue* queue, const char* text);
// Gives each message once, however often it was sent. The sender waits for queue_acknowledge.
struct message queue_receive(struct queue* queue);
void queue_acknowledge(struct queue* queue, uint64_t sequence);

// Copy this end's bulk buffer to the peer's, or the peer's to it. They return when all has landed.
void queue_write_bulk(struct queue* queue);
void queue_read_bulk(struct queue* queue);

void require(int holds, const char* what);

#endif  // QUEUE_H
