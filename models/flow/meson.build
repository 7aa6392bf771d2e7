sources += files(
  'faults.c',
  'flow_model.c',
  'pools.c',
  'replay.c',
  'sharing.c',
)
