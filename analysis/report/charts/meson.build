sources += files(
  'flow_charts.c',
  'job_charts.c',
  'port_charts.c',
  'series_charts.c',
  'timeline.c',
)
