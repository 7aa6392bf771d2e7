sources += files(
  'hardware.c',
  'health.c',
  'idle.c',
  'page.c',
  'result.c',
  'run_page.c',
  'style.c',
  'table.c',
  'words.c',
)

subdir('charts')
subdir('map')
subdir('plot')
