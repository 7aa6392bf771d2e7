sources += files(
  'config.c',
  'ecn.c',
  'headroom.c',
  'headroom_table.c',
  'lazy_drain.c',
  'overflow.c',
  'question.c',
  'setup.c',
  'steering.c',
  'switch.c',
  'watchdog.c',
)

subdir('in_network')
