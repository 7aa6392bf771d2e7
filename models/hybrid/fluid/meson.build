sources += files(
  'legs.c',
  'ports.c',
  'steps.c',
)
