sources += files(
  'aicb.c',
  'layers.c',
  'simai.c',
  'stages.c',
)
