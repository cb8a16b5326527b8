fauxnic_layer(transport FOLDER . HOT
  SOURCES
    cm/association.cc cm/manager.cc cm/message.cc
    congestion/agent.cc congestion/dcqcn.cc congestion/dcqcn_hpcc.cc congestion/hpcc.cc
    congestion/swift.cc congestion/timely.cc
    message_assembler.cc reliable_requester.cc reliable_requester_selective.cc
    reliable_responder.cc reorder_buffer.cc reply_queue.cc requester.cc responder.cc roce_codec.cc
    scoreboard.cc unreliable_requester.cc unreliable_responder.cc
    datagram/channel_receiver.cc datagram/channel_sender.cc datagram/initiator.cc
    datagram/stream.cc datagram/target.cc
  USES fauxnic_core
  HIDES PkgConfig::isal)
