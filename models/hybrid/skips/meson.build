sources += files(
  'shares.c',
  'skips.c',
)
