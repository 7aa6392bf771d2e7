sources += files(
  'clusters.c',
  'collectives.c',
  'dispatch.c',
  'dlrm.c',
  'nvlink.c',
  'samples.c',
  'scores.c',
  'serving.c',
  'steps.c',
)
