sources += files(
  'clusters.c',
  'collectives.c',
  'dispatch.c',
  'dlrm.c',
  'samples.c',
  'scores.c',
  'serving.c',
  'steps.c',
)
