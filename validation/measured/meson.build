sources += files(
  'clusters.c',
  'collectives.c',
  'dispatch.c',
  'dlrm.c',
  'folds.c',
  'nvlink.c',
  'samples.c',
  'scores.c',
  'serving.c',
  'steps.c',
  'training.c',
)
