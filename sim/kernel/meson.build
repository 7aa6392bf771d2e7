sources += files(
  'event.c',
  'far_packets.c',
  'group.c',
  'grouping.c',
  'heap_kernel.c',
  'kernel.c',
  'lockstep.c',
  'sort.c',
  'thread_choice.c',
  'thread_pool.c',
  'windowed_kernel.c',
)
