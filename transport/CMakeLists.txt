fauxnic_layer(transport FOLDER .
  SOURCES
    message_assembler.cc reliable_requester.cc reliable_responder.cc reply_queue.cc requester.cc
    responder.cc roce_codec.cc unreliable_requester.cc unreliable_responder.cc
  USES fauxnic_core
  HIDES PkgConfig::isal)
