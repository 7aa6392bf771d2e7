sources += files(
  'clusters.c',
  'collectives.c',
  'dispatch.c',
  'samples.c',
  'scores.c',
  'serving.c',
  'steps.c',
)
