sources += files(
  'buffers.c',
  'marks.c',
  'nics.c',
  'queues.c',
  'replies.c',
  'turns.c',
)
