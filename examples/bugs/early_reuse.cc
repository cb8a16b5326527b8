// A send's buffer is filled with the next message before the send has completed.

#include "rig.h"

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  End client("0");
  End server("1");
  Connect(client, server);
  server.Receive(All(server.mr));

  std::memset(client.buffer, 'a', kSize);
  client.Post(IBV_WR_SEND, All(client.mr));
  if (fixed) client.Complete();
  std::memset(client.buffer, 'b', kSize);
  if (!fixed) client.Complete();

  server.Complete();
  std::printf("the server got '%c'\n", server.buffer[0]);
}
