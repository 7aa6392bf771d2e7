sources = files(
  'axis.c',
  'batch.c',
  'fingerprint.c',
  'folder.c',
  'input_monitor.c',
  'pages.c',
  'source.c',
  'store.c',
)

subdir('audit')
subdir('calibrate')
subdir('scan')
subdir('sweep')
subdir('tune')

parts += static_library('studies', sources, kwargs: compile_options)
