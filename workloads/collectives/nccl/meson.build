sources += files(
  'channels.c',
  'choice.c',
  'followed.c',
  'host_collective.c',
  'host_ranks.c',
  'library.c',
  'pairs.c',
  'sliced.c',
  'streamed.c',
)
