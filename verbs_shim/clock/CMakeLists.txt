fauxnic_preloaded(clock
  SOURCES
    interpose_clocks.cc interpose_io.cc interpose_processes.cc interpose_signals.cc
    interpose_unrestarted.cc interpose_waits.cc library.cc page.cc spin_detector.cc thread_time.cc
    timeout.cc timers.cc traps.cc)
target_compile_options(fauxnic_clock PRIVATE -fvisibility=hidden)
