sources += files(
  'calibrate.c',
  'fit.c',
  'text.c',
)
