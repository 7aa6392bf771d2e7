sources = files(
  'arrivals.c',
  'error.c',
  'node.c',
  'records.c',
  'tally.c',
)

subdir('kernel')
subdir('memory')

parts += static_library('sim', sources, kwargs: compile_options)
