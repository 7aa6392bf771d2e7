sources += files(
  'csv.c',
  'file.c',
  'inputs.c',
  'json_file.c',
  'lines.c',
  'printouts.c',
  'sheet.c',
  'stream.c',
)
