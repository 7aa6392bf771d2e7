sources += files(
  'axes.c',
  'chart.c',
  'plot.c',
)
