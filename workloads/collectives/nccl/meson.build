sources += files(
  'channels.c',
  'choice.c',
  'followed.c',
  'host_collective.c',
  'host_ranks.c',
  'library.c',
  'sliced.c',
  'streamed.c',
)
