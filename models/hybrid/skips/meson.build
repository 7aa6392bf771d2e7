sources += files(
  'partitions.c',
  'shares.c',
  'skips.c',
  'windows.c',
)
