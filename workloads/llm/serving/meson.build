sources += files(
  'batcher.c',
  'inference.c',
  'worker.c',
)
