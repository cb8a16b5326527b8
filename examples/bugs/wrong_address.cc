// One end is connected with the wrong GID or, given "qp" or "psn", with the wrong QP number or PSN.

#include "rig.h"

int main(int argc, char** argv) {
  End client("0");
  End server("1");
  Card of_client = client.card();
  Card of_server = server.card();
  if (Asked("qp", argc, argv)) {
    of_server.qp = of_client.qp;
  } else if (Asked("psn", argc, argv)) {
    of_client.psn = of_server.psn;
  } else if (!Asked("fixed", argc, argv)) {
    of_client.gid = of_server.gid;
  }
  client.ConnectTo(of_server);
  server.ConnectTo(of_client);

  client.Post(IBV_WR_RDMA_WRITE, All(client.mr), All(server.mr));
  client.Complete();
}
