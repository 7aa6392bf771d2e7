sources += files(
  'choice.c',
  'interpreter.c',
  'library.c',
  'links.c',
  'outcome.c',
  'reader.c',
  'schedule.c',
)
