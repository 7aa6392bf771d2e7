sources += files(
  'breach.c',
  'catalog.c',
  'classes.c',
  'wire.c',
)
