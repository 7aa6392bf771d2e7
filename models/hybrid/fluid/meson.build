sources += files(
  'legs.c',
  'ports.c',
  'rates.c',
  'steps.c',
)
