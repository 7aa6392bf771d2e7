sources += files(
  'buffers.c',
  'marks.c',
  'nics.c',
  'queues.c',
  'replies.c',
  'stalls.c',
  'turns.c',
)
