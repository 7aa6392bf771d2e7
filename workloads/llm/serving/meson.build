sources += files(
  'inference.c',
  'replica.c',
)
