// A producer on host 0 and a consumer on host 1. They pass messages and bulk data, check every
// byte, and survive a link that is cut for a while:
//
//   cut=link-down:host=0,opcode=write,nth=9,for=10ms
//   fauxnic run --hosts 2 --set nic.profile=ub --fault $cut -- ./message_queue

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "queue.h"

enum { MESSAGES = 12 };  // More than the ring has slots.

static uint8_t pattern(size_t offset, int version) { return (uint8_t)(offset % 251 + version); }

static void fill(uint8_t* bulk, int version) {
  for (size_t i = 0; i < QUEUE_BULK_SIZE; ++i) bulk[i] = pattern(i, version);
}

static bool holds(const uint8_t* bulk, int version) {
  for (size_t i = 0; i < QUEUE_BULK_SIZE; ++i) {
    if (bulk[i] != pattern(i, version)) return false;
  }
  return true;
}

static void produce(struct queue* queue) {
  for (int i = 0; i < MESSAGES; ++i) {
    char text[QUEUE_TEXT_SIZE];
    snprintf(text, sizeof(text), "message %d", i);
    queue_send(queue, text);
  }
  fill(queue->memory->bulk, 1);
  queue_write_bulk(queue);
  queue_send(queue, "written");
  queue_read_bulk(queue);
  require(holds(queue->memory->bulk, 2), "find all of the data that was read");
}

static void consume(struct queue* queue) {
  for (int i = 0; i < MESSAGES; ++i) {
    struct message message = queue_receive(queue);
    char expected[QUEUE_TEXT_SIZE];
    snprintf(expected, sizeof(expected), "message %d", i);
    require(strcmp(message.text, expected) == 0, "find the next message");
    queue_acknowledge(queue, message.sequence);
  }
  struct message written = queue_receive(queue);
  require(holds(queue->memory->bulk, 1), "find all of the data that was written");
  fill(queue->memory->bulk, 2);
  queue_acknowledge(queue, written.sequence);
}

static void run(const char* name, const char* host, void (*role)(struct queue*), int socket) {
  setenv("FAUXNIC_HOST", host, 1);
  require(urma_init(NULL) == URMA_SUCCESS, "start URMA");
  struct queue queue;
  queue_open(&queue, socket);
  role(&queue);
  queue_close(&queue, socket);
  urma_uninit();
  printf("%s: done, after %d recoveries\n", name, queue.recoveries);
}

int main(void) {
  int sockets[2];
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0, "make sockets");
  pid_t consumer = fork();
  require(consumer >= 0, "fork");
  close(sockets[consumer == 0 ? 0 : 1]);
  if (consumer == 0) {
    run("consumer", "1", consume, sockets[1]);
    return 0;
  }
  run("producer", "0", produce, sockets[0]);
  int status;
  return waitpid(consumer, &status, 0) == consumer && status == 0 ? 0 : 1;
}
