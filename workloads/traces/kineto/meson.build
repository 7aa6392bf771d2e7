sources += files(
  'collectives.c',
  'dependencies.c',
  'events.c',
  'kineto.c',
  'membership.c',
  'missing.c',
  'parser.c',
  'recorded.c',
  'requests.c',
  'splits.c',
  'syntax.c',
)
