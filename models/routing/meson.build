sources += files(
  'adaptive.c',
  'engineering.c',
  'fixed.c',
  'flowlet.c',
  'mixed.c',
  'mrc.c',
  'routing.c',
  'spray.c',
  'te.c',
  'ugal.c',
)
