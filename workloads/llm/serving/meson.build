sources += files(
  'inference.c',
  'scheduler.c',
  'worker.c',
)
