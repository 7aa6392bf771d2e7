sources += files(
  'flow_model.c',
  'pools.c',
  'replay.c',
  'sharing.c',
)
