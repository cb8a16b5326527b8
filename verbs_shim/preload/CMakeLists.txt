fauxnic_preloaded(preload
  SOURCES
    cm_file.cc completion_verbs.cc context.cc courier.cc destruction.cc device_file.cc
    device_memory_verbs.cc device_verbs.cc domain_verbs.cc environment.cc host_identity.cc
    interpose_cm.cc interpose_device.cc interpose_files.cc interpose_names.cc interpose_network.cc
    memory_verbs.cc mlx5dv_calls.cc mlx5dv_refusals.cc netdev_calls.cc netdev_netlink.cc
    page_check.cc provider.cc queue_pair_verbs.cc receive_verbs.cc refusals.cc send_builder.cc
    send_verbs.cc vigil.cc virtual_files.cc waiting.cc
    efa/efadv_calls.cc efa/objects.cc efa/polling.cc efa/posting.cc efa/provider.cc efa/uverbs.cc
    # Of core/ it takes only the hosts' addresses, which need no library.
    ../../core/address.cc)
fauxnic_expose_folder(fauxnic_preload PRIVATE ../../core)
