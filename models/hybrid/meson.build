sources += files(
  'events.c',
  'flows.c',
  'hybrid_model.c',
  'links.c',
  'obstacles.c',
  'packets.c',
  'prefetch.c',
  'replay.c',
  'sends.c',
  'slices.c',
  'streams.c',
  'wheel.c',
)

subdir('fluid')
subdir('skips')
subdir('trains')
