sources += files(
  'credits.c',
  'impairments.c',
  'pfc.c',
  'port.c',
  'retry.c',
)
