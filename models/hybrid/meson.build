sources += files(
  'events.c',
  'flows.c',
  'hybrid_model.c',
  'links.c',
  'obstacles.c',
  'packets.c',
  'prefetch.c',
  'sends.c',
  'slices.c',
  'streams.c',
  'tallies.c',
  'wheel.c',
)

subdir('fluid')
subdir('skips')
subdir('trains')
