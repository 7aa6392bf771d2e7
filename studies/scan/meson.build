sources += files(
  'gpus.c',
  'layout.c',
  'log.c',
  'log_json.c',
  'log_text.c',
  'scan.c',
  'text.c',
)
