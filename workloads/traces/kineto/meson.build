sources += files(
  'collectives.c',
  'dependencies.c',
  'events.c',
  'kineto.c',
  'membership.c',
  'parser.c',
  'recorded.c',
  'requests.c',
  'splits.c',
  'syntax.c',
)
